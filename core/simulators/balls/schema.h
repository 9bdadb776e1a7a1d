#ifndef PULLBACK_CORE_SIMULATORS_BALLS_SCHEMA_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_SCHEMA_H_

#include <vector>

#include "core/scene/schema.h"

namespace pullback::balls {

Schema MakeSchema();
std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_SCHEMA_H_
