#ifndef PULLBACK_CORE_ROLLOUT_DURATION_H_
#define PULLBACK_CORE_ROLLOUT_DURATION_H_

#include "core/rollout/simulator.h"

namespace pullback {

// Whether the scene gives the optional setting `duration`.
bool HasDuration(const Schema& schema, const Scene& scene);

// Works out `steps` and `dt` from the setting `duration`. With neither of those given, the simulator's
// StepLimit chooses a step. A scene is settled so once, since an optimiser's loss must not jump with its
// stiffness.
absl::Status ChooseSteps(const Simulator& simulator, Scene& scene, const AdmitNumbers& admit);

void ReportSteps(const Problem& problem, Report& report);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_DURATION_H_
