#include "core/study/gradient_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/base/random.h"
#include "core/simulators/registry.h"
#include "core/study/evaluate.h"

namespace pullback {
namespace {

struct Direction {
  Tensor values;
  bool one_sided = false;
};

// Random, of the input's size, and pointing inwards where an element is at the end of its range.
Direction DrawDirection(const BoundInput& input, Random& random) {
  const Tensor given = input.AsGiven();
  const Range& range = input.spec->range;
  double largest = 0;
  for (const double value : given.values()) largest = std::max(largest, std::abs(value));
  Direction direction;
  std::vector<double> values;
  for (const double value : given.values()) {
    const double scale = range.exclusive_min ? value - range.min : (largest > 0 ? largest : 1);
    double step = random.Normal() * scale;
    for (const double sign : {-1.0, 1.0}) {
      if (range.Contains(value + 2 * kLongestStep * sign * std::abs(step))) continue;
      step = -sign * std::abs(step);
      direction.one_sided = true;
    }
    values.push_back(step);
  }
  direction.values = Tensor(given.shape(), std::move(values));
  return direction;
}

absl::StatusOr<Objective> MakeLoss(const Simulation& simulation, const GradientCheck& check, Random& random) {
  if (!check.objective.empty()) {
    if (check.cotangents.empty()) return Objective::Make(simulation, check.objective);
    return Violates(reason::kInvalidValue, "cotangents", "given", "`objective` stands in their place");
  }
  ASSIGN_OR_RETURN(std::vector<Probe> probes, MakeProbes(simulation, check.selection));
  RETURN_IF_ERROR(CheckVjpRequest(simulation, probes, {.cotangents = check.cotangents}));
  // Cotangents on integers count as zero.
  std::erase_if(probes, [](const Probe& probe) { return probe.dtype == DType::kInt32; });
  if (!check.cotangents.empty()) return Objective::Linear(probes, check.cotangents);
  RETURN_IF_ERROR(CheckResultsFit(simulation, probes));
  TensorMap cotangents;
  for (const Probe& probe : probes) cotangents[probe.key] = random.Normal(probe.ResultShape(simulation));
  return Objective::Linear(probes, cotangents);
}

}  // namespace

absl::StatusOr<std::vector<GradientComparison>> CheckGradient(Scene scene, const GradientCheck& check,
                                                              const Runtime& runtime,
                                                              const YieldCallback& yield, Report* report) {
  if (!(check.tolerance > 0 && check.tolerance < 1)) {
    return InvalidValue("tolerance", check.tolerance, "must be more than 0 and under 1");
  }
  RETURN_IF_ERROR(Bind(scene).status());
  scene.AcceptInputs();
  scene.settings["precision"] = std::string("float64");
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  Random random(check.seed);
  ASSIGN_OR_RETURN(const Objective objective, MakeLoss(simulation, check, random));
  std::vector<std::string> wrt = check.wrt;
  for (const auto& [name, input] : simulation.inputs) {
    const bool acts = !simulation.inert.contains(name) || objective.Reads(name);
    if (check.wrt.empty() && !input.spec->integer && ElementCount(input.shape) > 0 && acts)
      wrt.push_back(name);
  }
  ASSIGN_OR_RETURN(const Evaluation centre,
                   Evaluate(simulation, {}, {.wrt = wrt}, &objective, runtime, yield));
  const Objective::Value& loss = *centre.objective;
  if (report != nullptr) *report = centre.report;

  // The loss's own scale, which holds where it happens to pass through 0.
  double scale = loss.magnitude;
  for (const auto& [name, gradient] : centre.gradients)
    scale = std::max(scale, std::abs(Dot(gradient, simulation.inputs.at(name).AsGiven())));

  // Each JVP is by all the inputs, so that a program compiles one.
  TensorMap zeros;
  for (const std::string& name : wrt) {
    const Shape shape = simulation.inputs.at(name).GivenShape();
    if (!simulation.inert.contains(name))
      zeros[name] = Tensor(shape, std::vector<double>(ElementCount(shape)));
  }
  std::vector<GradientComparison> comparisons;
  for (const std::string& name : wrt) {
    const BoundInput& input = simulation.inputs.at(name);
    const Direction direction = DrawDirection(input, random);
    GradientComparison& comparison =
        comparisons.emplace_back(name, Dot(centre.gradients.at(name), direction.values));

    TensorMap tangents = zeros;
    if (tangents.contains(name)) tangents[name] = direction.values;
    ASSIGN_OR_RETURN(const Evaluation pushed,
                     RunJvp(simulation, objective.probes(), tangents, runtime, yield));
    RETURN_IF_ERROR(RequireAllMembers(pushed.member_statuses, "the objective"));
    for (const auto& [key, tangent] : pushed.outputs) comparison.jvp += Dot(loss.cotangents.at(key), tangent);
    if (loss.input_gradients.contains(name))
      comparison.jvp += Dot(loss.input_gradients.at(name), direction.values);

    const auto loss_at = [&](double distance) -> absl::StatusOr<LossPoint> {
      Scene moved = scene;
      (input.batched ? moved.batch : moved.inputs)[name] =
          AddScaled(input.AsGiven(), distance, direction.values);
      ASSIGN_OR_RETURN(const Simulation there, Bind(moved));
      ASSIGN_OR_RETURN(const Evaluation evaluation, Evaluate(there, {}, {}, &objective, runtime, yield));
      return LossPoint{evaluation.objective->loss, evaluation.report.event_order};
    };
    const double solver_error = centre.report.accuracy * std::max(std::abs(comparison.vjp), 0.1 * scale);
    const double rounding = 16 * std::numeric_limits<double>::epsilon() * loss.magnitude;
    RETURN_IF_ERROR(CompareWithDifferences(
        {loss_at, {loss.loss, centre.report.event_order}, rounding, direction.one_sided, solver_error},
        check.tolerance, comparison));
  }
  return comparisons;
}

}  // namespace pullback
