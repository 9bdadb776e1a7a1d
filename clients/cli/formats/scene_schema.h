#ifndef PULLBACK_CLIENTS_CLI_FORMATS_SCENE_SCHEMA_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_SCENE_SCHEMA_H_

#include <string>
#include <vector>

#include "pullback/v1/schema.pb.h"

namespace pullback::cli {

// A JSON Schema of scene files for these simulators, in draft 7, which is the one that all editors read.
std::string FormatSceneSchema(const std::vector<v1::Simulator>& simulators);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_SCENE_SCHEMA_H_
