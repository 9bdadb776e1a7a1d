// The calls that describe the server and its simulators, and size up a scene.

#include <algorithm>
#include <utility>

#include "core/simulators/registry.h"
#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"

namespace pullback {
namespace {

absl::StatusOr<v1::EstimateResponse> ShapesOf(const Problem& problem, const v1::Selection& selection) {
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(problem, wire::ReadSelection(selection)));
  v1::EstimateResponse response;
  for (const auto& [name, input] : problem.inputs)
    (*response.mutable_inputs())[name] = wire::Write(problem.DTypeOf(input), input.full_shape);
  for (const Probe& probe : probes)
    (*response.mutable_outputs())[probe.key] = wire::Write(probe.dtype, probe.ResultShape(problem));
  return response;
}

v1::Limits LimitsOf(const Users& users, double device_memory) {
  const Limits& limits = users.limits();
  v1::Limits result;
  result.set_host_memory(limits.host_memory);
  result.set_user_host_memory(
      static_cast<uint64_t>(std::min(users.user_limit().host, users.budget().limit().host)));
  result.set_user_device_memory(static_cast<uint64_t>(std::min(users.user_limit().device, device_memory)));
  result.set_session_memory(limits.session_memory);
  result.set_user_calls(limits.user_calls);
  result.set_user_sessions(limits.user_sessions);
  result.set_work(limits.max_work);
  result.set_session_idle_seconds(limits.session_idle);
  result.set_tape_idle_seconds(limits.tape_idle);
  return result;
}

}  // namespace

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
  response.mutable_simulator()->set_source(simulator->source());
  if (!request.has_model()) return call.send(std::move(response));
  if (!simulator->schema().takes_model)
    return Violates(reason::kInvalidValue, "model", "given", request.name() + " takes no model");
  RETURN_IF_ERROR(devices_.Place(request.name()).status());
  RETURN_IF_ERROR(call.yield());
  v1::Scene given;
  given.set_simulator(request.name());
  *given.mutable_model() = request.model();
  ASSIGN_OR_RETURN(const Scene scene, NewReader(call.caller).ReadScene(given));
  ASSIGN_OR_RETURN(const std::shared_ptr<const Schema> schema, simulator->DescribeModel(scene.model));
  *response.mutable_simulator() = wire::Write(*schema);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::GetServerInfoRequest& /*request*/,
                              Call<v1::GetServerInfoResponse>& call) {
  v1::GetServerInfoResponse response;
  response.set_version(PULLBACK_VERSION);
  for (const auto& [device, name, steps] : devices_.all()) {
    v1::Device& entry = *response.add_devices();
    entry.set_name(name);
    entry.set_failure(std::string(device->failure().message()));
    entry.set_kind(device->traits().kind);
    entry.set_description(device->traits().description);
    entry.set_memory_limit(device->memory().limit());
    entry.set_memory_used(device->memory().used());
  }
  response.set_tape_memory(devices_.TapeMemory(*devices_.all().front().device));
  response.set_max_values(kMaxValues);
  *response.mutable_limits() = LimitsOf(users_, devices_.ChosenMemory());
  response.set_user(call.caller.user().name);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::EstimateRequest& request, Call<v1::EstimateResponse>& call) {
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(call.caller, request, reader));
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  placed.scene().Apply(changes);
  if (!request.unknown_inputs().empty() || !request.unknown_batch().empty()) {
    ASSIGN_OR_RETURN(const UnknownInputs unknown, reader.ReadUnknown(request));
    ASSIGN_OR_RETURN(const Problem outline,
                     BindOutline(std::move(placed.scene()), unknown, call.caller.NumbersOf("the scene")));
    ASSIGN_OR_RETURN(v1::EstimateResponse shapes, ShapesOf(outline, request.selection()));
    return call.send(std::move(shapes));
  }
  ASSIGN_OR_RETURN(const Simulation simulation, BindFor(call.caller, placed.scene()));
  ASSIGN_OR_RETURN(v1::EstimateResponse response, ShapesOf(simulation, request.selection()));
  const Runtime runtime = placed.placement.For(simulation, call.caller.device());
  ASSIGN_OR_RETURN(const Footprint footprint, simulation.simulator->Measure(simulation, runtime.device()));
  response.set_rollout_bytes(footprint.fixed_bytes + 2 * footprint.state_bytes + footprint.residual_bytes);
  // A scene that is too large for a tape can still be rolled out, so the estimate says what it would take.
  const int64_t budget = std::max(runtime.tape_memory, LeastTapeBytes(simulation.steps(), footprint));
  ASSIGN_OR_RETURN(const CheckpointPlan plan, PlanCheckpoints(simulation.steps(), footprint, budget));
  response.set_tape_bytes(plan.bytes);
  response.set_work(NeedOf(simulation, footprint, {}).work);
  response.set_recomputations(plan.recomputations);
  return call.send(std::move(response));
}

}  // namespace pullback
