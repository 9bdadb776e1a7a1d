#ifndef PULLBACK_CORE_SIMULATORS_MPM_STEP_LIMIT_H_
#define PULLBACK_CORE_SIMULATORS_MPM_STEP_LIMIT_H_

#include "core/rollout/simulator.h"

namespace pullback::mpm {

// Values of `material`.
inline constexpr double kLiquid = 0;
inline constexpr double kPlasticine = 3;
inline constexpr double kSand = 4;
inline constexpr double kSnow = 5;

const StepLimit& WaveStepLimit();

}  // namespace pullback::mpm

#endif  // PULLBACK_CORE_SIMULATORS_MPM_STEP_LIMIT_H_
