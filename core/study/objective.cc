#include "core/study/objective.h"

#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

constexpr size_t kMaxTerms = 256;

absl::Status CheckOperand(const std::string& field, const Tensor& operand, const Shape& value) {
  RETURN_IF_ERROR(CheckRepeats(field, operand, value));
  return CheckFinite(field, operand);
}

// Adds the term to `total`, and returns its gradient by `values`.
std::vector<double> AddTerm(const Term& term, std::span<const double> values, Objective::Value& total) {
  std::vector<double> gradient(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const double weight = term.weight[i % term.weight.size()];
    const double distance = values[i] - term.target[i % term.target.size()];
    total.loss += weight * distance * (term.squared ? distance : 1);
    gradient[i] = term.squared ? 2 * weight * distance : weight;
    total.magnitude += std::abs(gradient[i]) * (std::abs(values[i]) + std::abs(distance));
  }
  return gradient;
}

}  // namespace

absl::StatusOr<Objective> Objective::Make(const Problem& problem, const std::vector<Term>& terms) {
  if (terms.empty()) return MissingField("objective");
  if (terms.size() > kMaxTerms) {
    return Violates(reason::kTooLarge, "objective", absl::StrCat(terms.size(), " terms"),
                    absl::StrCat("may be at most ", kMaxTerms));
  }
  Objective objective;
  for (const Term& term : terms) {
    const std::string field = absl::StrCat("objective[", objective.terms_.size(), "]");
    BoundTerm& bound = objective.terms_.emplace_back(term);
    if (term.output.empty() == term.input.empty()) {
      return Violates(reason::kInvalidValue, field, term.input.empty() ? "on nothing" : "on two tensors",
                      "must name either an `output` or an `input`");
    }
    Shape shape;
    if (term.input.empty()) {
      ASSIGN_OR_RETURN(std::vector<int64_t> frames, ResolveFrames(field + ".", term.frames, problem.steps()));
      RETURN_IF_ERROR(AddProbe(problem, field, {term.output, term.elements, term.mean}, std::move(frames),
                               objective.probes_));
      Probe& probe = objective.probes_.back();
      // No label that a request can hold is this, so the probe can run beside the request's own.
      bound.key = probe.key = "\xff" + field;
      shape = probe.ResultShape(problem);
    } else {
      if (term.frames.every != 0 || !term.frames.steps.empty()) {
        return Violates(reason::kInvalidValue, field + ".frames", "given", "an input has no frames");
      }
      ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput(field + ".input", term.input));
      ASSIGN_OR_RETURN(bound.pick, Pick::Make(field, input->shape, term.elements, term.mean));
      shape = input->batched ? problem.WithMembers(bound.pick.shape()) : bound.pick.shape();
      RETURN_IF_ERROR(CheckSize(field, shape));
    }
    RETURN_IF_ERROR(CheckOperand(field + ".weight", term.weight, shape));
    RETURN_IF_ERROR(CheckOperand(field + ".target", term.target, shape));
  }
  return objective;
}

Objective Objective::Linear(const std::vector<Probe>& probes, const TensorMap& cotangents) {
  Objective objective;
  for (const Probe& probe : probes) {
    if (!cotangents.contains(probe.key)) continue;
    objective.terms_.push_back({{.output = probe.output, .weight = cotangents.at(probe.key)}, probe.key});
    objective.probes_.push_back(probe);
  }
  return objective;
}

absl::StatusOr<Objective::Value> Objective::Evaluate(const Problem& problem, const TensorMap& results) const {
  Value value;
  for (const auto& [term, key, pick] : terms_) {
    if (term.input.empty()) {
      const Tensor& result = results.at(key);
      value.cotangents[key] = Tensor(result.shape(), AddTerm(term, result.values(), value));
      continue;
    }
    const BoundInput& input = problem.inputs.at(term.input);
    const int64_t parts = input.batched ? problem.members : 1;
    const Tensor given = input.AsGiven();
    const std::vector<double> picked_gradient = AddTerm(term, pick.Apply(given.values(), parts), value);
    Tensor gradient(given.shape(), pick.ApplyTranspose(picked_gradient, parts));
    const auto [earlier, is_first] = value.input_gradients.try_emplace(term.input, gradient);
    if (!is_first) earlier->second = AddScaled(earlier->second, 1, gradient);
  }
  bool finite = std::isfinite(value.loss);
  for (const auto& entry : value.cotangents)
    finite = finite && CheckFinite("", entry.second, problem.dtype()).ok();
  if (!finite) {
    return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                 "the objective or its gradient is not finite");
  }
  return value;
}

}  // namespace pullback
