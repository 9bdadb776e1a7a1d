#ifndef PULLBACK_CLIENTS_CLI_SWEEP_POOL_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_POOL_H_

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "clients/cli/sweep/feeder.h"

namespace pullback::cli {

struct PoolOptions {
  std::vector<std::string> names;  // HOST:PORT.
  client::ConnectOptions connect;
  int calls = 1;        // To each server.
  double patience = 0;  // The seconds for which it goes on with no server.
};

// Feeds every server that the names stand for, for as long as it lasts. gRPC would put a whole stream on one
// of them, and look a name up again only when a connection drops, so it looks them up itself.
class Pool {
 public:
  Pool(PoolOptions options, const SweepWork& work);
  ~Pool();

  // The servers with an open call.
  int64_t size() const;
  // Fails the sweep if no server can do it. Call it now and then.
  void Check();

 private:
  using Clock = WorkQueue::Clock;

  struct Worker {
    std::string address;
    std::string name;
    std::optional<Clock::time_point> opened;
    bool has_delivered = false;
    bool has_left = false;
    int refusals = 0;      // Failures with a reason, since it last gave results.
    absl::Status failure;  // The latest, since it last gave results.
    std::jthread thread;
  };

  void Watch(const std::stop_token& stop);
  void Hire(const std::map<std::string, std::string>& names_by_address);
  void Work(Worker& worker, const std::stop_token& stop);
  // Returns whether to try again.
  bool NoteFailure(Worker& worker, const absl::Status& status);

  const PoolOptions options_;
  const SweepWork& work_;
  mutable std::mutex mutex_;
  std::set<std::string> listed_;  // The addresses of the latest look-up.
  absl::Status failure_;          // The latest of any.
  Clock::time_point last_sound_ = Clock::now();
  bool told_of_waiting_ = false;
  std::list<Worker> workers_;
  std::jthread watcher_;
};

// Whether `name` is HOST:PORT.
bool IsServerName(const std::string& name);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_POOL_H_
