#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/job.h"
#include "clients/cli/progress_bar.h"
#include "clients/cli/save_plan.h"
#include "clients/cli/saved_inputs.h"
#include "clients/cli/stop_signal.h"
#include "clients/cli/warnings.h"

namespace pullback::cli {
namespace {

// The protocol's default, which the progress bar needs to know.
constexpr int64_t kDefaultIterations = 100;

// Keeps a file up to date with the best inputs so far.
class BestInputsFile {
 public:
  // `start` holds what --inputs gave. Those that are not variables stay in the file, so that the scene and
  // this one file reproduce the loss.
  BestInputsFile(std::string path, SavedInputs start) : path_(std::move(path)), best_(std::move(start)) {}

  absl::Status Update(const client::Progress& progress) {
    // The starting point is no result, so it does not replace an earlier run's.
    std::error_code unknown;
    if (!has_best_ && progress.best_iteration == 0 && std::filesystem::exists(path_, unknown))
      return absl::OkStatus();
    if (!has_best_ || progress.best_iteration != best_.iteration) {
      has_best_ = unsaved_ = true;
      best_.iteration = progress.best_iteration;
      best_.loss = progress.best_loss;
      for (const auto& [name, array] : progress.best_inputs) best_.inputs[name] = array;
      for (const auto& [name, array] : progress.best_batch) best_.batch[name] = array;
    }
    return Clock::now() >= next_save_ ? Save() : absl::OkStatus();
  }

  absl::Status Save() {
    if (!unsaved_) return absl::OkStatus();
    const Clock::time_point start = Clock::now();
    absl::Status status = ReplaceFile(path_, FormatSavedInputs(best_));
    unsaved_ = false;
    const Clock::time_point end = Clock::now();
    next_save_ = end + std::max<Clock::duration>(kSaveInterval, kWorkPerSave * (end - start));
    return status;
  }

  bool has_best() const { return has_best_; }
  const SavedInputs& inputs() const { return best_; }

  std::string Summary() const {
    return absl::StrCat("saved the inputs of iteration ", best_.iteration, " (loss ", best_.loss, ") in ",
                        path_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  // A save waits for the disk, which can take longer than a small scene's iteration.
  static constexpr std::chrono::milliseconds kSaveInterval{250};
  // Large variables are saved less often, so that saving takes a small share of the time.
  static constexpr int kWorkPerSave = 20;

  std::string path_;
  SavedInputs best_;
  bool has_best_ = false;
  bool unsaved_ = false;
  Clock::time_point next_save_;
};

absl::StatusOr<std::string> ChooseOutPath(const std::string& scene_path, const OptimizeOptions& options) {
  std::string path = options.out.value_or(std::filesystem::path(scene_path).stem().string() + ".best.json");
  std::error_code missing;
  if (std::filesystem::equivalent(path, scene_path, missing)) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path, ": it is the scene file; choose another --out"));
  }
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
    const client::Array& array = (save.layout.series_axes > 0 ? batch : shared).at(save.key);
    const absl::StatusOr<Saved> saved = Save(save.destination, array, save.layout);
    status.Update(saved.status());
    if (!saved.ok()) continue;
    absl::StrAppend(&summary, "; saved ", save.key, " in ", saved->path);
    if (saved->range)
      absl::StrAppend(&summary, " (range ", saved->range->first, ",", saved->range->second, ")");
  }
  return status;
}

// In a session, which keeps the optimiser's state while the connection or the server is away.
absl::StatusOr<client::Progress> OptimizeRemotely(const client::Client& client, v1::OptimizeRequest request,
                                                  const client::ProgressCallback& on_progress,
                                                  double patience, const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  const absl::StatusOr<client::Session> session =
      client.CreateSession(std::move(*request.mutable_scene()), {.stop = stop});
  if (!session.ok()) return session.status();
  request.clear_scene();
  request.set_resume(true);
  std::optional<Clock::time_point> lost;
  int64_t furthest = -1;
  const auto see = [&](const client::Progress& progress) {
    // An iteration that breaks the call every time must not be tried for ever.
    if (progress.iteration > furthest) lost.reset();
    furthest = std::max(furthest, progress.iteration);
    return on_progress(progress);
  };
  while (true) {
    absl::StatusOr<client::Progress> last = session->Optimize(request, see, {.stop = stop});
    if (lost && absl::IsNotFound(last.status()))
      return absl::NotFoundError("the server came back with no save of this run; go on with --inputs");
    if (!absl::IsUnavailable(last.status())) return last;
    if (!lost && patience > 0)
      PrintToStderr(absl::StrCat("pullback: lost the server; trying for ", patience, " seconds\n"));
    lost = lost.value_or(Clock::now());
    if (std::chrono::duration<double>(Clock::now() - *lost).count() >= patience) return last;
    // A server that is stopping is still connected.
    if (client.WaitForServer(std::chrono::milliseconds(250)))
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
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
                    const OptimizeOptions& options, const SaveOptions& save_options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  if (absl::Status status = CheckOptimizable(*job); !status.ok()) return status;
  const absl::StatusOr<std::string> out_path = ChooseOutPath(job->path, options);
  if (!out_path.ok()) return out_path.status();
  const StopSignal stop;
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  if (absl::Status status = CompleteJob(*backend, backend_options, *job); !status.ok()) return status;
  v1::OptimizeRequest request = TakeRequest(*job, options);
  const absl::StatusOr<SavePlan> plan = PlanSaves(save_options, backend->client, request);
  if (!plan.ok()) return Explain(plan.status(), *job, backend_options);

  BestInputsFile best(*out_path, std::move(job->saved));
  const int64_t iterations = request.optimizer().iterations();
  const bool resamples = !request.optimizer().resample().empty();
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
  const absl::StatusOr<client::Progress> last =
      backend_options.server ? OptimizeRemotely(backend->client, std::move(request), on_progress,
                                                options.reconnect, stop.token())
                             : backend->client.Optimize(std::move(request), on_progress, stop.token());
  const bool started = bar.has_value();
  bar.reset();
  // Also after a failure or a signal, since the best inputs are saved then too.
  PrintWarnings(best_report);

  save_status.Update(best.Save());
  std::string summary;
  if (save_status.ok() && started) {
    summary = best.has_best() ? "; " + best.Summary()
                              : "; nothing beat the start, so " + *out_path + " is as it was";
  }
  if (last.ok()) {
    save_status.Update(SaveVariables(*plan, last->best_inputs, last->best_batch, summary));
  } else if (best.has_best() && best.inputs().iteration > 0) {
    save_status.Update(SaveVariables(*plan, best.inputs().inputs, best.inputs().batch, summary));
  }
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
