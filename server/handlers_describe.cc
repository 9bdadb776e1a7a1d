// The calls that describe and keep things, and run no simulation.

#include <algorithm>
#include <utility>

#include "core/simulators/registry.h"
#include "server/handlers.h"
#include "server/wire.h"

namespace pullback {
namespace {

DType DTypeOf(const Problem& problem, const BoundInput& input) {
  return input.spec->integer ? DType::kInt32 : problem.dtype();
}

absl::StatusOr<v1::EstimateResponse> ShapesOf(const Problem& problem, const v1::Selection& selection) {
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(problem, wire::ReadSelection(selection)));
  v1::EstimateResponse response;
  for (const auto& [name, input] : problem.inputs)
    (*response.mutable_inputs())[name] = wire::Write(DTypeOf(problem, input), input.full_shape);
  for (const Probe& probe : probes)
    (*response.mutable_outputs())[probe.key] = wire::Write(probe.dtype, probe.ResultShape(problem));
  return response;
}

}  // namespace

absl::StatusOr<Handlers::PlacedScene> Handlers::SceneOf(const v1::Scene* scene, const std::string& session_id,
                                                        wire::RequestReader& reader) const {
  if (session_id.empty()) {
    ASSIGN_OR_RETURN(Scene read, reader.ReadScene(scene != nullptr ? *scene : v1::Scene::default_instance()));
    ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(read.simulator));
    return PlacedScene{std::move(read), reader.draws(), NewRuntime(simulator->schema())};
  }
  if (scene != nullptr)
    return Violates(reason::kInvalidValue, "scene", "given", "`session_id` stands in its place");
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, sessions_.Find(session_id));
  ASSIGN_OR_RETURN(Session::Snapshot snapshot, session->Read());
  return PlacedScene{std::move(snapshot.scene), std::move(snapshot.draws), session->runtime()};
}

absl::StatusOr<v1::Session> Handlers::Describe(const Session& session) const {
  ASSIGN_OR_RETURN(Session::Snapshot snapshot, session.Read());
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(snapshot.scene));
  v1::Session result;
  result.set_id(session.id());
  result.set_address(address_.get());
  result.set_simulator(snapshot.scene.simulator);
  for (const auto& [name, value] : simulation.settings)
    (*result.mutable_settings()->mutable_fields())[name] = wire::Write(value);
  for (const auto& [name, input] : simulation.inputs) {
    (*result.mutable_inputs())[name] = wire::Write(DTypeOf(simulation, input), input.GivenShape());
  }
  result.set_members(simulation.batched ? simulation.members : 0);
  const auto clock = snapshot.state.settings.find("start_step");
  result.set_current_step(clock == snapshot.state.settings.end()
                              ? simulation.start_step()
                              : static_cast<int64_t>(std::get<double>(clock->second)));
  result.set_state_version(snapshot.version);
  for (const std::string& id : session.TapeIds()) result.add_tape_ids(id);
  return result;
}

