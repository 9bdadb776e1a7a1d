#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/commands/best_inputs_file.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/fingerprint.h"
#include "clients/cli/commands/job.h"
#include "clients/cli/commands/resumable_run.h"
#include "clients/cli/commands/save_plan.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/saved_inputs.h"
#include "clients/cli/terminal/progress_bar.h"
#include "clients/cli/terminal/stop_signal.h"
#include "clients/cli/terminal/warnings.h"

namespace pullback::cli {
namespace {

// The protocol's default, which the progress bar needs to know.
constexpr int64_t kDefaultIterations = 100;

absl::StatusOr<std::string> ChooseOutPath(const Job& job, const OptimizeOptions& options) {
  std::string path = options.out.value_or(std::filesystem::path(job.path).stem().string() + ".best.json");
  if (absl::Status status = CheckNotRead(path, job.Sources()); !status.ok()) return status;
  if (absl::Status status = CheckReplaceable(path); !status.ok()) return status;
  return path;
}

absl::Status CheckOptimizable(const Job& job) {
  if (!job.file.request.objective().empty() && job.file.optimizer) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(job.path, ": the file needs an `",
                                                 job.file.optimizer ? "objective" : "optimizer",
                                                 "` to be optimised"));
}

// Takes the scene out of `job`.
v1::OptimizeRequest TakeRequest(Job& job, const OptimizeOptions& options) {
  v1::OptimizeRequest request;
  request.mutable_scene()->Swap(job.file.request.mutable_scene());
  request.mutable_objective()->Swap(job.file.request.mutable_objective());
  request.set_truncate(job.file.request.truncate());
  request.set_batch_mean(job.file.request.batch_mean());
  v1::Optimizer& optimizer = *request.mutable_optimizer() = job.file.optimizer.value_or(v1::Optimizer());
  if (!optimizer.has_iterations()) optimizer.set_iterations(kDefaultIterations);
  if (options.iterations) {
    optimizer.set_iterations(*options.iterations);
    job.file.locations["optimizer.iterations"] = "--iterations";
  }
  return request;
}

// Goes on after a failure, and adds what it saved to `summary`.
absl::Status SaveVariables(const SavePlan& plan, const client::Arrays& shared, const client::Arrays& batch,
                           std::string& summary) {
  absl::Status status;
  for (const PlannedSave& save : plan.saves) {
    const client::Arrays& arrays = save.layout.series_axes > 0 ? batch : shared;
    // An earlier run may have had other variables.
    if (!arrays.contains(save.key)) continue;
    const absl::StatusOr<Saved> saved = Save(save.destination, arrays.at(save.key), save.layout);
    status.Update(saved.status());
    if (!saved.ok()) continue;
    absl::StrAppend(&summary, "; saved ", save.key, " in ", saved->path);
    if (saved->range)
      absl::StrAppend(&summary, " (range ", saved->range->first, ",", saved->range->second, ")");
  }
  return status;
}

// The same problem has the same path, however many iterations it is given.
std::string SnapshotPath(const std::string& out_path, const Job& job, const SavedInputs& start) {
  v1::Optimizer optimizer = job.file.optimizer.value_or(v1::Optimizer());
  optimizer.clear_iterations();
  const std::string key =
      FingerprintOf(job.file.request, {FingerprintOf(optimizer), FormatSavedInputs(start)}).substr(0, 12);
  return std::filesystem::path(out_path).replace_extension(key + ".snapshot");
}

BestInputsFile::LossOf LossFunction(const client::Client& client, const v1::OptimizeRequest& problem) {
  SceneFile file;
  *file.request.mutable_scene() = problem.scene();
  *file.request.mutable_objective() = problem.objective();
  file.request.set_batch_mean(problem.batch_mean());
  file.request.set_no_outputs(true);
  return [&client, file = std::move(file)](const SavedInputs& inputs) {
    SceneFile changed = file;
    ApplySavedInputs(inputs, changed);
    const absl::StatusOr<client::EvaluateResult> result = client.Evaluate(std::move(changed.request));
    return result.ok() ? result->loss : std::nullopt;
  };
}

std::string DescribeStop(const client::Progress& last) {
  const std::string when =
      absl::StrCat(" after ", last.iteration, last.iteration == 1 ? " iteration" : " iterations");
  if (last.stop_reason == "iterations") return "finished" + when;
  if (last.stop_reason == "no_descent") return "reached a point that no step improves" + when;
  return last.stop_reason + when;
}

}  // namespace

