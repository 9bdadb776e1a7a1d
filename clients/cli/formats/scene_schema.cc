#include "clients/cli/formats/scene_schema.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "clients/cli/formats/json.h"
#include "clients/cli/formats/scene_schema_template.h"
#include "clients/cli/formats/schema_text.h"
#include "reader/numbers.h"
#include "reader/scene_reader.h"

namespace pullback::cli {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::TensorSchema>;

// How many objects stand around a simulator's definitions.
constexpr int kDefinitionDepth = 2;

// What each simulator adds to the keys that all scenes have.
constexpr char kRules[] = R"json({
      "if": {"required": ["simulator"], "properties": {"simulator": {"const": "@NAME@"}}},
      "then": {
        "required": [@REQUIRED@],
        "properties": {
          "settings": {"$ref": "#/definitions/@NAME@.settings"},
          "inputs": {"$ref": "#/definitions/@NAME@.inputs"},
          "batch": {"$ref": "#/definitions/@NAME@.inputs"},
          "boxes": {"items": {"properties": {"inputs": {"$ref": "#/definitions/@NAME@.inputs"}}}},
          "bodies": {"items": {"properties": {"inputs": {"$ref": "#/definitions/@NAME@.inputs"}}}},
          "model": @MODEL@,
          "outputs": {"items": {"if": {"type": "string"}, "then": @OUTPUT@, "else": {"properties": {"name": @OUTPUT@}}}},
          "wrt": {"items": @INPUT@},
          "objective": {"items": {"properties": {"output": @OUTPUT@, "input": @INPUT@, "target_input": @INPUT@}}},
          "optimizer": {
            "properties": {
              "variables": {"items": {"if": {"type": "string"}, "then": @INPUT@, "else": {"properties": {"input": @INPUT@}}}},
              "resample": {"items": @INPUT@}
            }
          }
        },
        "if": {"required": ["outputs"]},
        "else": {"properties": {"cotangents": {"propertyNames": @OUTPUT@}}}
      }
    })json";

std::string OneLine(const JsonMembers& members) {
  std::string json;
  for (const auto& [key, value] : members) {
    absl::StrAppend(&json, json.empty() ? "" : ", ", JsonString(key), ": ", value);
  }
  return "{" + json + "}";
}

// A list with a line for each item, to stand inside `depth` objects.
std::string Lines(const std::vector<std::string>& items, size_t depth) {
  const std::string indent = "\n" + std::string(2 * depth, ' ');
  return absl::StrCat("[", indent, "  ", absl::StrJoin(items, "," + indent + "  "), indent, "]");
}

std::string Reference(const std::string& definition) {
  return OneLine({{"$ref", JsonString("#/definitions/" + definition)}});
}

// Editors show only the description, so it holds every fact that has a value.
std::string Description(std::string help, const JsonMembers& facts) {
  for (const auto& [label, value] : facts) {
    if (value.empty()) continue;
    help += value == "required" ? " Required." : absl::StrCat(" ", label, ": ", value, ".");
  }
  return JsonString(help);
}

std::string DescribeInput(const v1::TensorSchema& input) {
  return Description(input.help(), {{"Shape", FormatShape(input, input.optional_axes())},
                                    {"Unit", input.unit()},
                                    {"Range", FormatRange(input.range())},
                                    {"Default", input.required() ? "required" : input.default_value()}});
}

std::string DescribeOutput(const v1::TensorSchema& output) {
  return Description(output.help(), {{"Shape", FormatShape(output, 0)},
                                     {"Unit", output.unit()},
                                     {"Read", output.frameless() ? "at the end" : ""}});
}

void AddRange(const v1::Range& range, JsonMembers& schema) {
  if (range.has_min()) {
    schema.emplace_back(range.exclusive_min() ? "exclusiveMinimum" : "minimum", FormatLimit(range.min()));
  }
  if (range.has_max()) schema.emplace_back("maximum", FormatLimit(range.max()));
}

bool IsFamily(const v1::TensorSchema& tensor) { return tensor.name().ends_with('#'); }

// A family is offered by its first member.
std::string FirstName(const v1::TensorSchema& tensor) {
  return absl::StrReplaceAll(tensor.name(), {{"#", "0"}});
}

std::string Pattern(const v1::TensorSchema& family) {
  return "^" + absl::StrReplaceAll(family.name(), {{"#", "[0-9]+"}}) + "$";
}

std::string SettingSchema(const v1::SettingSchema& setting) {
  JsonMembers schema = {{"description", Description(setting.help(), {{"Unit", setting.unit()},
                                                                     {"Range", FormatRange(setting.range())},
                                                                     {"Default", FormatDefault(setting)}})}};
  const bool is_choice = !setting.choices().empty();
  if (is_choice) {
    schema.emplace_back("enum", JsonStrings(setting.choices()));
  } else if (setting.type() == "domain") {
    const std::string corner = R"({"type": "array", "items": {"type": "number"}})";
    schema.insert(
        schema.end(),
        {{"type", JsonString("object")},
         {"required", R"(["low", "high", "cell"])"},
         {"properties", OneLine({{"low", corner}, {"high", corner}, {"cell", R"({"type": "number"})"}})},
         {"additionalProperties", "false"}});
  } else {
    schema.emplace_back("type", JsonString(setting.type() == "real" ? "number" : setting.type()));
  }
  AddRange(setting.range(), schema);
  if (setting.has_default_value() && !setting.default_value().has_null_value()) {
    schema.emplace_back("default", is_choice ? JsonString(FormatDefault(setting)) : FormatDefault(setting));
  }
  return OneLine(schema);
}

