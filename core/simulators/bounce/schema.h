#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_SCHEMA_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_SCHEMA_H_

#include <vector>

#include "core/scene/schema.h"

namespace pullback::bounce {

Schema MakeSchema();
// The same, with logs that by default hold every impact that this limit allows.
Schema LoggingUpTo(Schema schema, double max_impacts);
std::vector<Scene> MakeSampleScenes();

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_SCHEMA_H_
