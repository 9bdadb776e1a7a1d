#include "core/simulators/mpm/samples.h"

#include "core/base/random.h"

namespace pullback::mpm {
namespace {

// A blob of all three materials is thrown into a corner, under a two-layer policy with every kind of feature.
Scene Blob(int64_t dimensions, Random& random) {
  constexpr int64_t kParticles = 21;
  constexpr int64_t kSteps = 12;
  const bool plane = dimensions == 2;
  std::vector<double> material;
  std::vector<double> actuator;
  for (int i = 0; i < kParticles; ++i) {
    material.push_back(i % 3);
    actuator.push_back(i % 4 - 1);
  }
  Scene scene;
  scene.simulator = "mpm";
  scene.settings = {{"grid", plane ? 16.0 : 10.0}, {"dt", 2e-3},          {"steps", double{kSteps}},
                    {"clock_waves", 3.0},          {"clock_omega", 20.0}, {"sensors", true}};
  scene.inputs = {
      {"x", random.Uniform({kParticles, dimensions}, 0.14, 0.3)},
      {"v", random.Uniform({kParticles, dimensions}, -1.5, -0.2)},
      {"C", random.Normal({kParticles, dimensions, dimensions})},
      {"F", plane ? Tensor({2, 2}, {1.05, 0.1, -0.05, 0.9})
                  : Tensor({3, 3}, {1.05, 0.1, 0, -0.05, 0.9, 0.2, 0.1, -0.1, 1})},
      {"mass", random.Uniform({kParticles}, 0.5, 2)},
      {"volume", Tensor(1.2)},
      {"lame_mu", random.Uniform({kParticles}, 3, 8)},
      {"lame_lambda", Tensor(6)},
      {"material", Tensor({kParticles}, material)},
      {"actuator", Tensor({kParticles}, actuator)},
      {"muscle_direction", random.Normal({kParticles, dimensions}, 0, 0.7)},
      {"muscle_strength", Tensor(2)},
      {"gravity", plane ? Tensor({2}, {1, -9.8}) : Tensor({3}, {1, -9.8, 2})},
      {"friction", Tensor(0.3)},
      {"actuation", random.Normal({kSteps, 3}, 0, 0.3)},
      {"signal", random.Normal({kSteps, 2})},
      {"policy_w0", random.Normal({5, 5 + 2 * dimensions}, 0, 0.4)},
      {"policy_b0", random.Normal({5}, 0, 0.2)},
      {"policy_w1", random.Normal({3, 5}, 0, 0.4)},
      {"policy_b1", random.Normal({3}, 0, 0.2)},
  };
  return scene;
}

}  // namespace

std::vector<Scene> MakeSampleScenes() {
  Random random(7);
  const Scene scene = Blob(2, random);
  Scene sticky = scene;
  sticky.settings["walls"] = std::string("sticky");
  sticky.inputs.erase("friction");
  sticky.inputs["x"] = random.Uniform(scene.inputs.at("x").shape(), 0.7, 0.86);
  sticky.inputs["v"] = Tensor({2}, {0.8, 0.6});
  return {scene, sticky, Blob(3, random)};
}

}  // namespace pullback::mpm
