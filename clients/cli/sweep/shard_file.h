#ifndef PULLBACK_CLIENTS_CLI_SWEEP_SHARD_FILE_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_SHARD_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/sweep/folder.h"

namespace pullback::cli {

// The file to which one process adds a shard's results.
class ShardFile {
 public:
  // Takes the shard's lock, and clears away what an earlier run left half written.
  static absl::StatusOr<std::unique_ptr<ShardFile>> Open(const std::string& folder, Shard shard,
                                                         const Manifest& manifest);
  ShardFile(const ShardFile&) = delete;
  ShardFile& operator=(const ShardFile&) = delete;
  ~ShardFile();

  // These three are as the folder was when it was opened.
  bool Lacks(int64_t design) const { return shard_.Owns(design) && !found_[design / shard_.count]; }
  int64_t found() const { return found_count_; }
  int64_t failed() const { return failed_; }
  // The number of the shard's designs.
  int64_t size() const { return std::ssize(found_); }

  // Whole lines, which then outlast the process. After an error the file is as it was.
  absl::Status Append(std::string_view lines);
  // They then outlast the machine too. It may run beside Append.
  absl::Status Sync();

 private:
  ShardFile(const std::string& folder, Shard shard, const Manifest& manifest);

  absl::Status TakeIn(const std::string& path, bool may_mend);

  const Shard shard_;
  const Manifest manifest_;
  const std::string path_;
  std::vector<bool> found_;
  int64_t found_count_ = 0;
  int64_t failed_ = 0;
  int lock_ = -1;
  int file_ = -1;
  int64_t bytes_ = 0;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_SHARD_FILE_H_
