#include "clients/cli/saved_inputs.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/document.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/tensor_reader.h"

namespace pullback::cli {
namespace {

constexpr char kFormat[] = "pullback-inputs";
constexpr int kVersion = 1;

// Comes before the check for unknown keys, which another kind of file or a newer one would fail obscurely.
void CheckFormat(const Field& root) {
  const auto entries = root.Entries();
  const std::map<std::string, Field> fields(entries.begin(), entries.end());
  if (!fields.contains("format") || fields.at("format").node().text != kFormat) {
    root.Fail(absl::StrCat("does not hold saved inputs: its `format` must be \"", kFormat, "\""));
  } else if (fields.contains("version") && fields.at("version").Integer(1) > kVersion) {
    const Field& version = fields.at("version");
    version.Fail(absl::StrCat("is ", version.node().text, ", but this release reads only version ", kVersion,
                              "; use a newer Pullback"));
  }
}

void RemoveInput(const std::string& name, v1::Scene& scene) {
  scene.mutable_inputs()->erase(name);
  scene.mutable_batch()->erase(name);
  for (v1::Box& box : *scene.mutable_boxes()) box.mutable_inputs()->erase(name);
}

}  // namespace

std::string FormatSavedInputs(const SavedInputs& saved) {
  const JsonMembers members = {{"format", JsonString(kFormat)},
                               {"version", absl::StrCat(kVersion)},
                               {"iteration", absl::StrCat(saved.iteration)},
                               {"loss", JsonReal(saved.loss)},
                               {"inputs", JsonObject(saved.inputs, 1)},
                               {"batch", JsonObject(saved.batch, 1)}};
  return JsonObject(members) + "\n";
}

absl::StatusOr<SavedInputs> ParseSavedInputs(std::string text, const std::string& file_name) {
  const auto root = ParseDocument(std::move(text), file_name);
  if (!root.ok()) return root.status();
  Source source{file_name};
  const Field field(**root, source);
  CheckFormat(field);
  const Record record = field.AsRecord({"format", "version", "iteration", "loss", "inputs", "batch"});
  record.Require("version");
  SavedInputs saved;
  if (const auto iteration = record.Find("iteration")) saved.iteration = iteration->Integer(0);
  if (const auto loss = record.Find("loss")) saved.loss = loss->Number();
  if (const auto inputs = record.Find("inputs")) {
    for (const auto& [name, entry] : inputs->Entries()) saved.inputs[name] = ReadArray(entry);
  }
  if (const auto batch = record.Find("batch")) {
    for (const auto& [name, entry] : batch->Entries()) {
      if (saved.inputs.contains(name)) entry.Fail("is in `inputs` too");
      saved.batch[name] = ReadArray(entry);
    }
  }
  if (!source.status.ok()) return source.status;
  saved.locations = std::move(source.locations);
  return saved;
}

absl::StatusOr<SavedInputs> ReadSavedInputs(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path, kMaxDocumentBytes);
  if (!text.ok()) return text.status();
  return ParseSavedInputs(*std::move(text), path);
}

void ApplySavedInputs(const SavedInputs& saved, SceneFile& file) {
  v1::Scene& scene = *file.request.mutable_scene();
  for (const auto& [name, array] : saved.inputs) {
    RemoveInput(name, scene);
    (*scene.mutable_inputs())[name] = client::ToTensor(array);
  }
  for (const auto& [name, array] : saved.batch) {
    RemoveInput(name, scene);
    (*scene.mutable_batch())[name] = client::ToTensor(array);
  }
  for (const auto& [path, location] : saved.locations) {
    if (!path.starts_with("inputs.") && !path.starts_with("batch.")) continue;
    file.locations[path] = location;
    file.pictures.erase(path);
  }
}

}  // namespace pullback::cli
