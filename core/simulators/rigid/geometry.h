#ifndef PULLBACK_CORE_SIMULATORS_RIGID_GEOMETRY_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_GEOMETRY_H_

// Symbolic boxes, for the traced functions. A pose is x and the angle, a velocity is v and omega, and a turn
// is the angle's cosine and sine.

#include "core/autodiff/linalg.h"
#include "core/simulators/rigid/phase.h"

namespace pullback::autodiff {

inline Sym Min(Sym a, Sym b) { return Select(b < a, b, a); }
inline Sym Max(Sym a, Sym b) { return Select(b > a, b, a); }
inline Sym Cross(const Vec<2>& a, const Vec<2>& b) { return a[0] * b[1] - a[1] * b[0]; }
inline Vec<2> Rotate(const Vec<2>& turn, const Vec<2>& r) {
  return {turn[0] * r[0] - turn[1] * r[1], turn[1] * r[0] + turn[0] * r[1]};
}

// Of the point at r from the centre.
inline Vec<2> PointVelocity(const Vec<3>& velocity, const Vec<2>& r) {
  return {velocity[0] - velocity[2] * r[1], velocity[1] + velocity[2] * r[0]};
}

// What that point's mean velocity over a time h lacks of its first one, as it swings round the centre.
inline Vec<2> Swing(const Vec<3>& velocity, const Vec<2>& r, Sym h) {
  return (0.5 * h * velocity[2] * velocity[2]) * r;
}

// That mean velocity itself, by the series of a rotation. Past a radian it is only kept finite.
inline Vec<2> MeanVelocity(const Vec<3>& velocity, const Vec<2>& r, Sym h) {
  const Sym angle = Max(Min(h * velocity[2], 1), -1);
  const Sym square = angle * angle;
  const Sym across = 1 - square * (1.0 / 6 - square * (1.0 / 120));
  const Sym inwards = angle * (0.5 - square * (1.0 / 24 - square * (1.0 / 720)));
  return PointVelocity({velocity[0], velocity[1], across * velocity[2]}, r) -
         (inwards * Select(Abs(angle) < 1, velocity[2], angle / h)) * r;
}

// An impulse at r with its moment.
inline Vec<3> Wrench(const Vec<2>& impulse, const Vec<2>& r) {
  return {impulse[0], impulse[1], Cross(r, impulse)};
}

// What a wrench adds to a lone box's velocity. `inverse` is 1 / mass and 1 / inertia.
inline Vec<3> Yield(const Vec<2>& inverse, const Vec<3>& wrench) {
  return {inverse[0] * wrench[0], inverse[0] * wrench[1], inverse[1] * wrench[2]};
}

// A gap within its own rounding cannot be closed, and trying would push the boxes along. So it counts as
// almost none, but keeps its derivative.
inline Sym Significant(Sym gap, Sym noise) {
  const Sym grain = 0x1p-30 * noise;
  return Select(Abs(gap) < noise, gap - grain * Floor(gap / grain + 0.5), gap);
}

// The phase, the time into the step, 1 if the move is to be straight, dt, and the relative size of rounding.
struct Clock {
  explicit Clock(const Vec<5>& n)
      : phase(n[0]), left(n[3] - n[1]), curves(Equal(n[2], 0)), dt(n[3]), rounding(n[4]) {}

  Condition Is(rigid::Phase which) const { return Equal(phase, static_cast<int>(which)); }
  Condition Moves() const { return Is(rigid::kFlying) || Is(rigid::kGliding); }

  Sym phase;
  Sym left;  // Of the step.
  Condition curves;
  Sym dt;
  Sym rounding;
};

// A box's pose, turn and half size.
struct Box {
  explicit Box(const Vec<7>& n) : x{n[0], n[1]}, angle(n[2]), turn{n[3], n[4]}, half{n[5], n[6]} {}

  // From the centre to the two ends of the side that faces down at the turn `facing`. No other corner is the
  // lowest before the box has turned by 45°.
  Vec<2> Corner(int end, const Vec<2>& facing) const {
    const Sym along = end == 0 ? -1 : 1;
    const auto down = [](Sym up) { return Select(up > 0, -1, 1); };
    return Rotate(turn,
                  Select(Abs(facing[0]) >= Abs(facing[1]), Vec<2>{along * half[0], down(facing[0]) * half[1]},
                         Vec<2>{down(facing[1]) * half[0], along * half[1]}));
  }

  Vec<2> x;
  Sym angle;
  Vec<2> turn;
  Vec<2> half;
};

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_GEOMETRY_H_
