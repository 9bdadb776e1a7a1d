#include "core/scene/control.h"

#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {

std::string PolicyWeights(int layer) { return absl::StrCat("policy_w", layer); }

int PolicyLayers(const Problem& problem) {
  int layers = 0;
  while (problem.inputs.contains(PolicyWeights(layers))) ++layers;
  return layers;
}

void AddControlSchema(Schema& schema) {
  schema.settings.insert(
      schema.settings.end(),
      {
          {.name = "clock_waves",
           .type = SettingType::kInteger,
           .default_value = 0.0,
           .range = {0, 1024},
           .help = "The policy's first features: sine waves of the clock, with evenly spread phases."},
          {.name = "clock_omega",
           .type = SettingType::kReal,
           .default_value = 0.0,
           .unit = "1/time",
           .help = "The angular frequency of the clock waves."},
          {.name = "sensors",
           .type = SettingType::kBoolean,
           .default_value = false,
           .help = "Gives the policy the simulator's sensors, after the clock waves."},
          {.name = "sensor_scale",
           .type = SettingType::kReal,
           .default_value = 1.0,
           .help = "Scales those sensors that the simulator's page says it does."},
      });
  schema.axes.push_back({.name = "S", .range = {0, 1 << 20}, .default_size = 0});
  schema.inputs.insert(
      schema.inputs.end(),
      {
          {.name = "actuation",
           .leading = {"steps", "A"},
           .help = "Open-loop control values, added to the policy's."},
          {.name = "signal",
           .leading = {"steps"},
           .own = {"S"},
           .help = "The policy's last features, such as a goal."},
          {.name = "policy_w#",
           .own = {"out#", "in#"},
           .default_kind = Default::kRequired,
           .help = "The weights of the policy's layers, from policy_w0 on."},
          {.name = "policy_b#", .own = {"out#"}, .help = "The biases of the policy's layers."},
      });
}

void AddSampleControl(Scene& scene, int64_t actuators, int64_t sensors, Random& random) {
  const auto steps = static_cast<int64_t>(std::get<double>(scene.settings.at("steps")));
  scene.settings.insert(
      {{"clock_waves", 3.0}, {"clock_omega", 20.0}, {"sensors", true}, {"sensor_scale", 0.5}});
  scene.inputs.insert({{"actuation", random.Normal({steps, actuators}, 0, 0.3)},
                       {"signal", random.Normal({steps, 2})},
                       {"policy_w0", random.Normal({5, 3 + sensors + 2}, 0, 0.3)},
                       {"policy_b0", random.Normal({5}, 0, 0.2)},
                       {"policy_w1", random.Normal({actuators, 5}, 0, 0.4)},
                       {"policy_b1", random.Normal({actuators}, 0, 0.2)}});
}

absl::Status CheckControl(const Problem& problem, int64_t sensors) {
  RETURN_IF_ERROR(
      CheckSize("the control values of one step, [members, A],", {problem.members, problem.sizes.at("A")}));
  const int layers = PolicyLayers(problem);
  if (layers == 0) return absl::OkStatus();
  const int64_t waves = problem.Count("clock_waves");
  RETURN_IF_ERROR(CheckSize("settings.clock_waves over all steps", {problem.steps(), waves}));
  const double last_step = problem.Number("start_step") + problem.Number("steps");
  if (!std::isfinite(problem.Number("clock_omega") * last_step * problem.Number("dt"))) {
    return InvalidValue("settings.clock_omega", problem.Number("clock_omega"),
                        "the clock's phase must stay finite");
  }
  const int64_t used_sensors = problem.Flag("sensors") ? sensors : 0;
  int64_t columns = waves + used_sensors + problem.sizes.at("S");
  std::string why =
      absl::StrCat(waves, " clock waves, ", used_sensors, " sensors and ", problem.sizes.at("S"), " signals");
  for (int layer = 0; layer < layers; ++layer) {
    const BoundInput& weights = problem.inputs.at(PolicyWeights(layer));
    const bool last = layer == layers - 1;
    const int64_t rows = last ? problem.sizes.at("A") : std::max<int64_t>(weights.full_shape[0], 1);
    if (weights.full_shape != Shape{rows, columns}) {
      return Violates(
          reason::kWrongShape, weights.field, "of shape " + ShapeText(weights.full_shape),
          absl::StrCat("must have shape ", ShapeText({rows, columns}), ": ",
                       last ? "a row for each actuator, and " : "", "a column for each of ", why));
    }
    columns = rows;
    why = "the rows of " + PolicyWeights(layer);
  }
  return absl::OkStatus();
}

InertInputs InertControl(const Problem& problem, const std::string& why) {
  InertInputs inert;
  for (const auto& entry : problem.inputs) {
    if (!why.empty() && (entry.first == "actuation" || entry.first.starts_with("policy_")))
      inert[entry.first] = {why};
  }
  // An objective may take its targets from it.
  if (PolicyLayers(problem) == 0) inert["signal"] = {"only a policy reads it", InertInput::kNever};
  return inert;
}

}  // namespace pullback
