#ifndef PULLBACK_SERVER_AUTH_TOKENS_H_
#define PULLBACK_SERVER_AUTH_TOKENS_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/telemetry/log.h"

namespace pullback {

// The bearer tokens of a file with a line "USER TOKEN" for each.
class Tokens {
 public:
  // Errors give the line, and never a token.
  static absl::StatusOr<std::unique_ptr<Tokens>> Read(const std::string& path);

  // Safe on any thread.
  std::optional<std::string> UserOf(std::string_view token) const;
  // Takes up a change once the file has stood still from one call to the next. A file with a fault is
  // reported, and changes nothing.
  void Refresh(Log& log);

 private:
  // By digest, so that the time of a search tells nothing of a token.
  using Table = std::map<std::string, std::string>;

  static absl::StatusOr<Table> Parse(const std::string& path, std::string_view text);

  std::string path_;
  absl::StatusOr<std::string> seen_;
  absl::StatusOr<std::string> handled_;
  mutable std::mutex mutex_;
  Table users_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_AUTH_TOKENS_H_
