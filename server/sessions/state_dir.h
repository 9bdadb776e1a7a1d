#ifndef PULLBACK_SERVER_SESSIONS_STATE_DIR_H_
#define PULLBACK_SERVER_SESSIONS_STATE_DIR_H_

// A folder that mirrors a server's sessions, with a snapshot called ID.snapshot for each.

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/common/files.h"
#include "server/sessions/sessions.h"
#include "server/sessions/snapshot.h"
#include "server/telemetry/log.h"

namespace pullback {

// For one thread at a time, but for `counts`.
class StateDir {
 public:
  struct Counts {
    std::atomic<int64_t> saved = 0;
    std::atomic<int64_t> failed_saves = 0;
    std::atomic<int64_t> unread = 0;  // Set aside or left in place at the start.
  };

  using Restorer = std::function<absl::StatusOr<uint64_t>(const std::string& id, Snapshot)>;

  // Makes the folder if need be. It fails if another server has it.
  static absl::StatusOr<std::unique_ptr<StateDir>> Open(const std::string& path, Log& log);

  // Gives `restore` each snapshot, and takes the revision of its session. One that is damaged moves to the
  // folder `damaged`. One that fails otherwise stays, for a server that can use it.
  absl::Status Load(const Restorer& restore);
  // Removes the files of sessions that have gone.
  void Prune(const Sessions::List& sessions);
  // Prunes, and writes the sessions that have changed. After a failure it goes on, and returns the first.
  absl::Status Save(const Sessions::List& sessions);
  // Moves the snapshot of a session that has expired to the folder `expired`.
  void Retire(const Session& session);

  const Counts& counts() const { return counts_; }

 private:
  StateDir(const std::string& path, Log& log);

  std::string PathOf(const std::string& id) const;
  // Returns where the file then is.
  std::filesystem::path MoveInto(const char* folder, const std::filesystem::path& file) const;
  // Returns whether it wrote.
  absl::StatusOr<bool> SaveIfChanged(const Session& session);

  const std::filesystem::path path_;
  const Descriptor folder_;  // Holds the lock.
  Log& log_;
  std::map<std::string, uint64_t> revisions_;  // Of the files that this server answers for, by id.
  Counts counts_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_STATE_DIR_H_
