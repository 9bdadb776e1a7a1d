#ifndef PULLBACK_CORE_SIMULATORS_RIGID_CONTACT_LAW_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_CONTACT_LAW_H_

// The exact impulses of the ground on two corners of one box, for the traced functions.

#include "core/simulators/rigid/geometry.h"

namespace pullback::autodiff {

struct Complementary {
  Vec<2> n;
  Condition found;
};

// The n ≥ 0 with a n + q ≥ 0, where one of the two is zero in each row.
inline Complementary SolveComplementary(const Mat<2>& a, const Vec<2>& q) {
  const Sym first = -q[0] / a(0, 0);
  const Sym second = -q[1] / a(1, 1);
  const Sym determinant = Determinant(a);
  const Vec<2> both =
      (1 / determinant) * Vec<2>{a(0, 1) * q[1] - a(1, 1) * q[0], a(1, 0) * q[0] - a(0, 0) * q[1]};
  const Condition neither = q[0] >= 0 && q[1] >= 0;
  const Condition first_alone = a(0, 0) > 0 && q[0] < 0 && q[1] + a(1, 0) * first >= 0;
  const Condition second_alone = a(1, 1) > 0 && q[1] < 0 && q[0] + a(0, 1) * second >= 0;
  const Vec<2> together = Select(determinant > 0, Vec<2>{Max(both[0], 0), Max(both[1], 0)}, Vec<2>{});
  return {Select(neither, Vec<2>{},
                 Select(first_alone, Vec<2>{first, 0}, Select(second_alone, Vec<2>{0, second}, together))),
          neither || first_alone || second_alone || determinant > 0};
}

// From a box's velocity to those along its two normal impulses and its tangential one, given their moments.
inline Mat<3> ContactRows(const Vec<3>& arms) { return {0, 1, arms[0], 0, 1, arms[1], 1, 0, arms[2]}; }

// Those three impulses. `excess` is what the velocities along them have over their targets, and `response` is
// how they change it. Friction may also draw on the normal impulse `earlier`.
//
// A box sticks if friction can hold it. Otherwise friction is at its limit, in the direction of the impulse
// that would have held it. Where that has no solution, the box jams, as in Painlevé's paradox.
inline Vec<3> GroundImpulses(const Mat<3>& response, const Vec<3>& excess, Sym friction, Sym earlier) {
  // In these units no determinant leaves the range of a float.
  const Sym mass = 1 / response(2, 2);
  const Mat<2> normal = mass * Mat<2>{response(0, 0), response(1, 0), response(1, 0), response(1, 1)};
  const Vec<2> coupling = mass * Vec<2>{response(2, 0), response(2, 1)};
  const Vec<3> q = mass * excess;

  const Vec<2> held = SolveComplementary(normal - Outer(coupling, coupling), Head<2>(q) - q[2] * coupling).n;
  const Sym hold = -(q[2] + Dot(coupling, held));
  const Sym pressed = earlier + held[0] + held[1];
  // Rounding must not give the first bit of friction a direction.
  const Sym noise = Select(friction > 0, 0, 1e-6 * pressed);
  const Sym drag = Select(hold > noise, friction, Select(hold < -noise, -friction, 0));
  const auto [slid, slides] = SolveComplementary(normal + drag * Outer(coupling, Vec<2>{1, 1}),
                                                 Head<2>(q) + (drag * earlier) * coupling);
  return Select(Abs(hold) < friction * pressed || !slides, Join(held, Vec<1>{hold}),
                Join(slid, Vec<1>{drag * (earlier + slid[0] + slid[1])}));
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_CONTACT_LAW_H_
