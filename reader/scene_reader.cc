#include "reader/scene_reader.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "reader/body_reader.h"
#include "reader/document.h"
#include "reader/encoding.h"
#include "reader/study_reader.h"
#include "reader/tensor_reader.h"
#include "reader/tool_reader.h"

namespace pullback::reader {
namespace {

google::protobuf::Struct ReadStruct(const Field& field);

google::protobuf::Value ReadValue(const Field& field) {
  google::protobuf::Value value;
  if (field.is_map()) {
    *value.mutable_struct_value() = ReadStruct(field);
  } else if (field.is_list()) {
    google::protobuf::ListValue& list = *value.mutable_list_value();
    for (const Field& item : field.Items()) *list.add_values() = ReadValue(item);
  } else if (const std::optional<double> number = field.TryNumber()) {
    value.set_number_value(*number);
  } else if (const std::optional<bool> truth = field.TryBool()) {
    value.set_bool_value(*truth);
  } else if (field.node().kind == DocumentNode::Kind::kNull) {
    field.Fail("has no value");
  } else {
    value.set_string_value(field.node().text);
  }
  return value;
}

google::protobuf::Struct ReadStruct(const Field& field) {
  google::protobuf::Struct values;
  const std::vector<std::pair<std::string, Field>> entries = field.Entries();
  // YAML reads {v: max(a, b)} as the two keys `v` and `b)`.
  for (const auto& [name, entry] : entries) {
    if (name.find(')') != std::string::npos && entry.node().kind == DocumentNode::Kind::kNull) {
      field.Fail("has an expression with a comma, which needs quotes inside braces");
    }
  }
  for (const auto& [name, entry] : entries) (*values.mutable_fields())[name] = ReadValue(entry);
  return values;
}

google::protobuf::Struct ReadProgram(const Field& field) {
  const auto is_file = [](const auto& entry) { return entry.first == "file"; };
  if (std::ranges::none_of(field.Entries({"file"}), is_file)) return ReadStruct(field);
  const Record record = field.AsRecord({"file", "source"});
  record.RequireOneOf({"file", "source"});
  const Field name = record.Require("file");
  std::optional<File> file = name.Open();
  if (!file) return {};
  absl::StatusOr<google::protobuf::Struct> model = ProgramModel(*std::move(file));
  if (!model.ok()) name.Fail(std::string(model.status().message()), reason::kBadFile);
  return std::move(model).value_or(google::protobuf::Struct());
}

v1::Box ReadBox(const Field& field) {
  const Record record = field.AsRecord({"corner", "size", "spacing", "count", "inputs"});
  v1::Box box;
  for (const Field& position : record.Require("corner").Items()) box.add_corner(position.Number());
  for (const Field& extent : record.Require("size").Items()) box.add_size(extent.Number());
  record.RequireOneOf({"spacing", "count"});
  if (const auto spacing = record.Find("spacing")) box.set_spacing(spacing->Number());
  if (const auto counts = record.Find("count")) {
    for (const Field& count : counts->NonEmptyItems()) box.add_count(count.Integer(1));
  }
  if (const auto inputs = record.Find("inputs")) *box.mutable_inputs() = ReadTensors(*inputs);
  return box;
}

bool HasPositions(const client::Tensors& tensors) { return tensors.contains("x") || tensors.contains("X"); }

v1::Scene ReadSimulation(const Record& file, const Source& source) {
  v1::Scene scene;
  if (!source.is_partial || file.Find("simulator")) scene.set_simulator(file.Require("simulator").Name());
  if (const auto settings = file.Find("settings")) *scene.mutable_settings() = ReadStruct(*settings);
  if (const auto model = file.Find("model")) {
    *scene.mutable_model() = IsProgram(scene.simulator()) ? ReadProgram(*model) : ReadStruct(*model);
  }
  if (const auto inputs = file.Find("inputs")) *scene.mutable_inputs() = ReadTensors(*inputs);
  if (const auto batch = file.Find("batch")) *scene.mutable_batch() = ReadTensors(*batch);
  if (const auto tools = file.Find("tools")) {
    // The scene's own inputs replace these.
    for (auto& [name, tensor] : ReadTools(*tools)) {
      if (!scene.batch().contains(name) && !scene.inputs().contains(name))
        (*scene.mutable_inputs())[name] = std::move(tensor);
    }
  }
  if (const auto boxes = file.Find("boxes")) {
    for (const Field& box : boxes->Items()) *scene.add_boxes() = ReadBox(box);
  }
  if (const auto bodies = file.Find("bodies")) {
    for (const Field& body : bodies->Items()) *scene.add_bodies() = ReadBody(body);
  }
  if (!source.is_from_program() && scene.boxes_size() + scene.bodies_size() > 0 &&
      (HasPositions(scene.inputs()) || HasPositions(scene.batch()))) {
    file.Require(scene.boxes().empty() ? "bodies" : "boxes")
        .Fail("take the place of the input `x`, so the file must not give both");
  }
  return scene;
}

v1::EvaluateRequest ReadRequest(const Record& file, const Source& source) {
  v1::EvaluateRequest request;
  *request.mutable_scene() = ReadSimulation(file, source);
  *request.mutable_selection() = ReadSelection(file);
  if (const auto cotangents = file.Find("cotangents")) {
    *request.mutable_cotangents() = ReadTensors(*cotangents);
  }
  if (const auto wrt = file.Find("wrt")) {
    for (const Field& input : wrt->Items()) request.add_wrt(input.Name());
  }
  if (const auto by_member = file.Find("by_member")) request.set_by_member(by_member->Bool());
  if (const auto norms = file.Find("adjoint_norms")) request.set_adjoint_norms(norms->Bool());
  if (const auto window = file.Find("truncate")) request.set_truncate(window->Integer(0));
  if (const auto batch_mean = file.Find("batch_mean")) request.set_batch_mean(batch_mean->Bool());
  if (const auto objective = file.Find("objective")) {
    for (v1::Term& term : ReadObjective(*objective)) *request.add_objective() = std::move(term);
  }
  return request;
}

}  // namespace

std::optional<Whereabouts> Locate(const SceneDocument& scene, const std::string& cause,
                                  const Violation& violation) {
  // An unknown key is the value of the map that holds it.
  const auto place =
      FindEnclosing(scene.locations, cause == reason::kUnknownName ? violation.field + "." + violation.value
                                                                   : violation.field);
  if (violation.field.empty() || place == scene.locations.end()) return std::nullopt;
  const bool misshapen_picture = cause == reason::kWrongShape && scene.pictures.contains(place->first);
  return Whereabouts{place->second, misshapen_picture ? kPictureAdvice : ""};
}

bool IsProgram(const std::string& simulator) { return absl::EqualsIgnoreCase(simulator, kProgramSimulator); }

absl::StatusOr<google::protobuf::Struct> ProgramModel(File file) {
  if (!IsUtf8(file.bytes))
    return absl::InvalidArgumentError("cannot read " + file.path + ": it is not text in UTF-8");
  google::protobuf::Struct model;
  (*model.mutable_fields())["source"].set_string_value(std::move(file.bytes));
  if (const std::string name = std::filesystem::path(file.path).filename(); IsUtf8(name))
    (*model.mutable_fields())["name"].set_string_value(name);
  return model;
}

absl::StatusOr<SceneDocument> ReadScene(std::string text, Source& source) {
  ASSIGN_OR_RETURN(const auto root, ParseDocument(std::move(text), source.file_name, source.budget));
  const Record file =
      Field(*root, source).AsRecord({"$schema",  "simulator",  "settings",   "inputs",    "batch",
                                     "boxes",    "bodies",     "tools",      "model",     "outputs",
                                     "frames",   "cotangents", "wrt",        "by_member", "adjoint_norms",
                                     "truncate", "objective",  "batch_mean", "optimizer", "sweep"});
  SceneDocument scene{ReadRequest(file, source)};
  if (const auto optimizer = file.Find("optimizer")) scene.optimizer = ReadOptimizer(*optimizer);
  // Only a file's own sweep is ever run.
  if (const auto sweep = file.Find("sweep"); sweep && !source.is_from_program())
    scene.sweep = ReadSweepPlan(*sweep);
  RETURN_IF_ERROR(source.status);
  scene.locations = std::move(source.locations);
  scene.pictures = std::move(source.pictures);
  return scene;
}

}  // namespace pullback::reader
