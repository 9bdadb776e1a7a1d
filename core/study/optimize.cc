#include "core/study/optimize.h"

#include <algorithm>
#include <any>
#include <cfloat>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/simulators/registry.h"
#include "core/study/variables.h"

namespace pullback {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

absl::Status CheckResampled(const Problem& problem, const Optimization& optimization, size_t index) {
  const std::string field = absl::StrCat("optimizer.resample[", index, "]");
  const std::string& name = optimization.resample[index];
  RETURN_IF_ERROR(problem.FindInput(field, name).status());
  if (!optimization.draws.contains(name)) {
    const std::string drawn = absl::StrJoin(KeysOf(optimization.draws), ", ");
    return Violates(reason::kInvalidValue, field, name,
                    "must name an input that is given as a random draw: " +
                        (drawn.empty() ? "the scene has none" : drawn));
  }
  if (std::ranges::count(optimization.variables, name, &Variable::input) > 0) {
    return Violates(reason::kInvalidValue, field, name, "a variable cannot also be drawn afresh");
  }
  return absl::OkStatus();
}

absl::Status CheckTrainingAids(const Problem& problem, const Optimization& optimization) {
  const MinimizerOptions& options = optimization.options;
  if (optimization.truncate > 0 && options.method == Method::kLbfgs) {
    return InvalidValue("truncate", static_cast<double>(optimization.truncate),
                        "L-BFGS needs the true gradient; use adam or gradient_descent");
  }
  if (optimization.resample.empty()) return absl::OkStatus();
  if (options.method == Method::kLbfgs) {
    return Violates(reason::kInvalidValue, "optimizer.resample", "given",
                    "L-BFGS needs the same loss on every iteration; use adam or gradient_descent");
  }
  if (options.tolerance > 0) {
    return InvalidValue("optimizer.tolerance", options.tolerance,
                        "with `resample` one draw's gradient cannot show convergence");
  }
  for (size_t i = 0; i < optimization.resample.size(); ++i)
    RETURN_IF_ERROR(CheckResampled(problem, optimization, i));
  return absl::OkStatus();
}

class Run : public OptimizationRun {
 public:
  Run(const Optimization& optimization, ProgressHandler on_progress, YieldCallback yield)
      : optimization_(optimization),
        yield_(std::move(yield)),
        on_progress_(std::move(on_progress)),
        best_(optimization.resume.value_or(OptimizerState{.best_loss = kInfinity})),
        samples_(best_.minimizer.iteration) {}

  absl::Status Begin(const Problem& start) {
    if (optimization_.variables.empty()) return MissingField("optimizer.variables");
    Minimization minimization{.report = [this](const Iterate& iterate) { return Tell(iterate); },
                              .noisy = !optimization_.resample.empty(),
                              .pace = [this] { return Pace(); }};
    for (size_t i = 0; i < optimization_.variables.size(); ++i) {
      RETURN_IF_ERROR(variables_.Add(start, absl::StrCat("optimizer.variables[", i, "]"),
                                     optimization_.variables[i], minimization));
    }
    RETURN_IF_ERROR(CheckTrainingAids(start, optimization_));
    // The roundings of many steps add up.
    rounding_ = 256 * (start.dtype() == DType::kFloat32 ? FLT_EPSILON : DBL_EPSILON);
    RETURN_IF_ERROR(Pace());
    for (const std::string& name : optimization_.resample) is_batched_[name] = start.inputs.at(name).batched;
    if (optimization_.resume) minimization.resume = &optimization_.resume->minimizer;
    ASSIGN_OR_RETURN(minimizer_, Minimizer::Start(std::move(minimization), optimization_.options));
    return absl::OkStatus();
  }

  bool done() const override { return minimizer_->wanted() == nullptr; }

  SceneValues Wanted() const override {
    SceneValues changes = variables_.InputsAt(*minimizer_->wanted());
    for (const auto& [name, batched] : is_batched_)
      (batched ? changes.batch : changes.inputs)[name] = optimization_.draws.at(name).Make(samples_);
    return changes;
  }

