#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_SCHEMA_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_SCHEMA_H_

#include <vector>

#include "core/scene/schema.h"

namespace pullback::hybrid {

Schema MakeSchema();
std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_SCHEMA_H_
