#ifndef PULLBACK_TESTS_SUPPORT_SMALL_SCENES_H_
#define PULLBACK_TESTS_SUPPORT_SMALL_SCENES_H_

#include <string>

#include "tests/support/scene_fixtures.h"

namespace pullback {

// Runs scenes of one simulator, given as the insides of `settings` and `inputs`.
class SimulatorTest : public OnEachDevice {
 protected:
  static Scene Make(const std::string& simulator, const std::string& settings, const std::string& inputs) {
    return SceneOf("{simulator: " + simulator + ", settings: {" + settings + "}, inputs: {" + inputs + "}}");
  }
  TensorMap Run(const Scene& scene, int64_t every = 0) const {
    return Must(RunScene(scene, On(*device_), {}, {.frames = {.every = every}})).outputs;
  }
  absl::Status Failure(const Scene& scene) const { return RunScene(scene, On(*device_)).status(); }
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_SMALL_SCENES_H_