std::vector<std::string> RequiredSettings(const v1::Simulator& simulator) {
  std::vector<std::string> names;
  for (const v1::SettingSchema& setting : simulator.settings()) {
    if (!setting.has_default_value()) names.push_back(setting.name());
  }
  return names;
}

std::string SettingsSchema(const v1::Simulator& simulator) {
  JsonMembers properties;
  for (const v1::SettingSchema& setting : simulator.settings()) {
    properties.emplace_back(setting.name(), SettingSchema(setting));
  }
  std::pair<std::string, std::string> required = {"required", JsonStrings(RequiredSettings(simulator))};
  if (std::ranges::count(simulator.settings(), "duration", &v1::SettingSchema::name) > 0)
    required = {"anyOf", absl::StrCat("[", OneLine({required}), R"(, {"required": ["duration"]}])")};
  return JsonObject({required,
                     {"properties", JsonObject(properties, kDefinitionDepth + 1)},
                     {"additionalProperties", reader::IsProgram(simulator.name()) ? "true" : "false"}},
                    kDefinitionDepth);
}

std::string InputSchema(const v1::TensorSchema& input) {
  JsonMembers schema = {{"description", DescribeInput(input)}};
  AddRange(input.range(), schema);
  // One number cannot stand for a vector.
  if (reader::ParseNumber(input.default_value()) && input.optional_axes() == input.axes_size()) {
    schema.emplace_back("default", input.default_value());
  }
  return OneLine(schema);
}

std::string InputsSchema(const v1::Simulator& simulator) {
  JsonMembers properties;
  JsonMembers families;
  for (const v1::TensorSchema& input : simulator.inputs()) {
    properties.emplace_back(FirstName(input), InputSchema(input));
    if (IsFamily(input)) families.emplace_back(Pattern(input), InputSchema(input));
  }
  return JsonObject({{"properties", JsonObject(properties, kDefinitionDepth + 1)},
                     {"patternProperties", JsonObject(families, kDefinitionDepth + 1)},
                     {"additionalProperties", simulator.takes_model() ? "true" : "false"}},
                    kDefinitionDepth);
}

std::string NameSchema(const Tensors& tensors, std::string (*describe)(const v1::TensorSchema&),
                       bool takes_others) {
  std::vector<std::string> choices;
  for (const v1::TensorSchema& tensor : tensors) {
    choices.push_back(OneLine({{"const", JsonString(FirstName(tensor))}, {"description", describe(tensor)}}));
    if (IsFamily(tensor)) choices.push_back(OneLine({{"pattern", JsonString(Pattern(tensor))}}));
  }
  if (takes_others) choices.emplace_back(R"({"type": "string", "description": "A name from the model."})");
  return JsonObject(JsonMembers{{"anyOf", Lines(choices, kDefinitionDepth + 1)}}, kDefinitionDepth);
}

std::string Definitions(const v1::Simulator& simulator) {
  const JsonMembers parts = {
      {"settings", SettingsSchema(simulator)},
      {"inputs", InputsSchema(simulator)},
      {"input", NameSchema(simulator.inputs(), DescribeInput, simulator.takes_model())},
      {"output", NameSchema(simulator.outputs(), DescribeOutput, simulator.takes_model())}};
  std::string json;
  for (const auto& [part, schema] : parts) {
    absl::StrAppend(&json, ",\n    ", JsonString(simulator.name() + "." + part), ": ", schema);
  }
  return json;
}

std::string Rules(const v1::Simulator& simulator) {
  std::vector<std::string> required;
  if (!RequiredSettings(simulator).empty()) required.emplace_back("\"settings\"");
  if (simulator.takes_model()) required.emplace_back("\"model\"");
  const char* const model = reader::IsProgram(simulator.name()) ? "program" : "model";
  return absl::StrReplaceAll(
      kRules, {{"@NAME@", simulator.name()},
               {"@REQUIRED@", absl::StrJoin(required, ", ")},
               {"@MODEL@", simulator.takes_model() ? Reference(model) : R"({"maxProperties": 0})"},
               {"@INPUT@", Reference(simulator.name() + ".input")},
               {"@OUTPUT@", Reference(simulator.name() + ".output")}});
}

}  // namespace

std::string FormatSceneSchema(const std::vector<v1::Simulator>& simulators) {
  std::vector<std::string> names;
  std::vector<std::string> rules;
  std::string definitions;
  for (const v1::Simulator& simulator : simulators) {
    names.push_back(
        OneLine({{"const", JsonString(simulator.name())}, {"description", JsonString(simulator.help())}}));
    rules.push_back(Rules(simulator));
    definitions += Definitions(simulator);
  }
  return absl::StrReplaceAll(
      kSceneSchemaTemplate,
      {{"@SIMULATORS@", Lines(names, 3)}, {"@RULES@", Lines(rules, 1)}, {"@DEFINITIONS@", definitions}});
}

}  // namespace pullback::cli
