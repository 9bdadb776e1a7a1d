#include "core/simulators/outline.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/simulators/registry.h"

namespace pullback {
namespace {

absl::StatusOr<TensorMap> StandIns(const Schema& schema, const std::string& group,
                                   const std::map<std::string, Shape>& shapes) {
  TensorMap tensors;
  for (const auto& [name, shape] : shapes) {
    const InputSpec* const spec = schema.FindInput(name);
    if (spec != nullptr && !spec->counts.empty()) {
      return Violates(reason::kInvalidValue, group + name, "unknown",
                      "its values must be known, since they give the size of the axis " + spec->counts);
    }
    const Range range = spec != nullptr ? spec->range : Range{};
    tensors[name] = Tensor(shape, std::vector(ElementCount(shape), std::clamp(1.0, range.min, range.max)));
  }
  return tensors;
}

}  // namespace

absl::StatusOr<Problem> BindOutline(Scene scene, const UnknownInputs& unknown, const AdmitNumbers& admit) {
  ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(scene.simulator));
  SceneValues changes;
  ASSIGN_OR_RETURN(changes.inputs, StandIns(simulator->schema(), "inputs.", unknown.inputs));
  ASSIGN_OR_RETURN(changes.batch, StandIns(simulator->schema(), "batch.", unknown.batch));
  scene.Apply(changes);
  ASSIGN_OR_RETURN(std::shared_ptr<const Schema> schema, simulator->SchemaOf(scene));
  ASSIGN_OR_RETURN(Problem problem, BindToSchema(std::move(schema), scene, admit));
  problem.inert = simulator->FindInertInputs(problem);
  RETURN_IF_ERROR(problem.RefuseInertInputs(scene));
  return problem;
}

}  // namespace pullback
