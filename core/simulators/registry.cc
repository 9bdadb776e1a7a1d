#include "core/simulators/registry.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/rollout/duration.h"

namespace pullback {

#define PULLBACK_SIMULATOR(name) \
  namespace name {               \
  const Simulator& Get();        \
  }
#include "simulators.inc"
#undef PULLBACK_SIMULATOR

const std::vector<const Simulator*>& AllSimulators() {
  static const std::vector<const Simulator*> kAll = {
#define PULLBACK_SIMULATOR(name) &name::Get(),
#include "simulators.inc"  // NOLINT(readability-duplicate-include)
#undef PULLBACK_SIMULATOR
  };
  return kAll;
}

absl::StatusOr<const Simulator*> FindSimulator(const std::string& name) {
  if (name.empty()) return MissingField("simulator");
  std::vector<std::string> names;
  for (const Simulator* simulator : AllSimulators()) {
    if (simulator->schema().name == name) return simulator;
    names.push_back(simulator->schema().name);
  }
  return UnknownName("simulator", name, "known simulator", names);
}

absl::Status ChooseSteps(Scene& scene, const AdmitNumbers& admit) {
  ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(scene.simulator));
  return ChooseSteps(*simulator, scene, admit);
}

absl::StatusOr<Simulation> Bind(const Scene& scene, const AdmitNumbers& admit) {
  ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(scene.simulator));
  ASSIGN_OR_RETURN(std::shared_ptr<const Schema> schema, simulator->SchemaOf(scene));
  if (!scene.has_duration && HasDuration(*schema, scene)) {
    Scene settled = scene;
    RETURN_IF_ERROR(ChooseSteps(*simulator, settled, admit));
    return Bind(settled, admit);
  }
  ASSIGN_OR_RETURN(Problem problem, BindToSchema(std::move(schema), scene, admit));
  RETURN_IF_ERROR(simulator->Check(problem));
  problem.inert = simulator->FindInertInputs(problem);
  RETURN_IF_ERROR(problem.RefuseInertInputs(scene));
  if (std::ranges::none_of(problem.member_statuses, &absl::Status::ok)) return problem.member_statuses[0];
  return Simulation{std::move(problem), simulator};
}

}  // namespace pullback
