#ifndef PULLBACK_CORE_SIMULATORS_MPM_STEP_LIMIT_H_
#define PULLBACK_CORE_SIMULATORS_MPM_STEP_LIMIT_H_

#include "core/rollout/simulator.h"

namespace pullback::mpm {

inline constexpr double kLiquid = 0;  // As a `material`.

const StepLimit& WaveStepLimit();

}  // namespace pullback::mpm

#endif  // PULLBACK_CORE_SIMULATORS_MPM_STEP_LIMIT_H_
