#include "core/rollout/transfers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "core/base/errors.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/exec/sizes.h"
#include "core/exec/transfer_kernels.h"

namespace pullback {
namespace {

constexpr int64_t kNumbersForAThread = int64_t{1} << 15;
constexpr int64_t kBytesInARead = int64_t{32} << 20;
constexpr int64_t kLeastTermsForAThread = 32;  // Of a mean on a GPU.

}  // namespace

Transfers::Transfers(Device& device, int64_t members, int width)
    : device_(device), members_(members), width_(width), groups_(DivideUp(members, width)) {
  if (auto* const cpu = dynamic_cast<CpuDevice*>(&device)) thread_pool_ = &cpu->thread_pool();
}

std::vector<Transfers::Piece> Transfers::PiecesOf(const Part& part) const {
  const ArrayLayout& layout = part.layout;
  Runs runs{part.memory.data, layout.bytes};
  if (!layout.shared) runs = {runs.data, runs.bytes, groups_, part.memory.member_stride};
  if (!part.row) return {{runs, layout.elements(), 0, layout.components()}};
  const int64_t elements = layout.elements() / layout.shape[0];
  const int64_t bytes = BytesOf(layout.dtype) * (layout.shared ? 1 : width_);
  std::vector<Piece> pieces;
  for (int64_t component = 0; component < layout.components(); ++component) {
    std::byte* const start = runs.data + (component * layout.plane + *part.row * elements) * bytes;
    pieces.push_back(
        {{start, elements * bytes, runs.count, runs.stride}, elements, component, component + 1});
  }
  return pieces;
}

// Calls visit(number, member, row-major offset in the part).
template <class Number, class Visit>
void Transfers::ForEach(const ArrayLayout& layout, const Piece& piece, const Runs& host, int64_t members,
                        Visit visit) const {
  const int64_t width = layout.shared ? 1 : width_;
  const int64_t components = layout.components();
  const int64_t wanted =
      thread_pool_ == nullptr
          ? 1
          : std::max<int64_t>(members * piece.elements * (piece.end - piece.first) / kNumbersForAThread, 1);
  // Tasks take whole groups, or else stretches of each.
  const int64_t sets = std::min(wanted, host.count);
  const int64_t stretches = wanted / sets;
  const auto run = [&](int task) {
    const int64_t set = task / stretches;
    const int64_t begin = piece.elements * (task % stretches) / stretches;
    const int64_t end = piece.elements * (task % stretches + 1) / stretches;
    for (int64_t member = host.count * set / sets * width;
         member < std::min(host.count * (set + 1) / sets * width, members); ++member) {
      for (int64_t component = piece.first; component < piece.end; ++component) {
        Number* const numbers = reinterpret_cast<Number*>(host[member / width]) + member % width +
                                (layout.first + (component - piece.first) * layout.plane) * width;
        const auto walk = [&](int64_t pitch, int64_t stride) {
          for (int64_t i = begin; i < end; ++i) visit(numbers[i * pitch], member, i * stride + component);
        };
        // With constants, the loop is vectorised.
        components == 1 && layout.pitch* width == 1 ? walk(1, 1) : walk(layout.pitch * width, components);
      }
    }
  };
  wanted == 1 ? run(0) : thread_pool_->Run(static_cast<int>(sets * stretches), run);
}

void Transfers::Pack(const ArrayLayout& layout, const Piece& piece, const Runs& host, const Tensor& values,
                     bool batched, bool adds) const {
  const int64_t each = values.size() / (batched ? members_ : 1);
  const int64_t stride = batched ? each : 0;
  const bool repeats = each != piece.elements * layout.components();
  values.Visit([&](const auto given) {
    const auto pack = [&]<class Number>(Number /*type*/) {
      const auto write = [&](auto offset_of) {
        ForEach<Number>(layout, piece, host, layout.shared ? 1 : members_,
                        [=](Number& number, int64_t member, int64_t i) {
                          const auto value = static_cast<Number>(given[member * stride + offset_of(i)]);
                          number = adds ? number + value : value;
                        });
      };
      repeats ? write([=](int64_t i) { return each == 1 ? 0 : i % each; })
              : write([](int64_t i) { return i; });
      for (int64_t run = 0; layout.spare > 0 && !adds && run < host.count; ++run) {
        for (int64_t component = 0; component < layout.components(); ++component) {
          Number* const end =
              reinterpret_cast<Number*>(host[run]) + component * layout.plane + piece.elements;
          std::fill_n(end, layout.spare, end[-1]);
        }
      }
    };
    if (layout.dtype == DType::kInt32) return pack(int32_t{});
    layout.dtype == DType::kFloat32 ? pack(float{}) : pack(double{});
  });
}

absl::Status Transfers::Write(Stream& stream, const Part& part, const Tensor& values, bool batched) const {
  for (const Piece& piece : PiecesOf(part)) {
    RETURN_IF_ERROR(stream.Write(piece.runs, [&](const Runs& host) {
      // The code counts on the bounds of an integer, even one that it reads after a fault.
      for (int64_t run = 0; part.layout.dtype == DType::kInt32 && run < host.count; ++run)
        std::memset(host[run], 0, host.bytes);
      Pack(part.layout, piece, host, values, batched, false);
    }));
  }
  return absl::OkStatus();
}

absl::Status Transfers::Add(Stream& stream, const Part& part, const Tensor& values, bool batched) const {
  const Piece piece = PiecesOf(part)[0];
  const auto add = [&](const Runs& host) { Pack(part.layout, piece, host, values, batched, true); };
  // The CPU's memory is the host's, so it needs no copy of the terms.
  return thread_pool_ != nullptr ? stream.Write(piece.runs, add)
                                 : stream.Add(piece.runs, part.layout.dtype, add);
}

template <class Number>
Future<Tensor> Transfers::ReadAs(Stream& stream, const Part& part) const {
  const Shape shape(part.layout.shape.begin() + (part.row ? 1 : 0), part.layout.shape.end());
  const int64_t each = ElementCount(shape);
  const std::vector<Piece> pieces = PiecesOf(part);
  const auto values = std::make_shared<std::vector<Number>>(WithRoomFor<Number>(members_ * each));
  // A GPU copies the next groups while the host takes these, and its staging memory has room for both.
  const int64_t together = thread_pool_ != nullptr || pieces.empty()
                               ? groups_
                               : std::max<int64_t>(kBytesInARead / (pieces[0].runs.bytes + 1), 1);
  std::deque<Future<bool>> reads;
  // Most arrays are in order already, and are then written once.
  if (width_ * part.layout.pitch * part.layout.components() == 1 && together >= groups_) {
    reads.push_back(stream.Read<bool>(pieces[0].runs, [=, start = part.layout.first](const Runs& host) {
      for (int64_t member = 0; member < host.count; ++member) {
        const auto* const first = reinterpret_cast<const Number*>(host[member]) + start;
        values->insert(values->end(), first, first + each);
      }
      return true;
    }));
  } else {
    values->resize(members_ * each);
    for (int64_t first = 0; first < groups_; first += together) {
      for (Piece piece : pieces) {
        piece.runs.data = piece.runs[first];
        piece.runs.count = std::min(together, groups_ - first);
        reads.push_back(stream.Read<bool>(piece.runs, [=, this, &layout = part.layout](const Runs& host) {
          ForEach<Number>(layout, piece, host, members_ - first * width_,
                          [=, to = values->data() + first * width_ * each](
                              Number number, int64_t member, int64_t i) { to[member * each + i] = number; });
          return true;
        }));
      }
      for (; reads.size() > pieces.size(); reads.pop_front())
        RETURN_IF_ERROR(std::move(reads.front()).Get().status());
    }
  }
  const bool is_ready = std::ranges::all_of(reads, &Future<bool>::ready);
  auto finish = [=, this, reads = std::move(reads)]() mutable -> absl::StatusOr<Tensor> {
    for (Future<bool>& read : reads) RETURN_IF_ERROR(std::move(read).Get().status());
    return Tensor::Of(Concat({members_}, shape), std::move(*values));
  };
  return is_ready ? Future<Tensor>(finish()) : Future<Tensor>::From(std::move(finish));
}

Future<Tensor> Transfers::Read(Stream& stream, const Part& part) const {
  return part.layout.dtype == DType::kFloat32 ? ReadAs<float>(stream, part) : ReadAs<double>(stream, part);
}

// On the CPU, calls visit(number, its offset among the members' results).
template <class Visit>
void Transfers::ForEachPicked(const Part& part, const Pick& pick, Visit visit) const {
  const ArrayLayout& layout = part.layout;
  const int64_t components = layout.components();
  const int64_t inner = pick.numbers_in_an_element() / std::max<int64_t>(components, 1);
  const int64_t each = ElementCount(pick.shape());
  const auto walk = [&]<class Number>(Number /*type*/) {
    for (int64_t member = 0; member < members_; ++member) {
      Number* const numbers =
          part.memory.Of<Number>(static_cast<int>(member / width_)) + layout.first * width_ + member % width_;
      pick.ForEachElement([&](int64_t element, int64_t first) {
        int64_t offset = member * each + first;
        for (int64_t i = element * inner; i < (element + 1) * inner; ++i) {
          for (int64_t component = 0; component < components; ++component)
            visit(numbers[(i * layout.pitch + component * layout.plane) * width_], offset++);
        }
      });
    }
  };
  layout.dtype == DType::kFloat32 ? walk(float{}) : walk(double{});
}

absl::StatusOr<KernelArgs> Transfers::PickArguments(Stream& stream, const Part& part, const Pick& pick,
                                                    int64_t rows) {
  const ArrayLayout& layout = part.layout;
  const int64_t list_bytes = std::ssize(std::as_bytes(pick.elements()));
  const int64_t result_bytes = rows * pick.numbers_in_an_element() * int64_t{sizeof(double)};
  if (const int64_t bytes = list_bytes + members_ * result_bytes; bytes > room_bytes_) {
    ASSIGN_OR_RETURN(rooms_.emplace_back(),
                     device_.memory().Allocate(std::max(bytes, 2 * room_bytes_), "the chosen elements"));
    room_bytes_ = std::max(bytes, 2 * room_bytes_);
  }
  std::byte* const room = rooms_.back().get();
  RETURN_IF_ERROR(stream.Upload(room, pick.elements().data(), list_bytes));
  KernelArgs args{.members = static_cast<int32_t>(members_)};
  args.values[PickElements::kArray] = {part.memory.data + layout.first * width_ * BytesOf(layout.dtype),
                                       part.memory.member_stride};
  args.values[PickElements::kElements].data = list_bytes > 0 ? room : nullptr;
  args.values[PickElements::kResult] = {room + list_bytes, result_bytes};
  std::ranges::copy(std::array{pick.count(), rows, pick.numbers_in_an_element(), layout.components(),
                               layout.pitch, layout.plane, int64_t{width_}},
                    args.constants);
  return args;
}

absl::Status Transfers::Add(Stream& stream, const Part& part, const Pick& pick, const Tensor& values) {
  const double* const terms = values.values().data();
  const double weight = pick.weight();
  if (thread_pool_ != nullptr || values.size() == 0) {
    ForEachPicked(part, pick, [=]<class Number>(Number& number, int64_t offset) {
      number += static_cast<Number>(weight * terms[offset]);
    });
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const KernelEntry kernel,
                   device_.FindKernel(PickElements::kName, part.layout.dtype, Mode::kVjp));
  ASSIGN_OR_RETURN(KernelArgs args, PickArguments(stream, part, pick, pick.is_mean() ? 1 : pick.count()));
  RETURN_IF_ERROR(
      stream.Write({args.values[PickElements::kResult].data, values.size() * int64_t{sizeof(double)}},
                   [&](const Runs& host) {
                     std::transform(terms, terms + values.size(), reinterpret_cast<double*>(host.data),
                                    [=](double term) { return weight * term; });
                   }));
  args.elements = static_cast<int32_t>(pick.count() * pick.numbers_in_an_element());
  stream.Launch(kernel, args);
  return absl::OkStatus();
}

Future<Tensor> Transfers::Read(Stream& stream, const Part& part, const Pick& pick) {
  const Shape shape = Concat({members_}, pick.shape());
  const double weight = pick.weight();
  if (thread_pool_ != nullptr || ElementCount(shape) == 0) {
    std::vector<double> values(ElementCount(shape));
    ForEachPicked(part, pick, [=, sums = values.data()](double number, int64_t offset) {
      sums[offset] += weight * number;
    });
    return Tensor(shape, std::move(values));
  }
  // A mean's rows depend on the scene alone, and the host adds them in order.
  const int64_t rows = pick.is_mean()
                           ? DivideUp(pick.count(), std::max(kLeastTermsForAThread,
                                                             static_cast<int64_t>(std::sqrt(pick.count()))))
                           : pick.count();
  ASSIGN_OR_RETURN(const KernelEntry kernel,
                   device_.FindKernel(PickElements::kName, part.layout.dtype, Mode::kValue));
  ASSIGN_OR_RETURN(KernelArgs args, PickArguments(stream, part, pick, rows));
  args.elements = static_cast<int32_t>(rows * pick.numbers_in_an_element());
  stream.Launch(kernel, args);
  return stream.Download<double>(args.values[PickElements::kResult].data, members_ * args.elements)
      .Then<Tensor>([shape, weight, parts = args.elements](const std::vector<double>& sums) {
        std::vector<double> values(ElementCount(shape));
        const int64_t each = std::ssize(values) / shape[0];
        for (int64_t i = 0; i < std::ssize(sums); ++i)
          values[i / parts * each + i % each] += weight * sums[i];
        return Tensor(shape, std::move(values));
      });
}

}  // namespace pullback
