#ifndef PULLBACK_CLIENTS_CLI_FORMATS_SCENE_FILE_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_SCENE_FILE_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "reader/scene_reader.h"

namespace pullback::cli {

struct SceneFile : reader::SceneDocument {
  std::map<std::string, std::string>
      files;  // The paths of those that were read for it, by their names in the scene.
};

// Reads JSON or YAML. `file_name` is for messages, and the files that it names are relative to its folder.
absl::StatusOr<SceneFile> ParseScene(std::string text, const std::string& file_name);

absl::StatusOr<SceneFile> ReadSceneFile(const std::string& path);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_SCENE_FILE_H_