Outcome RunOptimize(const BackendOptions& backend_options, const SceneOptions& scene_options,
                    const OptimizeOptions& options, SaveOptions save_options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  if (absl::Status status = CheckOptimizable(*job); !status.ok()) return status;
  const absl::StatusOr<std::string> out_path = ChooseOutPath(*job, options);
  if (!out_path.ok()) return out_path.status();
  const StopSignal stop;
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  // A run from its own best inputs is the same problem, and may go on with the optimiser's state.
  std::error_code missing;
  const bool goes_on = std::filesystem::equivalent(scene_options.inputs.value_or(""), *out_path, missing);
  const std::string snapshot_path = SnapshotPath(*out_path, *job, goes_on ? SavedInputs() : job->saved);
  if (absl::Status status = CompleteJob(*backend, backend_options, *job); !status.ok()) return status;
  save_options.sources = job->Sources();
  if (scene_options.inputs) save_options.sources.push_back(*scene_options.inputs);
  v1::OptimizeRequest request = TakeRequest(*job, options);
  const absl::StatusOr<SavePlan> plan = PlanSaves(save_options, backend->client, request);
  if (!plan.ok()) return Explain(plan.status(), *job, backend_options);

  const int64_t iterations = request.optimizer().iterations();
  const bool resamples = !request.optimizer().resample().empty();
  BestInputsFile best(*out_path, std::move(job->saved), resamples, LossFunction(backend->client, request));
  std::optional<ProgressBar> bar;
  absl::Status save_status;
  v1::Report best_report;
  const auto on_progress = [&](const client::Progress& progress) {
    // Nothing is shown until the server has accepted the scene, so a refusal stands alone.
    if (!bar) {
      if (backend->in_process_server && backend_options.in_process.device == "auto") {
        PrintToStderr("device: " + backend->in_process_server->device_description() + "\n");
      }
      bar.emplace("iteration", iterations);
    }
    save_status = best.Update(progress);
    best_report = progress.best_report;
    bar->Update(progress.iteration,
                resamples ? absl::StrCat("loss ", progress.loss)
                          : absl::StrCat("loss ", progress.loss, "  best ", progress.best_loss));
    return save_status.ok();
  };
  ResumableRun run(backend->client, std::move(request), snapshot_path,
                   backend_options.server ? options.reconnect : 0);
  const absl::StatusOr<client::Progress> last = run.Run(on_progress, stop.token());
  const bool started = bar.has_value();
  bar.reset();
  // Also after a failure or a signal, since the best inputs are saved then too.
  PrintWarnings(best_report);

  save_status.Update(best.Finish());
  std::string summary = save_status.ok() && started ? "; " + best.Summary() : "";
  const SavedInputs* const held = best.held();
  if (held != nullptr && held->iteration > 0) {
    save_status.Update(SaveVariables(*plan, held->inputs, held->batch, summary));
  } else if (last.ok()) {
    save_status.Update(SaveVariables(*plan, last->best_inputs, last->best_batch, summary));
  }
  if (run.has_snapshot() && (stop.number() != 0 || absl::IsUnavailable(last.status())))
    absl::StrAppend(&summary, "; the same command goes on from ", snapshot_path);
  if (!save_status.ok())
    return absl::Status(save_status.code(), absl::StrCat(save_status.message(), summary));
  if (!last.ok() && stop.number() != 0) {
    PrintToStderr(absl::StrCat("pullback: interrupted", summary, "\n"));
    return ExitStatusOfSignal(stop.number());
  }
  if (!last.ok()) {
    const absl::Status failure = Explain(last.status(), *job, backend_options);
    return absl::Status(failure.code(), absl::StrCat(failure.message(), summary));
  }
  if (absl::Status status = Print(absl::StrCat(DescribeStop(*last), summary, "\n")); !status.ok()) {
    return status;
  }
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
