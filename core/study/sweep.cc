#include "core/study/sweep.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/simulators/outline.h"
#include "core/simulators/registry.h"

namespace pullback {
namespace {

absl::StatusOr<PackEvaluator::Task> MakeTask(const Scene& scene, const Problem& outline,
                                             std::vector<Probe> probes, VjpRequest vjp,
                                             const std::vector<Term>& terms) {
  PackEvaluator::Task task{scene, outline, std::move(probes), std::move(vjp)};
  if (!terms.empty()) {
    ASSIGN_OR_RETURN(task.objective, Objective::Make(outline, terms));
  }
  RETURN_IF_ERROR(
      CheckEvaluation(outline, task.probes, task.vjp, task.objective ? &*task.objective : nullptr));
  return task;
}

// Variables and terms index an input as the scene gave it, so further axes would change their meaning.
absl::Status CheckShapesKept(const SweepTask& task, const TensorMap& given) {
  const std::vector<std::string> variables =
      task.optimization ? VjpOf(*task.optimization).wrt : std::vector<std::string>();
  for (const std::string& column : task.columns) {
    const std::string name = InputOfColumn(column);
    const Shape& shape = task.scene.inputs.at(name).shape();
    if (!given.contains(name) || given.at(name).shape() == shape) continue;
    if (std::ranges::count(variables, name) + std::ranges::count(task.objective, name, &Term::input) == 0)
      continue;
    return Violates(
        reason::kWrongShape, "a column", column,
        absl::StrCat("a variable or a term reads that input in the scene's shape, ",
                     ShapeText(given.at(name).shape()), "; give it as ", ShapeText(shape), " there too"));
  }
  return absl::OkStatus();
}

// A design's numbers may mend any other fault of the scene as it stands, but not one in how it is joined.
absl::Status CheckTopology(const SweepTask& task, const Problem& outline, const AdmitNumbers& admit) {
  absl::Status status = Bind(task.scene, admit).status();
  const std::string field = InputOfColumn(ViolationOf(status).value_or(Violation{}).field);
  for (const auto& [name, input] : outline.inputs) {
    if (input.spec->integer && input.field == field &&
        std::ranges::count(task.columns, name, InputOfColumn) == 0)
      return status;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Sweep>> Sweep::Start(SweepTask task, const AdmitNumbers& admit_numbers,
                                                    const RunHost& host) {
  const TensorMap given = task.scene.inputs;
  ASSIGN_OR_RETURN(DesignColumns columns, DesignColumns::Make(task.columns, task.scene, admit_numbers));
  ASSIGN_OR_RETURN(const Problem outline, BindOutline(task.scene, {}, admit_numbers));
  RETURN_IF_ERROR(CheckShapesKept(task, given));
  RETURN_IF_ERROR(CheckTopology(task, outline, admit_numbers));
  std::unique_ptr<Sweep> sweep(new Sweep(std::move(columns)));
  ASSIGN_OR_RETURN(std::vector<Probe> probes, MakeProbes(outline, task.selection));
  RETURN_IF_ERROR(CheckResultsFit(outline, probes));
  ASSIGN_OR_RETURN(PackEvaluator::Task evaluation,
                   MakeTask(task.scene, outline, std::move(probes), task.vjp, task.objective));
  sweep->evaluator_.emplace(std::move(evaluation), host);
  if (!task.optimization) return sweep;

  if (task.objective.empty()) return MissingField("objective", " with an `optimizer`");
  Optimization& optimization = sweep->optimization_.emplace(*std::move(task.optimization));
  for (const std::string& column : task.columns) optimization.draws.erase(InputOfColumn(column));
  if (admit_numbers) {
    // The check below spells the variables out, with their bounds.
    for (const Variable& variable : optimization.variables) {
      const auto input = outline.inputs.find(variable.input);
      if (input != outline.inputs.end())
        RETURN_IF_ERROR(admit_numbers(12 * ElementCount(input->second.GivenShape())));
    }
  }
  RETURN_IF_ERROR(OptimizationRun::Start(outline, optimization, nullptr).status());
  ASSIGN_OR_RETURN(PackEvaluator::Task sampling,
                   MakeTask(task.scene, outline, {}, VjpOf(optimization), task.objective));
  sweep->sampler_.emplace(std::move(sampling), host);
  return sweep;
}

ShapeCost Sweep::cost() const {
  const std::optional<Objective>& objective = evaluator_->task().objective;
  ShapeCost cost = objective ? objective->cost() : ShapeCost{};
  if (sampler_) cost.lasting_bytes *= 2;
  return cost;
}

absl::StatusOr<std::vector<DesignResult>> Sweep::Run(std::span<const double> rows) {
  std::vector<DesignResult> results(rows.size() / columns_.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = {Evaluation{}, columns_.InputsOf(rows.subspan(i * columns_.size(), columns_.size()))};
  if (optimization_) RETURN_IF_ERROR(OptimizeAll(results));
  std::vector<SceneValues> variants;
  for (const DesignResult& result : results) {
    if (result.evaluation.ok()) variants.push_back(result.best);
  }
  ASSIGN_OR_RETURN(Evaluations evaluations, evaluator_->Run(variants));
  auto next = evaluations.begin();
  for (DesignResult& result : results) {
    if (result.evaluation.ok()) result.evaluation = std::move(*next++);
  }
  return results;
}

absl::StatusOr<std::unique_ptr<OptimizationRun>> Sweep::StartRun(DesignResult& result) const {
  // A start that breaks a rule must fail, and not be moved into the bounds.
  Scene scene = sampler_->task().scene;
  scene.Apply(result.best);
  ASSIGN_OR_RETURN(const Problem start, BindOutline(std::move(scene), {}));
  return OptimizationRun::Start(start, *optimization_, [&result](const Progress& progress) {
    if (progress.best) result.best.Apply(*progress.best);
    result.iterations = progress.iteration;
    result.stop = progress.stop;
    return absl::OkStatus();
  });
}

absl::Status Sweep::OptimizeAll(std::vector<DesignResult>& results) {
  // Now, and not after hours of optimising.
  if (!results.empty()) RETURN_IF_ERROR(evaluator_->CheckRoom(results[0].best));
  std::vector<std::pair<DesignResult*, std::unique_ptr<OptimizationRun>>> runs;
  for (DesignResult& result : results) {
    absl::StatusOr<std::unique_ptr<OptimizationRun>> run = StartRun(result);
    if (run.ok()) {
      runs.emplace_back(&result, *std::move(run));
    } else {
      result.evaluation = run.status();
    }
  }
  while (!runs.empty()) {
    std::vector<SceneValues> variants;
    for (const auto& [result, run] : runs) variants.emplace_back(result->best).Apply(run->Wanted());
    ASSIGN_OR_RETURN(const Evaluations samples, sampler_->Run(variants));
    for (size_t i = 0; i < runs.size(); ++i) {
      if (absl::Status status = runs[i].second->Take(samples[i]); !status.ok())
        runs[i].first->evaluation = status;
    }
    std::erase_if(runs,
                  [](const auto& entry) { return !entry.first->evaluation.ok() || entry.second->done(); });
  }
  return absl::OkStatus();
}

}  // namespace pullback
