#include "core/study/objective/moving_target.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/rollout/step_rows.h"

namespace pullback {

absl::StatusOr<std::vector<int64_t>> MovingTarget::Frames(const std::string& term, FrameRequest request,
                                                          int64_t steps) {
  if (request.steps.empty() && request.every == 0) request.every = 1;
  ASSIGN_OR_RETURN(std::vector<int64_t> frames, ResolveFrames(term + ".", request, steps));
  if (request.every > 0 && frames.size() > 1) frames.erase(frames.begin());
  if (std::ranges::count(frames, 0) == 0) return frames;
  return Violates(reason::kInvalidValue, term + ".frames", "a list with frame 0",
                  "row t of `target_input` is the target of frame t + 1, so frame 0 has none");
}

absl::StatusOr<MovingTarget> MovingTarget::Make(const Problem& problem, const std::string& term,
                                                const std::string& input, int64_t column,
                                                const Probe& probe) {
  const std::string field = term + ".target_input";
  ASSIGN_OR_RETURN(const BoundInput* bound, FindStepInput(problem, field, input));
  if (probe.frameless) {
    return Violates(reason::kInvalidValue, field, "given", "the output " + probe.output + " has no frames");
  }
  if (column < 0)
    return InvalidValue(term + ".target_column", static_cast<double>(column), kNotNegative.Rule());
  MovingTarget target;
  target.input_ = input;
  target.frames_ = probe.frames;
  target.row_size_ = ElementCount(RowShape(*bound));
  target.column_ = column;
  target.columns_ = ElementCount(probe.pick.shape());
  if (target.columns_ <= target.row_size_ - column) return target;
  return Violates(reason::kWrongShape, field, absl::StrCat(input, ", with ", target.row_size_, " columns"),
                  absl::StrCat("must have ", target.columns_, " from column ", column,
                               " on, for a frame of shape ", ShapeText(probe.pick.shape())));
}

// Calls action(member, offset in the input's full shape) for each number of the result, in order.
template <class Action>
void MovingTarget::ForEachNumber(const Problem& problem, const Action& action) const {
  for (int64_t member = 0; member < problem.members; ++member) {
    for (const int64_t frame : frames_) {
      for (int64_t i = 0; i < columns_; ++i) action(member, (frame - 1) * row_size_ + column_ + i);
    }
  }
}

Tensor MovingTarget::Values(const Problem& problem) const {
  const BoundInput& input = problem.inputs.at(input_);
  const int64_t each = std::ssize(input.OfMember(0));
  std::vector<double> values;
  ForEachNumber(problem, [&](int64_t member, int64_t offset) {
    values.push_back(input.values[(input.batched ? member * each : 0) + offset % each]);
  });
  return {problem.WithMembers({std::ssize(frames_), columns_}), std::move(values)};
}

Tensor MovingTarget::InputGradient(const Problem& problem, std::span<const double> by_result) const {
  const BoundInput& input = problem.inputs.at(input_);
  const int64_t each = ElementCount(input.shape);
  std::vector<double> gradient(ElementCount(input.GivenShape()));
  size_t next = 0;
  ForEachNumber(problem, [&](int64_t member, int64_t offset) {
    gradient[(input.batched ? member * each : 0) + offset % each] -= by_result[next++];
  });
  return {input.GivenShape(), std::move(gradient)};
}

}  // namespace pullback
