#ifndef PULLBACK_CORE_ROLLOUT_STATE_ADJOINT_H_
#define PULLBACK_CORE_ROLLOUT_STATE_ADJOINT_H_

// The adjoint of the whole state, in the middle of a VJP.

#include <cstdint>
#include <string>
#include <vector>

#include "core/rollout/simulator.h"

namespace pullback {

// The inputs that make up the state, less the integers.
std::vector<std::string> RealStateNames(const Problem& problem);

// Its Euclidean norm for each member and frame. Those that are not recorded are zero.
class AdjointNorms {
 public:
  // `problem` must outlive this.
  explicit AdjointNorms(const Problem& problem)
      : problem_(problem), norms_(problem.members * (problem.steps() + 1)) {}

  // Skips the members that have failed, and fails those whose norm is not finite.
  absl::Status Record(int64_t frame, Stepper& stepper, std::vector<absl::Status>& statuses);
  // A member's overflow, with the norms that led to it. Any other status stays as it is.
  absl::Status Explain(int64_t member, const absl::Status& status) const;
  Tensor AsTensor() const { return {problem_.WithMembers({problem_.steps() + 1}), norms_}; }

 private:
  const Problem& problem_;
  std::vector<double> norms_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_STATE_ADJOINT_H_
