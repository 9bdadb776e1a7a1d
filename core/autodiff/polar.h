#ifndef PULLBACK_CORE_AUTODIFF_POLAR_H_
#define PULLBACK_CORE_AUTODIFF_POLAR_H_

// The rotation R nearest to a matrix A, which maximises tr(RᵀA). No singular values appear, so the derivative
// is right where they are equal. Where several rotations are nearest, the result is some finite matrix.

#include "core/autodiff/linalg.h"

namespace pullback::autodiff {

// tr(RᵀA) = cos θ (a₀₀ + a₁₁) + sin θ (a₁₀ − a₀₁).
inline Mat<2> PolarRotation(const Mat<2>& a) {
  const Vec<2> direction{a(0, 0) + a(1, 1), a(1, 0) - a(0, 1)};
  const Sym length = Norm(direction);
  const Vec<2> unit = Select(length > 0, (1 / length) * direction, Vec<2>{1, 0});
  return {unit[0], -unit[1], unit[1], unit[0]};
}

// The maximum t is the sum of the singular values, the least with the sign of J = det A, and R = ∂t/∂A. With
// I = |A|² and K = |cof A|², t is the largest root of (t² − I)² − 8Jt − 4K, whose roots are all real.
inline Mat<3> PolarRotation(const Mat<3>& a) {
  const Mat<3> cofactors = Cofactors(a);
  const Sym I = SquaredNorm(a);
  const Sym J = Determinant(a);
  const Sym K = SquaredNorm(cofactors);
  const auto quartic = [&](Sym t) { return (t * t - I) * (t * t - I) - 8 * J * t - 4 * K; };
  const auto slope = [&](Sym t) { return 4 * t * (t * t - I) - 8 * J; };
  // From above the root, Laguerre's method falls to it with cubic convergence.
  const auto refine = [&](Sym t, int iterations) {
    for (int i = 0; i < iterations; ++i) {
      const Sym divisor = slope(t) + Sqrt(Abs(9 * slope(t) * slope(t) - 48 * quartic(t) * (3 * t * t - I)));
      t = Select(quartic(t) > 0 && slope(t) > 0, t - 4 * quartic(t) / divisor, t);
    }
    return t;
  };
  // The start is exact for a scaled rotation. Unless A is inverted, its error is under the gap to the next
  // root.
  Sym t = refine(Sqrt(I + 2 * Sqrt(3 * K)), 2);
  t = Detach(Select(Skippable(J <= 0), refine(t, 7), t));
  // A step of Newton's method has the root's own derivative.
  const Condition simple = slope(t) > 1e-5 * (I * t);
  t = t - quartic(t) / slope(t);
  const Mat<3> scaled = (t * t + I) * a + 2 * t * cofactors - 2 * (a * Transpose(a) * a);
  return Select(simple, (4 / slope(t)) * scaled, Mat<3>::Identity());
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_POLAR_H_
