#include "core/rollout/array_stepper.h"

#include <algorithm>

#include "core/base/errors.h"

namespace pullback {

ArrayStepper::ArrayStepper(const Problem& problem, Device& device, int width)
    : problem_(problem),
      device_(device),
      statuses_(problem.member_statuses),
      transfers_(device, problem.members, width) {}

absl::Status ArrayStepper::OpenStream() {
  ASSIGN_OR_RETURN(stream_, device_.NewStream());
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> ArrayStepper::Allocate(int64_t bytes, const char* purpose) {
  ASSIGN_OR_RETURN(Buffer buffer, device_.memory().Allocate(bytes, purpose));
  return buffers_.emplace_back(std::move(buffer)).get();
}

absl::Status ArrayStepper::Upload(const std::string& name, const Tensor& values, bool batched,
                                  ResidentArrays& resident, bool is_own) {
  Array& array = arrays_.at(name);
  const ArrayLayout& layout = array.layout;
  const int64_t stride = layout.shared ? 0 : layout.bytes;
  const int64_t bytes = layout.bytes * (layout.shared ? 1 : transfers_.groups());
  const auto write = [&](std::byte* memory) {
    return transfers_.Write(*stream_, {layout, {memory, stride}}, values, batched);
  };
  const std::vector<int64_t> key = Concat(
      {bytes, stride, layout.component_axes, layout.pitch, layout.plane, static_cast<int64_t>(layout.dtype)},
      layout.shape);
  ASSIGN_OR_RETURN(Buffer buffer, is_own ? device_.memory().Allocate(bytes, name.c_str())
                                         : resident.Get(*stream_, name, key, values, bytes, write));
  array.values = {buffers_.emplace_back(std::move(buffer)).get(), stride};
  return is_own ? write(array.values.data) : absl::OkStatus();
}

absl::Status ArrayStepper::Clear(Span memory) {
  return stream_->Zero(memory.data, memory.member_stride * transfers_.groups());
}

absl::StatusOr<Transfers::Part> ArrayStepper::Find(const std::string& name, bool derivative) {
  Array& array = arrays_.at(name);
  const ArrayLayout& layout = derivative ? array.derivative_layout : array.layout;
  Span& memory = derivative ? array.derivatives : array.values;
  if (memory.data == nullptr && !layout.shared) {
    ASSIGN_OR_RETURN(std::byte* const data, Allocate(layout.bytes * transfers_.groups(), name.c_str()));
    RETURN_IF_ERROR(Clear(memory = {data, layout.bytes}));
  }
  return Transfers::Part{layout, memory};
}

Transfers::Part ArrayStepper::InState(const std::string& name, const std::byte* state) const {
  const Array& array = arrays_.at(name);
  return {array.layout, {const_cast<std::byte*>(state) + array.start, array.values.member_stride}};
}

absl::StatusOr<Transfers::Part> ArrayStepper::Derivative(const std::string& name) {
  RETURN_IF_ERROR(Flush());
  return Find(name, true);
}

absl::StatusOr<Transfers::Part> ArrayStepper::Observed(const std::string& name, const std::byte* state,
                                                       bool tangent) {
  const bool is_state = arrays_.at(name).is_state;
  if (!is_state) RETURN_IF_ERROR(Observe(name, state));
  RETURN_IF_ERROR(Flush());
  return is_state && !tangent ? InState(name, state) : Find(name, tangent);
}

Future<Tensor> ArrayStepper::ReadOutput(const std::string& name, const std::byte* state, bool tangent) {
  ASSIGN_OR_RETURN(const Transfers::Part part, Observed(name, state, tangent));
  Future<std::vector<absl::Status>> future = MemberStatuses();
  return transfers_.Read(*stream_, part)
      .Then<Tensor>([future = std::move(future)](Tensor whole) mutable -> absl::StatusOr<Tensor> {
        ASSIGN_OR_RETURN(const std::vector<absl::Status> statuses, std::move(future).Get());
        if (std::ranges::all_of(statuses, &absl::Status::ok)) return whole;
        // What a failed member has not written may be another call's.
        std::vector<double> values = whole.InDoubles().values();
        const int64_t each = whole.size() / std::ssize(statuses);
        for (int64_t member = 0; member < std::ssize(statuses); ++member) {
          if (!statuses[member].ok()) std::fill_n(values.begin() + member * each, each, 0);
        }
        return Tensor(whole.shape(), std::move(values), whole.dtype());
      });
}

Future<std::vector<absl::Status>> ArrayStepper::MemberStatuses() {
  RETURN_IF_ERROR(Flush());
  return FindFailures().Then<std::vector<absl::Status>>([this](const Failures& failures) {
    for (const auto& [member, status] : failures) statuses_[member].Update(status);
    return statuses_;
  });
}

absl::Status ArrayStepper::SetTangent(const std::string& name, const BoundInput& tangent) {
  ASSIGN_OR_RETURN(const Transfers::Part part, Derivative(name));
  return transfers_.Add(*stream_, part, tangent.values, tangent.batched);
}

absl::Status ArrayStepper::AddCotangent(const std::string& name, const Tensor& cotangent,
                                        const std::byte* state) {
  if (problem_.outputs.at(name).dtype == DType::kInt32) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Transfers::Part part, Derivative(name));
  RETURN_IF_ERROR(transfers_.Add(*stream_, part, cotangent, true));
  return arrays_.at(name).is_state ? absl::OkStatus() : PassBack(name, state);
}

bool ArrayStepper::PicksInPlace(const std::string& name) const {
  const ArrayLayout& layout = arrays_.at(name).layout;
  return std::ssize(layout.shape) > layout.component_axes && problem_.outputs.at(name).dtype != DType::kInt32;
}

Future<Tensor> ArrayStepper::Picked(const std::string& name, const Pick& pick, const std::byte* state,
                                    bool tangent) {
  ASSIGN_OR_RETURN(const Transfers::Part part, Observed(name, state, tangent));
  return transfers_.Read(*stream_, part, pick);
}

absl::Status ArrayStepper::AddPickedCotangent(const std::string& name, const Pick& pick,
                                              const Tensor& cotangent, const std::byte* state) {
  ASSIGN_OR_RETURN(const Transfers::Part part, Derivative(name));
  RETURN_IF_ERROR(transfers_.Add(*stream_, part, pick, cotangent));
  return arrays_.at(name).is_state ? absl::OkStatus() : PassBack(name, state);
}

absl::Status ArrayStepper::DropAdjoint() {
  RETURN_IF_ERROR(Flush());
  std::set<std::byte*> cleared = {nullptr};
  for (const auto& [name, array] : arrays_) {
    if (array.is_state && cleared.insert(array.derivatives.data).second)
      RETURN_IF_ERROR(Clear(array.derivatives));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ArrayStepper::Gradient(const std::string& name) {
  ASSIGN_OR_RETURN(const Transfers::Part part, Derivative(name));
  return transfers_.Read(*stream_, part).Get();
}

absl::Status ArrayStepper::SetInputAt(const std::string& name, int64_t step, const Tensor& values) {
  RETURN_IF_ERROR(Flush());
  const Array& array = arrays_.at(name);
  return transfers_.Write(*stream_, {array.layout, array.values, step}, values, true);
}

absl::StatusOr<Tensor> ArrayStepper::GradientAt(const std::string& name, int64_t step) {
  ASSIGN_OR_RETURN(Transfers::Part part, Derivative(name));
  part.row = step;
  return transfers_.Read(*stream_, part).Get();
}

}  // namespace pullback
