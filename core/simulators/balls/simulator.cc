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
  const Schema& schema() const override { return schema_; }
  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }
  absl::Status Check(Problem& problem) const override { return CheckRules(problem); }

 private:
  EventPlan Plan(const Problem& problem) const override {
    using Array = EventPlan::Array;
    const Settings settings = SettingsOf(problem);
    const int dimensions = static_cast<int>(settings.dimensions);
    const auto vectors = [&](const char* name) { return Array{name, Array::kInput, dimensions}; };
    EventPlan plan{.kernel = absl::StrCat("balls.step_", dimensions, "d"),
                   .state = {{"x", 0, 2 * settings.dimensions},
                             {"v", dimensions, 2 * settings.dimensions},
                             {"impacts", settings.impacts_slot()},
                             {"status", settings.status_slot()}},
                   .arrays = {{"radius"},
                              {"mass"},
                              vectors("force"),
                              vectors("gravity"),
                              {"restitution"},
                              {"friction"},
                              vectors("wall_normal"),
                              {"wall_offset"},
                              vectors("peg_position"),
                              {"peg_radius"},
                              {"contact_stiffness"},
                              {"contact_damping"},
                              {"kappa"},
                              {"impact_time", Array::kLog},
                              {"impact_pair", Array::kLog, 2}},
                   .stored_size = settings.time_slot(),
                   .width = settings.width(),
                   .work_size = settings.engine_size() + settings.model_size(),
                   .usual_segments = settings.model == kRelaxed ? 2 * problem.steps() : 16,
                   .body_work = 8 * settings.balls + settings.contacts()};
    if (settings.model != kExact)
      plan.most_segments = settings.model == kRelaxed ? 3 : 1 + settings.contacts();
    if (const Tensor& friction = problem.inputs.at("friction").values;
        settings.model == kRelaxed && Dot(friction, friction) > 0) {
      plan.warnings.push_back({"UNUSED_INPUT", "relaxed contact is frictionless, so friction has no effect"});
    }
    plan.SetSettings(settings);
    return plan;
  }

  const Schema schema_ = MakeSchema();
};

}  // namespace

const Simulator& Get() {
  static const Balls kSimulator;
  return kSimulator;
}

}  // namespace pullback::balls
