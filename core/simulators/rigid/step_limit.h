#ifndef PULLBACK_CORE_SIMULATORS_RIGID_STEP_LIMIT_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_STEP_LIMIT_H_

#include "core/rollout/simulator.h"

namespace pullback::rigid {

const StepLimit& SpringStepLimit();

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_STEP_LIMIT_H_
