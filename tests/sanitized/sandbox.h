#ifndef PULLBACK_TESTS_SANITIZED_SANDBOX_H_
#define PULLBACK_TESTS_SANITIZED_SANDBOX_H_

// A server's handlers with small budgets and no transport, for one input of a fuzzer.

#include <chrono>
#include <string>
#include <vector>

#include "server/handlers/server_state.h"

namespace pullback::fuzz {

// Ends the process with a report, unless `holds`.
void Require(bool holds, const std::string& what);

class Sandbox {
 public:
  Sandbox();
  // Frees the sessions, and requires that no memory is left reserved.
  ~Sandbox();

  Caller NewCaller();

  // Requires that no error is INTERNAL, and that every number in a response is finite.
  template <class Response, class Request>
  absl::StatusOr<Response> Call(const Request& request) {
    Caller caller = NewCaller();
    Response last;
    Dialogue<Request, Response> call{{caller}};
    call.receive = [](Request& /*next*/) { return false; };
    call.send = [&](Response response) {
      last = std::move(response);
      RequireFinite(last);
      return absl::OkStatus();
    };
    const absl::Status status = server_state_.handlers().Handle(request, call);
    Require(!absl::IsInternal(status) && !absl::IsUnknown(status), status.ToString());
    if (!status.ok()) return status;
    return last;
  }

 private:
  static void RequireFinite(google::protobuf::Message& response);

  ServerState& server_state_;
  const std::chrono::steady_clock::time_point deadline_;
};

}  // namespace pullback::fuzz

#endif  // PULLBACK_TESTS_SANITIZED_SANDBOX_H_
