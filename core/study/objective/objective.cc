#include "core/study/objective/objective.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/study/objective/expression_term.h"
#include "core/study/stacking.h"

namespace pullback {
namespace {

constexpr size_t kMaxTerms = 256;
// Evaluating expressions cannot be cancelled, so it is held to seconds.
constexpr int64_t kMaxExpressionWork = int64_t{1} << 30;

absl::Status CheckOperand(const std::string& field, const Tensor& operand, const Shape& value) {
  RETURN_IF_ERROR(CheckRepeats(field, operand, value));
  return CheckFinite(field, operand);
}

// Adds the term to `total`, and returns its gradient by `values` in their type.
template <class Number, class Target>
std::vector<Number> AddTerm(const Term& term, std::span<const Number> values, std::span<const Target> targets,
                            Objective::Value& total) {
  constexpr size_t kLanes = 8;  // Sums that do not wait for each other.
  std::array<double, kLanes> losses{};
  std::array<double, kLanes> magnitudes{};
  std::vector<Number> gradient(values.size());
  const std::span<const double> weights = term.weight.values();
  const auto add_all = [&](auto squared, auto weight_at, auto target_at) {
    const auto add = [&, from = values.data(), to = gradient.data()](size_t i, size_t lane) {
      const double distance = static_cast<double>(from[i]) - target_at(i);
      const double slope = squared ? 2 * weight_at(i) * distance : weight_at(i);
      losses[lane] += weight_at(i) * distance * (squared ? distance : 1);
      magnitudes[lane] += std::abs(slope) * (std::abs(static_cast<double>(from[i])) + std::abs(distance));
      to[i] = static_cast<Number>(slope);
    };
    const size_t whole = values.size() / kLanes * kLanes;
    for (size_t first = 0; first < whole; first += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) add(first + lane, lane);
    }
    for (size_t i = whole; i < values.size(); ++i) add(i, i - whole);
  };
  // Both operands repeat, and a remainder costs more than all the rest.
  if (term.squared && weights.size() == 1 && targets.size() == values.size()) {
    add_all(
        std::true_type(), [weight = weights[0]](size_t) { return weight; },
        [targets](size_t i) { return targets[i]; });
  } else {
    const auto repeating = [](auto numbers) {
      return [numbers](uint32_t i) {
        return numbers[numbers.size() == 1 ? 0 : i % static_cast<uint32_t>(numbers.size())];
      };
    };
    add_all(term.squared, repeating(weights), repeating(targets));
  }
  total.loss += std::reduce(losses.begin(), losses.end());
  total.magnitude += std::reduce(magnitudes.begin(), magnitudes.end());
  return gradient;
}

Tensor AddTerm(const Term& term, const Tensor& values, const Tensor& target, Objective::Value& total) {
  return values.Visit([&]<class Number>(std::span<const Number> held) {
    return target.Visit([&](const auto targets) {
      if constexpr (std::is_integral_v<Number>) {
        return Tensor(values.shape(), AddTerm<double>(term, values.values(), targets, total));
      } else {
        return Tensor::Of(values.shape(), AddTerm(term, held, targets, total));
      }
    });
  });
}

}  // namespace

Tensor Term::WeightOver(int64_t members) const {
  if (!batch_mean) return weight;
  std::vector<double> shares = weight.values();
  for (double& share : shares) share /= static_cast<double>(members);
  return {weight.shape(), std::move(shares)};
}

void Objective::Value::AddInputGradient(const std::string& input, const Tensor& gradient) {
  const auto [earlier, is_first] = input_gradients.try_emplace(input, gradient);
  if (!is_first) earlier->second = AddScaled(earlier->second, 1, gradient);
}

absl::StatusOr<Objective> Objective::Make(const Problem& problem, const std::vector<Term>& terms) {
  if (terms.empty()) return MissingField("objective");
  if (terms.size() > kMaxTerms) {
    return Violates(reason::kTooLarge, "objective", absl::StrCat(terms.size(), " terms"),
                    absl::StrCat("may be at most ", kMaxTerms));
  }
  Objective objective;
  int64_t work = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const std::string field = absl::StrCat("objective[", i, "]");
    if (terms[i].expression.empty()) {
      RETURN_IF_ERROR(objective.BindTensorTerm(problem, field, terms[i]));
      continue;
    }
    ASSIGN_OR_RETURN(ExpressionTerm term, ExpressionTerm::Make(problem, field, terms[i], objective.probes_));
    work += term.work();
    if (work > kMaxExpressionWork) {
      return Violates(reason::kTooLarge, field,
                      absl::StrCat(work, " operations over all frames and members, with the terms before it"),
                      absl::StrCat("they may be at most ", kMaxExpressionWork));
    }
    objective.expressions_.push_back(std::make_shared<const ExpressionTerm>(std::move(term)));
  }
  return objective;
}

