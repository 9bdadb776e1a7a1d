#include "core/cells/cell_stepper.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/exec/fault.h"
#include "core/exec/step_error.h"

namespace pullback::cells {
namespace {

// A fault's time is its step. A VJP's count down from here, so that the first to happen is still the least.
constexpr int64_t kLastTime = (int64_t{1} << (64 - Fault::kTimeShift)) - 2;

// Enough cells to be worth a thread.
constexpr int64_t kChunkCells = 4096;
constexpr int64_t kMostChunks = 64;

}  // namespace

CellStepper::CellStepper(const Context& context, std::vector<std::string> checked)
    : problem_(context.problem),
      mode_(context.derivatives.mode),
      wanted_(context.derivatives.inputs),
      checked_(std::move(checked)),
      vector_bytes_(context.device.VectorBytes(problem_.schema->name)),
      resident_(context.resident) {
  if (resident_ != nullptr) {
    absl::StatusOr<std::unique_ptr<Stream>> stream = resident_->device().NewStream();
    status_ = stream.status();
    if (stream.ok()) stream_ = *std::move(stream);
  }
  faults_ = {Take(problem_.members * int64_t{sizeof(uint64_t)}, true), sizeof(uint64_t)};
}

int64_t CellStepper::Bytes(int64_t numbers) const { return (numbers * number_bytes() + 127) / 64 * 64; }

int CellStepper::ChunksFor(int64_t rows, int64_t columns, int64_t least_rows) {
  const int64_t most = std::min({rows / least_rows, rows * columns / kChunkCells, kMostChunks});
  return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
}

std::byte* CellStepper::Take(int64_t bytes, bool zeroed) {
  footprint_.fixed_bytes += bytes;
  if (resident_ == nullptr || !status_.ok()) return nullptr;
  absl::StatusOr<Buffer> buffer = resident_->device().memory().Allocate(bytes, "the scene's working memory");
  status_ = buffer.ok() && zeroed ? stream_->Zero(buffer->get(), bytes) : buffer.status();
  return status_.ok() ? buffers_.emplace_back(*std::move(buffer)).get() : nullptr;
}

Span CellStepper::Reserve(int64_t numbers) {
  const Span memory = Scratch(numbers);
  untouched_[memory.data] = memory.member_stride * problem_.members;
  return memory;
}

Span CellStepper::Scratch(int64_t numbers) {
  return {Take(Bytes(numbers) * problem_.members, false), Bytes(numbers)};
}

Span CellStepper::Input(const std::string& name, const Layout& layout) {
  const BoundInput& input = problem_.inputs.at(name);
  const int64_t parts = input.batched ? problem_.members : 1;
  const int64_t bytes = Bytes(layout.numbers);
  footprint_.fixed_bytes += bytes * parts;
  if (resident_ == nullptr || !status_.ok()) return {};
  const std::vector<int64_t> key =
      Concat({bytes, parts, number_bytes(), std::bit_cast<int64_t>(layout.scale)}, input.full_shape);
  absl::StatusOr<Buffer> buffer =
      resident_->Get(*stream_, name, key, input.values, bytes * parts,
                     [&](std::byte* memory) { return Write({memory, bytes}, layout, input, parts); });
  status_ = buffer.status();
  return {buffer.ok() ? buffers_.emplace_back(*std::move(buffer)).get() : nullptr, input.batched ? bytes : 0};
}

Span CellStepper::Derivative(const std::string& name, const Layout& layout) {
  if (mode_ == Mode::kValue || (mode_ == Mode::kVjp && !Wants(name))) return {};
  return (derivatives_[name] = {Reserve(layout.numbers), layout}).first;
}

absl::Status CellStepper::SetTangent(const std::string& name, const BoundInput& tangent) {
  const auto& [memory, layout] = derivatives_.at(name);
  return Write(memory, layout, tangent);
}

absl::StatusOr<Tensor> CellStepper::Gradient(const std::string& name) {
  const auto& [memory, layout] = derivatives_.at(name);
  return Read(memory, layout, problem_.inputs.at(name).full_shape).Get();
}

absl::Status CellStepper::Write(Span to, const Layout& layout, const BoundInput& input) {
  return Write(to, layout, input, problem_.members);
}

absl::Status CellStepper::Write(Span to, const Layout& layout, const BoundInput& input, int64_t parts) {
  RETURN_IF_ERROR(status_);
  const bool clears = untouched_.erase(to.data) > 0 || layout.has_gaps() || !on_host();
  return stream_->Write({to.data, to.member_stride, parts}, [&](const Runs& host) {
    for (int64_t part = 0; part < parts; ++part)
      layout.Pack(input, part, problem_.dtype(), host[part], clears ? host.bytes : 0);
  });
}

Future<Tensor> CellStepper::Read(Span from, const Layout& layout, const Shape& shape) {
  RETURN_IF_ERROR(status_);
  if (untouched_.contains(from.data)) RETURN_IF_ERROR(Zero(from));
  return stream_->Read<Tensor>({from.data, from.member_stride, problem_.members},
                               [layout, shape, dtype = problem_.dtype()](const Runs& host) {
                                 return layout.Unpack(host, dtype, shape);
                               });
}

BoundInput CellStepper::ForEachMember(const Tensor& values) {
  return {.values = values, .batched = true, .shape = {values.shape().begin() + 1, values.shape().end()}};
}

absl::Status CellStepper::Add(Span to, const Layout& layout, const Tensor& values) {
  const BoundInput terms = ForEachMember(values);
  if (untouched_.contains(to.data)) return Write(to, layout, terms);
  RETURN_IF_ERROR(status_);
  return stream_->Add({to.data, to.member_stride, problem_.members}, problem_.dtype(), [&](const Runs& host) {
    for (int64_t member = 0; member < host.count; ++member)
      layout.Pack(terms, member, problem_.dtype(), host[member], 0);
  });
}

absl::Status CellStepper::Zero(Span memory) {
  RETURN_IF_ERROR(status_);
  return stream_->Zero(memory.data, memory.member_stride * problem_.members);
}

void CellStepper::Launch(const Work& work, KernelArgs& args, std::initializer_list<Span> values,
                         std::initializer_list<Span> derivatives) {
  KernelEntry& entry = entries_[{work.kernel, work.mode}];
  if (entry == nullptr && status_.ok()) {
    const absl::StatusOr<KernelEntry> found =
        resident_->device().FindKernel(work.kernel, problem_.dtype(), work.mode);
    status_ = found.status();
    entry = found.value_or(nullptr);
  }
  for (const auto& [memory, bytes] : std::exchange(untouched_, {})) {
    if (status_.ok()) status_ = stream_->Zero(memory, bytes);
  }
  if (!status_.ok()) return;
  const auto from_first = [&](Span span) {
    return span.data == nullptr
               ? span
               : Span{span.data + work.first_member * span.member_stride, span.member_stride};
  };
  std::ranges::transform(values, args.values, from_first);
  std::ranges::transform(derivatives, args.derivatives, from_first);
  args.faults = from_first(faults_);
  const bool reversed = work.mode == Mode::kVjp;
  args.first_fault =
      Fault{reversed ? kLastTime - work.step : work.step, static_cast<uint64_t>(work.mode) * checked_.size()}
          .Packed();
  args.members = static_cast<int32_t>(work.members > 0 ? work.members : problem_.members);
  args.elements = static_cast<int32_t>(work.cells);
  args.chunks = work.chunks;
  stream_->Launch(entry, args);
}

absl::Status CellStepper::Pace() {
  // The read is only a place in the queue to wait for.
  if (status_.ok())
    Keep(paces_.Add(stream_->Download<uint64_t>(faults_.data, 1),
                    [](const std::vector<uint64_t>& /*fault*/) { return absl::OkStatus(); }));
  if (status_.ok()) Keep(paces_.EndSlice());
  if (status_.ok() && yield_) status_ = yield_();
  return status_;
}

Future<std::vector<absl::Status>> CellStepper::MemberStatuses() {
  RETURN_IF_ERROR(status_);
  return stream_->Download<uint64_t>(faults_.data, problem_.members)
      .Then<std::vector<absl::Status>>(
          [this](const std::vector<uint64_t>& faults) { return Describe(faults); });
}

std::vector<absl::Status> CellStepper::Describe(const std::vector<uint64_t>& faults) const {
  std::vector<absl::Status> statuses(problem_.members);
  for (size_t member = 0; member < faults.size(); ++member) {
    if (faults[member] == 0) continue;
    const auto [time, check, element] = Fault::Of(faults[member]);
    const auto mode = static_cast<Mode>(check / checked_.size());
    const char* const prefix =
        mode == Mode::kValue ? "" : (mode == Mode::kJvp ? "the tangent of " : "the gradient of ");
    statuses[member] = StepError(reason::kNotFinite, mode == Mode::kVjp ? kLastTime - time : time,
                                 absl::StrCat(prefix, checked_[check % checked_.size()], " is not finite"));
  }
  return statuses;
}

}  // namespace pullback::cells
