#ifndef PULLBACK_SERVER_SESSIONS_SNAPSHOT_H_
#define PULLBACK_SERVER_SESSIONS_SNAPSHOT_H_

// A session as bytes, in the format of docs/snapshots.md.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/sessions/session.h"

namespace pullback {

inline constexpr uint64_t kSnapshotVersion = 1;

struct Snapshot {
  std::string owner;
  Session::Contents contents;
};

// Gives `write` the bytes in order, without copying the arrays.
absl::Status WriteSnapshot(const Snapshot& snapshot,
                           const std::function<absl::Status(std::string_view)>& write);

// Trusts nothing in `bytes`, but leaves the scene's own rules to Bind. Its errors have the reasons
// kDamagedSnapshot and kNewerSnapshot, or come from `admit`.
absl::StatusOr<Snapshot> ReadSnapshot(std::string_view bytes, const AdmitNumbers& admit = nullptr);

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_SNAPSHOT_H_
