#ifndef PULLBACK_CORE_SCENE_SCENE_H_
#define PULLBACK_CORE_SCENE_SCENE_H_

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/base/tensor.h"

namespace pullback {

// A JSON-like value, so that a new simulator's settings and model need no new types.
struct Value;
using ValueMap = std::map<std::string, Value>;
struct Value : std::variant<std::monostate, bool, double, std::string, std::vector<Value>, ValueMap> {
  using variant::variant;
};

// Settings and inputs by name, as a scene states them or as a later call changes them.
struct SceneValues {
  ValueMap settings;
  TensorMap inputs;  // Shared by all members.
  TensorMap batch;   // The member is the first axis.

  // Each name in `changes` replaces the one here, whether that was shared or in the batch.
  void Apply(const SceneValues& changes);
};

// A simulation as the user states it. Bind() checks it.
struct Scene : SceneValues {
  std::string simulator;
  ValueMap model;
  // Inputs that a session took earlier. They may have no effect now, as when a call tries another ground.
  std::set<std::string> accepted;
  bool has_duration = false;  // Its `steps` and `dt` have been fitted to its `duration`.

  // Also takes the changed inputs out of `accepted`.
  void Apply(const SceneValues& changes);  // NOLINT(bugprone-derived-method-shadowing-base-method)
  void AcceptInputs();
};

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_SCENE_H_
