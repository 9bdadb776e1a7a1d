#include "core/bulk/plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/simulators/control.h"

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
    plan.step_work += inputs * outputs / 64 + outputs / 4;
  }
}

std::vector<int32_t> LinkTable(std::vector<int32_t> ends, int64_t nodes) {
  std::vector<int32_t> starts(nodes + 1);
  for (const int32_t node : ends) ++starts[node + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int32_t> table = ends;
  table.insert(table.end(), starts.begin(), starts.end());
  const size_t entries = table.size();
  table.resize(entries + ends.size());
  for (int32_t place = 0; place < std::ssize(ends); ++place) table[entries + starts[ends[place]]++] = place;
  return table;
}

std::vector<int32_t> EndsOf(const Problem& problem, const std::string& input, int64_t member, int64_t nodes) {
  const std::span<const double> given = problem.inputs.at(input).OfMember(member);
  std::vector<int32_t> ends(2 * problem.sizes.at("A"));
  for (size_t i = 0; i < ends.size(); ++i)
    ends[i] = static_cast<int32_t>(std::min(given[i % given.size()], static_cast<double>(nodes - 1)));
  return ends;
}

absl::Status CheckEnds(Problem& problem, const std::string& input, int64_t count, const std::string& what) {
  const BoundInput& ends = problem.inputs.at(input);
  if (problem.sizes.at("A") == 0) return absl::OkStatus();
  for (int64_t i = 0; i < ends.values.size(); ++i) {
    const double end = ends.values[i];
    std::string rule;
    if (end >= static_cast<double>(count)) rule = absl::StrCat("must be a ", what, ", from 0 to ", count - 1);
    if (rule.empty() && i % 2 == 1 && end == ends.values[i - 1])
      rule = "must not be the " + what + " at the other end";
    if (rule.empty()) continue;
    absl::Status error = InvalidValue(ends.field + IndexText(ends.values.shape(), i), end, rule);
    if (!ends.batched) return error;
    problem.member_statuses[i / ElementCount(ends.shape)].Update(error);
  }
  return absl::OkStatus();
}

}  // namespace pullback::bulk
