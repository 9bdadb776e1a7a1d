// What the handlers share.

#include "server/handlers/handlers.h"

#include "core/simulators/registry.h"
#include "server/handlers/wire.h"

namespace pullback {

wire::RequestReader NewReader(Caller& caller) {
  return wire::RequestReader(
      caller.NumbersOf("the request"), [&caller] { return caller.MayStandIn(); }, caller.yield());
}

absl::StatusOr<Simulation> BindFor(Caller& caller, const Scene& scene) {
  RETURN_IF_ERROR(caller.yield()());
  return Bind(scene, caller.NumbersOf("the scene"));
}

absl::StatusOr<std::shared_ptr<const Simulation>> BindOnce(Caller& caller,
                                                           const Session::Contents& contents) {
  Session::Checked none;
  Session::Checked& checked = contents.checked != nullptr ? *contents.checked : none;
  if (const std::lock_guard lock(checked.mutex); checked.simulation != nullptr) return checked.simulation;
  ASSIGN_OR_RETURN(Simulation simulation, BindFor(caller, contents.scene));
  const std::lock_guard lock(checked.mutex);
  return checked.simulation = std::make_shared<const Simulation>(std::move(simulation));
}

absl::StatusOr<std::shared_ptr<Session>> Handlers::Use(Caller& caller, const std::string& id) const {
  ASSIGN_OR_RETURN(std::shared_ptr<Session> session, sessions_.Use(caller.user().name, id));
  RETURN_IF_ERROR(session->CheckHasReached(caller.seen_version()));
  RETURN_IF_ERROR(caller.ChargeTo(session->budget()));
  return session;
}

absl::StatusOr<Handlers::PlacedScene> Handlers::SceneOf(Caller& caller, const v1::Scene* scene,
                                                        const std::string& session_id,
                                                        wire::RequestReader& reader) const {
  if (session_id.empty()) {
    ASSIGN_OR_RETURN(Scene read, reader.ReadScene(scene != nullptr ? *scene : v1::Scene::default_instance()));
    RETURN_IF_ERROR(ChooseSteps(read, caller.NumbersOf("the scene")));
    ASSIGN_OR_RETURN(Placement placement, devices_.Place(read.simulator));
    return PlacedScene{{{std::move(read), reader.draws()}}, std::move(placement)};
  }
  if (scene != nullptr)
    return Violates(reason::kInvalidValue, "scene", "given", "`session_id` stands in its place");
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Use(caller, session_id));
  ASSIGN_OR_RETURN(Session::Departure start, session->Depart());
  return PlacedScene{std::move(start), session->placement(), session};
}

}  // namespace pullback
