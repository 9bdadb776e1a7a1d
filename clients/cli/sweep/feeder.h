#ifndef PULLBACK_CLIENTS_CLI_SWEEP_FEEDER_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_FEEDER_H_

#include <functional>
#include <stop_token>

#include "absl/status/status.h"
#include "clients/cli/sweep/work_queue.h"
#include "clients/cpp/client.h"

namespace pullback::cli {

// What each server of a sweep is given.
struct SweepWork {
  const v1::SweepOpen& open;
  const Designs& designs;
  std::string stamp;
  WorkQueue& queue;
  std::function<void(const v1::SweepResponse&, std::span<const Design>)> on_results;  // On any thread.
};

// Keeps one Sweep call busy until it fails or `stop` is requested, and then gives its designs back.
// `on_sound` says that the call has opened, with false, or has given results.
absl::Status Feed(const client::Client& client, const SweepWork& work,
                  const std::function<void(bool)>& on_sound, const std::stop_token& stop);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_FEEDER_H_
