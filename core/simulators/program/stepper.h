#ifndef PULLBACK_CORE_SIMULATORS_PROGRAM_STEPPER_H_
#define PULLBACK_CORE_SIMULATORS_PROGRAM_STEPPER_H_

#include <memory>

#include "core/rollout/simulator.h"
#include "core/simulators/program/compiler.h"

namespace pullback::program {

// It compiles each function when it first runs it.
absl::StatusOr<std::unique_ptr<Stepper>> NewProgramStepper(Compiler& compiler, const Problem& problem,
                                                           const Derivatives& derivatives,
                                                           ResidentArrays& resident);

}  // namespace pullback::program

#endif  // PULLBACK_CORE_SIMULATORS_PROGRAM_STEPPER_H_
