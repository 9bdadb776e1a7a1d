#ifndef PULLBACK_CORE_SIMULATORS_MPM_SAMPLES_H_
#define PULLBACK_CORE_SIMULATORS_MPM_SAMPLES_H_

#include <vector>

#include "core/scene/scene.h"

namespace pullback::mpm {

std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::mpm

#endif  // PULLBACK_CORE_SIMULATORS_MPM_SAMPLES_H_
