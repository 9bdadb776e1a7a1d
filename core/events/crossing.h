#ifndef PULLBACK_CORE_EVENTS_CROSSING_H_
#define PULLBACK_CORE_EVENTS_CROSSING_H_

// Finds where a gap first closes, by conservative advancement. If gap″ ≥ −bound, the gap stays open until the
// parabola gap + rate s − bound s² / 2 closes, so that step can miss nothing. Such steps converge
// quadratically on a crossing, and pass a near miss in a few more.

#include "core/events/numbers.h"

namespace pullback::events {

struct GapSample {
  double gap = 0;
  double rate = 0;
  double curvature = 0;
  double bound = 0;      // On −curvature,
  double jerk = kNever;  // and on how fast the curvature changes,
  double window = 0;     // for this long. It is no longer than was asked for.
  double tolerance = 0;  // The rounding error of `gap`,
  double still = 0;      // that of `rate`,
  double slack = 0;      // and that of `curvature`.
  double clear = 0;      // If positive, the gap is known to stay open this long, and the rest is not set.

  PULLBACK_KERNEL bool pressing() const { return curvature < -slack; }
};

struct Crossing {
  bool found = false;
  double time = 0;
  double rate = 0;  // 0 if the two sides already rest on each other.
  double curvature = 0;
  double near_miss = kNever;  // The first time when the gap nearly closed.

  PULLBACK_KERNEL double inverse_rate() const { return rate == 0 ? 0 : 1 / rate; }
};

// The first s > 0 at which gap + rate s − bound s² / 2 is zero.
PULLBACK_KERNEL double SafeStep(double gap, double rate, double bound) {
  const double discriminant = rate * rate + 2 * bound * gap;
  if (rate < 0) return discriminant < 0 ? kNever : 2 * gap / (std::sqrt(discriminant) - rate);
  return bound <= 0 ? kNever : (rate + std::sqrt(discriminant)) / bound;
}

// How far a crossing lies from a sample that is within rounding of it, or kNever if it is not. No more than
// `time` can be taken back.
PULLBACK_KERNEL double LastStep(const GapSample& sample, double time) {
  if (sample.rate >= -sample.still) {
    return sample.gap <= sample.tolerance && sample.rate <= sample.still && sample.pressing() ? 0 : kNever;
  }
  // Contacts that are closed already tie exactly.
  if (time == 0 && sample.gap <= sample.tolerance) return 0;
  const double step = Max(sample.gap, -2 * sample.tolerance) / -sample.rate;
  // The parabola's root, to second order.
  const double bent = 0.5 * sample.curvature * step / -sample.rate;
  if (step > 0 &&
      16 * step * (sample.jerk * step * step - 2 * sample.rate * bent * bent) <= sample.tolerance &&
      std::fabs(bent) < 1e-3) {
    return step * (1 + bent);
  }
  const double bend = (std::fabs(sample.bound) + std::fabs(sample.curvature)) * std::fabs(step);
  const bool straight = bend < -1e-3 * sample.rate && 16 * bend * std::fabs(step) <= sample.tolerance;
  if (straight) return Max(step, -time);
  return sample.gap <= sample.tolerance ? 0 : kNever;
}

// `sample(time, window)` gives a GapSample, and spends the body's work.
template <class Body, class Sampler>
PULLBACK_KERNEL Crossing FindCrossing(Body& body, double horizon, const Sampler& sample) {
  Crossing crossing{.time = horizon};
  double window = horizon;
  double step = 0;
  for (double time = 0; !body.failed(); time += step) {
    window = Min(window, horizon - time);
    const GapSample now = sample(time, window);
    if (now.clear > 0) {
      step = now.clear;
    } else if (const double last = LastStep(now, time); last <= now.window) {
      const double rate = now.rate < -now.still ? now.rate + now.curvature * last : 0;
      return {true, Min(time + last, horizon), rate, now.curvature, crossing.near_miss};
    } else {
      const double before = step;
      // From contact, the step aims a little below it, so that it makes progress.
      const bool touching = now.gap <= now.tolerance;
      const auto safe_step = [&](double bound) {
        return touching ? SafeStep(now.tolerance, Max(now.rate, 0), bound)
                        : SafeStep(now.gap, now.rate, bound);
      };
      // The bound on the jerk gives another parabola, which is much closer for a short window.
      const double safe = safe_step(Min(now.jerk * now.window * (1.0 / 3) - now.curvature, now.bound));
      if (!(safe >= 0)) body.Fail(kStateNotFinite);
      step = Min(safe, now.window);
      const double to_least = now.curvature > 0 ? -now.rate / now.curvature : kNever;
      if (to_least > -before && to_least <= step && !touching) {
        const double least = now.gap + 0.5 * now.rate * to_least;
        if (least > 0 && least < body.scene().edge_distance)
          crossing.near_miss = Min(crossing.near_miss, time + to_least);
      }
      window = 4 * step;
    }
    if (step >= horizon - time) break;
  }
  return crossing;
}

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_CROSSING_H_
