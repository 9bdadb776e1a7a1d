#include "core/study/optimize.h"

#include <algorithm>
#include <any>
#include <map>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/simulators/registry.h"
#include "core/study/evaluate.h"

namespace pullback {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// L-BFGS keeps some 40 vectors of this length.
constexpr int64_t kMaxVariables = int64_t{1} << 24;

// Maps the minimiser's vector to elements of inputs.
class Variables {
 public:
  absl::Status Add(const Problem& problem, const std::string& field, const Variable& variable,
                   Minimization& box) {
    ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput(field, variable.input));
    ASSIGN_OR_RETURN(const Pick pick, Pick::Make(field, input->shape, variable.elements, false));
    const int64_t parts = input->batched ? problem.members : 1;
    const Shape shape = input->batched ? problem.WithMembers(pick.shape()) : pick.shape();
    if (std::ssize(box.start) + ElementCount(shape) > kMaxVariables) {
      return Violates(reason::kTooLarge, field, "of shape " + ShapeText(shape),
                      absl::StrCat("all variables together may hold at most ", kMaxVariables, " numbers"));
    }
    RETURN_IF_ERROR(CheckRepeats(field + ".lower", variable.lower, shape));
    RETURN_IF_ERROR(CheckRepeats(field + ".upper", variable.upper, shape));

    Input& entry = inputs_.try_emplace(variable.input, input->AsGiven(), input->batched).first->second;
    entry.places.resize(entry.start.size(), -1);
    std::vector<double> all_offsets(entry.start.size());
    std::iota(all_offsets.begin(), all_offsets.end(), 0);
    const std::vector<double> offsets = pick.Apply(all_offsets, parts);
    const Range& range = input->spec->range;
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      const auto offset = static_cast<int64_t>(offsets[i]);
      const double start = entry.start[offset];
      if (std::exchange(entry.places[offset], std::ssize(box.start)) >= 0) {
        return Violates(reason::kInvalidValue, field,
                        variable.input + IndexText(entry.start.shape(), offset) + " again",
                        "an element may be a variable only once");
      }
      // An end that is not allowed itself is approached to a millionth of the starting distance.
      const double least = range.min + (range.exclusive_min ? 1e-6 * (start - range.min) : 0);
      const double lower = variable.lower[i % variable.lower.size()];
      const double upper = variable.upper[i % variable.upper.size()];
      if (!(lower <= upper && lower <= range.max && lower < kInfinity)) {
        return InvalidValue(field + ".lower", lower,
                            "must be under infinity and no more than `upper`, which is " + NumberText(upper));
      }
      if (!(upper >= least && upper > -kInfinity))
        return InvalidValue(field + ".upper", upper, variable.input + " " + range.Rule());
      box.start.push_back(start);
      box.lower.push_back(std::max(lower, least));
      box.upper.push_back(std::min(upper, range.max));
    }
    return absl::OkStatus();
  }

  std::vector<std::string> names() const { return KeysOf(inputs_); }

  SceneValues InputsAt(const std::vector<double>& x) const {
    SceneValues changes;
    for (const auto& [name, input] : inputs_) {
      std::vector<double> values = input.start.values();
      for (size_t i = 0; i < values.size(); ++i) {
        if (input.places[i] >= 0) values[i] = x[input.places[i]];
      }
      (input.batched ? changes.batch : changes.inputs)[name] = Tensor(input.start.shape(), std::move(values));
    }
    return changes;
  }

  std::vector<double> Gradient(const TensorMap& gradients, size_t size) const {
    std::vector<double> result(size);
    for (const auto& [name, input] : inputs_) {
      const Tensor& gradient = gradients.at(name);
      for (int64_t i = 0; i < gradient.size(); ++i) {
        if (input.places[i] >= 0) result[input.places[i]] = gradient[i];
      }
    }
    return result;
  }

 private:
  struct Input {
    Tensor start;
    bool batched;
    std::vector<int64_t> places;  // Each element's index in the vector, or -1 if it is fixed.
  };

  std::map<std::string, Input> inputs_;
};

}  // namespace

absl::Status Optimize(const Scene& scene, const Optimization& optimization, const Runtime& runtime,
                      const Pacer& pacer, const std::function<absl::Status(const Progress&)>& on_progress) {
  ASSIGN_OR_RETURN(const Simulation start, Bind(scene));
  RETURN_IF_ERROR(RequireAllMembers(start.member_statuses, "the objective"));
  ASSIGN_OR_RETURN(const Objective objective, Objective::Make(start, optimization.objective));
  if (optimization.variables.empty()) return MissingField("optimizer.variables");
  Variables variables;
  Minimization minimization;
  for (size_t i = 0; i < optimization.variables.size(); ++i) {
    RETURN_IF_ERROR(variables.Add(start, absl::StrCat("optimizer.variables[", i, "]"),
                                  optimization.variables[i], minimization));
  }

  minimization.evaluate = [&](const std::vector<double>& x) -> absl::StatusOr<Sample> {
    Scene moved = scene;
    moved.Apply(variables.InputsAt(x));
    ASSIGN_OR_RETURN(const Simulation simulation, Bind(moved));
    ASSIGN_OR_RETURN(const Evaluation evaluation,
                     Evaluate(simulation, {}, {.wrt = variables.names()}, &objective, runtime, pacer));
    return Sample{x, evaluation.objective->loss, variables.Gradient(evaluation.gradients, x.size()),
                  evaluation.report};
  };
  Progress progress;
  minimization.report = [&](const Iterate& iterate) {
    progress = {iterate.iteration,       iterate.sample.loss, iterate.gradient_norm, progress.best_loss,
                progress.best_iteration, std::nullopt,        iterate.stop};
    progress.report = std::any_cast<const Report&>(iterate.sample.note);
    if (progress.loss < progress.best_loss) {
      progress.best_loss = progress.loss;
      progress.best_iteration = progress.iteration;
      progress.best = variables.InputsAt(iterate.sample.x);
    }
    return on_progress(progress);
  };
  return Minimize(minimization, optimization.options);
}

}  // namespace pullback
