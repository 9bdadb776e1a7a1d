#ifndef PULLBACK_CLIENTS_CLI_FORMATS_FILES_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_FILES_H_

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace pullback::cli {

// The path of `name` from `folder`. If there is no such file, it looks as Windows would: in any letter case,
// and with \ for /. If that finds none either, the path is as it was given.
absl::StatusOr<std::string> FindFile(const std::filesystem::path& folder, const std::string& name);

// The bytes of a file or pipe. `max_bytes` keeps a wrong or endless one from taking all memory.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);

// Replaces a file's contents so that a reader, or a crash, finds either all of the old or all of the new.
absl::Status ReplaceFile(const std::string& path, std::string_view contents);

// Likewise for contents that `produce` gives a part at a time.
using Sink = std::function<absl::Status(std::string_view)>;
absl::Status ReplaceFile(const std::string& path, const std::function<absl::Status(const Sink&)>& produce);

// Likewise, and only its owner may read it.
absl::Status ReplacePrivateFile(const std::string& path, std::string_view contents);

// Likewise, but a file that is there stays as it is, even if another machine has only just made it.
absl::Status CreateFile(const std::string& path, std::string_view contents);

// "cannot ACTION SUBJECT", and why, from errno.
absl::Status SystemError(const char* action, const std::string& subject);
// On failure, errno says why.
bool WriteAll(int descriptor, std::string_view bytes);

// Finds out whether ReplaceFile would work, and changes nothing.
absl::Status CheckReplaceable(const std::string& path);
// Fails if `path` is one of the files that this run reads, by any name. The first is its scene.
absl::Status CheckNotRead(const std::string& path, const std::vector<std::string>& sources);

// Writes to standard output, unbuffered.
absl::Status Print(std::string_view text);

// Writes to standard error, where a failure has nowhere to be reported.
void PrintToStderr(std::string_view text);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_FILES_H_
