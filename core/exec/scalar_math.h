#ifndef PULLBACK_CORE_EXEC_SCALAR_MATH_H_
#define PULLBACK_CORE_EXEC_SCALAR_MATH_H_

#include <cmath>

#include "core/exec/kernel.h"

namespace pullback {

// The arithmetic that generated code calls, on plain numbers. `Target` only keeps each target's copy of that
// code apart.
template <class T, class Target>
struct ScalarMath {
  using Number = T;
  static constexpr int kLanes = 1;

  static PULLBACK_KERNEL T Constant(double x) { return static_cast<T>(x); }
  static PULLBACK_KERNEL bool False() { return false; }
  static PULLBACK_KERNEL bool Any(bool condition) { return condition; }
  static PULLBACK_KERNEL T Select(bool condition, T a, T b) { return condition ? a : b; }
  static PULLBACK_KERNEL T Fma(T a, T b, T c) { return std::fma(a, b, c); }
  static PULLBACK_KERNEL T Abs(T x) { return std::fabs(x); }
  static PULLBACK_KERNEL T Floor(T x) { return std::floor(x); }
  static PULLBACK_KERNEL T Sqrt(T x) { return std::sqrt(x); }
  static PULLBACK_KERNEL T Exp(T x) { return std::exp(x); }
  static PULLBACK_KERNEL T Log(T x) { return std::log(x); }
  static PULLBACK_KERNEL T Sin(T x) { return std::sin(x); }
  static PULLBACK_KERNEL T Cos(T x) { return std::cos(x); }
  static PULLBACK_KERNEL T Tanh(T x) { return std::tanh(x); }

  // For loops that are written once for any number of lanes.
  static PULLBACK_KERNEL T LoadLanes(const T* data) { return *data; }
  static PULLBACK_KERNEL T LaneNumbers() { return 0; }
  static PULLBACK_KERNEL T SumLanes(T x) { return x; }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_SCALAR_MATH_H_
