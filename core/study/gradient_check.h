#ifndef PULLBACK_CORE_STUDY_GRADIENT_CHECK_H_
#define PULLBACK_CORE_STUDY_GRADIENT_CHECK_H_

// Compares a loss's VJP with its JVP and with finite differences, along one random direction for each input.

#include <cstdint>
#include <string>
#include <vector>

#include "core/rollout/job.h"
#include "core/study/differences.h"
#include "core/study/objective/objective.h"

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

// Runs in float64, whatever the scene's precision. `report`, if given, receives that of the unmoved scene.
absl::StatusOr<std::vector<GradientComparison>> CheckGradient(Scene scene, const GradientCheck& check,
                                                              const Runtime& runtime,
                                                              const YieldCallback& yield,
                                                              Report* report = nullptr);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_GRADIENT_CHECK_H_
