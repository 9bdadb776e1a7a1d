#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_IMPLICIT_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_IMPLICIT_H_

// Implicit steps, which run on core/bulk for its banded and direct solvers.

#include "core/bulk/plan.h"
#include "core/exec/device.h"

namespace pullback::springs {

bulk::Plan PlanImplicitSteps(const Problem& problem, const Device& device);

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_IMPLICIT_H_
