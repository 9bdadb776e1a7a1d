#ifndef PULLBACK_CORE_STUDY_OBJECTIVE_MOVING_TARGET_H_
#define PULLBACK_CORE_STUDY_OBJECTIVE_MOVING_TARGET_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/selection.h"

namespace pullback {

// Some columns of an input with the axis `steps`, as the target of a probe: row t is that of frame t + 1.
class MovingTarget {
 public:
  // The frames that have a row, of those that `request` names. All of them if it names none.
  static absl::StatusOr<std::vector<int64_t>> Frames(const std::string& term, FrameRequest request,
                                                     int64_t steps);
  // Errors name fields of `term`.
  static absl::StatusOr<MovingTarget> Make(const Problem& problem, const std::string& term,
                                           const std::string& input, int64_t column, const Probe& probe);

  // Shaped like the probe's result.
  Tensor Values(const Problem& problem) const;
  // The input's gradient in a loss that depends on result − target alone, and has this gradient by the
  // result.
  Tensor InputGradient(const Problem& problem, std::span<const double> by_result) const;

 private:
  template <class Action>
  void ForEachNumber(const Problem& problem, const Action& action) const;

  std::string input_;
  std::vector<int64_t> frames_;
  int64_t row_size_ = 0;
  int64_t column_ = 0;
  int64_t columns_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OBJECTIVE_MOVING_TARGET_H_
