#include "core/program/simulator.h"

#include <vector>

#include "core/scene/control.h"
#include "electric/source.h"

namespace pullback::electric {
namespace {

class Electric : public program::BuiltIn {
 public:
  Electric() : BuiltIn("electric", kSource, "try a smaller dt") {}

  // The charge starts within min_distance of one electrode.
  std::vector<Scene> SampleScenes() const override {
    std::vector<Scene> scenes;
    for (const int64_t dimensions : {2, 3}) {
      Random random(3);
      Scene& scene = scenes.emplace_back();
      scene.simulator = "electric";
      scene.settings = {{"dt", 0.03}, {"steps", 12.0}};
      const Tensor electrodes = random.Uniform({5, dimensions}, 0, 1);
      std::vector<double> x(electrodes.values().begin(), electrodes.values().begin() + dimensions);
      x[0] += 0.05;
      scene.inputs = {{"x", Tensor({dimensions}, x)},     {"v", random.Normal({dimensions}, 0, 0.1)},
                      {"electrode_position", electrodes}, {"strength", random.Uniform({5}, 0.02, 0.05)},
                      {"min_distance", Tensor(0.2)},      {"damping", Tensor(0.4)}};
      AddSampleControl(scene, 5, 2 * dimensions, random);
    }
    return scenes;
  }
};

}  // namespace

const Simulator& Get() {
  static const Electric kSimulator;
  return kSimulator;
}

}  // namespace pullback::electric
