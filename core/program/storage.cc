#include "core/program/storage.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/exec/sizes.h"

namespace pullback::program {
namespace {

using ir::Role;

// With fewer, scalar code is faster.
constexpr int64_t kLeastMembersInLanes = 3;
// The operations that the server counts as one element's update.
constexpr int64_t kCostOfAnUpdate = 100;
constexpr int64_t kNumbersForAThread = int64_t{1} << 15;
constexpr int64_t kBytesInARead = int64_t{32} << 20;

}  // namespace

Storage::Storage(const Problem& problem, const Variant& variant, const Device& device)
    : dtype_(variant.pipeline.dtype()), members_(problem.members) {
  const auto* const cpu = dynamic_cast<const CpuDevice*>(&device);
  if (cpu != nullptr) team_ = &cpu->team();
  if (variant.pipeline.lanes_span_members() &&
      members_ >= (cpu != nullptr ? kLeastMembersInLanes : runtime::kWarpThreads))
    width_ = cpu != nullptr ? codegen::LanesOf(cpu->instruction_set(), dtype_) : runtime::kWarpThreads;
  groups_ = DivideUp(members_, width_);
  const std::vector<ir::Array>& arrays = variant.pipeline.step().arrays;
  // A GPU takes more if it has the room.
  const int64_t workers = std::min<int64_t>(groups_, device.traits().threads);
  int64_t trace_bytes = 0;
  for (int id = 0; id < std::ssize(arrays); ++id) {
    const bool is_packed = cpu != nullptr && arrays[id].is_sparse();
    ir::Array array = is_packed ? schedule::PackedLike(arrays[id]) : arrays[id];
    array.role = arrays[id].role;
    if (array.role == Role::kState || array.role == Role::kTrace) {
      int64_t& bytes = array.role == Role::kState ? state_bytes_ : trace_bytes;
      places_[id].start = std::exchange(bytes, bytes + BytesOf(array));
    }
    if (array.constant || (array.is_field() && !variant.pipeline.written().contains(id))) continue;
    // A Field has a derivative beside it, and a copy for a scatter.
    const bool is_declared = array.role == Role::kInput || array.role == Role::kOutput;
    footprint_.fixed_bytes +=
        BytesOf(array) * (is_declared
                              ? (array.shared ? 1 : groups_)
                              : (array.role == Role::kScratch && array.declared >= 0 ? 3 : 1) * workers);
  }
  for (auto& [id, place] : places_)
    place.stride = arrays[id].role == Role::kState ? state_bytes_ : trace_bytes;
  footprint_.state_bytes = state_bytes_ * groups_;
  footprint_.trace_bytes = trace_bytes * groups_;
  footprint_.fuses_steps = true;
  footprint_.leaps = variant.pipeline.is_linear();
  if (footprint_.leaps) footprint_.fixed_bytes += 2 * footprint_.state_bytes;
  footprint_.step_work =
      groups_ *
      DivideUp(cpu != nullptr ? variant.step_cost : variant.pipeline.dense_step_cost(), kCostOfAnUpdate);
  footprint_.serial_work = variant.step_depth / kCostOfAnUpdate;
}

absl::Status Storage::WriteAlive(Stream& stream, std::byte* state,
                                 const std::vector<absl::Status>& statuses) const {
  return stream.Write({state, width_, groups_, state_bytes_}, [&](const Runs& host) {
    for (int64_t member = 0; member < groups_ * width_; ++member)
      host[member / width_][member % width_] =
          static_cast<std::byte>(member < members_ && statuses[member].ok());
  });
}

std::vector<Storage::Piece> Storage::PiecesOf(const Part& part) const {
  const schedule::Layout layout(part.array);
  Runs runs{part.memory.data, BytesOf(part.array)};
  if (!part.array.shared) runs = {runs.data, runs.bytes, groups_, part.memory.member_stride};
  if (!part.row) return {{runs, layout.count, 0, layout.components}};
  const int64_t elements = layout.count / part.array.shape[0];
  const int64_t bytes = runtime::NumberBytes(part.array, dtype_) * (part.array.shared ? 1 : width_);
  std::vector<Piece> pieces;
  for (int64_t component = 0; component < layout.components; ++component) {
    std::byte* const start = runs.data + (component * layout.plane + *part.row * elements) * bytes;
    pieces.push_back(
        {{start, elements * bytes, runs.count, runs.stride}, elements, component, component + 1});
  }
  return pieces;
}

// Calls visit(number, member, row-major offset in the part).
template <class Number, class Visit>
void Storage::ForEach(const ir::Array& array, const Piece& piece, const Runs& host, int64_t members,
                      Visit visit) const {
  const schedule::Layout layout(array);
  const int64_t width = array.shared ? 1 : width_;
  const int64_t components = layout.components;
  const int64_t wanted =
      team_ == nullptr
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
                                (component - piece.first) * layout.plane * width;
        const auto walk = [&](int64_t pitch, int64_t stride) {
          for (int64_t i = begin; i < end; ++i) visit(numbers[i * pitch], member, i * stride + component);
        };
        // With constants, the loop is vectorised.
        components == 1 && width == 1 ? walk(1, 1) : walk(layout.pitch * width, components);
      }
    }
  };
  wanted == 1 ? run(0) : team_->Run(static_cast<int>(sets * stretches), run);
}

