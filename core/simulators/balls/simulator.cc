#include <vector>

#include "absl/strings/str_cat.h"
#include "core/events/event_simulator.h"
#include "core/simulators/balls/rules.h"
#include "core/simulators/balls/schema.h"

namespace pullback::balls {
namespace {

using events::EventPlan;

class Balls : public events::EventSimulator {
 public:
  Balls() : EventSimulator(MakeSchema()) {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }
  absl::Status Check(Problem& problem) const override { return CheckRules(problem); }

  InertInputs FindInertInputs(const Problem& problem) const override {
    const auto model = problem.Chosen<Model>("contact");
    const std::string why = "settings.contact is " + problem.Choice("contact") + "; set that to ";
    InertInputs inert;
    if (model == kRelaxed) inert["friction"] = {why + "another model"};
    if (model == kRelaxed || model == kSoft) inert["restitution"] = {why + "exact, toi or grid"};
    if (model != kRelaxed) inert["kappa"] = {why + "relaxed"};
    if (model != kSoft)
      inert.insert({{"contact_stiffness", {why + "soft"}}, {"contact_damping", {why + "soft"}}});
    return inert;
  }

 private:
  EventPlan Plan(const Problem& problem) const override {
    using Array = EventPlan::Array;
    const Settings settings = SettingsOf(problem);
    const int dimensions = static_cast<int>(settings.dimensions);
    EventPlan plan{.kernel = absl::StrCat("balls.step_", dimensions, "d"),
                   .state = {{"x", 0, 2 * settings.dimensions},
                             {"v", dimensions, 2 * settings.dimensions},
                             {"impacts", settings.impacts_slot()},
                             {"status", settings.status_slot()}},
                   .stored_size = settings.time_slot(),
                   .width = settings.width(),
                   .work_size = settings.engine_size() + settings.model_size(),
                   .usual_segments = settings.model == kRelaxed ? 2 * problem.steps() : 16,
                   .body_work = 8 * settings.balls + settings.contacts()};
    plan.SetArray(kRadius, {"radius"});
    plan.SetArray(kMass, {"mass"});
    plan.SetArray(kForce, {"force", Array::kInput, dimensions});
    plan.SetArray(kGravity, {"gravity", Array::kInput, dimensions});
    plan.SetArray(kRestitution, {"restitution"});
    plan.SetArray(kFriction, {"friction"});
    plan.SetArray(kWallNormal, {"wall_normal", Array::kInput, dimensions});
    plan.SetArray(kWallOffset, {"wall_offset"});
    plan.SetArray(kPegPosition, {"peg_position", Array::kInput, dimensions});
    plan.SetArray(kPegRadius, {"peg_radius"});
    plan.SetArray(kContactStiffness, {"contact_stiffness"});
    plan.SetArray(kContactDamping, {"contact_damping"});
    plan.SetArray(kKappa, {"kappa"});
    plan.SetArray(kImpactTime, {"impact_time", Array::kLog});
    plan.SetArray(kImpactPair, {"impact_pair", Array::kLog, 2});
    if (settings.model != kExact)
      plan.most_segments = settings.model == kRelaxed ? 3 : 1 + settings.contacts();
    if (settings.model == kSoft) {
      plan.warnings = StiffnessWarnings(problem);
      plan.stable_dt = StableDt(problem);
    }
    plan.SetSettings(settings);
    return plan;
  }
};

}  // namespace

const Simulator& Get() {
  static const Balls kSimulator;
  return kSimulator;
}

}  // namespace pullback::balls
