#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_SAMPLES_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_SAMPLES_H_

#include <vector>

#include "core/scene/scene.h"

namespace pullback::springs {

std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_SAMPLES_H_
