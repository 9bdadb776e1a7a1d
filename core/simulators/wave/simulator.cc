#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/random.h"
#include "core/simulators/wave/stepper.h"

namespace pullback::wave {
namespace {

Schema MakeSchema() {
  Schema schema{.name = "wave",
                .help = "Waves on a height field, and the view of a picture through them.",
                .devices = {"cpu", "cuda"},
                .settings = TimeSettings(),
                .axes = {{"H", {1, 8192}}, {"W", {1, 8192}}}};
  // clang-format off
  schema.settings.push_back({.name = "dx", .type = SettingType::kReal, .range = {1e-18, 1e18}, .unit = "length",
                             .help = "The size of a cell."});
  schema.inputs = {
      {.name = "height", .leading = {"H", "W"}, .default_kind = Default::kRequired, .state = true,
       .unit = "length", .help = "The surface. It is 0 outside the grid."},
      {.name = "previous_height", .leading = {"H", "W"}, .default_kind = Default::kSameAs, .follows = "height",
       .state = true, .unit = "length", .help = "The surface a step earlier. By default it starts at rest."},
      {.name = "speed", .leading = {"H", "W"}, .default_kind = Default::kRequired, .range = kNotNegative,
       .unit = "length/time", .help = "The speed of waves in each cell."},
      {.name = "damping", .range = kNotNegative, .unit = "length", .help = "Viscosity over speed. Short waves fade first."},
      {.name = "bottom", .leading = {"H", "W"}, .own = {"3"}, .default_kind = Default::kAbsent,
       .help = "The picture under the surface, in red, green and blue."},
      {.name = "refraction", .default_kind = Default::kAbsent, .unit = "cells",
       .help = "How far a slope of 1 shifts the view. Required with bottom."},
  };
  schema.further_outputs = {
      {.name = "image", .axes = {"H", "W", "3"}, .help = "The bottom, if it is given, seen through the surface.",
       .needs = "bottom"},
  };
  // clang-format on
  return schema;
}

absl::Status CheckStability(const Problem& problem, int64_t member) {
  const std::span<const double> speeds = problem.inputs.at("speed").OfMember(member);
  const double damping = problem.inputs.at("damping").OfMember(member)[0];
  const double reach = problem.Number("dx") * std::sqrt(0.5);
  // √(α² + dx²/2) − α, in a form that does not cancel.
  const double most_travel = reach * (reach / (std::hypot(damping, reach) + damping));
  // The limit itself passes, however the caller rounded it.
  const double most_speed = most_travel / problem.Number("dt") * (1 + 1e-14);
  if (!problem.batched && problem.inputs.at("speed").values.IsWithin(0, most_speed)) return absl::OkStatus();
  const double fastest = std::ranges::max(speeds);
  if (fastest <= most_speed) return absl::OkStatus();
  return InvalidValue("settings.dt", problem.Number("dt"),
                      absl::StrCat("must be at most ", NumberText(most_travel / fastest),
                                   " for a stable step, with a top speed of ", NumberText(fastest), " in ",
                                   problem.inputs.at("speed").field));
}

class Wave : public cells::CellSimulator<WaveStepper> {
 public:
  Wave() : CellSimulator(MakeSchema()) {}

  absl::Status Check(Problem& problem) const override {
    const bool has_bottom = problem.inputs.contains("bottom");
    if (has_bottom != problem.inputs.contains("refraction")) {
      return has_bottom ? MissingField("inputs.refraction", " with `bottom`")
                        : MissingField("inputs.bottom", " with `refraction`");
    }
    const bool differ = problem.inputs.at("speed").batched || problem.inputs.at("damping").batched;
    if (!differ) return CheckStability(problem, 0);
    for (int64_t member = 0; member < problem.members; ++member)
      problem.member_statuses[member].Update(CheckStability(problem, member));
    return absl::OkStatus();
  }

  // Rows do not fill their last SIMD batch, and some of the view falls outside the picture.
  std::vector<Scene> SampleScenes() const override {
    Random random(11);
    Scene rendered;
    rendered.simulator = "wave";
    rendered.settings = {{"dt", 0.04}, {"dx", 0.1}, {"steps", 21.0}};
    rendered.inputs = {{"height", random.Normal({7, 19}, 0, 0.1)},
                       {"speed", random.Uniform({7, 19}, 0.5, 1.3)},
                       {"damping", Tensor(0.005)}};
    Scene moving = rendered;
    moving.inputs["previous_height"] = random.Normal({7, 19}, 0, 0.1);
    rendered.inputs["bottom"] = random.Uniform({7, 19, 3}, 0, 1);
    rendered.inputs["refraction"] = Tensor(1.5);
    return {rendered, moving};
  }
};

}  // namespace

const Simulator& Get() {
  static const Wave kSimulator;
  return kSimulator;
}

}  // namespace pullback::wave
