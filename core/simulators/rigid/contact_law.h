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

// The two normal impulses and the tangential one. `arms` are their moments for each unit, and `excess` is
// what the velocities along them have over their targets. Friction may also draw on the normal impulse
// `earlier`.
//
// A box sticks if friction can hold it. Otherwise friction is at its limit, in the direction of the impulse
// that would have held it. Where that has no solution, the box jams, as in Painlevé's paradox.
inline Vec<3> GroundImpulses(const Vec<3>& arms, const Vec<3>& excess, const Vec<2>& inverse, Sym friction,
                             Sym earlier) {
  const Vec<2> levers = Head<2>(arms);
  const Mat<2> normal = inverse[0] * Mat<2>{1, 1, 1, 1} + inverse[1] * Outer(levers, levers);
  const Vec<2> coupling = (inverse[1] * arms[2]) * levers;
  const Sym mass = 1 / (inverse[0] + inverse[1] * arms[2] * arms[2]);
  const Vec<2> q = Head<2>(excess);

  const Vec<2> held =
      SolveComplementary(normal - mass * Outer(coupling, coupling), q - (mass * excess[2]) * coupling).n;
  const Sym hold = -mass * (excess[2] + Dot(coupling, held));
  const Sym drag = Select(hold > 0, friction, Select(hold < 0, -friction, 0));
  const auto [slid, slides] =
      SolveComplementary(normal + drag * Outer(coupling, Vec<2>{1, 1}), q + (drag * earlier) * coupling);
  return Select(Abs(hold) < friction * (earlier + held[0] + held[1]) || !slides, Join(held, Vec<1>{hold}),
                Join(slid, Vec<1>{drag * (earlier + slid[0] + slid[1])}));
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_CONTACT_LAW_H_
