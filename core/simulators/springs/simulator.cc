#include "core/program/simulator.h"

#include <string>
#include <vector>

#include "core/base/errors.h"
#include "core/scene/control.h"
#include "core/scene/links.h"
#include "core/simulators/springs/choices.h"
#include "core/simulators/springs/hinges.h"
#include "core/simulators/springs/samples.h"
#include "core/simulators/springs/step_limit.h"
#include "springs/source.h"

namespace pullback::springs {
namespace {

bool IsExplicit(const Problem& problem) {
  return problem.Chosen<Integrator>("integrator") == kSymplecticEuler;
}

class Springs : public program::BuiltIn {
 public:
  Springs()
      : BuiltIn("springs", kSource, "a smaller dt or an implicit integrator may keep the springs stable") {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }

  absl::Status Check(Problem& problem) const override {
    const auto ground = problem.Chosen<Ground>("ground");
    if (ground >= kSticky && !IsExplicit(problem)) {
      return Violates(reason::kInvalidValue, "settings.ground", problem.Choice("ground"),
                      "must be none or soft with the integrator " + problem.Choice("integrator"));
    }
    if (problem.inputs.contains("tool_shape") && !IsExplicit(problem)) {
      return Violates(reason::kInvalidValue, "settings.integrator", problem.Choice("integrator"),
                      "must be symplectic_euler with tools");
    }
    if (ground == kSoft && !problem.inputs.at("ground_stiffness").given)
      return MissingField("inputs.ground_stiffness", " with a soft ground");
    RETURN_IF_ERROR(CheckEnds(problem, "edges", problem.sizes.at("N"), "node"));
    RETURN_IF_ERROR(CheckHinges(problem));
    if (!IsExplicit(problem)) RETURN_IF_ERROR(CheckSharedHinges(problem));
    return BuiltIn::Check(problem);
  }

  InertInputs FindInertInputs(const Problem& problem) const override {
    InertInputs inert = InertControl(problem, problem.inputs.at("actuation_gain").given
                                                  ? ""
                                                  : "there is no inputs.actuation_gain; give one");
    const auto ground = problem.Chosen<Ground>("ground");
    const std::string why = "settings.ground is " + problem.Choice("ground") + "; set that to ";
    if (ground == kNoGround) inert["ground_height"] = {why + "coulomb, sticky or soft", InertInput::kAlways};
    if (ground != kCoulomb && ground != kSoft) inert["friction"] = {why + "coulomb or soft"};
    if (ground != kCoulomb) inert["restitution"] = {why + "coulomb"};
    if (ground != kSoft) inert["ground_stiffness"] = {why + "soft"};
    for (const char* name : {"hinge_weights", "rest_bend", "bending_stiffness"}) {
      if (problem.sizes.at("H") == 0)
        inert[name] = {"there are no inputs.hinges; give some, or a cloth in 3D"};
    }
    return inert;
  }

  const StepLimit* StepLimitOf(const Problem& problem) const override {
    return IsExplicit(problem) ? &ExplicitStepLimit() : nullptr;
  }
};

}  // namespace

const Simulator& Get() {
  static const Springs kSimulator;
  return kSimulator;
}

}  // namespace pullback::springs
