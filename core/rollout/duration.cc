#include "core/rollout/duration.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

// So that most counts of evenly spaced frames fall on steps.
constexpr double kStepsMultiple = 60;

absl::StatusOr<double> StableSteps(const Simulator& simulator, Scene scene, double duration,
                                   const AdmitNumbers& admit) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Schema> schema, simulator.SchemaOf(scene));
  // An input for each step has a length that is yet to be found.
  for (TensorMap* const tensors : {&scene.inputs, &scene.batch}) {
    std::erase_if(*tensors, [&](const auto& entry) {
      const InputSpec* const spec = schema->FindInput(entry.first);
      return spec != nullptr && !spec->leading.empty() && spec->leading[0] == "steps" &&
             entry.second.shape().size() ==
                 spec->leading.size() + spec->own.size() + (tensors == &scene.batch ? 1 : 0);
    });
  }
  ASSIGN_OR_RETURN(Problem problem, BindToSchema(schema, scene, admit));
  RETURN_IF_ERROR(simulator.CheckInputs(problem));
  const StepLimit* const limit = simulator.StepLimitOf(problem);
  if (limit == nullptr)
    return MissingField("settings.dt", ", or `steps`, beside the `duration` of a program");
  double dt = duration;
  for (int64_t member = 0; member < problem.members; ++member)
    dt = std::min(dt, limit->UsualDt(problem, member));
  return kStepsMultiple * std::ceil(duration / dt / kStepsMultiple);
}

}  // namespace

bool HasDuration(const Schema& schema, const Scene& scene) {
  const auto given = scene.settings.find("duration");
  const auto is_duration = [](const SettingSpec& spec) {
    return spec.name == "duration" && spec.is_optional() && spec.type == SettingType::kReal;
  };
  return given != scene.settings.end() && !std::holds_alternative<std::monostate>(given->second) &&
         std::ranges::count(schema.settings, "dt", &SettingSpec::name) > 0 &&
         std::ranges::any_of(schema.settings, is_duration);
}

absl::Status ChooseSteps(const Simulator& simulator, Scene& scene, const AdmitNumbers& admit) {
  if (!scene.settings.contains("duration")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::shared_ptr<const Schema> schema, simulator.SchemaOf(scene));
  scene.has_duration = HasDuration(*schema, scene);
  if (!scene.has_duration) return absl::OkStatus();
  const bool has_steps = scene.settings.contains("steps");
  const bool has_dt = scene.settings.contains("dt");
  Scene probe = scene;
  probe.settings.insert({{"steps", 1.0}, {"dt", 1.0}});
  ASSIGN_OR_RETURN(const ValueMap settings, BindSettings(*schema, probe.settings));
  const auto number = [&](const char* name) { return std::get<double>(settings.at(name)); };
  const double duration = number("duration");
  if (duration <= 0) return InvalidValue("settings.duration", duration, kPositive.Rule());
  double steps = number("steps");
  if (steps == 0) return InvalidValue("settings.steps", 0, "must be at least 1 with a `duration`");
  if (has_steps && has_dt) {
    if (std::abs(steps * number("dt") - duration) <= 1e-9 * duration) return absl::OkStatus();
    return InvalidValue("settings.duration", duration,
                        "that is not `steps` times `dt`; leave one of them out");
  }
  if (has_dt) {
    steps = std::ceil(duration / number("dt") * (1 - 1e-12));
  } else if (!has_steps) {
    ASSIGN_OR_RETURN(steps, StableSteps(simulator, std::move(probe), duration, admit));
  }
  const double most = std::ranges::find(schema->settings, "steps", &SettingSpec::name)->range.max;
  if (!(steps <= most))
    return InvalidValue("settings.duration", duration,
                        absl::StrCat("that takes ", steps, " steps, and the limit is ", most));
  scene.settings["steps"] = steps;
  scene.settings["dt"] = duration / steps;
  return absl::OkStatus();
}

void ReportSteps(const Problem& problem, Report& report) {
  if (!problem.has_duration) return;
  report.steps = problem.steps();
  report.dt = problem.Number("dt");
}

}  // namespace pullback
