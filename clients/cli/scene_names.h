#ifndef PULLBACK_CLIENTS_CLI_SCENE_NAMES_H_
#define PULLBACK_CLIENTS_CLI_SCENE_NAMES_H_

#include <vector>

#include "absl/status/status.h"
#include "clients/cli/scene_file.h"
#include "pullback/v1/schema.pb.h"

namespace pullback::cli {

// Gives each name in `file` the letter case that its simulator or its model gives it, since the server takes
// no other. Fails if a name could be several. One that is unknown is left for the server to refuse.
absl::Status RespellNames(const std::vector<v1::Simulator>& simulators, SceneFile& file);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SCENE_NAMES_H_
