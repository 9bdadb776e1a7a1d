#include "clients/cli/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace pullback::cli {
namespace {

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

// Writes a temporary file beside `path`, and if `commit` is set renames it over `path`.
absl::Status WriteBeside(const std::string& path, std::string_view contents, bool commit) {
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

  const std::string temporary = absl::StrCat(target, ".", getpid(), ".tmp");
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                              exists ? existing.st_mode & 0777 : 0666);
  if (descriptor < 0) return SystemError("write", path);
  const absl::Cleanup tidy = [&] {
    close(descriptor);
    unlink(temporary.c_str());
  };
  if (!WriteAll(descriptor, contents)) return SystemError("write", path);
  if (commit && (fsync(descriptor) != 0 || std::rename(temporary.c_str(), target.c_str()) != 0)) {
    return SystemError("write", path);
  }
  return absl::OkStatus();
}

}  // namespace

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
  return WriteBeside(path, contents, /*commit=*/true);
}

absl::Status CheckReplaceable(const std::string& path) {
  return WriteBeside(path, "A few bytes find a full disk.", /*commit=*/false);
}

absl::Status Print(std::string_view text) {
  return WriteAll(STDOUT_FILENO, text) ? absl::OkStatus() : SystemError("write to", "standard output");
}

void PrintToStderr(std::string_view text) { WriteAll(STDERR_FILENO, text); }

}  // namespace pullback::cli
