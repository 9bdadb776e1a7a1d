#include "clients/cli/formats/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/spelling.h"

namespace pullback::cli {
namespace {

enum class Commit { kNone, kReplace, kReplacePrivately, kCreate };

constexpr size_t kBufferBytes = size_t{1} << 20;

auto Whole(std::string_view contents) {
  return [contents](const Sink& sink) { return sink(contents); };
}

// Writes a temporary file beside `path`, and then gives it that name as `commit` says.
absl::Status WriteBeside(const std::string& path, const std::function<absl::Status(const Sink&)>& produce,
                         Commit commit) {
  // Renaming over a symbolic link would replace the link, not the file that it names.
  std::error_code error;
  const std::string target = std::filesystem::weakly_canonical(path, error);
  if (error) return absl::InvalidArgumentError(absl::StrCat("cannot write ", path, ": ", error.message()));
  struct stat existing{};
  const bool exists = stat(target.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path, ": it is not a regular file"));
  }
  if (exists && access(target.c_str(), W_OK) != 0) return SystemError("write", path);

  // Containers that share a volume may all have one process id.
  const std::string temporary = absl::StrCat(target, ".", absl::Hex(std::random_device()()), ".tmp");
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              commit == Commit::kReplacePrivately ? 0600
                              : exists                            ? existing.st_mode & 0777
                                                                  : 0666);
  if (descriptor < 0) return SystemError("write", path);
  const absl::Cleanup tidy = [&] {
    close(descriptor);
    unlink(temporary.c_str());
  };
  std::string buffer;
  absl::Status status = produce([&](std::string_view part) {
    if (buffer.size() + part.size() < kBufferBytes) {
      buffer += part;
      return absl::OkStatus();
    }
    const bool written = WriteAll(descriptor, std::exchange(buffer, {})) && WriteAll(descriptor, part);
    return written ? absl::OkStatus() : SystemError("write", path);
  });
  if (!status.ok()) return status;
  if (!WriteAll(descriptor, buffer)) return SystemError("write", path);
  if (commit == Commit::kNone) return absl::OkStatus();
  if (fsync(descriptor) != 0) return SystemError("write", path);
  // Where there are no hard links, a look must do.
  if (commit == Commit::kCreate &&
      (link(temporary.c_str(), target.c_str()) == 0 || access(target.c_str(), F_OK) == 0))
    return absl::OkStatus();
  return std::rename(temporary.c_str(), target.c_str()) == 0 ? absl::OkStatus() : SystemError("write", path);
}

reader::Names EntriesOf(const std::filesystem::path& folder) {
  reader::Names names;
  std::error_code unreadable;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator(folder / ".", unreadable)) {
    names.insert(entry.path().filename());
  }
  return names;
}

}  // namespace

absl::StatusOr<std::string> FindFile(const std::filesystem::path& folder, const std::string& name) {
  std::string given = folder / name;
  std::error_code unreadable;
  if (std::filesystem::exists(given, unreadable)) return given;
  const std::filesystem::path wanted = absl::StrReplaceAll(name, {{"\\", "/"}});
  std::filesystem::path found = folder / wanted.root_path();
  for (const std::filesystem::path& part : wanted.relative_path()) {
    const reader::Names matches = std::filesystem::exists(found / part, unreadable)
                                      ? reader::Names{part}
                                      : reader::Matches(part, EntriesOf(found));
    if (matches.empty()) return given;
    if (matches.size() > 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot read ", given, ": ", reader::DescribeAmbiguity(part, matches)));
    }
    found /= *matches.begin();
  }
  return found.string();
}

absl::Status SystemError(const char* action, const std::string& subject) {
  const int number = errno;
  return {absl::ErrnoToStatusCode(number),
          absl::StrCat("cannot ", action, " ", subject, ": ", std::strerror(number))};
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("read", path);
  const absl::Cleanup tidy = [&] { close(descriptor); };
  std::string bytes;
  std::array<char, size_t{1} << 16> block;
  while (bytes.size() <= max_bytes) {
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) return SystemError("read", path);
    if (count > 0) bytes.append(block.data(), count);
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot read ", path, ": it is larger than ", max_bytes >> 20, " MiB"));
}

absl::Status ReplaceFile(const std::string& path, std::string_view contents) {
  return WriteBeside(path, Whole(contents), Commit::kReplace);
}

absl::Status ReplaceFile(const std::string& path, const std::function<absl::Status(const Sink&)>& produce) {
  return WriteBeside(path, produce, Commit::kReplace);
}

absl::Status ReplacePrivateFile(const std::string& path, std::string_view contents) {
  return WriteBeside(path, Whole(contents), Commit::kReplacePrivately);
}

absl::Status CreateFile(const std::string& path, std::string_view contents) {
  return WriteBeside(path, Whole(contents), Commit::kCreate);
}

absl::Status CheckReplaceable(const std::string& path) {
  return WriteBeside(path, Whole("A few bytes find a full disk."), Commit::kNone);
}

absl::Status CheckNotRead(const std::string& path, const std::vector<std::string>& sources) {
  for (const std::string& source : sources) {
    if (std::error_code missing; std::filesystem::equivalent(path, source, missing))
      return absl::InvalidArgumentError(
          "cannot write " + path + ": " +
          (source == sources[0] ? "it is the scene file" : "this run reads that file") +
          "; choose another name");
  }
  return absl::OkStatus();
}

absl::Status Print(std::string_view text) {
  return WriteAll(STDOUT_FILENO, text) ? absl::OkStatus() : SystemError("write to", "standard output");
}

void PrintToStderr(std::string_view text) { WriteAll(STDERR_FILENO, text); }

}  // namespace pullback::cli
