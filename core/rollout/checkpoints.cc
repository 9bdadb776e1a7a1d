#include "core/rollout/checkpoints.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/sizes.h"

namespace pullback {
namespace {

// Past this a VJP would look like a hang, so the request is refused instead.
constexpr int64_t kMostRecomputations = 64;
// Where steps are fused, a tape keeps at most one state for this many, since many VJPs read none of them.
constexpr int64_t kStepsForAState = 64;

struct Reach {
  int64_t repeats;
  double windows;
};

// With s spare states and r passes over a window before the one that fills it, C(s + r, r) windows can be
// reversed. Returns the fewest passes that reach `windows`.
Reach ReachFor(int64_t windows, int64_t spare) {
  Reach reach{0, 1};
  while (reach.windows < static_cast<double>(windows) && reach.repeats <= kMostRecomputations) {
    ++reach.repeats;
    reach.windows =
        reach.windows * static_cast<double>(spare + reach.repeats) / static_cast<double>(reach.repeats);
  }
  return reach;
}

std::optional<CheckpointPlan> TryPlan(int64_t steps, const Footprint& footprint, int64_t budget) {
  const int64_t state = std::max<int64_t>(footprint.state_bytes, 1);
  const int64_t step = state + footprint.residual_bytes;
  if ((!footprint.fuses_steps || steps == 0) && budget >= state && (budget - state) / step >= steps) {
    return CheckpointPlan{.keeps_residuals = true, .kept = steps + 1, .bytes = state + steps * step};
  }
  if (steps == 0) return std::nullopt;
  // This window takes the least memory of all that recompute once.
  const double leanest =
      std::sqrt(static_cast<double>(steps) * static_cast<double>(state) / static_cast<double>(step));
  std::optional<CheckpointPlan> best;
  for (int64_t window = std::max<int64_t>(std::llround(leanest), 1); window >= 1; window /= 2) {
    const int64_t windows = DivideUp(steps, window);
    const int64_t states = std::min((budget - window * step) / state, windows);
    const int64_t most_kept = footprint.fuses_steps ? DivideUp(steps, kStepsForAState) : states;
    for (int64_t kept = std::min(states, most_kept); kept >= 1; kept /= 2) {
      const int64_t windows_apart = DivideUp(windows, kept);
      CheckpointPlan plan{.spacing = windows_apart * window, .window = window};
      plan.kept = DivideUp(steps, plan.spacing);
      plan.spare = std::min(states - plan.kept, windows_apart - 1);
      plan.recomputations = 1 + ReachFor(windows_apart, plan.spare).repeats;
      plan.bytes = (plan.kept + plan.spare) * state + window * step;
      if (plan.recomputations <= (best ? best->recomputations - 1 : kMostRecomputations)) best = plan;
    }
  }
  return best;
}

}  // namespace

int64_t LeastTapeBytes(int64_t steps, const Footprint& footprint) {
  int64_t bytes = std::max<int64_t>(footprint.state_bytes + (steps > 0 ? footprint.residual_bytes : 0), 1);
  while (!TryPlan(steps, footprint, bytes)) bytes += std::max<int64_t>(footprint.state_bytes, 1);
  return bytes;
}

absl::StatusOr<CheckpointPlan> PlanCheckpoints(int64_t steps, const Footprint& footprint, int64_t budget) {
  if (const std::optional<CheckpointPlan> plan = TryPlan(steps, footprint, budget)) return *plan;
  return Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
               absl::StrCat("a tape of ", steps, " steps of this scene needs at least ",
                            LeastTapeBytes(steps, footprint), " bytes, but --tape-memory is ", budget));
}

int64_t WindowsToNextCheckpoint(int64_t windows, int64_t free) {
  // What lies beyond the new state must be within reach of one spare fewer: C(s − 1 + r, r).
  const Reach reach = ReachFor(windows, free);
  const double beyond = reach.windows * static_cast<double>(free) / static_cast<double>(free + reach.repeats);
  return windows - std::clamp<int64_t>(std::llround(beyond), 1, windows - 1);
}

}  // namespace pullback
