#ifndef PULLBACK_CORE_SIMULATORS_RIGID_GROUND_FUNCTIONS_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_GROUND_FUNCTIONS_H_

// The traced functions of the ground. Those of a corner come in pairs, for the ends of the side that faces
// down.

#include "core/simulators/rigid/contact_law.h"

namespace pullback::autodiff {

// A corner that falls no faster than two steps' forces could make it has no impact, but comes to rest.
inline Condition FallsFast(const Vec<2>& r, const Vec<3>& velocity, const Vec<3>& kick, const Vec<2>& gravity,
                           Sym dt) {
  return PointVelocity(velocity, r)[1] < -2 * (Abs(PointVelocity(kick, r)[1]) + dt * Norm(gravity));
}

// The earlier of `time` and when a corner that falls fast meets the ground.
inline Vec<1> Landing(Sym time, Vec<7> numbers, Vec<3> start, Vec<3> mean, Vec<3> kick, Vec<2> gravity,
                      Sym ground, Sym elapsed, Sym dt) {
  const Box box(numbers);
  const Sym h = dt - elapsed;
  Vec<2> times;
  for (int i = 0; i < 2; ++i) {
    const Vec<2> r = box.Corner(i, box.turn);
    const Sym gap = box.x[1] + r[1] - ground;
    const Sym fall = (Swing(mean, r, h) - PointVelocity(mean, r))[1];
    times[i] = Select(FallsFast(r, start, kick, gravity, dt) && h * fall > Max(gap, 0),
                      elapsed + Select(gap >= 0, gap / fall, 0), dt);
  }
  // A box that lands flat favours neither corner.
  return {Min(time, Select(Equal(times[0], times[1]), 0.5 * (times[0] + times[1]), Min(times[0], times[1])))};
}

// The rows of kContact up to kWrench, with no impulses so far. `carried` is the turn and the normal impulses
// of the step's last move.
inline Vec<12> Contact(Vec<7> numbers, Vec<3> start, Vec<3> now, Vec<3> kick, Vec<2> gravity, Sym ground,
                       Sym friction, Vec<4> carried, Vec<5> numbers_of_clock) {
  const Box box(numbers);
  const Clock clock(numbers_of_clock);
  const Sym dt = clock.dt;
  const Sym h = Max(clock.left, 1e-3 * dt);
  const Sym size = Norm(box.half);
  const Sym noise = clock.rounding * (Abs(ground) + size * (1 + 0.1 * Abs(box.angle)));
  const Sym speed = Abs(now[1]) + Abs(kick[1]) + size * (Abs(now[2]) + Abs(kick[2]));
  const Sym unreachable = -1e3 * (speed + size / dt);
  const Vec<2> facing = Select(clock.Is(rigid::kSettling), Head<2>(carried), box.turn);
  const Vec<2> corners[2] = {box.Corner(0, facing), box.Corner(1, facing)};
  Vec<2> targets;
  for (int i = 0; i < 2; ++i) {
    const Vec<2>& r = corners[i];
    const Sym gap = Significant(box.x[1] + r[1] - ground, noise);
    const Sym placing = Select(Abs(gap) < noise, 0, -gap / dt);
    // A move never asks a corner to rise out of the ground, which friction might forbid with no limit to the
    // impulse.
    const Sym resting = Select(clock.curves, Swing(start, r, h)[1], 0) -
                        Select(gap > 0, gap / h, Select(gap > -noise, gap / dt, 0));
    const Sym moving =
        Select(clock.Is(rigid::kFlying) && FallsFast(r, start, kick, gravity, dt), unreachable, resting);
    // Corners that land within a hundredth of a step of each other land together.
    const Condition lands = gap < noise + dt * (dt * Norm(gravity) + 0.01 * speed +
                                                Abs(PointVelocity(kick, r)[1]) + 2 * Norm(Swing(now, r, dt)));
    const Condition closed =
        (clock.Is(rigid::kLanding) && lands) || (clock.Is(rigid::kSettling) && carried[2 + i] > 0);
    targets[i] = Select(clock.Is(rigid::kPlacing), placing,
                        Select(clock.Moves(), moving, Select(closed, 0, unreachable)));
  }
  const Vec<2> lowest = Select(corners[0][1] < corners[1][1], corners[0], corners[1]);
  const Condition near = Max(targets[0], targets[1]) > -(2 * speed + 0.01 * size / dt);
  return {corners[0][0],
          corners[1][0],
          -lowest[1],
          targets[0],
          targets[1],
          Select(clock.Moves() && clock.curves, Swing(start, lowest, h)[0], 0),
          Select(clock.Is(rigid::kPlacing), 0, friction),
          Select(near, 1, 0)};
}

// Finds the ground's impulses on a box anew, and gives them and the wrench of their change. `response` is how
// the box's velocity answers a wrench. It only steers the search, so a thousandth of its size, and `margin`
// times a lone box's, keep it regular.
inline Vec<6> Press(Vec<3> velocity, Vec<3> impulses, Vec<3> arms, Vec<3> targets, Sym friction, Sym enabled,
                    Sym earlier, Mat<3> response, Vec<2> inverse, Sym margin) {
  const Mat<3> rows = ContactRows(arms);
  const Sym share = Select(inverse[0] > 0, Max((response(0, 0) + response(1, 1)) / inverse[0], 0), 0);
  const Mat<3> regular =
      response + (margin + 1e-3 * share) * Mat<3>{inverse[0], 0, 0, 0, inverse[0], 0, 0, 0, inverse[1]};
  const Vec<3> excess = rows * (velocity - regular * (Transpose(rows) * impulses)) - targets;
  const Condition touches =
      Skippable(enabled > 0 && inverse[0] > 0 && (excess[0] < 0 || excess[1] < 0 || earlier > 0));
  const Vec<3> found =
      Select(touches, GroundImpulses(rows * regular * Transpose(rows), excess, friction, earlier), Vec<3>{});
  return Join(found, Transpose(rows) * (found - impulses));
}

// The wrench of these impulses, times `share`.
inline Vec<3> GroundWrench(const Vec<3>& arms, const Vec<3>& impulses, Sym share) {
  return share * (Transpose(ContactRows(arms)) * impulses);
}

// Poisson's law: the ground gives a share of its normal impulses again. Unlike a law of velocities, this adds
// no energy where there is friction. Gives the velocity, that impulse, and three of zero.
inline Vec<7> Restore(Vec<3> velocity, Vec<2> normal, Vec<3> arms, Vec<2> inverse, Sym restitution) {
  return Join(velocity + Yield(inverse, GroundWrench(arms, Join(normal, Vec<1>{}), restitution)),
              Vec<4>{restitution * (normal[0] + normal[1])});
}

// Starts the solver from the impulses of the step's last move. Gives the velocity, and those impulses.
inline Vec<6> Resume(Vec<3> velocity, Vec<3> impulses, Vec<3> arms, Vec<2> inverse) {
  return Join(velocity + Yield(inverse, GroundWrench(arms, impulses, 1)), impulses);
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_GROUND_FUNCTIONS_H_