void Storage::Pack(const ir::Array& array, const Piece& piece, const Runs& host, const Tensor& values,
                   bool batched, bool adds) const {
  const int64_t each = values.size() / (batched ? members_ : 1);
  const int64_t stride = batched ? each : 0;
  const bool repeats = each != piece.elements * schedule::Layout(array).components;
  values.Visit([&](const auto given) {
    const auto pack = [&]<class Number>(Number /*type*/) {
      const auto write = [&](auto offset_of) {
        ForEach<Number>(array, piece, host, array.shared ? 1 : members_,
                        [=](Number& number, int64_t member, int64_t i) {
                          const auto value = static_cast<Number>(given[member * stride + offset_of(i)]);
                          number = adds ? number + value : value;
                        });
      };
      repeats ? write([=](int64_t i) { return each == 1 ? 0 : i % each; })
              : write([](int64_t i) { return i; });
    };
    if (array.type == ir::Type::kInt) return pack(int32_t{});
    dtype_ == DType::kFloat32 ? pack(float{}) : pack(double{});
  });
}

absl::Status Storage::Write(Stream& stream, const Part& part, const Tensor& values, bool batched) const {
  for (const Piece& piece : PiecesOf(part)) {
    RETURN_IF_ERROR(stream.Write(piece.runs, [&](const Runs& host) {
      // The code counts on the bounds of an integer, even one that it reads after a fault.
      for (int64_t run = 0; part.array.type == ir::Type::kInt && run < host.count; ++run)
        std::memset(host[run], 0, host.bytes);
      Pack(part.array, piece, host, values, batched, false);
    }));
  }
  return absl::OkStatus();
}

absl::Status Storage::Add(Stream& stream, const Part& part, const Tensor& values) const {
  const Piece piece = PiecesOf(part)[0];
  const auto add = [&](const Runs& host) { Pack(part.array, piece, host, values, true, true); };
  // The CPU's memory is the host's, so it needs no copy of the terms.
  return team_ != nullptr ? stream.Write(piece.runs, add) : stream.Add(piece.runs, dtype_, add);
}

