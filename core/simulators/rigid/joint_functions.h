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
inline Vec<8> Joint(Vec<7> numbers_a, Vec<7> numbers_b, Vec<2> anchor_a, Vec<2> anchor_b,
                    Vec<4> numbers_of_clock) {
  const Box a(numbers_a);
  const Box b(numbers_b);
  const Clock clock(numbers_of_clock);
  const Vec<2> ra = Rotate(a.turn, anchor_a);
  const Vec<2> rb = Rotate(b.turn, anchor_b);
  const Vec<2> gap = (b.x - a.x) + (rb - ra);
  const Sym reach = Min(Norm(a.half), Norm(b.half));
  // The move closes a small gap, and the settling takes back the speed that it used.
  const Sym slop = 1e-3 * reach + clock.rounding * Norm(a.x);
  const Vec<2> placing =
      Select(clock.Is(rigid::kPlacing) && Norm(gap) > slop, AtMost(gap, 0.5 * reach), Vec<2>{});
  const Vec<2> target = (-1 / clock.dt) * Select(clock.Moves(), AtMost(gap, slop), placing);
  return Join(Join(ra, rb), Join(target, Vec<2>{Select(clock.Moves(), clock.left, 0), reach}));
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

// How far a move opens a joint, as a share of its smaller box. `before` stands if there is no move.
inline Vec<1> Strain(Sym before, Vec<3> a, Vec<3> b, Vec<2> ra, Vec<2> rb, Vec<2> target, Sym h, Sym reach) {
  // The first term that MeanVelocity's series leaves out.
  const auto beyond = [&](Sym omega, const Vec<2>& r) {
    const Sym cube = h * omega * h * omega * h * omega;
    return cube * cube * Abs(h * omega) * Norm(r) / 5040;
  };
  return {Select(
      h > 0, (h * Norm(Mismatch(a, b, ra, rb, target, h, 1)) + beyond(a[2], ra) + beyond(b[2], rb)) / reach,
      before)};
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_JOINT_FUNCTIONS_H_
