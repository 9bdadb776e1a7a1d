#include "core/simulators/mpm/schema.h"

#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/scene/control.h"
#include "core/simulators/mpm/material.h"

namespace pullback::mpm {

Schema MakeSchema() {
  Schema schema{.name = "mpm",
                .help = "Elastic bodies, liquids and muscles in the unit box, by the material point method.",
                .devices = {"cpu", "cuda"},
                .settings = TimeSettings(),
                .axes = {{"N", {1, 1 << 24}}, {"D", {2, 3}}}};
  // clang-format off
  schema.settings.insert(schema.settings.end(), {
      {.name = "grid", .type = SettingType::kInteger, .range = {4, 2048}, .help = "Cells along a side of the box; at most 512 in 3D."},
      {.name = "walls", .type = SettingType::kChoice, .default_value = std::string("separating"),
       .choices = {"separating", "sticky"}, .help = "What the three cells nearest each side do to motion into it."},
      AllowUnstableSetting(),
  });
  schema.inputs = {
      {.name = "x", .leading = {"N"}, .own = {"D"}, .default_kind = Default::kRequired, .state = true,
       .unit = "length", .help = "Positions. Axis 1 is up."},
      {.name = "v", .leading = {"N"}, .own = {"D"}, .state = true, .unit = "length/time", .help = "Velocities."},
      {.name = "C", .leading = {"N"}, .own = {"D", "D"}, .state = true, .unit = "1/time",
       .help = "Velocity gradients."},
      {.name = "F", .leading = {"N"}, .own = {"D", "D"}, .default_kind = Default::kIdentity, .state = true,
       .help = "Deformation gradients."},
      {.name = "mass", .leading = {"N"}, .default_number = 1, .range = kPositive, .unit = "mass",
       .help = "Each particle's mass."},
      {.name = "volume", .leading = {"N"}, .default_number = 1, .range = kPositive, .unit = "length^D",
       .help = "Each particle's volume at rest."},
      {.name = "lame_mu", .leading = {"N"}, .range = kNotNegative, .unit = "stress", .help = "The shear modulus."},
      {.name = "lame_lambda", .leading = {"N"}, .unit = "stress",
       .help = "Lame's first parameter, or a liquid's bulk modulus."},
      {.name = "material", .leading = {"N"}, .default_number = kFixedCorotated, .integer = true,
       .range = {kLiquid, kNeoHookean}, .help = "0: liquid. 1: fixed corotated. 2: neo-Hookean."},
      {.name = "actuator", .leading = {"N"}, .default_number = -1, .integer = true, .counts = "A",
       .range = {-1, 65535}, .help = "The control value that drives its muscle, or -1. A is the largest plus one."},
      {.name = "muscle_direction", .leading = {"N"}, .own = {"D"}, .default_kind = Default::kUp,
       .help = "The muscle's fibre at rest, used as given."},
      {.name = "muscle_strength", .default_number = 1, .unit = "stress", .help = "A muscle's stress at control 1."},
      {.name = "gravity", .own = {"D"}, .unit = "length/time^2", .help = "The acceleration of free fall."},
      {.name = "friction", .range = kNotNegative, .help = "The Coulomb coefficient of separating walls."},
  };
  // clang-format on
  AddControlSchema(schema);
  return schema;
}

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
