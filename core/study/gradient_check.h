#ifndef PULLBACK_CORE_STUDY_GRADIENT_CHECK_H_
#define PULLBACK_CORE_STUDY_GRADIENT_CHECK_H_

// Compares a loss's VJP with its JVP and with finite differences, along one random direction for each input.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/rollout/job.h"
#include "core/study/objective.h"

namespace pullback {

struct GradientCheck {
  // The loss is the objective, or else Σ cotangent · result, with random cotangents if none are given.
  std::vector<Term> objective;
  Selection selection;
  TensorMap cotangents;
  std::vector<std::string> wrt;  // Every real input if empty.
  double tolerance = 1e-5;
  uint64_t seed = 0;
};

struct GradientComparison {
  std::string input;
  double vjp = 0;
  double jvp = 0;
  double finite_difference = 0;
  double step = 0;
  double error = 0;
  bool passed = false;
};

// The loss along a line.
struct LossLine {
  std::function<absl::StatusOr<double>(double distance)> at;
  double value;     // At distance 0.
  double rounding;  // The error of one value.
  bool one_sided;   // Negative distances are out of range.
};

// Fills in the rest of a comparison that has `vjp` and `jvp`. It tries several steps, because a long one may
// cross a contact and a short one drowns in rounding.
absl::Status CompareWithDifferences(const LossLine& line, double tolerance, GradientComparison& comparison);

// Runs in float64, whatever the scene's precision.
absl::StatusOr<std::vector<GradientComparison>> CheckGradient(Scene scene, const GradientCheck& check,
                                                              const Runtime& runtime, const Pacer& pacer);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_GRADIENT_CHECK_H_
