#include "server/common/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "core/base/errors.h"

namespace pullback {
namespace {

absl::Status WriteDurably(const std::string& path, const std::function<absl::Status(const ByteSink&)>& fill) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.number() < 0) return FileError(path);
  RETURN_IF_ERROR(fill([&](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(file.number(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return FileError(path);
      if (written > 0) bytes.remove_prefix(written);
    }
    return absl::OkStatus();
  }));
  return fsync(file.number()) == 0 ? absl::OkStatus() : FileError(path);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::Status FileError(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return absl::UnavailableError(path + ": " + cause);
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts{};
  if (file.number() < 0 || fstat(file.number(), &facts) != 0) return FileError(path);
  if (!S_ISREG(facts.st_mode)) return absl::InvalidArgumentError(path + ": not a regular file");
  std::string bytes(facts.st_size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(file.number(), bytes.data() + done, bytes.size() - done);
    if (count < 0 && errno != EINTR) return FileError(path);
    if (count == 0) bytes.resize(done);
    if (count > 0) done += count;
  }
  return bytes;
}

absl::Status ReplaceFile(const std::string& path, const std::function<absl::Status(const ByteSink&)>& fill) {
  const std::string partial = path + kPartialSuffix;
  absl::Status status = WriteDurably(partial, fill);
  if (status.ok() && std::rename(partial.c_str(), path.c_str()) != 0) status = FileError(path);
  if (!status.ok()) unlink(partial.c_str());
  return status;
}

}  // namespace pullback
