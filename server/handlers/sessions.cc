// The calls that make, read, change and free sessions.

#include <utility>

#include "core/simulators/registry.h"
#include "proto/attachment.h"
#include "server/common/wire_values.h"
#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"
#include "server/sessions/held_bytes.h"

namespace pullback {
namespace {

double NumbersIn(const TensorMap& tensors) {
  double numbers = 0;
  for (const auto& entry : tensors) numbers += static_cast<double>(entry.second.size());
  return numbers;
}

absl::Status Upload(const Simulation& simulation, const Runtime& runtime) {
  return simulation.simulator->NewStepper(simulation, {}, *runtime.resident).status();
}

}  // namespace

v1::Session Handlers::Describe(const Caller& caller, const Session& session,
                               const Session::Contents& contents, const Simulation& simulation) const {
  v1::Session result;
  result.set_id(session.id());
  result.set_address(address_.get());
  result.set_device(devices_.NameOf(session.placement().For(simulation, caller.device()).device()));
  result.set_simulator(contents.scene.simulator);
  *result.mutable_settings() = wire::WriteStruct(simulation.settings);
  for (const auto& [name, input] : simulation.inputs) {
    // So that all that is listed can be sent back.
    if (input.given || !simulation.inert.contains(name))
      (*result.mutable_inputs())[name] = wire::Write(simulation.DTypeOf(input), input.GivenShape());
  }
  for (const auto& entry : contents.scene.batch) result.add_batch(entry.first);
  result.set_members(simulation.batched ? simulation.members : 0);
  const auto clock = contents.state.settings.find("start_step");
  result.set_current_step(clock == contents.state.settings.end()
                              ? simulation.start_step()
                              : static_cast<int64_t>(std::get<double>(clock->second)));
  result.set_state_version(contents.version);
  if (contents.optimization != nullptr)
    result.set_optimizer_iteration(contents.optimization->state.minimizer.iteration);
  for (const std::string& id : session.TapeIds()) result.add_tape_ids(id);
  return result;
}

// It reserves nothing, since a user at the limit must be able to list, and a change must not be reported as
// failed once it is made. It takes no more than the session does, and only during a turn.
absl::StatusOr<v1::Session> Handlers::Describe(const Caller& caller, const Session& session) const {
  const Session::Contents contents = session.Read();
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(contents.scene));
  return Describe(caller, session, contents, simulation);
}

template <class Response>
absl::Status Handlers::Open(Session::Contents contents, Call<Response>& call) {
  Caller& caller = call.caller;
  const std::shared_ptr<Budget> budget = users_.NewSessionBudget(caller.user());
  RETURN_IF_ERROR(caller.ChargeTo(budget));
  ASSIGN_OR_RETURN(const Placement placement, devices_.Place(contents.scene.simulator));
  ASSIGN_OR_RETURN(const Simulation simulation, BindFor(caller, contents.scene));
  ASSIGN_OR_RETURN(const Runtime runtime, Admit(caller, simulation, {.passes = 0}, placement));
  // Now, so that a scene that does not fit fails here.
  RETURN_IF_ERROR(Upload(simulation, runtime));
  RETURN_IF_ERROR(call.yield());
  const auto session =
      std::make_shared<Session>(NewId(), caller.user().name, std::move(contents), placement, budget);
  Response response;
  *response.mutable_session() = Describe(call.caller, *session, session->Read(), simulation);
  RETURN_IF_ERROR(sessions_.Add(session, users_.limits().user_sessions));
  absl::Status sent = call.send(std::move(response));
  // A client that never learnt the session's id cannot free it.
  if (!sent.ok()) sessions_.Delete(caller.user().name, session->id()).IgnoreError();
  return sent;
}

absl::StatusOr<uint64_t> Handlers::Restore(const std::string& id, Snapshot snapshot) {
  // A server that was given less memory must still start.
  if (HeldBytes(snapshot.contents) > users_.budget().Room().host)
    return absl::ResourceExhaustedError("it does not fit beside the others in --host-memory");
  ASSIGN_OR_RETURN(const Placement placement, devices_.Place(snapshot.contents.scene.simulator));
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(snapshot.contents.scene));
  // So that the next is placed by what is then free. Where there is no room, a call will say so.
  Upload(simulation, placement.For(simulation, DeviceChoice::kAuto)).IgnoreError();
  const auto session = std::make_shared<Session>(id, snapshot.owner, std::move(snapshot.contents), placement,
                                                 users_.NewSessionBudget(users_.Get(snapshot.owner)));
  RETURN_IF_ERROR(sessions_.Add(session, INT32_MAX));
  return session->revision();
}

