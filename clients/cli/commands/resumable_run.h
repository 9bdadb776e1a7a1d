#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_RESUMABLE_RUN_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_RESUMABLE_RUN_H_

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>

#include "clients/cpp/client.h"

namespace pullback::cli {

// An optimisation that outlasts a lost server and a signal. It runs in a session, whose snapshot stays in a
// file until the run has finished.
class ResumableRun {
 public:
  // `patience` is the seconds to wait for a server that has gone.
  ResumableRun(client::Client client, v1::OptimizeRequest request, std::string snapshot_path,
               double patience);

  absl::StatusOr<client::Progress> Run(const client::ProgressCallback& on_progress,
                                       const std::stop_token& stop);
  bool has_snapshot() const { return has_snapshot_; }

 private:
  using Clock = std::chrono::steady_clock;

  absl::Status Open(const std::stop_token& stop);
  absl::StatusOr<client::Progress> Persevere(const client::ProgressCallback& on_progress,
                                             const std::stop_token& stop);
  void SaveSnapshot();

  const client::Client client_;
  v1::OptimizeRequest request_;
  v1::Scene scene_;
  const std::string snapshot_path_;
  const double patience_;
  std::optional<client::Session> session_;
  int64_t furthest_ = -1;
  int64_t snapshot_iteration_ = 0;  // That of the file.
  bool has_snapshot_ = false;
  Clock::time_point next_snapshot_;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_RESUMABLE_RUN_H_
