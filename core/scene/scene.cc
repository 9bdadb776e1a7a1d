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
  // Of duration, steps and dt, a change drops the one to work out again. A model may have a `duration` of its
  // own.
  const auto sets = [&](const char* name) { return changes.settings.contains(name); };
  if ((model.empty() || has_duration) && (settings.contains("duration") || sets("duration"))) {
    if (sets("steps")) settings.erase(sets("dt") ? "duration" : "dt");
    if (!sets("steps") && (sets("dt") || sets("duration"))) settings.erase("steps");
    has_duration = has_duration && !sets("steps") && !sets("dt") && !sets("duration");
  }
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
