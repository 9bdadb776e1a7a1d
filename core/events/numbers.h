#ifndef PULLBACK_CORE_EVENTS_NUMBERS_H_
#define PULLBACK_CORE_EVENTS_NUMBERS_H_

// Arithmetic on plain numbers and short arrays, for the host and the device.

#include <cfloat>
#include <cmath>

#include "core/exec/kernel.h"

namespace pullback::events {

inline constexpr double kNever = HUGE_VAL;
// The error of a short computation, relative to the size of its terms.
inline constexpr double kRounding = 16 * DBL_EPSILON;

PULLBACK_KERNEL double Min(double a, double b) { return a < b ? a : b; }
PULLBACK_KERNEL double Max(double a, double b) { return a > b ? a : b; }
PULLBACK_KERNEL bool IsFinite(double x) { return std::fabs(x) <= DBL_MAX; }

template <int N>
PULLBACK_KERNEL double Dot(const double* a, const double* b) {
  double sum = 0;
  PULLBACK_UNROLL
  for (int i = 0; i < N; ++i) sum += a[i] * b[i];
  return sum;
}

template <int N>
PULLBACK_KERNEL double Length(const double* a) {
  return std::sqrt(Dot<N>(a, a));
}

template <class Real>
PULLBACK_KERNEL void Copy(const Real* from, int64_t count, Real* to) {
  for (int64_t i = 0; i < count; ++i) to[i] = from[i];
}

template <class Real>
PULLBACK_KERNEL void Clear(Real* numbers, int64_t count) {
  for (int64_t i = 0; i < count; ++i) numbers[i] = 0;
}

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_NUMBERS_H_
