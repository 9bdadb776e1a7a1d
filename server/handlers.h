#ifndef PULLBACK_SERVER_HANDLERS_H_
#define PULLBACK_SERVER_HANDLERS_H_

#include <cstdint>
#include <functional>
#include <future>
#include <string>

#include "absl/status/statusor.h"
#include "pullback/v1/service.pb.h"
#include "server/devices.h"
#include "server/sessions.h"

namespace pullback {

namespace wire {
class RequestReader;
}

// What a handler has of its call. The transport is not its concern.
template <class Response>
struct Call {
  Pacer pacer;                                 // Fails once the call is cancelled or late.
  std::function<absl::Status(Response)> send;  // Fails once the client has gone.
};

// A call with several requests.
template <class Request, class Response>
struct Dialogue : Call<Response> {
  std::function<absl::StatusOr<bool>(Request&)> receive;  // Waits for the next. False once there is none.
};

// One function for each call: it converts the request, delegates to the core, and converts back.
class Handlers {
 public:
  Handlers(Devices& devices, int64_t tape_memory) : devices_(devices), tape_memory_(tape_memory) {}

  // Once. The port is known only when the server has started, so a call that needs it waits for this.
  void set_address(std::string address) { address_promise_.set_value(std::move(address)); }
  const Sessions& sessions() const { return sessions_; }

  absl::Status Handle(const v1::ListSimulatorsRequest& request, Call<v1::ListSimulatorsResponse>& call);
  absl::Status Handle(const v1::DescribeSimulatorRequest& request, Call<v1::DescribeSimulatorResponse>& call);
  absl::Status Handle(const v1::GetServerInfoRequest& request, Call<v1::GetServerInfoResponse>& call);
  absl::Status Handle(const v1::EstimateRequest& request, Call<v1::EstimateResponse>& call);
  absl::Status Handle(const v1::CreateSessionRequest& request, Call<v1::CreateSessionResponse>& call);
  absl::Status Handle(const v1::GetSessionRequest& request, Call<v1::GetSessionResponse>& call);
  absl::Status Handle(const v1::ListSessionsRequest& request, Call<v1::ListSessionsResponse>& call);
  absl::Status Handle(const v1::UpdateSessionRequest& request, Call<v1::UpdateSessionResponse>& call);
  absl::Status Handle(const v1::DeleteSessionRequest& request, Call<v1::DeleteSessionResponse>& call);
  absl::Status Handle(const v1::DeleteTapeRequest& request, Call<v1::DeleteTapeResponse>& call);

  absl::Status Handle(const v1::RolloutRequest& request, Call<v1::RolloutResponse>& call);
  absl::Status Handle(const v1::VjpRequest& request, Call<v1::VjpResponse>& call);
  absl::Status Handle(const v1::JvpRequest& request, Call<v1::JvpResponse>& call);
  absl::Status Handle(const v1::JacobianRequest& request, Call<v1::JacobianResponse>& call);
  absl::Status Handle(const v1::StepRequest& first, Dialogue<v1::StepRequest, v1::StepResponse>& call);
  absl::Status Handle(const v1::EvaluateRequest& request, Call<v1::EvaluateResponse>& call);
  absl::Status Handle(const v1::OptimizeRequest& request, Call<v1::OptimizeResponse>& call);
  absl::Status Handle(const v1::CheckGradientRequest& request, Call<v1::CheckGradientResponse>& call);

 private:
  struct PlacedScene {
    Scene scene;
    Draws draws;
    Runtime runtime;
  };

  Runtime NewRuntime(const Schema& schema) const {
    return {std::make_shared<ResidentArrays>(devices_.For(schema)), tape_memory_};
  }
  // The scene of a request that gives either a scene or a session.
  template <class Request>
  absl::StatusOr<PlacedScene> SceneOf(const Request& request, wire::RequestReader& reader) const {
    return SceneOf(request.has_scene() ? &request.scene() : nullptr, request.session_id(), reader);
  }
  absl::StatusOr<PlacedScene> SceneOf(const v1::Scene* scene, const std::string& session_id,
                                      wire::RequestReader& reader) const;
  absl::StatusOr<v1::Session> Describe(const Session& session) const;

  Devices& devices_;
  const int64_t tape_memory_;
  std::promise<std::string> address_promise_;
  const std::shared_future<std::string> address_ = address_promise_.get_future();
  Sessions sessions_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_HANDLERS_H_
