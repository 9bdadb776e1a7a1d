#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_GUARD_PATH_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_GUARD_PATH_H_

#include <algorithm>
#include <array>
#include <cmath>

#include "core/simulators/hybrid/description.h"

namespace pullback::hybrid {

// The cubic through two values and their rates of change, with the rates times the step's length.
template <class Real>
Real Hermite(const Real& start, const Real& start_slope, const Real& end, const Real& end_slope, double at) {
  const double rest = 1 - at;
  return rest * rest * ((1 + 2 * at) * start + at * start_slope) +
         at * at * ((1 + 2 * rest) * end - rest * end_slope);
}

// A guard's course through one step of the solver. Its slopes are by the fraction of the step.
struct GuardPath {
  double At(double fraction) const { return Hermite(start, start_slope, end, end_slope, fraction); }

  // How far a sample inside the step lies from the cubic, as a multiple of what may be trusted.
  double Misfit(double fraction, double value, double slope) const {
    const double rest = 1 - fraction;
    const double own_slope = 6 * fraction * rest * (end - start) + rest * (1 - 3 * fraction) * start_slope +
                             fraction * (1 - 3 * rest) * end_slope;
    const double size = std::abs(start) + std::abs(end) + std::abs(value);
    const double error = std::abs(value - At(fraction)) + 0.25 * std::abs(slope - own_slope);
    double trusted = 0.02 * size;
    // Nor may the error, which fades towards both ends, reach zero where the cubic does not.
    for (const double at : {1.0 / 32, 0.125, 0.5, 0.875, 31.0 / 32}) {
      if ((start > 0) != (end > 0) || 64 * error < std::min(std::abs(start), std::abs(end))) break;
      trusted = std::min(trusted, std::abs(At(at)) / (32 * at * at * (1 - at) * (1 - at)));
    }
    return error / (trusted + noise);
  }

  // Whether it starts above zero. On zero, that is where it goes.
  bool StartsAbove() const { return start != 0 ? start > 0 : start_slope > 0; }

  // A crossing in one direction ends strictly past zero and may start on it, so a ball that starts on the
  // floor cannot fall through. One in either direction ends on reaching zero. Both ways, the state after an
  // event does not cross again.
  bool Crosses(Direction direction) const {
    if (direction == Direction::kEither) {
      return start != 0 ? (start > 0 ? end <= 0 : end >= 0) : start_slope * end < 0;
    }
    const double sign = direction == Direction::kFalling ? 1 : -1;
    const bool leaving = sign * start_slope > 0 && sign * end_slope > 0 && std::abs(end) < noise;
    return sign * start >= 0 && sign * end < 0 && !leaving;
  }

  // The fractions at which it turns round, in order. Those that do not exist are not between 0 and 1.
  std::array<double, 2> Turns() const {
    const double square = 3 * (end - start) - 2 * start_slope - end_slope;
    const double cube = 2 * (start - end) + start_slope + end_slope;
    const double q = -(square + std::copysign(std::sqrt(square * square - 3 * cube * start_slope), square));
    const double one = q / (3 * cube);
    const double other = start_slope / q;
    return one < other ? std::array{one, other} : std::array{other, one};
  }

  // The first turn that neither end stands for, or 1. A step that ends there cannot hide a pair of crossings.
  double FirstHiddenTurn() const {
    for (const double turn : Turns()) {
      if (!(turn > 0 && turn < 1 - 1e-6)) continue;
      const double value = At(turn);
      if (std::abs(value - start) > 0.5 * std::abs(start) + noise &&
          std::abs(value - end) > 0.5 * std::abs(end) + noise)
        return turn;
    }
    return 1;
  }

  double start;
  double start_slope;
  double end;
  double end_slope;
  double noise = 0;  // Smaller changes do not count.
};

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_GUARD_PATH_H_
