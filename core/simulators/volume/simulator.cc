#include "core/program/simulator.h"

#include <vector>

#include "core/base/random.h"
#include "volume/source.h"

namespace pullback::volume {
namespace {

class Volume : public program::BuiltIn {
 public:
  Volume() : BuiltIn("volume", kSource, "") {}

  // Some rays of the first miss the grid, and the cameras of the second are inside it.
  std::vector<Scene> SampleScenes() const override {
    Random random(2);
    Scene outside;
    outside.simulator = "volume";
    outside.settings = {{"resolution", 11.0}, {"ray_step", 0.09}};
    outside.inputs = {{"density", random.Uniform({5, 4, 6}, 0, 2)},
                      {"camera_angle", Tensor({2}, {0.4, 2.5})},
                      {"camera_distance", Tensor(1.7)},
                      {"field_of_view", Tensor(0.7)}};
    Scene inside = outside;
    inside.settings["shading"] = std::string("absorption");
    inside.inputs["camera_distance"] = Tensor(0.3);
    return {outside, inside};
  }
};

}  // namespace

const Simulator& Get() {
  static const Volume kSimulator;
  return kSimulator;
}

}  // namespace pullback::volume
