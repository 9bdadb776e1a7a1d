#include "core/scene/schema.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/scene/domain.h"

namespace pullback {
namespace {

std::string ValueText(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return NumberText(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return '"' + *text + '"';
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  return std::holds_alternative<std::monostate>(value) ? "null" : "a list or a map";
}

// The rule that `value` breaks, or nothing.
std::string BrokenRule(const SettingSpec& spec, const Value& value) {
  if (spec.type == SettingType::kBoolean) {
    return std::holds_alternative<bool>(value) ? "" : "must be true or false";
  }
  if (spec.type == SettingType::kChoice) {
    const auto* choice = std::get_if<std::string>(&value);
    const bool known = choice != nullptr && std::ranges::count(spec.choices, *choice) > 0;
    return known ? "" : "must be one of " + absl::StrJoin(spec.choices, ", ");
  }
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr || !std::isfinite(*number)) return "must be a finite number";
  if (spec.type == SettingType::kInteger && *number != std::trunc(*number)) return "must be a whole number";
  return spec.range.Contains(*number) ? "" : spec.range.Rule();
}

}  // namespace

std::string Range::Rule() const {
  if (min == max) return "must be " + NumberText(min);
  const std::string low = (exclusive_min ? "more than " : "at least ") + NumberText(min);
  const std::string high = "at most " + NumberText(max);
  if (std::isinf(min)) return "must be " + high;
  return "must be " + (std::isinf(max) ? low : low + " and " + high);
}

Tensor InputSpec::DefaultValue(const Shape& own_shape) const {
  if (!default_elements.empty()) return {own_shape, default_elements};
  std::vector<double> values(ElementCount(own_shape), default_number);
  if (default_kind == Default::kUp) values[1] = 1;
  for (int64_t i = 0; default_kind == Default::kIdentity && i < own_shape[0]; ++i) {
    values[i * own_shape[0] + i] = 1;
  }
  return {own_shape, std::move(values)};
}

std::string InputSpec::DefaultText() const {
  switch (default_kind) {
    case Default::kRequired:
      return numbered() ? "none" : (needs.empty() ? "" : "required with " + needs);
    case Default::kRequiredIfAny:
      return "required if " + leading[0] + " > 0";
    case Default::kIdentity:
      return "identity";
    case Default::kUp:
      return "up";
    case Default::kSameAs:
      return follows;
    case Default::kAbsent:
      return "none";
    default:
      if (default_elements.empty()) return NumberText(default_number);
      return "[" + absl::StrJoin(default_elements, ", ") + "]";
  }
}

std::vector<OutputSpec> Schema::Outputs() const {
  std::vector<OutputSpec> outputs;
  for (const InputSpec& input : inputs) {
    if (!input.state) continue;
    outputs.push_back(
        {input.name, input.leading, input.frameless, input.integer, input.unit, input.help, input.needs});
    outputs.back().axes.insert(outputs.back().axes.end(), input.own.begin(), input.own.end());
  }
  outputs.insert(outputs.end(), further_outputs.begin(), further_outputs.end());
  return outputs;
}

const InputSpec* Schema::FindInput(const std::string& input) const {
  const auto found = std::ranges::find(inputs, input, &InputSpec::name);
  return found == inputs.end() ? nullptr : &*found;
}

AxisSpec Schema::Axis(const std::string& axis) const {
  const auto found = std::ranges::find(axes, axis, &AxisSpec::name);
  return found != axes.end() ? *found : AxisSpec{axis};
}

std::vector<SettingSpec> TimeSettings() {
  return {
      {.name = "steps",
       .type = SettingType::kInteger,
       .range = {0, 1e7},
       .help = "The number of time steps."},
      {.name = "dt",
       .type = SettingType::kReal,
       .range = kPositive,
       .unit = "time",
       .help = "The time step."},
      {.name = "start_step",
       .type = SettingType::kInteger,
       .default_value = 0.0,
       .range = {0, 1e15},
       .help = "The clock at the rollout's start, in steps."},
      PrecisionSetting(),
  };
}

SettingSpec AllowUnstableSetting() {
  return {.name = "allow_unstable",
          .type = SettingType::kBoolean,
          .default_value = false,
          .help = "Runs a dt that is too long for a stable step, which is otherwise an error."};
}

SettingSpec PrecisionSetting() {
  return {.name = "precision",
          .type = SettingType::kChoice,
          .default_value = std::string("float64"),
          .choices = {"float64", "float32"},
          .help = "The type that the simulation computes in."};
}

absl::StatusOr<ValueMap> BindSettings(const Schema& schema, const ValueMap& given) {
  std::vector<std::string> names;
  names.reserve(schema.settings.size());
  for (const SettingSpec& spec : schema.settings) names.push_back(spec.name);
  for (const auto& entry : given) {
    if (std::ranges::count(names, entry.first) > 0) continue;
    if (schema.FindInput(entry.first) != nullptr) {
      return Violates(reason::kUnknownName, "settings." + entry.first, "an input", "must go under `inputs`");
    }
    return UnknownName("settings", entry.first, "setting of " + schema.name, names);
  }
  ValueMap settings;
  for (const SettingSpec& spec : schema.settings) {
    const std::string field = "settings." + spec.name;
    const auto found = given.find(spec.name);
    if (found == given.end() && !spec.default_value) return MissingField(field);
    const Value& value = found != given.end() ? found->second : *spec.default_value;
    if (spec.is_optional() && std::holds_alternative<std::monostate>(value)) continue;
    if (spec.type == SettingType::kDomain) {
      RETURN_IF_ERROR(ReadDomain(field, value).status());
    } else if (const std::string rule = BrokenRule(spec, value); !rule.empty()) {
      return Violates(reason::kInvalidValue, field, ValueText(value), rule);
    }
    settings[spec.name] = value;
  }
  return settings;
}

}  // namespace pullback
