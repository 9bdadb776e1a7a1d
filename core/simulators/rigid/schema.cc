#include "core/simulators/rigid/schema.h"

#include <string>

#include "core/scene/control.h"

namespace pullback::rigid {

Schema MakeSchema() {
  Schema schema{
      .name = "rigid",
      .help = "Boxes in the plane, with actuated springs, motorised pin joints and a ground with friction.",
      .devices = {"cpu", "cuda"},
      .repeats_steps = true,
      .settings = TimeSettings(),
      .axes = {{"B", {1, 1 << 16}}, {.name = "A", .range = {0, 1 << 18}, .default_size = 0}}};
  // clang-format off
  schema.settings.insert(schema.settings.end(), {
      {.name = "ground", .type = SettingType::kChoice, .default_value = std::string("none"),
       .choices = {"none", "coulomb"}, .help = "Whether corners meet a ground."},
      {.name = "solver_iterations", .type = SettingType::kInteger, .default_value = 8.0, .range = {1, 1000},
       .help = "Sweeps over the joints and contacts of jointed boxes. Fast turns and many contacts need more."},
      AllowUnstableSetting(),
  });
  schema.inputs = {
      {.name = "x", .leading = {"B"}, .own = {"2"}, .default_kind = Default::kRequired, .state = true,
       .unit = "length", .help = "The boxes' centres. Axis 1 is up."},
      {.name = "v", .leading = {"B"}, .own = {"2"}, .state = true, .unit = "length/time", .help = "Their velocities."},
      {.name = "angle", .leading = {"B"}, .state = true, .unit = "radian", .help = "Their angles, anticlockwise."},
      {.name = "omega", .leading = {"B"}, .state = true, .unit = "radian/time", .help = "Their angular velocities."},
      {.name = "half_size", .leading = {"B"}, .own = {"2"}, .default_kind = Default::kRequired, .range = kPositive,
       .unit = "length", .help = "Half of each box's width and height."},
      {.name = "density", .leading = {"B"}, .default_number = 1, .range = kPositive, .unit = "mass/length^2",
       .help = "Each box's mass for its area."},
      {.name = "pinned", .leading = {"B"}, .integer = true, .range = {0, 1}, .help = "1 for a box that stays still."},
      {.name = "links", .leading = {"A"}, .own = {"2"}, .default_kind = Default::kRequiredIfAny, .integer = true,
       .range = kNotNegative, .help = "The two boxes of each spring or joint."},
      {.name = "anchor_a", .leading = {"A"}, .own = {"2"}, .unit = "length",
       .help = "Where a link holds its first box, in that box's frame."},
      {.name = "anchor_b", .leading = {"A"}, .own = {"2"}, .unit = "length", .help = "Likewise for its second box."},
      {.name = "rest_length", .leading = {"A"}, .range = kNotNegative, .unit = "length",
       .help = "A spring's length at control 0."},
      {.name = "stiffness", .leading = {"A"}, .range = kNotNegative, .unit = "force/length",
       .help = "A spring's Hookean stiffness."},
      {.name = "actuation_gain", .leading = {"A"},
       .help = "A spring's target length is rest_length (1 + gain * control)."},
      {.name = "motor_torque", .leading = {"A"}, .unit = "force*length",
       .help = "A joint's motor turns its second box anticlockwise with this times its control, and its first box back."},
      {.name = "is_joint", .leading = {"A"}, .integer = true, .range = {0, 1},
       .help = "1 for a link that pins its anchors together, and is no spring."},
      {.name = "gravity", .own = {"2"}, .unit = "length/time^2", .help = "The acceleration of free fall."},
      {.name = "damping", .range = kNotNegative, .unit = "1/time", .help = "The rate at which v and omega decay."},
      {.name = "ground_height", .unit = "length", .help = "Where the ground is, along axis 1."},
      {.name = "friction", .range = kNotNegative, .help = "The ground's Coulomb coefficient."},
      {.name = "restitution", .range = {0, 1}, .help = "The share of an impact's normal impulse that is given again."},
  };
  // clang-format on
  AddControlSchema(schema);
  return schema;
}

// Two jointed boxes and a loose one land on corners, with springs between them and to a pinned box.
std::vector<Scene> MakeSampleScenes() {
  Random random(2);
  Scene scene;
  scene.simulator = "rigid";
  scene.settings = {
      {"dt", 0.005}, {"steps", 12.0}, {"ground", std::string("coulomb")}, {"solver_iterations", 4.0}};
  scene.inputs = {{"x", Tensor({4, 2}, {0, 0.2, 0.3, 0.27, 0.8, 0.21, 0.5, 0.7})},
                  {"v", Tensor({4, 2}, {0.6, -1, 0.6, -1, -1.5, -1.2, 0, 0})},
                  {"angle", Tensor({4}, {0.3, 0.2, -1, 0.1})},
                  {"omega", Tensor({4}, {0.1, -0.2, 2, 0})},
                  {"half_size", Tensor({4, 2}, {0.15, 0.04, 0.14, 0.05, 0.06, 0.05, 0.1, 0.1})},
                  {"density", random.Uniform({4}, 20, 50)},
                  {"pinned", Tensor({4}, {0, 0, 0, 1})},
                  {"links", Tensor({3, 2}, {0, 1, 2, 3, 1, 2})},
                  {"anchor_a", Tensor({3, 2}, {0.15, 0, 0.02, 0.01, 0.1, -0.02})},
                  {"anchor_b", Tensor({3, 2}, {-0.1586, 0.0061, -0.03, 0.02, 0.01, 0.03})},
                  {"rest_length", Tensor({3}, {0.1, 0.5, 0.45})},
                  {"stiffness", Tensor(30)},
                  {"actuation_gain", Tensor(0.2)},
                  {"motor_torque", Tensor(0.05)},
                  {"is_joint", Tensor({3}, {1, 0, 0})},
                  {"gravity", Tensor({2}, {0.5, -9.8})},
                  {"damping", Tensor(0.5)},
                  {"ground_height", Tensor(0.1)},
                  {"friction", Tensor(0.3)},
                  {"restitution", Tensor(0.4)}};
  AddSampleControl(scene, 3, 26, random);
  return {scene};
}

}  // namespace pullback::rigid
