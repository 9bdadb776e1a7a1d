#ifndef PULLBACK_CLIENTS_CLI_SCENE_FILE_H_
#define PULLBACK_CLIENTS_CLI_SCENE_FILE_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "clients/cli/field.h"
#include "clients/cli/sweep_plan.h"
#include "pullback/v1/service.pb.h"

namespace pullback::cli {

// What a scene file says; docs/scenes.md gives the format. The names and shapes of settings and inputs are
// left for the server to check.
struct SceneFile {
  v1::EvaluateRequest request;  // Everything but the next two.
  std::optional<v1::Optimizer> optimizer;
  SweepPlan sweep;
  Locations locations;
  std::map<std::string, std::string>
      files;                          // Those that tensors were read from, by their names in the scene.
  std::set<std::string> input_names;  // Of its simulator and model, once RespellNames has run.
  std::set<std::string> pictures;     // The paths of the tensors that were read from pictures.
};

// Reads JSON or YAML. `file_name` is for messages, and tensors' files are relative to its folder.
absl::StatusOr<SceneFile> ParseScene(std::string text, const std::string& file_name);

absl::StatusOr<SceneFile> ReadSceneFile(const std::string& path);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SCENE_FILE_H_
