#ifndef PULLBACK_CORE_EVENTS_RUNGE_KUTTA_H_
#define PULLBACK_CORE_EVENTS_RUNGE_KUTTA_H_

#include "core/events/numbers.h"
#include "core/events/tableau.h"

namespace pullback::events {

// The length to try after a step whose error was `error` times the allowed one.
PULLBACK_KERNEL double NextStepLength(const Tableau& tableau, double length, double error) {
  return length * (error <= DBL_MAX ? Min(5, Max(0.1, 0.9 * std::pow(error, -1.0 / tableau.order))) : 0.1);
}

// One Runge-Kutta step and its derivatives, for a fixed length.
template <class Real, class Target>
class RungeKutta {
 public:
  static constexpr int kVectors = 3 * (kMaxStages + 1);

  // `work` has room for kVectors of `size`.
  PULLBACK_KERNEL RungeKutta(const Tableau& tableau, int64_t size, Real* work)
      : tableau_(tableau), size_(size), work_(work) {}

  PULLBACK_KERNEL Real* point(int stage) const { return work_ + 3 * size_ * stage; }
  PULLBACK_KERNEL Real* slope(int stage) const { return point(stage) + size_; }
  PULLBACK_KERNEL Real* end() const { return point(tableau_.stages); }
  PULLBACK_KERNEL Real* end_slope() const { return slope(tableau_.stages); }

  // From point(0), whose slope must be there, to end(). `field(c, point, slope)` is at the fraction c of the
  // step. Derivatives need no end, and so not the last stage's slope.
  template <bool kNeedsEnd = true, class Field>
  PULLBACK_KERNEL void Step(const Real& length, const Field& field) const {
    const int last = kNeedsEnd ? tableau_.stages : tableau_.stages - 1;
    for (int stage = 1; stage <= last; ++stage) {
      Combine(stage, point(0), length, size_, point(stage));
      if (stage < last) field(tableau_.c[stage], point(stage), slope(stage));
    }
  }

  // Needs end_slope().
  PULLBACK_KERNEL Real Error(int64_t i, const Real& length) const {
    Real sum = 0;
    for (int stage = 0; stage <= tableau_.stages; ++stage) sum += tableau_.error[stage] * slope(stage)[i];
    return length * sum;
  }

  // After Step. `push(c, point, its tangents, the slope's)` is the field's JVP.
  template <class Push>
  PULLBACK_KERNEL void PushForward(Real* tangents, const Real& length, const Push& push) const {
    Real* const moved = derivative(tableau_.stages);
    for (int stage = 0; stage <= tableau_.stages; ++stage) {
      Combine(stage, tangents, length, 2 * size_, moved);
      if (stage < tableau_.stages) push(tableau_.c[stage], point(stage), moved, derivative(stage));
    }
    Copy(moved, size_, tangents);
  }

  // After Step. `pull(c, point, its adjoints, the slope's)` is the field's VJP, and adds to zeros.
  template <class Pull>
  PULLBACK_KERNEL void PullBack(Real* adjoints, const Real& length, const Pull& pull) const {
    Real* const pulled = derivative(tableau_.stages);
    Copy(adjoints, size_, pulled);
    for (int stage = 0; stage < tableau_.stages; ++stage) Clear(derivative(stage), size_);
    for (int stage = tableau_.stages; stage > 0; --stage) {
      for (int before = 0; before < stage; ++before) {
        const Real weight = tableau_.a[stage][before] * length;
        for (int64_t i = 0; i < size_; ++i) derivative(before)[i] += weight * pulled[i];
      }
      Clear(pulled, size_);
      pull(tableau_.c[stage - 1], point(stage - 1), pulled, derivative(stage - 1));
      for (int64_t i = 0; i < size_; ++i) adjoints[i] += pulled[i];
    }
  }

 private:
  PULLBACK_KERNEL Real* derivative(int stage) const { return point(stage) + 2 * size_; }

  // A stage's point, from the slopes or their tangents, which lie `offset` after the earlier points.
  PULLBACK_KERNEL void Combine(int stage, const Real* start, const Real& length, int64_t offset,
                               Real* result) const {
    for (int64_t i = 0; i < size_; ++i) {
      Real sum = 0;
      for (int before = 0; before < stage; ++before)
        sum += tableau_.a[stage][before] * point(before)[offset + i];
      result[i] = start[i] + length * sum;
    }
  }

  const Tableau& tableau_;
  int64_t size_;
  Real* work_;
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_RUNGE_KUTTA_H_