template <class Number>
Later<Tensor> Storage::ReadAs(Stream& stream, const Part& part) const {
  const Shape shape(part.array.shape.begin() + (part.row ? 1 : 0), part.array.shape.end());
  const int64_t each = ElementCount(shape);
  const std::vector<Piece> pieces = PiecesOf(part);
  const auto values = std::make_shared<std::vector<Number>>(WithRoomFor<Number>(members_ * each));
  // A GPU copies the next groups while the host takes these, and its staging memory has room for both.
  const int64_t together = team_ != nullptr || pieces.empty()
                               ? groups_
                               : std::max<int64_t>(kBytesInARead / (pieces[0].runs.bytes + 1), 1);
  std::deque<Later<bool>> reads;
  // Most arrays are in order already, and are then written once.
  if (width_ == 1 && schedule::Layout(part.array).components == 1 && together >= groups_) {
    reads.push_back(stream.Read<bool>(pieces[0].runs, [=](const Runs& host) {
      for (int64_t member = 0; member < host.count; ++member) {
        const auto* const first = reinterpret_cast<const Number*>(host[member]);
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
        reads.push_back(stream.Read<bool>(piece.runs, [=, this, array = part.array](const Runs& host) {
          ForEach<Number>(array, piece, host, members_ - first * width_,
                          [=, to = values->data() + first * width_ * each](
                              Number number, int64_t member, int64_t i) { to[member * each + i] = number; });
          return true;
        }));
      }
      for (; reads.size() > pieces.size(); reads.pop_front())
        RETURN_IF_ERROR(std::move(reads.front()).Get().status());
    }
  }
  const bool is_ready = std::ranges::all_of(reads, &Later<bool>::ready);
  auto finish = [=, this, reads = std::move(reads)]() mutable -> absl::StatusOr<Tensor> {
    for (Later<bool>& read : reads) RETURN_IF_ERROR(std::move(read).Get().status());
    return Tensor::Of(Concat({members_}, shape), std::move(*values));
  };
  return is_ready ? Later<Tensor>(finish()) : Later<Tensor>::From(std::move(finish));
}

Later<Tensor> Storage::Read(Stream& stream, const Part& part) const {
  return dtype_ == DType::kFloat32 ? ReadAs<float>(stream, part) : ReadAs<double>(stream, part);
}

// Calls visit(number, its offset among the members' results).
template <class Visit>
void Storage::ForEachPicked(const ir::Array& array, const Pick& pick, const Runs& host, Visit visit) const {
  const schedule::Layout layout(array);
  const int64_t inner = pick.numbers_in_an_element() / std::max<int64_t>(layout.components, 1);
  const int64_t each = ElementCount(pick.shape());
  const auto walk = [&]<class Number>(Number /*type*/) {
    for (int64_t member = 0; member < members_; ++member) {
      Number* const numbers = reinterpret_cast<Number*>(host[member / width_]) + member % width_;
      pick.ForEachElement([&](int64_t element, int64_t first) {
        int64_t offset = member * each + first;
        for (int64_t i = element * inner; i < (element + 1) * inner; ++i) {
          for (int64_t component = 0; component < layout.components; ++component)
            visit(numbers[(i * layout.pitch + component * layout.plane) * width_], offset++);
        }
      });
    }
  };
  dtype_ == DType::kFloat32 ? walk(float{}) : walk(double{});
}

absl::Status Storage::Add(Stream& stream, const Part& part, const Pick& pick, const Tensor& values) const {
  const Runs runs = PiecesOf(part)[0].runs;
  const auto add = [&](const Runs& host) {
    ForEachPicked(
        part.array, pick, host,
        [terms = values.values().data(), weight = pick.weight()]<class Number>(
            Number& number, int64_t offset) { number += static_cast<Number>(weight * terms[offset]); });
  };
  return team_ != nullptr ? stream.Write(runs, add) : stream.Add(runs, dtype_, add);
}

Later<Tensor> Storage::Read(Stream& stream, const Part& part, const Pick& pick) const {
  return stream.Read<Tensor>(PiecesOf(part)[0].runs, [this, array = part.array, &pick](const Runs& host) {
    std::vector<double> values(members_ * ElementCount(pick.shape()));
    ForEachPicked(array, pick, host,
                  [sums = values.data(), weight = pick.weight()](double number, int64_t offset) {
                    sums[offset] += weight * number;
                  });
    return Tensor(Concat({members_}, pick.shape()), std::move(values));
  });
}

}  // namespace pullback::program
