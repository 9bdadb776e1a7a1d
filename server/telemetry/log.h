#ifndef PULLBACK_SERVER_TELEMETRY_LOG_H_
#define PULLBACK_SERVER_TELEMETRY_LOG_H_

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "server/common/options.h"

namespace pullback {

// Writes a line of JSON on standard error for each event. It never waits for its reader: a line for which
// there is no room is dropped, and the next says how many were. Safe to share between threads.
class Log {
 public:
  struct Field {
    const char* name;
    std::variant<std::string, double> value;  // Empty text is left out.
  };

  explicit Log(LogLevel level) : level_(level) {}

  bool Takes(LogLevel level) const { return level >= level_; }
  void Write(LogLevel level, std::string_view event, const std::vector<Field>& fields = {});

 private:
  const LogLevel level_;
  std::mutex mutex_;
  int64_t dropped_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_TELEMETRY_LOG_H_
