#include "core/scene/scene.h"

namespace pullback {

void SceneValues::Apply(const SceneValues& changes) {
  for (const auto& [name, value] : changes.settings) settings[name] = value;
  for (const auto& entry : changes.inputs) batch.erase(entry.first);
  for (const auto& entry : changes.batch) inputs.erase(entry.first);
  for (const auto& [name, tensor] : changes.inputs) inputs[name] = tensor;
  for (const auto& [name, tensor] : changes.batch) batch[name] = tensor;
}

}  // namespace pullback
