#include "core/scene/scene.h"

namespace pullback {

void SceneValues::Apply(const SceneValues& changes) {
  for (const auto& [name, value] : changes.settings) settings[name] = value;
  for (const auto& entry : changes.inputs) batch.erase(entry.first);
  for (const auto& entry : changes.batch) inputs.erase(entry.first);
  for (const auto& [name, tensor] : changes.inputs) inputs[name] = tensor;
  for (const auto& [name, tensor] : changes.batch) batch[name] = tensor;
}

void Scene::Apply(const SceneValues& changes) {
  // A new duration keeps dt, unless it comes with its steps. A model may have a `duration` of its own.
  if ((model.empty() || reports_steps) && changes.settings.contains("duration"))
    settings.erase(changes.settings.contains("steps") ? "dt" : "steps");
  SceneValues::Apply(changes);
  std::erase_if(accepted, [&](const std::string& name) {
    return changes.inputs.contains(name) || changes.batch.contains(name);
  });
}

void Scene::AcceptInputs() {
  for (const TensorMap* const tensors : {&inputs, &batch}) {
    for (const auto& entry : *tensors) accepted.insert(entry.first);
  }
}

}  // namespace pullback
