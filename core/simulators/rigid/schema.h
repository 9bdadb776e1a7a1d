#ifndef PULLBACK_CORE_SIMULATORS_RIGID_SCHEMA_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_SCHEMA_H_

#include <vector>

#include "core/scene/schema.h"

namespace pullback::rigid {

Schema MakeSchema();
std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_SCHEMA_H_
