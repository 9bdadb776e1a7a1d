#include "core/study/gradient_check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "core/base/random.h"
#include "core/simulators/registry.h"
#include "core/study/evaluate.h"

namespace pullback {
namespace {

// Relative to the input's own size.
constexpr std::array kSteps = {1e-5, 1e-6, 1e-4, 1e-7, 1e-8, 3e-9, 1e-9};
constexpr double kLongestStep = 1e-4;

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
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(simulation, check.selection));
  RETURN_IF_ERROR(CheckVjpRequest(simulation, probes, {.cotangents = check.cotangents}));
  if (!check.cotangents.empty()) return Objective::Linear(probes, check.cotangents);
  RETURN_IF_ERROR(CheckResultsFit(simulation, probes));
  TensorMap cotangents;
  for (const Probe& probe : probes) cotangents[probe.key] = random.Normal(probe.ResultShape(simulation));
  return Objective::Linear(probes, cotangents);
}

}  // namespace

absl::Status CompareWithDifferences(const LossLine& line, double tolerance, GradientComparison& comparison) {
  // Differences cannot give five digits of a derivative under this, so a smaller one is measured against it.
  const double floor = std::max(1e5 * line.rounding / kLongestStep, std::numeric_limits<double>::min());
  if (!std::isfinite(floor + comparison.vjp + comparison.jvp)) {
    return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                 "the loss is too large to check for " + comparison.input);
  }
  const auto error_of = [&](double other) {
    return std::abs(comparison.vjp - other) / std::max({std::abs(comparison.vjp), std::abs(other), floor});
  };
  double best = std::numeric_limits<double>::infinity();
  absl::Status failure =
      Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite, "the difference is not finite");
  for (const double step : kSteps) {
    const absl::StatusOr<double> ahead = line.at(step);
    const absl::StatusOr<double> other = ahead.ok() ? line.at(line.one_sided ? 2 * step : -step) : ahead;
    if (!other.ok()) {
      // A shorter step may stay where the simulation runs.
      if (!absl::IsFailedPrecondition(other.status())) return other.status();
      failure = other.status();
      continue;
    }
    const double difference =
        (line.one_sided ? 4 * *ahead - *other - 3 * line.value : *ahead - *other) / (2 * step);
    if (error_of(difference) < best) {
      best = error_of(difference);
      comparison.finite_difference = difference;
      comparison.step = step;
    }
    if (best <= tolerance) break;
  }
  if (std::isinf(best))
    return Prefixed(failure, "with " + comparison.input + " moved for finite differences: ");
  comparison.error = std::max(best, error_of(comparison.jvp));
  comparison.passed = comparison.error <= tolerance;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<GradientComparison>> CheckGradient(Scene scene, const GradientCheck& check,
                                                              const Runtime& runtime, const Pacer& pacer) {
  if (!(check.tolerance > 0 && check.tolerance < 1)) {
    return InvalidValue("tolerance", check.tolerance, "must be more than 0 and under 1");
  }
  RETURN_IF_ERROR(Bind(scene).status());
  scene.settings["precision"] = std::string("float64");
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  Random random(check.seed);
  ASSIGN_OR_RETURN(const Objective objective, MakeLoss(simulation, check, random));
  std::vector<std::string> wrt = check.wrt;
  for (const auto& [name, input] : simulation.inputs) {
    if (check.wrt.empty() && !input.spec->integer && ElementCount(input.shape) > 0) wrt.push_back(name);
  }
  ASSIGN_OR_RETURN(const Evaluation centre,
                   Evaluate(simulation, {}, {.wrt = wrt}, &objective, runtime, pacer));
  const Objective::Value& loss = *centre.objective;

  std::vector<GradientComparison> comparisons;
  for (const std::string& name : wrt) {
    const BoundInput& input = simulation.inputs.at(name);
    const Direction direction = DrawDirection(input, random);
    GradientComparison& comparison =
        comparisons.emplace_back(name, Dot(centre.gradients.at(name), direction.values));

    ASSIGN_OR_RETURN(const Evaluation pushed,
                     RunJvp(simulation, objective.probes(), {{name, direction.values}}, runtime, pacer));
    RETURN_IF_ERROR(RequireAllMembers(pushed.member_statuses, "the objective"));
    for (const auto& [key, tangent] : pushed.outputs) comparison.jvp += Dot(loss.cotangents.at(key), tangent);
    if (loss.input_gradients.contains(name))
      comparison.jvp += Dot(loss.input_gradients.at(name), direction.values);

    const auto loss_at = [&](double distance) -> absl::StatusOr<double> {
      Scene moved = scene;
      (input.batched ? moved.batch : moved.inputs)[name] =
          AddScaled(input.AsGiven(), distance, direction.values);
      ASSIGN_OR_RETURN(const Simulation there, Bind(moved));
      ASSIGN_OR_RETURN(const Evaluation evaluation, Evaluate(there, {}, {}, &objective, runtime, pacer));
      return evaluation.objective->loss;
    };
    const double rounding = 16 * std::numeric_limits<double>::epsilon() * loss.magnitude;
    RETURN_IF_ERROR(CompareWithDifferences({loss_at, loss.loss, rounding, direction.one_sided},
                                           check.tolerance, comparison));
  }
  return comparisons;
}

}  // namespace pullback
