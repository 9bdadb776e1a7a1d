#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_STEP_LIMIT_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_STEP_LIMIT_H_

#include "core/rollout/simulator.h"

namespace pullback::springs {

const StepLimit& ExplicitStepLimit();

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_STEP_LIMIT_H_
