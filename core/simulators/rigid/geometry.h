#ifndef PULLBACK_CORE_SIMULATORS_RIGID_GEOMETRY_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_GEOMETRY_H_

// Symbolic boxes, for the traced functions. A pose is x and the angle, a velocity is v and omega, and a turn
// is the angle's cosine and sine.

#include "core/autodiff/linalg.h"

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

// The velocity after an impulse and its moment. `inverse` is 1 / mass and 1 / inertia.
inline Vec<3> Struck(const Vec<3>& velocity, const Vec<2>& inverse, const Vec<2>& impulse, Sym moment) {
  return velocity + Join(inverse[0] * impulse, Vec<1>{inverse[1] * moment});
}

// A box's pose, turn and half size.
struct Box {
  explicit Box(const Vec<7>& n) : x{n[0], n[1]}, turn{n[3], n[4]}, half{n[5], n[6]} {}

  // From the centre to the two ends of the side that faces down. No other corner is the lowest before the box
  // has turned by 45°.
  Vec<2> Corner(int end) const {
    const Sym along = end == 0 ? -1 : 1;
    const auto down = [](Sym up) { return Select(up > 0, -1, 1); };
    return Rotate(turn, Select(Abs(turn[0]) >= Abs(turn[1]), Vec<2>{along * half[0], down(turn[0]) * half[1]},
                               Vec<2>{down(turn[1]) * half[0], along * half[1]}));
  }

  Vec<2> x;
  Vec<2> turn;
  Vec<2> half;
};

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_GEOMETRY_H_
