#include "core/bulk/plan.h"

#include "absl/strings/str_cat.h"
#include "core/scene/control.h"

namespace pullback::bulk {

int64_t StateRows(const Problem& problem, const Plan& plan) {
  int64_t numbers = 0;
  for (const std::string& name : plan.state) numbers += ElementCount(problem.inputs.at(name).full_shape);
  return numbers / plan.elements;
}

int64_t SensorCount(int64_t elements, int64_t state_rows, int64_t centred_rows) {
  return elements * state_rows + centred_rows;
}

void AddControlArrays(const Problem& problem, Plan& plan) {
  using Kind = Plan::Array::Kind;
  plan.arrays[kActuation] = {Kind::kByStep, problem.steps(), problem.sizes.at("A"), "actuation"};
  plan.arrays[kSignal] = {Kind::kByStep, problem.steps(), problem.sizes.at("S"), "signal"};
  plan.step_work += problem.sizes.at("S") / 4;
  plan.Add(kControl, Kind::kWork, problem.sizes.at("A"));
  for (int layer = 0; layer < PolicyLayers(problem); ++layer) {
    const std::string weights = absl::StrCat("policy_w", layer);
    const int64_t outputs = problem.inputs.at(weights).full_shape[0];
    const int64_t inputs = problem.inputs.at(weights).full_shape[1];
    const int first = kFirstLayer + layer * kLayerArrays;
    if (layer == 0) plan.Add(kFeatures, Kind::kWork, inputs);
    plan.AddInput(first + kWeights, weights, outputs, inputs);
    plan.arrays[first + kWeightsByOutput] = {Kind::kSwapped, outputs, inputs, weights, std::nullopt, true};
    plan.AddInput(first + kBiases, absl::StrCat("policy_b", layer), outputs);
    plan.Add(first + kLayerOutput, Kind::kTrace, outputs);
    plan.arrays[first + kPastInputs] = {Kind::kScratch, kHistory, inputs, "", std::nullopt, true};
    plan.arrays[first + kPastAdjoints] = {Kind::kScratch, kHistory, outputs, "", std::nullopt, true};
    plan.step_work += inputs * outputs / 64 + (inputs + outputs) / 4;
  }
}

}  // namespace pullback::bulk
