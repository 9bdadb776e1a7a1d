#ifndef PULLBACK_CORE_STUDY_JACOBIAN_H_
#define PULLBACK_CORE_STUDY_JACOBIAN_H_

// Derivatives along many directions. A member that fails along one of them has failed along all.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/study/evaluate.h"

namespace pullback {

// Each pass costs something even if it has no numbers.
inline constexpr int64_t kMaxDirections = int64_t{1} << 20;

// As RunVjp and RunJvp, where each seed and each result has a further first axis of `directions`.
absl::StatusOr<Evaluation> RunVjps(const std::shared_ptr<const Tape>& tape, const VjpRequest& request,
                                   int64_t directions, const YieldCallback& yield);
absl::StatusOr<Evaluation> RunJvps(const Tape& tape, const TensorMap& tangents, int64_t directions,
                                   const YieldCallback& yield);

enum class JacobianMode { kFewestPasses, kForward, kReverse };

struct Jacobians {
  Evaluation rollout;
  // By result and then input: the result's axes, and then the input's without its member axis.
  std::map<std::string, TensorMap> blocks;
};

absl::StatusOr<Jacobians> RunJacobians(const Simulation& simulation, const std::vector<Probe>& probes,
                                       const std::vector<std::string>& wrt, JacobianMode mode,
                                       const Runtime& runtime, const YieldCallback& yield);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_JACOBIAN_H_
