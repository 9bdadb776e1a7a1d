#ifndef PULLBACK_SERVER_COMMON_FILES_H_
#define PULLBACK_SERVER_COMMON_FILES_H_

// The server's own files, which only its operator names. Errors begin with the path.

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace pullback {

// Closes at its end.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  const int number_;
};

// From `errno`.
absl::Status FileError(const std::string& path);

// A regular file only, since a pipe or a device might never end.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path);

using ByteSink = std::function<absl::Status(std::string_view)>;

// Whatever happens, `path` has its old bytes or all of the new ones, which only its owner may read. They are
// first written to `path` + kPartialSuffix. The new name lasts through a power cut once the folder is synced.
absl::Status ReplaceFile(const std::string& path, const std::function<absl::Status(const ByteSink&)>& fill);
inline constexpr char kPartialSuffix[] = ".partial";

}  // namespace pullback

#endif  // PULLBACK_SERVER_COMMON_FILES_H_
