// One step of mpm: control, particles to grid, the grid's update, and grid to particles.

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/simulators/mpm/material.h"
#include "core/simulators/mpm/schema.h"
#include "core/simulators/mpm/step_limit.h"
#include "core/step/control.h"
#include "core/step/staged_simulator.h"
#include "mpm/specs.h"

namespace pullback::mpm {
namespace {

constexpr int64_t kLargestGridInSpace = 512;

int64_t SensorCount(const Problem& problem) { return 2 * problem.sizes.at("D"); }

void SetGrid(StepBuilder& step) {
  const Problem& problem = step.problem();
  const int dimensions = static_cast<int>(problem.sizes.at("D"));
  // Dropping a node of weight w costs the gradient about √w, so the share must be under the precision
  // squared.
  const double empty_share = problem.dtype() == DType::kFloat32 ? 1e-10 : 1e-20;
  // A particle at a 64th of this speed crosses the whole box in one step.
  const double top_speed = 64 / problem.Number("dt");
  std::vector<double> empty_mass;
  std::vector<double> bounds;
  for (int64_t member = 0; member < problem.members; ++member) {
    const auto [lightest, heaviest] = std::ranges::minmax(problem.inputs.at("mass").OfMember(member));
    empty_mass.push_back(empty_share * lightest);
    for (int c = 0; c < kNodeComponents; ++c) bounds.push_back(heaviest * (c < dimensions ? top_speed : 1));
  }
  step.SetTable("empty_mass", Tensor({problem.members}, empty_mass), true);
  step.SetGrid(dimensions, static_cast<int>(problem.Count("grid")) + 1, problem.sizes.at("N"),
               Tensor({problem.members, kNodeComponents}, bounds));
}

class Mpm : public StagedSimulator {
 public:
  Mpm() : StagedSimulator(MakeSchema()) {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }
  absl::Status Check(Problem& problem) const override {
    if (problem.sizes.at("D") == 3 && problem.Count("grid") > kLargestGridInSpace) {
      return InvalidValue("settings.grid", problem.Number("grid"),
                          absl::StrCat("must be at most ", kLargestGridInSpace, " in three dimensions"));
    }
    return CheckControl(problem, SensorCount(problem));
  }

  InertInputs FindInertInputs(const Problem& problem) const override {
    const std::string why =
        problem.inputs.at("actuator").given ? "" : "there is no inputs.actuator; give one";
    InertInputs inert = InertControl(problem, why);
    if (!why.empty()) inert.insert({{"muscle_direction", {why}}, {"muscle_strength", {why}}});
    if (problem.Choice("walls") == "sticky")
      inert["friction"] = {"settings.walls is sticky; set that to separating"};
    const BoundInput& material = problem.inputs.at("material");
    if (!material.batched && material.values.IsWithin(kLiquid, kLiquid))
      inert["lame_mu"] = {"inputs.material makes every particle a liquid", InertInput::kNever};
    return inert;
  }

  const StepLimit* StepLimitOf(const Problem& /*problem*/) const override { return &WaveStepLimit(); }

 private:
  void BuildStep(StepBuilder& step) const override {
    const Problem& problem = step.problem();
    const int64_t particles = problem.sizes.at("N");
    step.SetConstant("dx", 1 / problem.Number("grid"));
    step.SetConstant("sticky", problem.Choice("walls") == "sticky" ? 1 : 0);
    SetGrid(step);
    step.SortBy("x");
    const bool plane = problem.sizes.at("D") == 2;

    if (ControlReadsSensors(problem)) {
      step.Run(plane ? Moments2dSpec() : Moments3dSpec(), particles, "particle");
      step.Total("moments", "total_moments");
      step.Run(plane ? Sensors2dSpec() : Sensors3dSpec(), 1, "body");
    }
    if (problem.sizes.at("A") > 0) {
      BuildControl(step, SensorCount(problem));
      step.Spread("control", "actuator", "activation");
    } else {
      step.SetTable("activation", Tensor(0));
    }
    step.Run(plane ? ParticleToGrid2dSpec() : ParticleToGrid3dSpec(), particles, "particle");
    step.RunOnGrid(plane ? UpdateGrid2dSpec() : UpdateGrid3dSpec());
    step.Run(plane ? GridToParticle2dSpec() : GridToParticle3dSpec(), particles, "particle");
  }
};

}  // namespace

const Simulator& Get() {
  static const Mpm kSimulator;
  return kSimulator;
}

}  // namespace pullback::mpm
