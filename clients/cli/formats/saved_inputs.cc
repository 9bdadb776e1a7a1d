#include "clients/cli/formats/saved_inputs.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/json.h"
#include "clients/cli/formats/number_lists.h"
#include "reader/document.h"
#include "reader/tensor_reader.h"

namespace pullback::cli {
namespace {

constexpr char kFormat[] = "pullback-inputs";
constexpr int kVersion = 1;
constexpr size_t kMaxBytes = size_t{2} << 30;
constexpr size_t kMostBytesPerNumber = 26;

// Comes before the check for unknown keys, which another kind of file or a newer one would fail obscurely.
void CheckFormat(const reader::Field& root) {
  const auto entries = root.Entries({"format", "version"});
  const std::map<std::string, reader::Field> fields(entries.begin(), entries.end());
  if (!fields.contains("format") || fields.at("format").node().text != kFormat) {
    root.Fail(absl::StrCat("does not hold saved inputs: its `format` must be \"", kFormat, "\""));
  } else if (fields.contains("version") && fields.at("version").Integer(1) > kVersion) {
    const reader::Field& version = fields.at("version");
    version.Fail(absl::StrCat("is ", version.node().text, ", but this release reads only version ", kVersion,
                              "; use a newer Pullback"));
  }
}

void RemoveInput(const std::string& name, v1::Scene& scene) {
  scene.mutable_inputs()->erase(name);
  scene.mutable_batch()->erase(name);
  for (v1::Box& box : *scene.mutable_boxes()) box.mutable_inputs()->erase(name);
  for (v1::Body& body : *scene.mutable_bodies()) {
    body.mutable_inputs()->erase(name);
    if (name == "volume") body.clear_volume();
    if (name == "mass") body.clear_mass();
  }
}

// In place, since a variable may have millions of numbers.
void AppendGroup(const char* key, const client::Arrays& arrays, std::string& json) {
  absl::StrAppend(&json, ",\n  ", JsonString(key), ": {");
  const char* separator = "\n    ";
  for (const auto& [name, array] : arrays) {
    absl::StrAppend(&json, std::exchange(separator, ",\n    "), JsonString(name), ": ");
    json.reserve(json.size() + kMostBytesPerNumber * array.values.size());
    AppendJsonArray(array, json);
  }
  json += arrays.empty() ? "}" : "\n  }";
}

}  // namespace

std::string FormatSavedInputs(const SavedInputs& saved) {
  std::string json = absl::StrCat("{\n  \"format\": ", JsonString(kFormat), ",\n  \"version\": ", kVersion,
                                  ",\n  \"iteration\": ", saved.iteration);
  if (std::isfinite(saved.loss)) absl::StrAppend(&json, ",\n  \"loss\": ", JsonReal(saved.loss));
  AppendGroup("inputs", saved.inputs, json);
  AppendGroup("batch", saved.batch, json);
  json += "\n}\n";
  return json;
}

absl::StatusOr<SavedInputs> ParseSavedInputs(std::string text, const std::string& file_name) {
  std::optional<LiftedLists> lifted = LiftNumberLists(text);
  if (lifted) text = std::move(lifted->rest);
  if (text.size() > reader::kMaxDocumentBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot read ", file_name, ": over ", reader::kMaxDocumentBytes >> 20,
                     " MiB, it must be plain JSON with rectangular lists of numbers"));
  }
  const auto read_array = [&](const reader::Field& entry) {
    return lifted && entry.is_list() ? lifted->arrays[entry.Item(0).Integer(0)] : reader::ReadArray(entry);
  };
  const auto root = reader::ParseDocument(std::move(text), file_name);
  if (!root.ok()) return root.status();
  reader::Source source{file_name};
  const reader::Field field(**root, source);
  CheckFormat(field);
  const reader::Record record = field.AsRecord({"format", "version", "iteration", "loss", "inputs", "batch"});
  record.Require("version");
  SavedInputs saved;
  if (const auto iteration = record.Find("iteration")) saved.iteration = iteration->Integer(0);
  if (const auto loss = record.Find("loss")) saved.loss = loss->Number();
  if (const auto inputs = record.Find("inputs")) {
    for (const auto& [name, entry] : inputs->Entries()) saved.inputs[name] = read_array(entry);
  }
  if (const auto batch = record.Find("batch")) {
    for (const auto& [name, entry] : batch->Entries()) {
      if (saved.inputs.contains(name)) entry.Fail("is in `inputs` too");
      saved.batch[name] = read_array(entry);
    }
  }
  if (!source.status.ok()) return source.status;
  saved.locations = std::move(source.locations);
  return saved;
}

absl::StatusOr<SavedInputs> ReadSavedInputs(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path, kMaxBytes);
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
  // A field comes before those that it holds.
  for (const auto& [path, location] : saved.locations) {
    if (!path.starts_with("inputs.") && !path.starts_with("batch.")) continue;
    reader::ExtractLocations(file.locations, path);
    file.locations[path] = location;
    file.pictures.erase(path);
  }
}

}  // namespace pullback::cli
