#ifndef PULLBACK_CORE_SIMULATORS_RIGID_JOINT_FUNCTIONS_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_JOINT_FUNCTIONS_H_

// The traced functions of joints. Their impulses solve K λ = mismatch, where K has a 2 × 2 block for each
// joint and for each two that share a box.

#include "core/simulators/rigid/geometry.h"

namespace pullback::autodiff {

inline Vec<2> AtMost(const Vec<2>& vector, Sym length) {
  return Select(Norm(vector) > length, length / Norm(vector), 1) * vector;
}

// The rows of kJoint.
inline Vec<7> Joint(Vec<7> numbers_a, Vec<7> numbers_b, Vec<2> anchor_a, Vec<2> anchor_b, Vec<2> omegas,
                    Vec<2> gravity, Vec<5> numbers_of_clock) {
  const Box a(numbers_a);
  const Box b(numbers_b);
  const Clock clock(numbers_of_clock);
  const Vec<2> ra = Rotate(a.turn, anchor_a);
  const Vec<2> rb = Rotate(b.turn, anchor_b);
  const Sym reach = Min(Norm(a.half), Norm(b.half));
  const Sym noise = clock.rounding * (0.1 * (Norm(a.x) + Norm(ra) * Abs(a.angle) + Norm(rb) * Abs(b.angle)) +
                                      Norm(ra) + Norm(rb) + reach);
  const Vec<2> exact = (b.x - a.x) + (rb - ra);
  const Vec<2> gap{Significant(exact[0], noise), Significant(exact[1], noise)};
  // The move itself closes a gap that takes a small part of its speed.
  const Sym slop =
      noise + clock.dt * (3e-3 * reach * (Abs(omegas[0]) + Abs(omegas[1])) + 0.1 * clock.dt * Norm(gravity));
  const Vec<2> placing =
      Select(clock.Is(rigid::kPlacing) && Norm(gap) > slop, AtMost(gap, 0.5 * reach), Vec<2>{});
  const Condition curves = clock.Moves() && clock.curves;
  return Join(Join(ra, rb), Join((-1 / clock.dt) * Select(curves, AtMost(gap, slop), placing),
                                 Vec<1>{Select(curves, clock.left, 0)}));
}

// Adds how an impulse at one anchor of a box moves another. `weight` has their signs.
inline Vec<4> Couple(Mat<2> block, Vec<2> r, Vec<2> other, Vec<2> inverse, Sym weight) {
  return {(block + weight * (inverse[0] * Mat<2>::Identity() +
                             inverse[1] * Outer(Vec<2>{-r[1], r[0]}, Vec<2>{-other[1], other[0]})))
              .elements};
}

// Zero for a joint between two pinned boxes.
inline Vec<4> Invert(Mat<2> block) {
  const Sym trace = block(0, 0) + block(1, 1);
  const Mat<2> k = (1 / trace) * block;
  return Select(trace > 0, (1 / (trace * Determinant(k))) * Vec<4>{k(1, 1), -k(0, 1), -k(1, 0), k(0, 0)},
                Vec<4>{});
}

inline Vec<4> Eliminate(Mat<2> block, Mat<2> left, Mat<2> pivot, Mat<2> right) {
  return {(block - left * pivot * Transpose(right)).elements};
}
inline Vec<2> Forward(Vec<2> row, Mat<2> block, Mat<2> pivot, Vec<2> column) {
  return row - block * (pivot * column);
}
inline Vec<2> Backward(Vec<2> column, Mat<2> block, Mat<2> pivot, Vec<2> row) {
  return column - Transpose(block) * (pivot * row);
}

// What the anchors' relative velocity lacks. With `driven` 0, it has no target and is linear.
inline Vec<2> Mismatch(Vec<3> a, Vec<3> b, Vec<2> ra, Vec<2> rb, Vec<2> target, Sym h, Sym driven) {
  return driven * target - (MeanVelocity(b, rb, driven * h) - MeanVelocity(a, ra, driven * h));
}

inline Vec<6> Pin(Vec<3> a, Vec<3> b, Vec<2> ra, Vec<2> rb, Mat<2> pivot, Vec<2> reduced, Vec<2> inverse_a,
                  Vec<2> inverse_b) {
  const Vec<2> impulse = pivot * reduced;
  return Join(a - Yield(inverse_a, Wrench(impulse, ra)), b + Yield(inverse_b, Wrench(impulse, rb)));
}

// A joint's gap, as a share of its smaller box's half diagonal.
inline Vec<1> Opening(Vec<7> numbers_a, Vec<7> numbers_b, Vec<2> anchor_a, Vec<2> anchor_b) {
  const Box a(numbers_a);
  const Box b(numbers_b);
  return {Norm((b.x - a.x) + (Rotate(b.turn, anchor_b) - Rotate(a.turn, anchor_a))) /
          Min(Norm(a.half), Norm(b.half))};
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_JOINT_FUNCTIONS_H_
