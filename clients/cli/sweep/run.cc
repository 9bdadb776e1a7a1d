// The subcommand `sweep`.

#include <cstdlib>
#include <mutex>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/sweep/pool.h"
#include "clients/cli/sweep/results.h"
#include "clients/cli/sweep/setup.h"
#include "clients/cli/terminal/progress_bar.h"
#include "clients/cli/terminal/stop_signal.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

using namespace std::chrono_literals;
using Clock = WorkQueue::Clock;

constexpr auto kSyncPause = 1s;

// Tells of the first few designs that fail, and of each kind of warning once.
class Remarks {
 public:
  void Take(const v1::SweepResponse& response, std::span<const Design> designs) {
    constexpr int kMostFailures = 5;
    const std::lock_guard lock(mutex_);
    for (const v1::Warning& warning : response.warnings()) {
      if (told_.insert(warning.reason()).second)
        PrintNotice("warning: " + warning.reason() + ": " + warning.message());
    }
    for (int i = 0; i < response.designs_size(); ++i) {
      const v1::DesignResult& result = response.designs(i);
      if (result.has_status() && ++failures_ <= kMostFailures)
        PrintNotice(absl::StrCat("design ", designs[i].index, " failed: ", result.status().message()));
      for (const std::string& reason : result.warnings()) {
        if (told_.insert(reason).second)
          PrintNotice(absl::StrCat("warning: ", reason, ", first in design ", designs[i].index));
      }
    }
  }

 private:
  std::mutex mutex_;
  std::set<std::string> told_;
  int64_t failures_ = 0;
};

// Shows progress until the sweep ends or a signal comes.
absl::Status Follow(WorkQueue& queue, ShardFile& file, Pool* pool, const StopSignal& stop) {
  ProgressBar bar("design", file.size() - file.found());
  std::pair<int64_t, std::string> shown{-1, ""};
  Clock::time_point synced = Clock::now();
  while (true) {
    const std::optional<absl::Status> ending = queue.Wait(100ms);
    const WorkQueue::Tally tally = queue.tally();
    std::string note = absl::StrCat(tally.failed, " failed");
    if (pool != nullptr) absl::StrAppend(&note, "  servers: ", pool->size());
    if (std::exchange(shown, {tally.done, note}) != std::pair(tally.done, note)) bar.Update(tally.done, note);
    if (ending || stop.number() != 0) return ending.value_or(absl::OkStatus());
    if (pool != nullptr) pool->Check();
    if (Clock::now() - synced < kSyncPause) continue;
    RETURN_IF_ERROR(file.Sync());
    synced = Clock::now();
  }
}

absl::Status Work(const SweepSetup& setup, const BackendOptions& backend, const SweepOptions& options,
                  WorkQueue& queue, ShardFile& file, const StopSignal& stop) {
  Remarks remarks;
  const SweepWork work{setup.open, setup.designs, setup.manifest.Stamp(), queue,
                       std::bind_front(&Remarks::Take, &remarks)};
  if (!options.servers.empty()) {
    Pool pool({options.servers, backend.connect, options.calls, options.reconnect}, work);
    return Follow(queue, file, &pool, stop);
  }
  queue.set_workers(options.calls);
  std::vector<std::jthread> calls;
  calls.reserve(options.calls);
  for (int i = 0; i < options.calls; ++i) {
    calls.emplace_back([&](const std::stop_token& ending) {
      const absl::Status status = Feed(setup.backend.client, work, [](bool /*has_delivered*/) {}, ending);
      if (!ending.stop_requested()) queue.Fail(Explain(status, setup.job, {}));
    });
  }
  return Follow(queue, file, nullptr, stop);
}

// In any shard.
absl::StatusOr<bool> HasSuccess(const std::string& folder) {
  ASSIGN_OR_RETURN(Results results, Results::Read(folder));
  for (const Results::Place& place : results.places()) {
    ASSIGN_OR_RETURN(const ResultLine line, results.LineAt(place, false));
    if (line.status == "OK") return true;
  }
  return false;
}

}  // namespace

Outcome RunSweep(const BackendOptions& backend, const SceneOptions& scene, const SweepOptions& options) {
  const StopSignal stop;
  for (const std::string& name : options.servers) {
    if (!IsServerName(name))
      return absl::InvalidArgumentError("--server must be HOST:PORT, not `" + name + "`");
  }
  const ServerOptions checker{.device = "cpu", .threads = 1};
  ASSIGN_OR_RETURN(const SweepSetup setup, SetUpSweep(options.servers.empty() ? backend.in_process : checker,
                                                      scene, options.designs, options.out));
  RETURN_IF_ERROR(ClaimFolder(options.out, setup.manifest, scene.file, setup.job.saved));
  if (!setup.open.has_optimizer())
    RETURN_IF_ERROR(CreateFile(options.out + kVariedInputs, FormatSavedInputs({.inputs = setup.varied})));
  ASSIGN_OR_RETURN(const auto file, ShardFile::Open(options.out, options.shard, setup.manifest));
  if (!setup.designs.labels.empty())
    PrintNotice("these columns name no input, and only label the designs: " +
                absl::StrJoin(setup.designs.labels, ", "));
  if (file->found() > 0)
    PrintNotice(
        absl::StrCat(file->found(), " of ", file->size(), " designs are in ", options.out, " already"));

  WorkQueue queue(setup.designs, *file, options.shard);
  absl::Status status =
      file->found() < file->size() ? Work(setup, backend, options, queue, *file, stop) : absl::OkStatus();
  status.Update(file->Sync());
  const int64_t done = file->found() + queue.tally().done;
  if (done < file->size()) {
    const std::string rest = absl::StrCat(done, " of ", file->size(), " designs are in ", options.out,
                                          ", and the same command goes on from there");
    if (!status.ok()) return absl::Status(status.code(), absl::StrCat(status.message(), "; ", rest));
    PrintNotice("stopped; " + rest);
    return ExitStatusOfSignal(stop.number());
  }
  RETURN_IF_ERROR(status);
  const int64_t failed = file->failed() + queue.tally().failed;
  RETURN_IF_ERROR(Print(
      absl::StrCat(done - failed, " OK and ", failed, " failed; see `pullback report ", options.out, "`\n")));
  if (failed == 0 || failed < done) return EXIT_SUCCESS;
  ASSIGN_OR_RETURN(const bool others_succeed, HasSuccess(options.out));
  if (others_succeed) return EXIT_SUCCESS;
  return absl::FailedPreconditionError("every design failed");
}

}  // namespace pullback::cli
