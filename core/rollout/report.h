#ifndef PULLBACK_CORE_ROLLOUT_REPORT_H_
#define PULLBACK_CORE_ROLLOUT_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pullback {

// A reason to doubt a result or its gradient. docs/events.md lists the reasons.
struct Warning {
  std::string reason;
  std::string message;  // Names the first place where it applies.
  int64_t member = 0;
  int64_t count = 1;             // Of the particles or members that it applies to.
  std::vector<int64_t> members;  // Those whose events it is about. Empty if it is about the scene.
};

// What a rollout met, over all members that did not fail.
struct Report {
  std::optional<int64_t> events;
  std::optional<double> smallest_approach_speed;
  std::vector<Warning> warnings;
  int64_t steps = 0;  // With dt, if the scene gave a duration.
  double dt = 0;
  double accuracy = 0;       // Of results from an adaptive solver, as a share of 1 + their size.
  uint64_t event_order = 0;  // A hash of which events happened, and in what order.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_REPORT_H_