absl::Status Objective::BindTensorTerm(const Problem& problem, const std::string& field, const Term& term) {
  BoundTerm& bound = terms_.emplace_back(term);
  if (term.output.empty() == term.input.empty()) {
    return Violates(reason::kInvalidValue, field, term.input.empty() ? "on nothing" : "on two tensors",
                    "must name either an `output` or an `input`");
  }
  const bool has_frames = term.frames.every != 0 || !term.frames.steps.empty();
  const bool follows_input = !term.target_input.empty();
  if (term.shape && term.mean)
    return Violates(reason::kInvalidValue, field + ".mean", "true", "a shape loss reads each point");
  Shape shape;
  ShapeLoss::Layout layout;
  if (term.input.empty()) {
    ASSIGN_OR_RETURN(std::vector<int64_t> frames,
                     follows_input ? MovingTarget::Frames(field, term.frames, problem.steps())
                                   : ResolveFrames(field + ".", term.frames, problem.steps()));
    RETURN_IF_ERROR(
        AddProbe(problem, field, {term.output, term.elements, term.mean}, std::move(frames), probes_));
    Probe& probe = probes_.back();
    if (probe.frameless && has_frames) {
      return Violates(reason::kInvalidValue, field + ".frames", "given",
                      "the output " + term.output + " has no frames");
    }
    bound.key = probe.key = PrivateKey(field);
    shape = probe.ResultShape(problem);
    layout = {.frames = std::ssize(probe.frames), .points = probe.pick.shape()};
    const bool has_integers = probe.dtype == DType::kInt32;
    bound.term.weight = term.WeightOver(problem.members);
    if (follows_input) {
      ASSIGN_OR_RETURN(bound.moving_target,
                       MovingTarget::Make(problem, field, term.target_input, term.target_column, probe));
    }
    bound.field = field;
    ASSIGN_OR_RETURN(bound.log, EventLog::Of(problem, field, term.output, probes_));
    if (term.shape && (has_integers || bound.log)) {
      return Violates(reason::kInvalidValue, field + ".output", term.output,
                      "a shape loss needs points, and not integers or a log of events");
    }
  } else {
    if (follows_input) {
      return Violates(reason::kInvalidValue, field + ".target_input", "given", "it goes with an `output`");
    }
    if (has_frames) {
      return Violates(reason::kInvalidValue, field + ".frames", "given", "an input has no frames");
    }
    ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput(field + ".input", term.input));
    ASSIGN_OR_RETURN(bound.pick, Pick::Make(field, input->shape, term.elements, term.mean));
    shape = input->batched ? problem.WithMembers(bound.pick.shape()) : bound.pick.shape();
    RETURN_IF_ERROR(CheckSize(field, shape));
    bound.term.weight = term.WeightOver(input->batched ? problem.members : 1);
    layout.points = bound.pick.shape();
  }
  if (term.shape) {
    layout.samples.assign(shape.begin(), shape.end() - std::ssize(layout.points));
    ASSIGN_OR_RETURN(bound.shape_loss,
                     ShapeLoss::Make(field, field + (term.input.empty() ? ".output" : ".input"), *term.shape,
                                     bound.term.weight, layout));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckOperand(field + ".weight", term.weight, shape));
  return CheckOperand(field + ".target", term.target, shape);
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

bool Objective::Reads(const std::string& input) const {
  const auto names_it = [&](const BoundTerm& bound) {
    return bound.term.input == input || bound.term.target_input == input;
  };
  return std::ranges::any_of(terms_, names_it) ||
         std::ranges::any_of(expressions_, [&](const auto& term) { return term->Reads(input); });
}

ShapeCost Objective::cost() const {
  ShapeCost total;
  for (const BoundTerm& bound : terms_) {
    if (!bound.shape_loss) continue;
    const ShapeCost& own = bound.shape_loss->cost();
    total.lasting_bytes += own.lasting_bytes;
    total.passing_bytes = std::max(total.passing_bytes, own.passing_bytes);
    total.work += own.work;
  }
  return total;
}

