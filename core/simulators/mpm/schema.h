#ifndef PULLBACK_CORE_SIMULATORS_MPM_SCHEMA_H_
#define PULLBACK_CORE_SIMULATORS_MPM_SCHEMA_H_

#include <vector>

#include "core/scene/schema.h"

namespace pullback::mpm {

Schema MakeSchema();
std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::mpm

#endif  // PULLBACK_CORE_SIMULATORS_MPM_SCHEMA_H_
