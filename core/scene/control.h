#ifndef PULLBACK_CORE_SCENE_CONTROL_H_
#define PULLBACK_CORE_SCENE_CONTROL_H_

// Control, for any simulator with A actuators: the values of step t are actuation[t] plus the output of a
// policy, which is layers h ← tanh(W h + b) on clock waves, the simulator's sensors and a signal.

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "core/base/random.h"
#include "core/scene/problem.h"

namespace pullback {

// Adds control's settings and inputs. An earlier input must give the axis A.
void AddControlSchema(Schema& schema);

// Gives a sample scene, whose steps are set, actuation and a policy of two layers with every kind of feature.
void AddSampleControl(Scene& scene, int64_t actuators, int64_t sensors, Random& random);

std::string PolicyWeights(int layer);  // The input's name.
int PolicyLayers(const Problem& problem);

// Whether the policy's layers fit its features, each other and A. The simulator has `sensors` sensors.
absl::Status CheckControl(const Problem& problem, int64_t sensors);

// The inputs of control that have no effect. `why` is empty if the control values act, and else says why not.
InertInputs InertControl(const Problem& problem, const std::string& why);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_CONTROL_H_
