#ifndef PULLBACK_CORE_EVENTS_SLIDING_H_
#define PULLBACK_CORE_EVENTS_SLIDING_H_

// How a body moves on a surface with Coulomb friction. Friction has no direction at zero speed, so each
// motion below takes that direction from something that is smooth while the motion lasts.

#include "core/events/numbers.h"

namespace pullback::events {

enum Motion {
  kFlying,
  kResting,
  kAlong,     // On a line, against a fixed heading, until the speed along it is zero.
  kCurving,   // In a plane, against the velocity. Steps shrink with the speed until it only creeps.
  kUphill,    // Creeping in a plane, with the pull, until the speed against the pull is zero.
  kDownhill,  // Creeping in a plane, against the pull.
};

// The speed that counts as none.
PULLBACK_KERNEL double CreepSpeed(double settle_speed) { return Min(Max(1e-4 * settle_speed, 1e-10), 1e-8); }
// A turn is taken this early, so that rounding cannot carry a body past one unnoticed.
PULLBACK_KERNEL double TurnSpeed(double creep) { return 1e-4 * creep; }
PULLBACK_KERNEL bool CanTurn(Motion motion) { return motion == kAlong || motion == kUphill; }
// The multiple of the pull that the body is heading along.
PULLBACK_KERNEL double PullSign(Motion motion) {
  return motion == kUphill ? -1 : motion == kDownhill ? 1 : 0;
}

// `pull` is the acceleration along the surface without friction, `grip` the most that friction can give, and
// `freedom` the number of directions that are left. Sets the unit `heading`.
template <int D>
PULLBACK_KERNEL Motion ChooseMotion(const double* v, const double* pull, double grip, int freedom,
                                    double creep, double* heading) {
  const double speed = Length<D>(v);
  const double strength = Length<D>(pull);
  Clear(heading, D);
  if (freedom == 0 || (speed <= creep && grip > strength)) return kResting;
  if (speed > creep) {
    for (int i = 0; i < D; ++i) heading[i] = v[i] / speed;
    return freedom == 1 ? kAlong : kCurving;
  }
  const bool uphill = Dot<D>(v, pull) < -0.5 * TurnSpeed(creep) * strength;
  for (int i = 0; strength > 0 && i < D; ++i) heading[i] = (uphill ? -pull[i] : pull[i]) / strength;
  return freedom == 1 ? kAlong : uphill ? kUphill : kDownhill;
}

// The derivative of a turn's guard, the speed along `heading`. The velocity is zero there, so the heading's
// own derivative does not count.
template <int D, Mode kMode>
PULLBACK_KERNEL void TurnGuard(const double* heading, double* of_velocity, double& of_guard) {
  if (kMode == Mode::kJvp) of_guard = Dot<D>(heading, of_velocity);
  for (int i = 0; kMode == Mode::kVjp && i < D; ++i) of_velocity[i] += of_guard * heading[i];
}

// How long the motion's direction of friction stays good.
PULLBACK_KERNEL double LongestMotion(Motion motion, double speed, double pull, double grip, double creep) {
  if (motion == kCurving && pull + grip > 0) return 0.05 * speed / (pull + grip);
  return motion == kDownhill && pull > grip ? 2 * creep / (pull - grip) : kNever;
}

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_SLIDING_H_
