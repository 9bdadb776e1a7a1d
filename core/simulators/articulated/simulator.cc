#include "core/program/simulator.h"

#include <string>
#include <vector>

#include "articulated/source.h"
#include "core/scene/control.h"

namespace pullback::articulated {
namespace {

class Articulated : public program::BuiltIn {
 public:
  Articulated() : BuiltIn("articulated", kSource, "try a smaller dt") {}

  std::vector<Scene> SampleScenes() const override {
    Random random(4);
    Scene scene;
    scene.simulator = "articulated";
    scene.settings = {{"dt", 0.004}, {"steps", 12.0}, {"cone", std::string("elliptic")}};
    scene.inputs = {
#include "core/simulators/articulated/sample.inc"
    };
    const auto size = [&](const char* name) { return scene.inputs.at(name).size(); };
    AddSampleControl(scene, size("actuator_trntype"), size("qpos") + size("qvel") + size("act"), random);
    return {scene};
  }
};

}  // namespace

const Simulator& Get() {
  static const Articulated kSimulator;
  return kSimulator;
}

}  // namespace pullback::articulated
