#include "clients/cli/formats/scene_file.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "clients/cli/formats/files.h"
#include "core/base/errors.h"
#include "reader/arrays/npy.h"

namespace pullback::cli {

absl::StatusOr<SceneFile> ParseScene(std::string text, const std::string& file_name) {
  const std::filesystem::path folder = std::filesystem::path(file_name).parent_path();
  std::map<std::string, std::string> files;
  reader::Source source{file_name};
  source.open = [&](const std::string& name) -> absl::StatusOr<std::optional<reader::File>> {
    ASSIGN_OR_RETURN(files[name], FindFile(folder, name));
    ASSIGN_OR_RETURN(std::string bytes, ReadFile(files[name], reader::kMaxArrayBytes));
    return reader::File{files[name], std::move(bytes)};
  };
  ASSIGN_OR_RETURN(reader::SceneDocument scene, ReadScene(std::move(text), source));
  if (!scene.sweep.table.empty()) {
    ASSIGN_OR_RETURN(scene.sweep.table, FindFile(folder, scene.sweep.table));
  }
  return SceneFile{std::move(scene), std::move(files)};
}

absl::StatusOr<SceneFile> ReadSceneFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(path, reader::kMaxDocumentBytes));
  return ParseScene(std::move(text), path);
}

}  // namespace pullback::cli
