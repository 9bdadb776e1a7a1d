#include "core/step/control.h"

#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace pullback {
namespace {

// [steps, clock_waves], in float64 so that a late phase keeps its accuracy in a float32 scene.
Tensor ClockWaves(const Problem& problem) {
  const double waves = problem.Number("clock_waves");
  const double omega = problem.Number("clock_omega");
  const double start = problem.Number("start_step");
  const double dt = problem.Number("dt");
  const Shape shape = {problem.steps(), problem.Count("clock_waves")};
  std::vector<double> values;
  values.reserve(ElementCount(shape));
  for (int step = 0; step < shape[0]; ++step) {
    for (int wave = 0; wave < shape[1]; ++wave) {
      values.push_back(std::sin(omega * (start + step) * dt + 2 * std::numbers::pi * wave / waves));
    }
  }
  return {shape, std::move(values)};
}

}  // namespace

bool ControlReadsSensors(const Problem& problem) {
  return problem.Flag("sensors") && PolicyLayers(problem) > 0;
}

void BuildControl(StepBuilder& step, int64_t sensors) {
  const Problem& problem = step.problem();
  const int64_t actuators = problem.sizes.at("A");
  step.Declare("control", actuators);
  step.Add("actuation", true, "control", 0, actuators);
  const int layers = PolicyLayers(problem);
  if (layers == 0) return;

  const int64_t waves = problem.Count("clock_waves");
  const int64_t used_sensors = ControlReadsSensors(problem) ? sensors : 0;
  const int64_t signals = problem.sizes.at("S");
  std::string features = "features";
  step.SetTable("clock", ClockWaves);
  step.Declare(features, waves + used_sensors + signals);
  step.Add("clock", true, features, 0, waves);
  step.Add("sensors", false, features, waves, used_sensors);
  step.Add("signal", true, features, waves + used_sensors, signals);
  for (int layer = 0; layer < layers; ++layer) {
    const std::string out = absl::StrCat("layer ", layer);
    step.DenseLayer(PolicyWeights(layer), absl::StrCat("policy_b", layer), std::exchange(features, out), out);
  }
  step.Add(features, false, "control", 0, actuators);
}

}  // namespace pullback
