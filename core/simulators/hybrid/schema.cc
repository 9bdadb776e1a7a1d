#include "core/simulators/hybrid/schema.h"

#include <string>

#include "core/events/event_simulator.h"
#include "core/simulators/hybrid/dynamics.h"

namespace pullback::hybrid {

Schema MakeSchema() {
  Schema schema{
      .name = "hybrid",
      .help =
          "Your own differential equations and events. The model's states and parameters are scalar inputs.",
      .devices = {"cpu"},
      .takes_model = true,
      .settings = events::EventSettings()};
  // clang-format off
  schema.settings.insert(schema.settings.end(), {
      {.name = "solver", .type = SettingType::kChoice, .default_value = std::string("tsit5"),
       .choices = {"tsit5", "bosh3", "heun"}, .help = "The adaptive Runge-Kutta pair, of order 5, 3 or 2."},
      {.name = "tolerance", .type = SettingType::kReal, .default_value = 1e-8, .range = {1e-15, 1},
       .help = "The error that a solver's step may make, as a share of each state's own size."},
      {.name = "absolute_tolerance", .type = SettingType::kReal, .default_value = 0.0, .range = kNotNegative,
       .help = "A further error that a step may make in any state. It saves steps where states decay to nothing."},
      {.name = "max_events", .type = SettingType::kInteger, .default_value = double{events::kMostEvents},
       .range = {0, events::kMostEvents},
       .help = "The state is frozen at the next event after this many. The default sets no limit."},
      {.name = "logged_events", .type = SettingType::kInteger, .default_value = 16.0, .range = {0, 1e6},
       .help = "How many of the first events event_time and event_index hold."},
  });
  schema.inputs = {
      {.name = "events", .state = true, .frameless = true, .integer = true, .range = {0, events::kMostEvents},
       .help = "The number of events so far."},
      {.name = "status", .state = true, .frameless = true, .integer = true, .range = {kRunning, kHeld},
       .help = "0: running. Frozen: 1, after max_events; 2, by an event with `stop`; 3, from the start, which no run sets."},
  };
  schema.further_outputs = {
      {.name = "event_time", .axes = {"logged_events"}, .frameless = true, .unit = "time",
       .help = "The time of each event, padded with zeros.", .counted_by = "events"},
      {.name = "event_index", .axes = {"logged_events"}, .frameless = true, .integer = true,
       .help = "Its place in the model's list of events.", .counted_by = "events"},
  };
  // clang-format on
  return schema;
}

// A driven pendulum strikes a moving stop, under a drag that switches, until a timed event ends the run.
std::vector<Scene> MakeSampleScenes() {
  const auto text = [](const char* expression) { return Value(std::string(expression)); };
  Scene scene;
  scene.simulator = "hybrid";
  scene.settings = {{"steps", 9.0}, {"dt", 0.25}, {"tolerance", 1e-11}};
  scene.model = {
      {"state", std::vector<Value>{text("angle"), text("rate")}},
      {"let", ValueMap{{"pull", text("9.81 / length * sin(angle)")}}},
      {"flow", ValueMap{{"angle", text("rate")},
                        {"rate", text("-pull - if(angle > 0.3, drag, 0) * rate + drive * cos(2 * t)")}}},
      {"events", std::vector<Value>{ValueMap{{"when", text("angle + 0.2 - 0.05 * t")},
                                             {"direction", text("falling")},
                                             {"set", ValueMap{{"rate", text("-e * rate + 0.1 * t")}}}},
                                    ValueMap{{"when", text("t - end")}, {"stop", true}}}},
  };
  scene.inputs = {{"angle", Tensor(1)},  {"rate", Tensor(0.1)},  {"length", Tensor(0.8)},
                  {"drag", Tensor(0.3)}, {"drive", Tensor(0.5)}, {"e", Tensor(0.85)},
                  {"end", Tensor(2.1)}};
  return {scene};
}

}  // namespace pullback::hybrid
