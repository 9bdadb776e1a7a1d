#ifndef PULLBACK_CORE_ROLLOUT_CHECKPOINTS_H_
#define PULLBACK_CORE_ROLLOUT_CHECKPOINTS_H_

// How a tape spends its memory. If every step's state and residuals fit, it keeps them all. Otherwise it
// keeps evenly spaced states, and a VJP recomputes one window of steps at a time. Where the kept states are
// more than a window apart, the VJP places spare ones between them by Griewank's binomial rule.

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/rollout/simulator.h"

namespace pullback {

struct CheckpointPlan {
  bool keeps_residuals =
      false;                   // Then `spacing` is 1, the last state is kept too, and nothing is recomputed.
  int64_t spacing = 1;         // Steps between kept states.
  int64_t kept = 0;            // States in the tape, from step 0 on.
  int64_t window = 0;          // Steps whose states and residuals a VJP holds at once.
  int64_t spare = 0;           // Further states that a VJP holds.
  int64_t recomputations = 0;  // The most times that a VJP computes one step.
  int64_t bytes = 0;           // The tape and one VJP together.
};

// The smallest budget that has a plan.
int64_t LeastTapeBytes(int64_t steps, const Footprint& footprint);

absl::StatusOr<CheckpointPlan> PlanCheckpoints(int64_t steps, const Footprint& footprint, int64_t budget);

// With `windows` (at least 2) left to reverse after a state and `free` (at least 1) spare states, the number
// of windows to advance before placing the next.
int64_t WindowsToNextCheckpoint(int64_t windows, int64_t free);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_CHECKPOINTS_H_
