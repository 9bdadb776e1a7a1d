#ifndef PULLBACK_CORE_BULK_BULK_SIMULATOR_H_
#define PULLBACK_CORE_BULK_BULK_SIMULATOR_H_

#include <memory>

#include "core/bulk/plan.h"
#include "core/rollout/simulator.h"

namespace pullback::bulk {

// For small scenes with control, whose kernel takes a group of members through many steps. The plan lacks the
// arrays of control.
Footprint Measure(const Problem& problem, Plan plan, const Device& device);
absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, Plan plan,
                                                    const Derivatives& derivatives, ResidentArrays& resident);

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_BULK_SIMULATOR_H_