absl::Status Handlers::Handle(const v1::CreateSessionRequest& request,
                              Call<v1::CreateSessionResponse>& call) {
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(Scene scene, reader.ReadScene(request.scene()));
  RETURN_IF_ERROR(ChooseSteps(scene, call.caller.NumbersOf("the scene")));
  return Open({std::move(scene), reader.draws()}, call);
}

absl::Status Handlers::Handle(const v1::GetSessionRequest& request, Call<v1::GetSessionResponse>& call) {
  Caller& caller = call.caller;
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session,
                   sessions_.Use(caller.user().name, request.session_id()));
  const Session::Contents contents = session->Read();
  RETURN_IF_ERROR(call.yield());
  // As in a list, a description alone reserves nothing.
  ASSIGN_OR_RETURN(const Simulation simulation,
                   request.inputs().empty() ? Bind(contents.scene) : BindFor(caller, contents.scene));
  v1::GetSessionResponse response;
  *response.mutable_session() = Describe(call.caller, *session, contents, simulation);
  for (const std::string& name : request.inputs()) {
    ASSIGN_OR_RETURN(const BoundInput* input, simulation.FindInput("inputs", name));
    if (response.inputs().contains(name)) continue;
    RETURN_IF_ERROR(caller.Reserve(
        "the reply", static_cast<double>(ElementCount(input->GivenShape())) * kReplyBytesPerNumber));
    (*response.mutable_inputs())[name] = wire::Write(input->AsGiven());
  }
  if (request.current_state()) {
    const double numbers = NumbersIn(contents.state.inputs) + NumbersIn(contents.state.batch);
    RETURN_IF_ERROR(caller.Reserve("the reply", numbers * kReplyBytesPerNumber));
    *response.mutable_current_state() = wire::Write(contents.state);
  }
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::ListSessionsRequest& /*request*/,
                              Call<v1::ListSessionsResponse>& call) {
  v1::ListSessionsResponse response;
  for (const std::shared_ptr<Session>& session : sessions_.Of(call.caller.user().name)) {
    RETURN_IF_ERROR(call.yield());
    ASSIGN_OR_RETURN(*response.add_sessions(), Describe(call.caller, *session));
  }
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::UpdateSessionRequest& request,
                              Call<v1::UpdateSessionResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Use(call.caller, request.session_id()));
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  RETURN_IF_ERROR(call.yield());
  RETURN_IF_ERROR(session->Update(changes, reader.draws(), request.reset_state(),
                                  wire::ExpectedVersion(request), call.caller.NumbersOf("the scene")));
  v1::UpdateSessionResponse response;
  ASSIGN_OR_RETURN(*response.mutable_session(), Describe(call.caller, *session));
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::DeleteSessionRequest& request,
                              Call<v1::DeleteSessionResponse>& call) {
  RETURN_IF_ERROR(sessions_.Delete(call.caller.user().name, request.session_id()));
  return call.send({});
}

absl::Status Handlers::Handle(const v1::DeleteTapeRequest& request, Call<v1::DeleteTapeResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session,
                   sessions_.Use(call.caller.user().name, request.session_id()));
  RETURN_IF_ERROR(session->DeleteTape(request.tape_id()));
  return call.send({});
}

absl::Status Handlers::Handle(const v1::ExportSessionRequest& request,
                              Call<v1::ExportSessionResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session,
                   sessions_.Use(call.caller.user().name, request.session_id()));
  v1::ExportSessionResponse response;
  RETURN_IF_ERROR(WriteSnapshot({.contents = session->Read()}, [&](std::string_view bytes) {
    if (response.chunk().size() + bytes.size() > kMaxChunkBytes)
      RETURN_IF_ERROR(call.send(std::exchange(response, {})));
    response.mutable_chunk()->append(bytes);
    return call.yield();
  }));
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::ImportSessionRequest& first,
                              Dialogue<v1::ImportSessionRequest, v1::ImportSessionResponse>& call) {
  Caller& caller = call.caller;
  std::string bytes;
  v1::ImportSessionRequest next = first;
  for (bool received = true; received;) {
    // As it grows, the string is held twice.
    caller.KeepOnly({});
    RETURN_IF_ERROR(
        caller.Reserve("the snapshot", 3 * static_cast<double>(bytes.size() + next.chunk().size())));
    bytes += next.chunk();
    ASSIGN_OR_RETURN(received, call.receive(next));
  }
  caller.KeepOnly({static_cast<double>(bytes.capacity())});
  RETURN_IF_ERROR(call.yield());
  ASSIGN_OR_RETURN(Snapshot snapshot, ReadSnapshot(bytes, caller.NumbersOf("the snapshot")));
  return Open(std::move(snapshot.contents), call);
}

}  // namespace pullback
