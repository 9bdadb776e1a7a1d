#include "clients/cli/sweep/shard_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/sweep/result_line.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

// Of a file beside the results, which a repair may replace. It ends with the process that holds it.
absl::StatusOr<int> Lock(const std::string& results, int kind) {
  const std::string path = std::filesystem::path(results).replace_extension(".lock");
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return SystemError("write", path);
  // Some shared volumes have no locks at all.
  if (flock(descriptor, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK) return descriptor;
  close(descriptor);
  return absl::FailedPreconditionError("another sweep is writing " + results + "; wait for it, or stop it");
}

absl::Status AppendTo(const std::string& path, const std::string& text) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  const absl::Cleanup tidy = [&] { close(descriptor); };
  return descriptor >= 0 && WriteAll(descriptor, text) ? absl::OkStatus() : SystemError("write", path);
}

// Moves the lines that start at these offsets to a file of their own.
absl::Status SetAside(const std::string& path, const std::set<int64_t>& damaged) {
  PrintToStderr(absl::StrCat("pullback: ", path, " has ", damaged.size(), " damaged lines, which go to ",
                             path, ".damaged\n"));
  return ReplaceFile(path, [&](const Sink& sink) {
    return ForEachLine(path, [&](const std::string& line, int64_t offset) {
      return damaged.contains(offset) ? AppendTo(path + ".damaged", line + "\n") : sink(line + "\n");
    });
  });
}

// `end` is where the last line ends, were it whole.
absl::Status Mend(const std::string& path, std::set<int64_t> damaged, int64_t last_start, int64_t end) {
  std::error_code error;
  if (static_cast<int64_t>(std::filesystem::file_size(path, error)) < end) {
    if (damaged.erase(last_start) == 0) {
      RETURN_IF_ERROR(AppendTo(path, "\n"));
    } else if (truncate(path.c_str(), last_start) != 0) {
      return SystemError("write", path);
    }
  }
  return damaged.empty() ? absl::OkStatus() : SetAside(path, damaged);
}

}  // namespace

ShardFile::ShardFile(const std::string& folder, Shard shard, const Manifest& manifest)
    : shard_(shard),
      manifest_(manifest),
      path_(std::filesystem::path(folder) / (shard.Name() + ".jsonl")),
      found_((manifest.designs + shard.count - 1 - shard.index) / shard.count) {}

ShardFile::~ShardFile() {
  if (file_ >= 0) close(file_);
  if (lock_ >= 0) close(lock_);
}

absl::StatusOr<std::unique_ptr<ShardFile>> ShardFile::Open(const std::string& folder, Shard shard,
                                                           const Manifest& manifest) {
  std::unique_ptr<ShardFile> own(new ShardFile(folder, shard, manifest));
  ASSIGN_OR_RETURN(own->lock_, Lock(own->path_, LOCK_EX));
  // So that a run with other shards that starts now finds it.
  RETURN_IF_ERROR(AppendTo(own->path_, ""));
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, ResultFiles(folder));
  for (const std::string& path : paths) {
    const std::optional<Shard> other = ShardOfFile(path);
    if (other && other->count == shard.count) {
      if (other->index == shard.index) RETURN_IF_ERROR(own->TakeIn(path, true));
      continue;
    }
    // Of another sharding. Its designs may be among these, and all of these shards read it.
    ASSIGN_OR_RETURN(const int lock, Lock(path, LOCK_SH));
    const absl::Cleanup unlock = [lock] { close(lock); };
    RETURN_IF_ERROR(own->TakeIn(path, other && shard.index == 0));
  }
  own->file_ = open(own->path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (own->file_ < 0) return SystemError("write", own->path_);
  own->bytes_ = lseek(own->file_, 0, SEEK_END);
  return own;
}

absl::Status ShardFile::TakeIn(const std::string& path, bool may_mend) {
  std::set<int64_t> damaged;
  int64_t last_start = 0;
  int64_t end = 0;
  RETURN_IF_ERROR(ForEachLine(path, [&](const std::string& text, int64_t offset) {
    last_start = offset;
    end = offset + std::ssize(text) + 1;
    const std::optional<ResultLine> line = ParseResultLine(text, false);
    if (line) RETURN_IF_ERROR(CheckStamp(line->stamp, manifest_, path));
    if (!line || line->index >= manifest_.designs) {
      damaged.insert(offset);
    } else if (Lacks(line->index)) {
      found_[line->index / shard_.count] = true;
      ++found_count_;
      failed_ += line->status == "OK" ? 0 : 1;
    }
    return absl::OkStatus();
  }));
  return may_mend ? Mend(path, std::move(damaged), last_start, end) : absl::OkStatus();
}

absl::Status ShardFile::Append(std::string_view lines) {
  if (WriteAll(file_, lines)) {
    bytes_ += std::ssize(lines);
    return absl::OkStatus();
  }
  absl::Status status = SystemError("write", path_);
  if (ftruncate(file_, bytes_) != 0) status.Update(SystemError("write", path_));
  return status;
}

absl::Status ShardFile::Sync() {
  return fdatasync(file_) == 0 ? absl::OkStatus() : SystemError("write", path_);
}

}  // namespace pullback::cli
