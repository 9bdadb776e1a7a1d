#ifndef PULLBACK_CORE_SIMULATORS_REGISTRY_H_
#define PULLBACK_CORE_SIMULATORS_REGISTRY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/simulator.h"

namespace pullback {

// Those of cmake/Simulators.cmake, in the order of their names.
const std::vector<const Simulator*>& AllSimulators();

absl::StatusOr<const Simulator*> FindSimulator(const std::string& name);

// Checks a scene against all of its simulator's rules.
absl::StatusOr<Simulation> Bind(const Scene& scene, const AdmitNumbers& admit = nullptr);

// See core/rollout/duration.h.
absl::Status ChooseSteps(Scene& scene, const AdmitNumbers& admit);

}  // namespace pullback

#endif  // PULLBACK_CORE_SIMULATORS_REGISTRY_H_
