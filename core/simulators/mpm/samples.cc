#include "core/simulators/mpm/samples.h"

#include <cmath>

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

// Plasticine, sand and snow in a domain, some at yield, between a cylinder and a mesh that a policy helps to
// move.
Scene Worked(Random& random) {
  constexpr int64_t kParticles = 24;
  constexpr int64_t kSteps = 12;
  std::vector<double> material(kParticles);
  for (int i = 0; i < kParticles; ++i) material[i] = 3 + i % 3;
  std::vector<double> F = random.Normal({kParticles, 3, 3}, 0, 0.02).values();
  for (int64_t row = 0; row < 3 * kParticles; ++row) F[3 * row + row % 3] += 0.985;
  std::vector<double> ball;
  for (const double i : {-2, -1, 0, 1, 2}) {
    for (const double j : {-2, -1, 0, 1, 2}) {
      for (const double k : {-2, -1, 0, 1, 2}) ball.push_back(std::hypot(i, j, k) - 1.3);
    }
  }
  using Corner = std::vector<Value>;
  const ValueMap domain = {{"low", Corner{-0.25, 0.0, -0.5}}, {"high", Corner{0.9, 0.7, 0.5}}, {"cell", 0.1}};
  Scene scene;
  scene.simulator = "mpm";
  scene.settings = {{"domain", domain},
                    {"dt", 2e-3},
                    {"steps", double{kSteps}},
                    {"path_duration", 0.021},
                    {"sensors", true}};
  scene.inputs = {
      {"x", random.Uniform({kParticles, 3}, 0.02, 0.12)},
      {"v", random.Uniform({kParticles, 3}, -0.5, 0.2)},
      {"F", Tensor({kParticles, 3, 3}, F)},
      {"volume", Random(9).Uniform({kParticles}, 8e-4, 1.2e-3)},
      {"density", random.Uniform({kParticles}, 0.8, 1.2)},
      {"youngs_modulus", random.Uniform({kParticles}, 20, 30)},
      {"poissons_ratio", Tensor(0.3)},
      {"material", Tensor({kParticles}, material)},
      {"viscosity", Tensor(0.05)},
      {"yield_stress", Tensor(0.6)},
      {"friction_angle", Tensor(0.5)},
      {"critical_compression", Tensor(0.025)},
      {"tool_shape", Tensor({2}, {3, 5})},
      {"tool_size", Tensor({3}, {0.045, 0.1, 0})},
      {"tool_position", Tensor({2, 3}, {0.145, 0.07, 0.07, 0.05, 0.125, 0.05})},
      {"tool_rotation", random.Normal({2, 3}, 0, 0.1)},
      {"tool_distance", Tensor({1, 5, 5, 5}, ball)},
      {"tool_friction", Tensor({2}, {0.3, 0.7})},
      {"tool_path", random.Normal({3, 2, 3}, 0, 0.002)},
      {"tool_turn", random.Normal({3, 2, 3}, 0, 0.02)},
      {"tool_velocity", random.Uniform({kSteps, 2, 3}, -1, 0)},
      {"tool_spin", random.Normal({kSteps, 2, 3})},
      {"tool_actuator", Tensor({3}, {-1, 0, 1})},
      {"tool_spin_actuator", Tensor({3}, {1, -1, 0})},
      {"signal", random.Normal({kSteps, 1})},
      {"policy_w0", random.Normal({2, 13}, 0, 0.2)},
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
  return {scene, sticky, Blob(3, random), Worked(random)};
}

}  // namespace pullback::mpm
