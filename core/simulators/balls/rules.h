#ifndef PULLBACK_CORE_SIMULATORS_BALLS_RULES_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_RULES_H_

#include <vector>

#include "absl/status/status.h"
#include "core/rollout/report.h"
#include "core/scene/problem.h"
#include "core/simulators/balls/layout.h"

namespace pullback::balls {

Settings SettingsOf(const Problem& problem);

// What the schema cannot state. A member that breaks a rule by itself fails alone.
absl::Status CheckRules(Problem& problem);

// Of inputs that the contact model ignores, and of a penalty that is too stiff for the step.
std::vector<Warning> WarningsOf(const Problem& problem, const Settings& settings);

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_RULES_H_
