#ifndef PULLBACK_CORE_EXEC_CPU_BATCH_MATH_H_
#define PULLBACK_CORE_EXEC_CPU_BATCH_MATH_H_

#include <xsimd/xsimd.hpp>

#include "core/exec/kernel.h"

namespace pullback {

// The arithmetic that generated code calls, on SIMD batches.
template <class T, class Arch>
struct BatchMath {
  using Number = xsimd::batch<T, Arch>;
  using Mask = xsimd::batch_bool<T, Arch>;
  static constexpr int kLanes = Number::size;

  static PULLBACK_KERNEL Number Constant(double x) { return Number(static_cast<T>(x)); }
  static PULLBACK_KERNEL Mask False() { return Mask(false); }
  static PULLBACK_KERNEL bool Any(bool condition) { return condition; }
  static PULLBACK_KERNEL bool Any(Mask condition) { return xsimd::any(condition); }
  static PULLBACK_KERNEL Number Select(Mask condition, Number a, Number b) {
    return xsimd::select(condition, a, b);
  }
  static PULLBACK_KERNEL Number Fma(Number a, Number b, Number c) { return xsimd::fma(a, b, c); }
  static PULLBACK_KERNEL Number Abs(Number x) { return xsimd::abs(x); }
  static PULLBACK_KERNEL Number Floor(Number x) { return xsimd::floor(x); }
  static PULLBACK_KERNEL Number Sqrt(Number x) { return xsimd::sqrt(x); }
  static PULLBACK_KERNEL Number Exp(Number x) { return xsimd::exp(x); }
  static PULLBACK_KERNEL Number Log(Number x) { return xsimd::log(x); }
  static PULLBACK_KERNEL Number Sin(Number x) { return xsimd::sin(x); }
  static PULLBACK_KERNEL Number Cos(Number x) { return xsimd::cos(x); }
  static PULLBACK_KERNEL Number Tanh(Number x) { return xsimd::tanh(x); }

  static PULLBACK_KERNEL Number LoadLanes(const T* data) { return Number::load_aligned(data); }
  static PULLBACK_KERNEL Number LaneNumbers() {
    constexpr T kNumbers[kFieldBlock] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return Number::load_unaligned(kNumbers);
  }
  static PULLBACK_KERNEL T SumLanes(Number x) { return xsimd::hadd(x); }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_BATCH_MATH_H_
