#ifndef PULLBACK_CORE_EVENTS_FINDINGS_H_
#define PULLBACK_CORE_EVENTS_FINDINGS_H_

// Puts what the kernels of a simulator with events have noted into words.

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/events/event_scene.h"
#include "core/rollout/report.h"
#include "core/scene/problem.h"

namespace pullback::events {

// `findings` are by member, and then by body. `body_name` is empty if a member is one body.
Report Summarize(const Problem& problem, const std::string& body_name, std::span<const Findings> findings,
                 const std::vector<absl::Status>& member_statuses);

// The error for a fault word that is not 0. `stable_dt` is the cure for an unstable step.
absl::Status DescribeFault(const Problem& problem, const std::string& body_name, Mode mode, uint64_t word,
                           double stable_dt);

// The word's time for `step`. Steps that are run again in a VJP have been checked, so there it runs
// backwards.
inline uint64_t FaultTime(const Problem& problem, Mode mode, int64_t step) {
  return mode == Mode::kVjp ? problem.steps() - 1 - step : step;
}

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_FINDINGS_H_
