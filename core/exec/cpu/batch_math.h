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
  static PULLBACK_KERNEL Number Fma(Number a, Number b, Number c) {
#ifdef __AVX512F__
    // xsimd 8 leaves these to the compiler, which then fuses one product here and the other there.
    if constexpr (sizeof(Number) == 64 && sizeof(T) == 4) return _mm512_fmadd_ps(a, b, c);
    if constexpr (sizeof(Number) == 64 && sizeof(T) == 8) return _mm512_fmadd_pd(a, b, c);
#endif
    return xsimd::fma(a, b, c);
  }
  static PULLBACK_KERNEL Number Abs(Number x) { return xsimd::abs(x); }
  static PULLBACK_KERNEL Number Floor(Number x) { return xsimd::floor(x); }
  static PULLBACK_KERNEL Number Sqrt(Number x) { return xsimd::sqrt(x); }
  static PULLBACK_KERNEL Number Exp(Number x) {
    if constexpr (sizeof(T) == 8) {
      // False for NaN too.
      if (xsimd::all(xsimd::abs(x) < Number(700))) return NormalExp(x);
      return xsimd::select(xsimd::abs(x) < Number(700), NormalExp(x), xsimd::exp(x));
    }
    return xsimd::exp(x);
  }
  static PULLBACK_KERNEL Number Log(Number x) { return xsimd::log(x); }
  static PULLBACK_KERNEL Number Sin(Number x) { return ShiftedSin(x, 0); }
  static PULLBACK_KERNEL Number Cos(Number x) { return ShiftedSin(x, 1); }
  static PULLBACK_KERNEL Number Tanh(Number x) { return xsimd::tanh(x); }

  static PULLBACK_KERNEL Number LoadLanes(const T* data) { return Number::load_aligned(data); }
  static PULLBACK_KERNEL Number LaneNumbers() {
    constexpr T kNumbers[kBlock] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return Number::load_unaligned(kNumbers);
  }
  static PULLBACK_KERNEL T SumLanes(Number x) {
#if XSIMD_VERSION_MAJOR < 9
    return xsimd::hadd(x);
#else
    return xsimd::reduce_add(x);
#endif
  }

 private:
  // sin(x + quarters · π/2). xsimd's version rounds one lane differently depending on the others.
  static PULLBACK_KERNEL Number ShiftedSin(Number x, int quarters) {
    const Number n = Floor(Fma(x, Constant(0.63661977236758134), Constant(0.5)));
    // π/2 in three parts, of which the first two are short enough for exact products.
    constexpr double kHigh = sizeof(T) == 8 ? 0x1.921fb544p0 : 0x1.92p0;
    constexpr double kMiddle = sizeof(T) == 8 ? 0x1.0b4611a6p-34 : 0x1.fb4p-12;
    constexpr double kLow = sizeof(T) == 8 ? 0x1.3198a2e037073p-69 : 0x1.4442d18p-24;
    Number r = Fma(n, Constant(-kLow), Fma(n, Constant(-kMiddle), Fma(n, Constant(-kHigh), x)));
    // Only an x whose own rounding is about a turn is out of range.
    r = Select(Abs(r) > Constant(1), Constant(0), r);
    const Number quadrant =
        n - Constant(4) * Floor((n + Constant(quarters)) * Constant(0.25)) + Constant(quarters);
    const Mask odd = quadrant == Constant(1) || quadrant == Constant(3);
    // Taylor's series of cos r or of sin r / r, by Horner's scheme.
    Number series = Constant(1);
    PULLBACK_UNROLL
    for (int k = sizeof(T) == 8 ? 16 : 10; k > 0; k -= 2) {
      series =
          Fma(series, r * r * Select(odd, Constant(-1.0 / (k * (k - 1))), Constant(-1.0 / (k * (k + 1)))),
              Constant(1));
    }
    series = Select(odd, series, r * series);
    return Select(quadrant >= Constant(2), -series, series);
  }

  // Within two units in the last place where the result is a normal double. xsimd's version divides, and
  // converts its exponents one at a time.
  static PULLBACK_KERNEL Number NormalExp(Number x) {
    // Adding this leaves the nearest whole number, plus the exponents' bias, in the lowest bits.
    const Number shifter(0x1.8p52 + 1023);
    const Number shifted = Fma(x, Number(0x1.71547652b82fep0), shifter);
    const Number n = shifted - shifter;
    const Number r = Fma(n, Number(-0x1.a39ef35793c76p-33), Fma(n, Number(-0x1.62e42feep-1), x));
    // Taylor's series to r¹³, by Estrin's scheme.
    const Number r2 = r * r;
    const Number r4 = r2 * r2;
    const auto pair = [&](double factorial, int power) {
      return Fma(r, Number(1 / (factorial * (power + 1))), Number(1 / factorial));
    };
    const Number low = Fma(r2, pair(24, 4), pair(2, 2));
    const Number middle = Fma(r2, pair(40320, 8), pair(720, 6));
    const Number high = Fma(r2, pair(479001600, 12), pair(3628800, 10));
    const Number series = Number(1) + Fma(r2, Fma(r4, Fma(r4, high, middle), low), r);
    using Bits = xsimd::batch<uint64_t, Arch>;
    return series * __builtin_bit_cast(Number, __builtin_bit_cast(Bits, shifted) << 52);
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_BATCH_MATH_H_
