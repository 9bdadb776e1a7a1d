#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_SCHEMA_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_SCHEMA_H_

#include <vector>

#include "core/scene/schema.h"

namespace pullback::springs {

Schema MakeSchema();
std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_SCHEMA_H_
