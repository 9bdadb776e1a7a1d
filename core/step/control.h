#ifndef PULLBACK_CORE_STEP_CONTROL_H_
#define PULLBACK_CORE_STEP_CONTROL_H_

// The stages of core/scene/control.h.

#include <cstdint>

#include "core/scene/control.h"
#include "core/step/step_builder.h"

namespace pullback {

// Whether the step must write the temporary "sensors" before BuildControl.
bool ControlReadsSensors(const Problem& problem);

// Adds the stages that write the temporary "control", of A numbers.
void BuildControl(StepBuilder& step, int64_t sensors);

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_CONTROL_H_
