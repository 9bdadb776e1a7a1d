#ifndef PULLBACK_CORE_PROGRAM_STEPPER_H_
#define PULLBACK_CORE_PROGRAM_STEPPER_H_

#include <memory>

#include "core/rollout/simulator.h"

namespace pullback::program {

// It compiles each function when it first runs it.
absl::StatusOr<std::unique_ptr<Stepper>> NewProgramStepper(const Problem& problem,
                                                           const Derivatives& derivatives,
                                                           ResidentArrays& resident);

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_STEPPER_H_