  absl::Status Take(const absl::StatusOr<Evaluation>& evaluation) override {
    ++samples_;
    if (!evaluation.ok()) return minimizer_->Take(evaluation.status());
    const std::vector<double>& x = *minimizer_->wanted();
    const Objective::Value& value = *evaluation->objective;
    return minimizer_->Take(Sample{x, value.loss, variables_.Gradient(evaluation->gradients, x),
                                   evaluation->report,
                                   std::max(rounding_, evaluation->report.accuracy) * value.magnitude});
  }

 private:
  absl::Status Pace() const { return yield_ ? yield_() : absl::OkStatus(); }

  absl::Status Tell(const Iterate& iterate) {
    const Sample& sample = iterate.sample;
    // The lowest of noisy losses would only be the luckiest draw.
    const bool improved = sample.loss < best_.best_loss || !optimization_.resample.empty();
    if (improved) best_ = {{}, sample.loss, iterate.iteration, Tensor({std::ssize(sample.x)}, sample.x)};
    Progress progress{
        iterate.iteration,    sample.loss,  iterate.gradient_norm, best_.best_loss,
        best_.best_iteration, std::nullopt, iterate.stop,          std::any_cast<const Report&>(sample.note)};
    if (std::exchange(is_first_, false) || improved)
      progress.best = variables_.InputsAt(best_.best_x.values());
    if (iterate.state) {
      progress.state = [&] {
        return OptimizerState{iterate.state(), best_.best_loss, best_.best_iteration, best_.best_x};
      };
    }
    RETURN_IF_ERROR(Pace());
    return on_progress_(progress);
  }

  const Optimization& optimization_;
  const YieldCallback yield_;
  const ProgressHandler on_progress_;
  Variables variables_;
  std::map<std::string, bool> is_batched_;  // By the inputs to draw afresh.
  std::unique_ptr<Minimizer> minimizer_;
  OptimizerState best_;
  int64_t samples_;  // The methods that may resample take one for each iteration.
  double rounding_ = 0;
  bool is_first_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OptimizationRun>> OptimizationRun::Start(const Problem& start,
                                                                        const Optimization& optimization,
                                                                        ProgressHandler on_progress,
                                                                        YieldCallback yield) {
  auto run = std::make_unique<Run>(optimization, std::move(on_progress), std::move(yield));
  RETURN_IF_ERROR(run->Begin(start));
  return run;
}

VjpRequest VjpOf(const Optimization& optimization) {
  std::set<std::string> names;
  for (const Variable& variable : optimization.variables) names.insert(variable.input);
  return {.wrt = {names.begin(), names.end()}, .truncate = optimization.truncate};
}

absl::Status Optimize(const Scene& scene, const Optimization& optimization, const Runtime& runtime,
                      const YieldCallback& yield, const ProgressHandler& on_progress) {
  ASSIGN_OR_RETURN(const Simulation start, Bind(scene));
  RETURN_IF_ERROR(RequireAllMembers(start.member_statuses, "the objective"));
  ASSIGN_OR_RETURN(const Objective objective, Objective::Make(start, optimization.objective));
  ASSIGN_OR_RETURN(const auto run, OptimizationRun::Start(start, optimization, on_progress, yield));
  const VjpRequest request = VjpOf(optimization);
  // With millions of variables, each of these parts takes tens of milliseconds.
  const auto pace = [&] { return yield ? yield() : absl::OkStatus(); };
  while (!run->done()) {
    RETURN_IF_ERROR(pace());
    Scene moved = scene;
    moved.Apply(run->Wanted());
    const absl::StatusOr<Simulation> simulation = Bind(moved);
    RETURN_IF_ERROR(pace());
    const absl::StatusOr<Evaluation> evaluation =
        simulation.ok() ? Evaluate(*simulation, {}, request, &objective, runtime, yield)
                        : simulation.status();
    if (evaluation.ok()) RETURN_IF_ERROR(pace());
    RETURN_IF_ERROR(run->Take(evaluation));
  }
  return absl::OkStatus();
}

}  // namespace pullback