Objective Objective::OfMembers(const Problem& problem, int64_t first, int64_t count) const {
  Objective part = *this;
  std::erase_if(part.terms_, [](const BoundTerm& bound) { return !bound.term.input.empty(); });
  for (BoundTerm& bound : part.terms_) {
    if (bound.shape_loss) {
      bound.shape_loss = bound.shape_loss->FromMember(first);
      continue;
    }
    const size_t axes = std::ranges::find(probes_, bound.key, &Probe::key)->ResultShape(problem).size();
    for (Tensor* const operand : {&bound.term.weight, &bound.term.target}) {
      if (operand->shape().size() == axes) *operand = RowsOf(*operand, first, count);
    }
  }
  for (auto& term : part.expressions_)
    term = std::make_shared<const ExpressionTerm>(term->OfMembers(first, count));
  return part;
}

absl::Status Objective::CheckEvents(const Problem& problem, const BoundTerm& bound,
                                    const TensorMap& results) const {
  const Tensor& weight = bound.term.weight;
  std::vector<double> used(results.at(bound.key).size());
  for (int64_t i = 0; i < std::ssize(used); ++i) used[i] = weight[i % weight.size()] != 0 ? 1 : 0;
  used = std::ranges::find(probes_, bound.key, &Probe::key)->pick.ApplyTranspose(used, problem.members);
  const int64_t each = std::ssize(used) / problem.members;
  for (int64_t i = 0; i < std::ssize(used); ++i) {
    if (used[i] != 0 && !bound.log->Holds(problem, results, i / each, i % each))
      return bound.log->Missing(problem, results, i / each, i % each, bound.field, "give it a weight of 0");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Objective::Add(const BoundTerm& bound, const Tensor& values, const Tensor& target,
                                      const Device& device, const YieldCallback& yield, Value& total) {
  if (!bound.shape_loss) return AddTerm(bound.term, values, target, total);
  ASSIGN_OR_RETURN(const ShapeLoss::Value value, bound.shape_loss->Evaluate(values, device, yield));
  total.loss += value.loss;
  total.magnitude += value.magnitude;
  return value.gradient;
}

absl::StatusOr<Objective::Value> Objective::Evaluate(const Problem& problem, const TensorMap& results,
                                                     const Device& device, const YieldCallback& yield) const {
  Value value;
  for (const BoundTerm& bound : terms_) {
    if (bound.log) RETURN_IF_ERROR(CheckEvents(problem, bound, results));
  }
  for (const BoundTerm& bound : terms_) {
    const auto& [term, key, pick, moving_target, log, field, shape_loss] = bound;
    if (term.input.empty()) {
      const Tensor& result = results.at(key);
      const Tensor target = moving_target ? moving_target->Values(problem) : term.target;
      ASSIGN_OR_RETURN(const Tensor cotangent, Add(bound, result, target, device, yield, value));
      value.cotangents[key] = cotangent;
      if (moving_target)
        value.AddInputGradient(term.target_input, moving_target->InputGradient(problem, cotangent.values()));
      continue;
    }
    const BoundInput& input = problem.inputs.at(term.input);
    const int64_t parts = input.batched ? problem.members : 1;
    const Tensor given = input.AsGiven();
    std::vector<double> picked = pick.Apply(given.values(), parts);
    const Shape flat = {std::ssize(picked)};
    ASSIGN_OR_RETURN(const Tensor picked_gradient,
                     Add(bound, Tensor(flat, std::move(picked)), term.target, device, yield, value));
    value.AddInputGradient(term.input,
                           Tensor(given.shape(), pick.ApplyTranspose(picked_gradient.values(), parts)));
  }
  for (const auto& term : expressions_) RETURN_IF_ERROR(term->Add(problem, results, device, yield, value));
  // Those that only count events.
  for (const Probe& probe : probes_) {
    const Tensor& result = results.at(probe.key);
    if (!value.cotangents.contains(probe.key))
      value.cotangents[probe.key] = Tensor(result.shape(), std::vector<double>(result.size()));
  }
  bool finite = std::isfinite(value.loss);
  for (const auto& entry : value.cotangents)
    finite = finite && CheckFinite("", entry.second, problem.dtype()).ok();
  if (!finite) {
    return NotFinite("the objective or its gradient");
  }
  return value;
}

}  // namespace pullback
