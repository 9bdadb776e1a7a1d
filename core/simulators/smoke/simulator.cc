#include <vector>

#include "core/base/random.h"
#include "core/simulators/smoke/stepper.h"

namespace pullback::smoke {
namespace {

Schema MakeSchema() {
  Schema schema{.name = "smoke",
                .help = "Smoke in a periodic fluid, by advection and projection.",
                .devices = {"cpu", "cuda"},
                .settings = TimeSettings(),
                .axes = {{"H", {1, 8192}}, {"W", {1, 8192}}}};
  // clang-format off
  schema.settings.push_back({.name = "pressure_iterations", .type = SettingType::kInteger, .default_value = 10.0,
                             .range = {0, 1e5}, .help = "The Jacobi sweeps of each step's projection."});
  schema.inputs = {
      {.name = "density", .leading = {"H", "W"}, .default_kind = Default::kRequired, .state = true,
       .help = "The smoke, which the fluid carries."},
      {.name = "velocity", .leading = {"H", "W"}, .own = {"2"}, .state = true, .unit = "cells/time",
       .help = "The fluid's velocity along axes 0 and 1."},
  };
  // clang-format on
  return schema;
}

class Smoke : public cells::CellSimulator<SmokeStepper> {
 public:
  Smoke() : CellSimulator(MakeSchema()) {}

  absl::Status Check(Problem& /*problem*/) const override { return absl::OkStatus(); }

  // The flow crosses the edges, and the sweeps take one launch, several or none.
  std::vector<Scene> SampleScenes() const override {
    std::vector<Scene> scenes;
    for (const double sweeps : {4.0, 17.0, 0.0}) {
      Random random(5);
      Scene& scene = scenes.emplace_back();
      scene.simulator = "smoke";
      scene.settings = {{"dt", 0.8}, {"steps", 9.0}, {"pressure_iterations", sweeps}};
      scene.inputs = {{"density", random.Uniform({6, 11}, 0, 1)},
                      {"velocity", random.Normal({6, 11, 2}, -0.7, 0.8)}};
    }
    return scenes;
  }
};

}  // namespace

const Simulator& Get() {
  static const Smoke kSimulator;
  return kSimulator;
}

}  // namespace pullback::smoke
