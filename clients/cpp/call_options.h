#ifndef PULLBACK_CLIENTS_CPP_CALL_OPTIONS_H_
#define PULLBACK_CLIENTS_CPP_CALL_OPTIONS_H_

#include <chrono>
#include <optional>
#include <stop_token>

namespace pullback::client {

// How a call may end early. The server then drops its work too.
struct CallOptions {
  std::optional<std::chrono::milliseconds> timeout = std::nullopt;  // Gives DEADLINE_EXCEEDED.
  std::stop_token stop = {};  // Gives CANCELLED, when any thread requests it.
};

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_CALL_OPTIONS_H_
