#ifndef PULLBACK_SERVER_HANDLERS_SERVER_STATE_H_
#define PULLBACK_SERVER_HANDLERS_SERVER_STATE_H_

// All that a server holds, apart from its transport.

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "server/common/options.h"
#include "server/devices/devices.h"
#include "server/handlers/handlers.h"
#include "server/quota/scheduler.h"
#include "server/quota/users.h"
#include "server/sessions/sessions.h"
#include "server/sessions/state_dir.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"

namespace pullback {

// Safe to share between threads, once it has restored its sessions.
class ServerState {
 public:
  ServerState(std::vector<std::unique_ptr<Device>> devices, const ServerOptions& options, Log& log);

  const Devices& devices() const { return devices_; }
  Users& users() { return users_; }
  Scheduler& scheduler() { return scheduler_; }
  Sessions& sessions() { return sessions_; }
  Handlers& handlers() { return handlers_; }

  // Brings back the sessions in this folder, and keeps them there from now on.
  absl::Status Restore(const std::string& state_dir);
  // These two do nothing without that folder. Prune only removes the files of sessions that have gone.
  absl::Status Save();
  void Prune();
  // These free what has been idle too long. With a state folder, the first waits for its disk.
  void ExpireSessions();
  void ExpireTapes();
  // Returns free memory to the system, or the process would stay as large as it ever was.
  void GiveBackMemory();

  std::vector<Metrics::Reading> Read() const;

 private:
  Log& log_;
  Devices devices_;
  Users users_;
  Scheduler scheduler_;
  Sessions sessions_;
  Handlers handlers_;
  std::unique_ptr<StateDir> state_dir_;
  std::mutex saving_;
  std::atomic<int64_t> expired_sessions_ = 0;
  std::atomic<int64_t> expired_tapes_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_HANDLERS_SERVER_STATE_H_
