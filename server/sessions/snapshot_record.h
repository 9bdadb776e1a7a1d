#ifndef PULLBACK_SERVER_SESSIONS_SNAPSHOT_RECORD_H_
#define PULLBACK_SERVER_SESSIONS_SNAPSHOT_RECORD_H_

// Conversions between a session's contents and the record of its snapshot.

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/sessions/snapshot.h"
#include "server/sessions/snapshot.pb.h"

namespace pullback {

// Leaves in `arrays` those that the record names.
stored::Record ToRecord(const Snapshot& snapshot, std::vector<Tensor>& arrays);
// `numbers` has the bytes of those arrays.
absl::StatusOr<Snapshot> FromRecord(const stored::Record& record, std::string_view numbers);

absl::Status DamagedSnapshot(const std::string& why);

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_SNAPSHOT_RECORD_H_
