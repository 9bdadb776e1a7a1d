#ifndef PULLBACK_CORE_STUDY_DIFFERENCES_H_
#define PULLBACK_CORE_STUDY_DIFFERENCES_H_

// Judges a derivative along a line by finite differences. It knows nothing of scenes.

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace pullback {

inline constexpr double kLongestStep = 1e-4;

// If neither `passed` nor `discontinuous` is set, the gradient is wrong.
struct GradientComparison {
  std::string input;
  double vjp = 0;
  double jvp = 0;
  double finite_difference = 0;
  double step = 0;  // 0 if the loss has a value on neither side.
  double error = 0;
  bool passed = false;
  bool discontinuous = false;  // The differences do not settle, so they cannot judge the gradient.
};

struct LossPoint {
  double loss;
  uint64_t event_order = 0;  // Between points where it differs, the loss may jump or bend.
};

// The loss along a line.
struct LossLine {
  // FAILED_PRECONDITION and INVALID_ARGUMENT say that there is no value at that distance.
  std::function<absl::StatusOr<LossPoint>(double distance)> at;
  LossPoint centre;         // At distance 0.
  double rounding;          // The error of one value.
  bool one_sided;           // Negative distances are out of range.
  double solver_error = 0;  // What an adaptive solver may leave in a derivative.
};

// Fills in the rest of a comparison that has `vjp` and `jvp`. It tries several steps, because a long one may
// cross a contact and a short one drowns in rounding.
absl::Status CompareWithDifferences(const LossLine& line, double tolerance, GradientComparison& comparison);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_DIFFERENCES_H_
