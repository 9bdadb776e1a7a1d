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

// For soft contact: whether a contact may take too few steps to be accurate, and a shorter dt that is stable
// for every member, however the balls are packed.
std::vector<Warning> StiffnessWarnings(const Problem& problem);
double StableDt(const Problem& problem);

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_RULES_H_
