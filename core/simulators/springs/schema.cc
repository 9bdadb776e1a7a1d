#include "core/simulators/springs/schema.h"

#include <string>

#include "core/step/control.h"

namespace pullback::springs {

Schema MakeSchema() {
  Schema schema{.name = "springs",
                .help = "Masses and actuated springs, with explicit or implicit steps.",
                .devices = {"cpu", "cuda"},
                .repeats_steps = true,
                .settings = TimeSettings(),
                .axes = {{"N", {1, 1 << 22}}, {"D", {2, 3}}, {"A", {0, 1 << 24}}}};
  // clang-format off
  schema.settings.insert(schema.settings.end(), {
      {.name = "potential", .type = SettingType::kChoice, .default_value = std::string("hookean"),
       .choices = {"hookean", "stvk"}, .help = "A spring's energy: k/2 (l - L)^2, or k/2 (l^2 - L^2)^2."},
      {.name = "integrator", .type = SettingType::kChoice, .default_value = std::string("symplectic_euler"),
       .choices = {"symplectic_euler", "backward_euler", "avf", "discrete_gradient"},
       .help = "The first is explicit. The second damps, and the last two keep the energy."},
      {.name = "ground", .type = SettingType::kChoice, .default_value = std::string("none"),
       .choices = {"none", "soft", "sticky", "coulomb"}, .help = "The last two need symplectic_euler."},
      {.name = "tolerance", .type = SettingType::kReal, .default_value = 1e-10, .range = kPositive,
       .help = "An implicit step ends when Newton's update is under this times max(1, largest |v|)."},
      {.name = "max_iterations", .type = SettingType::kInteger, .default_value = 200.0, .range = {1, 10000},
       .help = "An implicit step fails after this many of Newton's iterations."},
      {.name = "linear_solver", .type = SettingType::kChoice, .default_value = std::string("auto"),
       .choices = {"auto", "direct", "iterative"},
       .help = "On the CPU: sparse factorisations, matrix-free iterations, or whichever is cheaper."},
      AllowUnstableSetting(),
  });
  schema.inputs = {
      {.name = "x", .leading = {"N"}, .own = {"D"}, .default_kind = Default::kRequired, .state = true,
       .unit = "length", .help = "The nodes' positions. Axis 1 is up."},
      {.name = "v", .leading = {"N"}, .own = {"D"}, .state = true, .unit = "length/time", .help = "Their velocities."},
      {.name = "mass", .leading = {"N"}, .default_number = 1, .range = kPositive, .unit = "mass",
       .help = "Each node's mass."},
      {.name = "pinned", .leading = {"N"}, .integer = true, .range = {0, 1}, .help = "1 for a node that stays still."},
      {.name = "edges", .leading = {"A"}, .own = {"2"}, .default_kind = Default::kRequired, .integer = true,
       .range = kNotNegative, .help = "Each spring's two nodes."},
      {.name = "rest_length", .leading = {"A"}, .default_kind = Default::kRequired, .range = kNotNegative,
       .unit = "length", .help = "A spring's length at control 0."},
      {.name = "stiffness", .leading = {"A"}, .default_kind = Default::kRequired, .range = kNotNegative,
       .unit = "force/length", .help = "The k of the potential. For stvk its unit is force/length^3."},
      {.name = "actuation_gain", .leading = {"A"},
       .help = "A spring's target length L is rest_length (1 + gain * control)."},
      {.name = "gravity", .own = {"D"}, .unit = "length/time^2", .help = "The acceleration of free fall."},
      {.name = "damping", .range = kNotNegative, .unit = "1/time", .help = "The rate at which velocities decay."},
      {.name = "ground_height", .unit = "length", .help = "Where the ground is, along axis 1."},
      {.name = "friction", .range = kNotNegative, .help = "The Coulomb coefficient of a coulomb or a soft ground."},
      {.name = "restitution", .range = {0, 1}, .help = "The share of its normal speed that a coulomb ground returns."},
      {.name = "ground_stiffness", .range = kNotNegative, .unit = "force/length",
       .help = "Required with a soft ground."},
  };
  schema.further_outputs = {
      {.name = "energy", .unit = "energy", .help = "Kinetic plus potential, with each spring's target at rest_length."},
  };
  // clang-format on
  AddControlSchema(schema);
  return schema;
}

// Five nodes, of which one is pinned and two meet the ground, under each integrator.
std::vector<Scene> MakeSampleScenes() {
  struct Variant {
    int64_t dimensions;
    std::string integrator;
    std::string potential;
    std::string ground;
  };
  std::vector<Scene> scenes;
  for (const Variant& variant : {Variant{2, "symplectic_euler", "hookean", "sticky"},
                                 {3, "symplectic_euler", "stvk", "coulomb"},
                                 {3, "symplectic_euler", "hookean", "soft"},
                                 {2, "backward_euler", "stvk", "none"},
                                 {3, "avf", "stvk", "soft"},
                                 {2, "discrete_gradient", "hookean", "soft"}}) {
    Random random(5);
    const int64_t dimensions = variant.dimensions;
    std::vector<double> x = random.Uniform({5, dimensions}, 0, 1).values();
    const std::vector<double> heights = {1, 0.13, 0.6, 0.17, 0.9};
    for (size_t node = 0; node < heights.size(); ++node) x[node * dimensions + 1] = heights[node];
    std::vector<double> v = random.Normal({5, dimensions}, 0, 0.5).values();
    v[dimensions + 1] = v[3 * dimensions + 1] = -1;
    Scene& scene = scenes.emplace_back();
    scene.simulator = "springs";
    scene.settings = {{"dt", 0.02},
                      {"steps", 9.0},
                      {"integrator", variant.integrator},
                      {"potential", variant.potential},
                      {"ground", variant.ground},
                      {"tolerance", 1e-13}};
    scene.inputs = {{"x", Tensor({5, dimensions}, x)},
                    {"v", Tensor({5, dimensions}, v)},
                    {"mass", random.Uniform({5}, 0.5, 2)},
                    {"pinned", Tensor({5}, {1, 0, 0, 0, 0})},
                    {"edges", Tensor({6, 2}, {0, 1, 2, 3, 4, 0, 2, 1, 3, 4, 1, 3})},
                    {"rest_length", random.Uniform({6}, 0.5, 0.9)},
                    {"stiffness", random.Uniform({6}, 5, 15)},
                    {"actuation_gain", Tensor(0.2)},
                    {"gravity", dimensions == 2 ? Tensor({2}, {0.5, -4}) : Tensor({3}, {0.5, -4, 0.3})},
                    {"damping", Tensor(0.5)}};
    if (variant.ground != "none") scene.inputs["ground_height"] = Tensor(0.1);
    if (variant.ground == "soft" || variant.ground == "coulomb") scene.inputs["friction"] = Tensor(0.1);
    if (variant.ground == "coulomb") scene.inputs["restitution"] = Tensor(0.5);
    if (variant.ground == "soft") scene.inputs["ground_stiffness"] = Tensor(200);
    AddSampleControl(scene, 6, 11 * dimensions, random);
  }
  return scenes;
}

}  // namespace pullback::springs