absl::Status Handlers::Handle(const v1::ListSimulatorsRequest& /*request*/,
                              Call<v1::ListSimulatorsResponse>& call) {
  v1::ListSimulatorsResponse response;
  for (const Simulator* simulator : AllSimulators())
    *response.add_simulators() = wire::Write(simulator->schema());
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::DescribeSimulatorRequest& request,
                              Call<v1::DescribeSimulatorResponse>& call) {
  ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(request.name()));
  v1::DescribeSimulatorResponse response;
  *response.mutable_simulator() = wire::Write(simulator->schema());
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::GetServerInfoRequest& /*request*/,
                              Call<v1::GetServerInfoResponse>& call) {
  v1::GetServerInfoResponse response;
  response.set_version(PULLBACK_VERSION);
  for (Device* device : devices_.All()) {
    v1::Device& entry = *response.add_devices();
    entry.set_kind(device->traits().kind);
    entry.set_description(device->traits().description);
    entry.set_memory_limit(device->memory().limit());
    entry.set_memory_used(device->memory().used());
  }
  response.set_tape_memory(tape_memory_);
  response.set_max_values(kMaxValues);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::EstimateRequest& request, Call<v1::EstimateResponse>& call) {
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(request, reader));
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  placed.scene.Apply(changes);
  if (!request.unknown_inputs().empty() || !request.unknown_batch().empty()) {
    ASSIGN_OR_RETURN(const UnknownInputs unknown, reader.ReadUnknown(request));
    ASSIGN_OR_RETURN(const Problem outline, BindOutline(std::move(placed.scene), unknown));
    ASSIGN_OR_RETURN(v1::EstimateResponse shapes, ShapesOf(outline, request.selection()));
    return call.send(std::move(shapes));
  }
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(placed.scene));
  ASSIGN_OR_RETURN(v1::EstimateResponse response, ShapesOf(simulation, request.selection()));
  ASSIGN_OR_RETURN(const Footprint footprint,
                   simulation.simulator->Measure(simulation, placed.runtime.device()));
  response.set_rollout_bytes(footprint.fixed_bytes + 2 * footprint.state_bytes + footprint.trace_bytes);
  // A scene that is too large for a tape can still be rolled out, so the estimate says what it would take.
  const int64_t budget = std::max(tape_memory_, LeastTapeBytes(simulation.steps(), footprint));
  ASSIGN_OR_RETURN(const CheckpointPlan plan, PlanCheckpoints(simulation.steps(), footprint, budget));
  response.set_tape_bytes(plan.bytes);
  response.set_recomputations(plan.recomputations);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::CreateSessionRequest& request,
                              Call<v1::CreateSessionResponse>& call) {
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(Scene scene, reader.ReadScene(request.scene()));
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  Runtime runtime = NewRuntime(*simulation.schema);
  // Uploads the inputs now, so that a scene that does not fit fails here.
  RETURN_IF_ERROR(simulation.simulator->NewStepper(simulation, {}, *runtime.resident).status());
  RETURN_IF_ERROR(call.pacer());
  v1::CreateSessionResponse response;
  ASSIGN_OR_RETURN(*response.mutable_session(),
                   Describe(*sessions_.Add(std::move(scene), reader.draws(), std::move(runtime))));
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::GetSessionRequest& request, Call<v1::GetSessionResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, sessions_.Find(request.session_id()));
  v1::GetSessionResponse response;
  ASSIGN_OR_RETURN(*response.mutable_session(), Describe(*session));
  ASSIGN_OR_RETURN(const Session::Snapshot snapshot, session->Read());
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(snapshot.scene));
  for (const std::string& name : request.inputs()) {
    ASSIGN_OR_RETURN(const BoundInput* input, simulation.FindInput("inputs", name));
    if (!response.inputs().contains(name)) (*response.mutable_inputs())[name] = wire::Write(input->AsGiven());
  }
  if (request.current_state()) *response.mutable_current_state() = wire::Write(snapshot.state);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::ListSessionsRequest& /*request*/,
                              Call<v1::ListSessionsResponse>& call) {
  v1::ListSessionsResponse response;
  for (const std::shared_ptr<Session>& session : sessions_.All()) {
    ASSIGN_OR_RETURN(*response.add_sessions(), Describe(*session));
  }
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::UpdateSessionRequest& request,
                              Call<v1::UpdateSessionResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, sessions_.Find(request.session_id()));
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  RETURN_IF_ERROR(
      session->Update(changes, reader.draws(), request.reset_state(), wire::ExpectedVersion(request)));
  v1::UpdateSessionResponse response;
  ASSIGN_OR_RETURN(*response.mutable_session(), Describe(*session));
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::DeleteSessionRequest& request,
                              Call<v1::DeleteSessionResponse>& call) {
  RETURN_IF_ERROR(sessions_.Delete(request.session_id()));
  return call.send({});
}

absl::Status Handlers::Handle(const v1::DeleteTapeRequest& request, Call<v1::DeleteTapeResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, sessions_.Find(request.session_id()));
  RETURN_IF_ERROR(session->DeleteTape(request.tape_id()));
  return call.send({});
}

}  // namespace pullback
