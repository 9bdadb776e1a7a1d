#include "clients/cli/commands/resumable_run.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/terminal/progress_bar.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kSnapshotInterval = 30s;
constexpr int kWorkPerSnapshot = 50;
constexpr size_t kMaxSnapshotBytes = size_t{64} << 30;

}  // namespace

ResumableRun::ResumableRun(client::Client client, v1::OptimizeRequest request, std::string snapshot_path,
                           double patience)
    : client_(std::move(client)),
      request_(std::move(request)),
      snapshot_path_(std::move(snapshot_path)),
      patience_(patience),
      next_snapshot_(Clock::now() + kSnapshotInterval) {
  scene_.Swap(request_.mutable_scene());
  request_.clear_scene();
  request_.set_resume(true);
}

absl::Status ResumableRun::Open(const std::stop_token& stop) {
  session_.reset();
  if (const absl::StatusOr<std::string> snapshot = ReadFile(snapshot_path_, kMaxSnapshotBytes);
      snapshot.ok()) {
    absl::StatusOr<client::Session> session = client_.ImportSession(*snapshot, {.stop = stop});
    if (!session.ok())
      return {session.status().code(),
              absl::StrCat(snapshot_path_, ": ", session.status().message(), "; remove it to start afresh")};
    ASSIGN_OR_RETURN(const v1::Session kept, session->Describe({.stop = stop}));
    snapshot_iteration_ = kept.optimizer_iteration();
    // A shorter run leaves a longer one's state alone.
    if (snapshot_iteration_ <= request_.optimizer().iterations()) {
      PrintNotice(absl::StrCat("going on from iteration ", snapshot_iteration_, " in ", snapshot_path_));
      session_ = *std::move(session);
      has_snapshot_ = true;
      return absl::OkStatus();
    }
  }
  ASSIGN_OR_RETURN(session_, client_.CreateSession(scene_, {.stop = stop}));
  return absl::OkStatus();
}

// The best inputs are safe in their own file, so a failure here ends nothing.
void ResumableRun::SaveSnapshot() {
  if (!session_ || furthest_ <= snapshot_iteration_) return;
  const Clock::time_point start = Clock::now();
  const absl::StatusOr<std::string> snapshot = session_->Export({.timeout = 60s});
  const absl::Status status =
      snapshot.ok() ? ReplacePrivateFile(snapshot_path_, *snapshot) : snapshot.status();
  if (status.ok()) {
    has_snapshot_ = true;
    snapshot_iteration_ = furthest_;
  } else if (!absl::IsUnavailable(status)) {
    PrintNotice(absl::StrCat("the optimiser's state was not saved: ", status.message()));
  }
  const Clock::time_point end = Clock::now();
  next_snapshot_ = end + std::max<Clock::duration>(kSnapshotInterval, kWorkPerSnapshot * (end - start));
}

absl::StatusOr<client::Progress> ResumableRun::Persevere(const client::ProgressCallback& on_progress,
                                                         const std::stop_token& stop) {
  std::optional<Clock::time_point> lost;
  const auto see = [&](const client::Progress& progress) {
    // An iteration that breaks the call every time must not be tried for ever.
    if (progress.iteration > furthest_) lost.reset();
    furthest_ = std::max(furthest_, progress.iteration);
    if (Clock::now() >= next_snapshot_) SaveSnapshot();
    return on_progress(progress);
  };
  while (true) {
    const bool is_new = !session_;
    const absl::Status opened = is_new ? Open(stop) : absl::OkStatus();
    absl::StatusOr<client::Progress> last =
        opened.ok() ? session_->Optimize(request_, see, {.stop = stop}) : opened;
    if (lost && !is_new && absl::IsNotFound(last.status())) {
      session_.reset();
      continue;
    }
    if (!absl::IsUnavailable(last.status())) return last;
    if (!lost && patience_ > 0)
      PrintNotice(absl::StrCat("lost the server; trying for ", patience_, " seconds"));
    lost = lost.value_or(Clock::now());
    if (std::chrono::duration<double>(Clock::now() - *lost).count() >= patience_) return last;
    // A server that is stopping is still connected.
    if (client_.WaitForServer(250ms)) std::this_thread::sleep_for(100ms);
  }
}

absl::StatusOr<client::Progress> ResumableRun::Run(const client::ProgressCallback& on_progress,
                                                   const std::stop_token& stop) {
  absl::StatusOr<client::Progress> last = Persevere(on_progress, stop);
  if (!last.ok() && stop.stop_requested()) SaveSnapshot();
  if (std::error_code unknown; last.ok() && has_snapshot_)
    has_snapshot_ = !std::filesystem::remove(snapshot_path_, unknown);
  return last;
}

}  // namespace pullback::cli
