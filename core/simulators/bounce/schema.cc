#include "core/simulators/bounce/schema.h"

#include <algorithm>
#include <string>

#include "core/base/random.h"
#include "core/events/event_scene.h"
#include "core/events/event_simulator.h"
#include "core/simulators/bounce/layout.h"

namespace pullback::bounce {
namespace {

constexpr double kMostLogged = 1e6;

}  // namespace

Schema MakeSchema() {
  Schema schema{
      .name = "bounce",
      .help = "Independent particles that bounce, settle and slide on bumpy terrain, with exact impacts.",
      .devices = {"cpu", "cuda"},
      .settings = events::EventSettings(),
      .axes = {
          {"N", {1, 1 << 24}}, {"D", {2, 3}}, {"K", {0, 1 << 16}, 0}, {.name = "D-1", .one_less_than = "D"}}};
  // clang-format off
  schema.settings.insert(schema.settings.end(), {
      {.name = "max_impacts", .type = SettingType::kInteger, .default_value = double{events::kMostEvents},
       .range = {0, events::kMostEvents},
       .help = "A particle is frozen at the next crossing after this many impacts. The default sets no limit."},
      {.name = "logged_impacts", .type = SettingType::kInteger, .default_value = 16.0, .range = {0, kMostLogged},
       .help = "How many of the first impacts impact_time and impact_x hold. A max_impacts takes the default's place."},
      {.name = "settle_speed", .type = SettingType::kReal, .default_value = 1e-4, .range = kNotNegative,
       .unit = "length/time", .help = "A particle settles if it leaves an impact with less normal speed."},
      {.name = "on_settle", .type = SettingType::kChoice, .default_value = std::string("slide"),
       .choices = {"stop", "slide"}, .help = "Whether it is then frozen, or slides with Coulomb friction."},
  });
  schema.inputs = {
      {.name = "x", .leading = {"N"}, .own = {"D"}, .default_kind = Default::kRequired, .state = true,
       .unit = "length", .help = "Positions, on or over the terrain. Axis 1 is up."},
      {.name = "v", .leading = {"N"}, .own = {"D"}, .state = true, .unit = "length/time", .help = "Velocities."},
      {.name = "impacts", .leading = {"N"}, .state = true, .frameless = true, .integer = true,
       .range = {0, events::kMostEvents}, .help = "The number of impacts so far."},
      {.name = "status", .leading = {"N"}, .state = true, .frameless = true, .integer = true,
       .range = {kRunning, kSettled}, .help = "0: running. 1: frozen after max_impacts. 2: frozen on settling."},
      {.name = "restitution", .leading = {"N"}, .default_kind = Default::kRequired, .range = kNotNegative,
       .help = "The share of the normal speed that an impact gives back."},
      {.name = "tangential_loss", .leading = {"N"}, .range = {0, 1},
       .help = "The share of the tangential velocity that an impact takes."},
      {.name = "friction", .leading = {"N"}, .range = kNotNegative, .help = "The Coulomb coefficient."},
      {.name = "drag", .leading = {"N"}, .range = kNotNegative, .unit = "1/time",
       .help = "The acceleration is gravity - drag * v."},
      {.name = "gravity", .own = {"D"}, .unit = "length/time^2", .help = "The acceleration of free fall."},
      {.name = "ground_height", .unit = "length", .help = "The terrain's height far from any bump."},
      {.name = "bump_height", .leading = {"K"}, .unit = "length", .help = "Each Gaussian bump's height; negative for a hollow."},
      {.name = "bump_center", .leading = {"K"}, .own = {"D-1"}, .unit = "length", .help = "Its horizontal position."},
      {.name = "bump_width", .leading = {"K"}, .default_kind = Default::kRequiredIfAny, .range = kPositive, .unit = "length",
       .help = "Its standard deviation."},
  };
  schema.further_outputs = {
      {.name = "impact_time", .axes = {"N", "logged_impacts"}, .frameless = true, .unit = "time",
       .help = "The time of each impact, padded with zeros.", .counted_by = "impacts"},
      {.name = "impact_x", .axes = {"N", "logged_impacts", "D"}, .frameless = true, .unit = "length",
       .help = "The place of each impact, padded with zeros.", .counted_by = "impacts"},
  };
  // clang-format on
  return schema;
}

Schema LoggingUpTo(Schema schema, double max_impacts) {
  std::ranges::find(schema.settings, "logged_impacts", &SettingSpec::name)->default_value =
      std::min(max_impacts, kMostLogged);
  return schema;
}

// In 2D and 3D, particles bounce on, run out of impacts, and settle to stop or to slide, turn and rest.
std::vector<Scene> MakeSampleScenes() {
  Random random(5);
  std::vector<Scene> scenes;
  for (const int64_t dimensions : {2, 3}) {
    const auto vector = [&](double x, double y, double z) {
      return dimensions == 2 ? Tensor({2}, {x, y}) : Tensor({3}, {x, y, z});
    };
    Scene scene;
    scene.simulator = "bounce";
    scene.settings = {{"steps", 9.0}, {"dt", 0.25}, {"max_impacts", 5.0}, {"settle_speed", 0.05}};
    scene.inputs = {
        {"x", random.Uniform({4, dimensions}, 0.6, 0.9)},
        {"v", vector(1.2, 0.3, 0.2)},
        {"restitution", Tensor({4}, {0.85, 0.6, 0.2, 0.1})},
        {"tangential_loss", Tensor(0.05)},
        {"friction", Tensor({4}, {0.05, 0.1, 0.04, 0.4})},
        {"drag", Tensor({4}, {0.1, 2, 0.3, 0.2})},
        {"gravity", vector(-0.2, -9.8, 0.1)},
        {"ground_height", Tensor(0.02)},
        {"bump_height", Tensor({5}, {0.1, -0.15, 0.2, 0.05, 0.08})},
        {"bump_center", random.Uniform({5, dimensions - 1}, 0.5, 2.5)},
        {"bump_width", random.Uniform({5}, 0.4, 0.6)},
    };
    scene.settings["on_settle"] = std::string("stop");
    scenes.push_back(scene);
    scene.settings["on_settle"] = std::string("slide");
    scenes.push_back(scene);
  }
  return scenes;
}

}  // namespace pullback::bounce
