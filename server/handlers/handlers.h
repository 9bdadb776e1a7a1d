#ifndef PULLBACK_SERVER_HANDLERS_HANDLERS_H_
#define PULLBACK_SERVER_HANDLERS_HANDLERS_H_

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "pullback/v1/service.pb.h"
#include "server/devices/devices.h"
#include "server/quota/admission.h"
#include "server/quota/caller.h"
#include "server/quota/users.h"
#include "server/sessions/sessions.h"
#include "server/sessions/snapshot.h"

namespace pullback {

namespace wire {
class RequestReader;
}

// What a handler has of its call. The transport is not its concern.
template <class Response>
struct Call {
  Caller& caller;
  std::function<absl::Status(Response)> send;  // Fails once the client has gone.

  const YieldCallback& yield = caller.yield();
};

// A call with several requests.
template <class Request, class Response>
struct Dialogue : Call<Response> {
  std::function<absl::StatusOr<bool>(Request&)> receive;  // Waits for the next. False once there is none.
};

// These two reserve what they make from a request before they make it.
wire::RequestReader NewReader(Caller& caller);
absl::StatusOr<Simulation> BindFor(Caller& caller, const Scene& scene);
// Likewise, but once for all calls that leave a session's scene as it is.
absl::StatusOr<std::shared_ptr<const Simulation>> BindOnce(Caller& caller, const Session::Contents& contents);

// One function for each call: it converts the request, delegates to the core, and converts back.
class Handlers {
 public:
  Handlers(Devices& devices, Users& users, Sessions& sessions)
      : devices_(devices), users_(users), sessions_(sessions) {}

  // Once. The port is known only when the server has started, so a call that needs it waits for this.
  void set_address(std::string address) { address_promise_.set_value(std::move(address)); }
  // Brings back a saved session, whatever its owner's budget, and returns its revision.
  absl::StatusOr<uint64_t> Restore(const std::string& id, Snapshot snapshot);

  absl::Status Handle(const v1::ListSimulatorsRequest& request, Call<v1::ListSimulatorsResponse>& call);
  absl::Status Handle(const v1::DescribeSimulatorRequest& request, Call<v1::DescribeSimulatorResponse>& call);
  absl::Status Handle(const v1::GetServerInfoRequest& request, Call<v1::GetServerInfoResponse>& call);
  absl::Status Handle(const v1::ReadSceneRequest& request, Call<v1::ReadSceneResponse>& call);
  absl::Status Handle(const v1::EstimateRequest& request, Call<v1::EstimateResponse>& call);

  absl::Status Handle(const v1::CreateSessionRequest& request, Call<v1::CreateSessionResponse>& call);
  absl::Status Handle(const v1::GetSessionRequest& request, Call<v1::GetSessionResponse>& call);
  absl::Status Handle(const v1::ListSessionsRequest& request, Call<v1::ListSessionsResponse>& call);
  absl::Status Handle(const v1::UpdateSessionRequest& request, Call<v1::UpdateSessionResponse>& call);
  absl::Status Handle(const v1::DeleteSessionRequest& request, Call<v1::DeleteSessionResponse>& call);
  absl::Status Handle(const v1::ExportSessionRequest& request, Call<v1::ExportSessionResponse>& call);
  absl::Status Handle(const v1::ImportSessionRequest& first,
                      Dialogue<v1::ImportSessionRequest, v1::ImportSessionResponse>& call);
  absl::Status Handle(const v1::DeleteTapeRequest& request, Call<v1::DeleteTapeResponse>& call);

  absl::Status Handle(const v1::RolloutRequest& request, Call<v1::RolloutResponse>& call);
  absl::Status Handle(const v1::VjpRequest& request, Call<v1::VjpResponse>& call);
  absl::Status Handle(const v1::JvpRequest& request, Call<v1::JvpResponse>& call);
  absl::Status Handle(const v1::JacobianRequest& request, Call<v1::JacobianResponse>& call);
  absl::Status Handle(const v1::StepRequest& first, Dialogue<v1::StepRequest, v1::StepResponse>& call);
  absl::Status Handle(const v1::EvaluateRequest& request, Call<v1::EvaluateResponse>& call);
  absl::Status Handle(const v1::GradientRequest& request, Call<v1::GradientResponse>& call);
  absl::Status Handle(const v1::OptimizeRequest& request, Call<v1::OptimizeResponse>& call);
  absl::Status Handle(const v1::SweepRequest& first, Dialogue<v1::SweepRequest, v1::SweepResponse>& call);
  absl::Status Handle(const v1::CheckGradientRequest& request, Call<v1::CheckGradientResponse>& call);

 private:
  struct PlacedScene {
    Session::Departure start;  // Of the session, or else just the request's scene and draws.
    Placement placement;
    std::shared_ptr<Session> session;

    Scene& scene() { return start.contents.scene; }
  };

  absl::StatusOr<Runtime> Admit(Caller& caller, const Simulation& simulation, const Demand& demand,
                                Runtime runtime) const {
    return pullback::Admit(caller, simulation, demand, std::move(runtime), users_.limits().max_work);
  }
  absl::StatusOr<Runtime> Admit(Caller& caller, const Simulation& simulation, const Demand& demand,
                                const Placement& placement) const {
    return Admit(caller, simulation, demand, placement.For(simulation, caller.device()));
  }
  // The caller's own session, against which the call counts from now on.
  absl::StatusOr<std::shared_ptr<Session>> Use(Caller& caller, const std::string& id) const;
  // The scene of a request that gives either a scene or a session.
  template <class Request>
  absl::StatusOr<PlacedScene> SceneOf(Caller& caller, const Request& request,
                                      wire::RequestReader& reader) const {
    return SceneOf(caller, request.has_scene() ? &request.scene() : nullptr, request.session_id(), reader);
  }
  absl::StatusOr<PlacedScene> SceneOf(Caller& caller, const v1::Scene* scene, const std::string& session_id,
                                      wire::RequestReader& reader) const;
  template <class Response>
  absl::Status Open(Session::Contents contents, Call<Response>& call);
  v1::Session Describe(const Caller& caller, const Session& session, const Session::Contents& contents,
                       const Simulation& simulation) const;
  absl::StatusOr<v1::Session> Describe(const Caller& caller, const Session& session) const;

  Devices& devices_;
  Users& users_;
  Sessions& sessions_;
  std::promise<std::string> address_promise_;
  const std::shared_future<std::string> address_ = address_promise_.get_future();
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_HANDLERS_HANDLERS_H_
