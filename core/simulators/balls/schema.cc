#include "core/simulators/balls/schema.h"

#include <array>
#include <string>

#include "core/base/random.h"
#include "core/events/event_scene.h"
#include "core/events/event_simulator.h"
#include "core/simulators/balls/layout.h"

namespace pullback::balls {

Schema MakeSchema() {
  Schema schema{
      .name = "balls",
      .help = "Spheres among walls and pegs, with exact impacts or one of four approximate contact models.",
      .devices = {"cpu", "cuda"},
      .settings = events::EventSettings(),
      .axes = {
          {"N", {1, 1024}}, {"D", {2, 3}}, {"W", {0, 1024}, 0}, {"P", {0, 1 << 16}, 0}, {"2", {2, 2}, 2}}};
  // clang-format off
  schema.settings.insert(schema.settings.end(), {
      // In the order of Model.
      {.name = "contact", .type = SettingType::kChoice, .default_value = std::string("exact"),
       .choices = {"exact", "toi", "grid", "soft", "relaxed"},
       .help = "The contact model. All but exact take dt for a time step."},
      {.name = "max_impacts", .type = SettingType::kInteger, .default_value = double{events::kMostEvents},
       .range = {0, events::kMostEvents},
       .help = "The balls are frozen at the next contact after this many impacts. The default sets no limit."},
      {.name = "logged_impacts", .type = SettingType::kInteger, .default_value = 16.0, .range = {0, 1e6},
       .help = "How many of the first impacts impact_time and impact_pair hold."},
      {.name = "settle_speed", .type = SettingType::kReal, .default_value = 1e-4, .range = kNotNegative,
       .unit = "length/time", .help = "A ball that is pressed on something settles there under this normal speed."},
      AllowUnstableSetting(),
  });
  schema.inputs = {
      {.name = "x", .leading = {"N"}, .own = {"D"}, .default_kind = Default::kRequired, .state = true,
       .unit = "length", .help = "The centres."},
      {.name = "v", .leading = {"N"}, .own = {"D"}, .state = true, .unit = "length/time", .help = "Velocities."},
      {.name = "impacts", .state = true, .frameless = true, .integer = true, .range = {0, events::kMostEvents},
       .help = "The number of impacts so far."},
      {.name = "status", .state = true, .frameless = true, .integer = true, .range = {kRunning, kHeld},
       .help = "0: running. 1: frozen after max_impacts. 2: frozen from the start; no run sets it."},
      {.name = "radius", .leading = {"N"}, .default_kind = Default::kRequired, .range = kPositive, .unit = "length",
       .help = "Each ball's radius."},
      {.name = "mass", .leading = {"N"}, .default_number = 1, .range = kPositive, .unit = "mass", .help = "Each ball's mass."},
      {.name = "force", .leading = {"steps", "N"}, .own = {"D"}, .unit = "force", .help = "Constant through a step."},
      {.name = "gravity", .own = {"D"}, .unit = "length/time^2", .help = "The acceleration of free fall."},
      {.name = "restitution", .default_number = 1, .range = kNotNegative,
       .help = "The share of the normal speed that an impact gives back. Soft and relaxed contacts have none."},
      {.name = "friction", .range = kNotNegative, .help = "The Coulomb coefficient. Relaxed contact has none."},
      {.name = "wall_normal", .leading = {"W"}, .own = {"D"}, .default_kind = Default::kRequiredIfAny,
       .help = "Points to the balls' side of each wall. Its length does not matter."},
      {.name = "wall_offset", .leading = {"W"}, .unit = "length", .help = "A wall keeps n . x >= offset + radius."},
      {.name = "peg_position", .leading = {"P"}, .own = {"D"}, .unit = "length", .help = "The centres of fixed spheres."},
      {.name = "peg_radius", .leading = {"P"}, .default_kind = Default::kRequiredIfAny, .range = kPositive,
       .unit = "length", .help = "Their radii."},
      {.name = "contact_stiffness", .range = kNotNegative, .unit = "force/length",
       .help = "The penalty's spring. Required with soft contact."},
      {.name = "contact_damping", .range = kNotNegative, .unit = "force*time/length", .help = "The penalty's damper."},
      {.name = "kappa", .range = kNotNegative, .unit = "length*impulse",
       .help = "Gap times impulse, at every contact and step. Required with relaxed contact."},
  };
  schema.further_outputs = {
      {.name = "impact_time", .axes = {"logged_impacts"}, .frameless = true, .unit = "time",
       .help = "The time of each impact, padded with zeros.", .counted_by = "impacts"},
      {.name = "impact_pair", .axes = {"logged_impacts", "2"}, .frameless = true, .integer = true,
       .help = "Its ball, and what that met: a ball, N + a peg, or N + P + a wall.", .counted_by = "impacts"},
  };
  // clang-format on
  return schema;
}

// In 2D and 3D, three balls meet each other, a peg and two walls under each model. Further apart and
// with a low restitution, they settle on the sloping floor, and slide, turn and rest.
std::vector<Scene> MakeSampleScenes() {
  constexpr int64_t kSteps = 12;
  Random random(9);
  std::vector<Scene> scenes;
  for (const int64_t dimensions : {2, 3}) {
    const auto rows = [&](const std::vector<std::array<double, 3>>& vectors) {
      std::vector<double> values;
      for (const auto& vector : vectors)
        values.insert(values.end(), vector.begin(), vector.begin() + dimensions);
      return Tensor({std::ssize(vectors), dimensions}, values);
    };
    Scene scene;
    scene.simulator = "balls";
    scene.settings = {{"steps", double{kSteps}}, {"dt", 0.05}, {"settle_speed", 0.02}};
    scene.inputs = {
        {"x", rows({{0, 0.3, 0.02}, {0.45, 0.32, 0}, {-0.5, 0.15, 0.05}})},
        {"v", rows({{2, 0.1, 0.05}, {0, 0.2, 0.1}, {-1.5, -0.5, 0.1}})},
        {"radius", Tensor({3}, {0.1, 0.12, 0.09})},
        {"mass", Tensor({3}, {2, 1, 1.5})},
        {"force", random.Normal({kSteps, 3, dimensions}, 0, 0.2)},
        {"gravity", rows({{0.2, -3, 0.1}}).Reshaped({dimensions})},
        {"restitution", Tensor(0.8)},
        {"friction", Tensor(0.1)},
        {"wall_normal", rows({{0.05, 1, 0.02}, {2, 0.2, 0.1}})},
        {"wall_offset", Tensor({2}, {-0.02, -0.85})},
        {"peg_position", rows({{1, 0.22, 0.03}})},
        {"peg_radius", Tensor(0.15)},
    };
    const auto add = [&](const SceneValues& changes) {
      scenes.push_back(scene);
      scenes.back().Apply(changes);
    };
    const auto model = [](const char* name) { return ValueMap{{"contact", std::string(name)}}; };
    add({});
    add({{{"dt", 0.2}},
         {{"x", rows({{-0.3, 0.3, 0.02}, {1.6, 0.32, 0}, {2.4, 0.15, 0.05}})},
          {"v", rows({{-1.5, 0.1, 0.05}, {-0.3, 0.2, 0.1}, {1, -0.5, 0.1}})},
          {"restitution", Tensor(0.3)},
          // In space, a slide that stops takes a GPU's thread a second.
          {"friction", Tensor(dimensions == 2 ? 0.2 : 0.1)}}});
    add({model(dimensions == 2 ? "toi" : "grid")});
    scene.inputs.erase("restitution");
    add({model("soft"), {{"contact_stiffness", Tensor(300)}, {"contact_damping", Tensor(2)}}});
    scene.inputs.erase("friction");
    add({model("relaxed"), {{"kappa", Tensor(1e-3)}}});
  }
  return scenes;
}

}  // namespace pullback::balls
