#ifndef PULLBACK_CORE_ROLLOUT_STABILITY_H_
#define PULLBACK_CORE_ROLLOUT_STABILITY_H_

// Fails a member whose dt is too long for its stiffness.
//
// Such a step overshoots, so its Jacobian has an eigenvalue under −1: a motion that changes its sign and
// grows with each step. A simulator's cheap bound clears most scenes. For the rest, the step's own JVP is
// applied again and again at one state, which is power iteration. So a step is refused only where it is truly
// unstable.

#include <cstdint>
#include <vector>

#include "core/rollout/job.h"

namespace pullback {

class StabilityCheck {
 public:
  // Both must outlive it.
  StabilityCheck(const Simulation& simulation, const Runtime& runtime, bool is_driven);

  // False if there is nothing to check.
  bool applies() const { return limit_ != nullptr; }
  // The states whose last two values Reversed compares.
  std::vector<std::string> velocities() const { return limit_->Velocities(); }

  // Whether CheckEnd has work to do even with no suspects.
  bool WatchesEnergy() const;

  // These two put their errors in `statuses`, which are by member.
  absl::Status CheckStart(const YieldCallback& yield, std::vector<absl::Status>& statuses) const;
  // A body may stiffen as it deforms. `suspects` are from Reversed, and `state` is the last.
  absl::Status CheckEnd(const SceneValues& state, std::vector<int64_t> suspects, const YieldCallback& yield,
                        std::vector<absl::Status>& statuses) const;
  // The members whose whole motion has turned round in one step, as it does once an instability has taken
  // over.
  std::vector<int64_t> Reversed(const TensorMap& before, const TensorMap& after) const;

  // A member's failure in a step, with a safe dt if its own may be too long.
  absl::Status Explained(const absl::Status& failure, int64_t member) const;

 private:
  std::string Cure(int64_t member, double safe_dt) const;
  std::string CureAfterFailure(int64_t member) const;
  bool GainsEnergy(const Problem& end, int64_t member) const;
  absl::StatusOr<std::vector<int64_t>> FindUnstable(Problem at, std::vector<int64_t> suspects, int rounds,
                                                    const YieldCallback& yield) const;

  const Simulation& simulation_;
  const Runtime& runtime_;
  const StepLimit* const limit_;
  const bool is_passive_;  // No actuator or tool feeds it energy.
};

// Under `dt` by a margin, and of two digits.
double DtToSuggest(double dt);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_STABILITY_H_
