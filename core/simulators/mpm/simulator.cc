#include "core/program/simulator.h"

#include "absl/strings/str_cat.h"
#include "core/scene/control.h"
#include "core/simulators/mpm/samples.h"
#include "core/simulators/mpm/step_limit.h"
#include "mpm/source.h"

namespace pullback::mpm {
namespace {

constexpr int64_t kLargestGridInSpace = 512;

class Mpm : public program::BuiltIn {
 public:
  Mpm() : BuiltIn("mpm", kSource, "try a smaller dt") {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }
  absl::Status Check(Problem& problem) const override {
    if (problem.sizes.at("D") == 3 && problem.Count("grid") > kLargestGridInSpace) {
      return InvalidValue("settings.grid", problem.Number("grid"),
                          absl::StrCat("must be at most ", kLargestGridInSpace, " in three dimensions"));
    }
    return BuiltIn::Check(problem);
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
};

}  // namespace

const Simulator& Get() {
  static const Mpm kSimulator;
  return kSimulator;
}

}  // namespace pullback::mpm
