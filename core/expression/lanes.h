#ifndef PULLBACK_CORE_EXPRESSION_LANES_H_
#define PULLBACK_CORE_EXPRESSION_LANES_H_

#include <bit>
#include <cmath>
#include <cstdint>

// Marks a function on Lanes, which is then built for each instruction set, with all that it calls. The build
// forbids fused products there, so every copy gives the same bytes.
#if defined(__x86_64__) && !defined(__clang__)
#define PULLBACK_WIDE __attribute__((target_clones("avx512f", "avx2", "default"), flatten))
#else
#define PULLBACK_WIDE
#endif

namespace pullback::expression {

inline constexpr int kLanes = 8;

// One number for each of a few members of a batch.
struct alignas(64) Lanes {
  Lanes(double x = 0) : at{x, x, x, x, x, x, x, x} {}

  double at[kLanes];
};

// The lanes that `f(lane)` gives.
template <typename F>
inline Lanes ByLane(F f) {
  Lanes result;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) result.at[lane] = f(lane);
  return result;
}

// clang-format off
inline Lanes operator+(const Lanes& a, const Lanes& b) { return ByLane([&](int i) { return a.at[i] + b.at[i]; }); }
inline Lanes operator-(const Lanes& a, const Lanes& b) { return ByLane([&](int i) { return a.at[i] - b.at[i]; }); }
inline Lanes operator*(const Lanes& a, const Lanes& b) { return ByLane([&](int i) { return a.at[i] * b.at[i]; }); }
inline Lanes operator/(const Lanes& a, const Lanes& b) { return ByLane([&](int i) { return a.at[i] / b.at[i]; }); }
inline Lanes operator-(const Lanes& a) { return ByLane([&](int i) { return -a.at[i]; }); }
inline Lanes Abs(const Lanes& a) { return ByLane([&](int i) { return std::abs(a.at[i]); }); }
// clang-format on
inline Lanes& operator+=(Lanes& a, const Lanes& b) { return a = a + b; }
inline Lanes& operator-=(Lanes& a, const Lanes& b) { return a = a - b; }

// A mask holds in the lanes where it is not 0.
inline Lanes operator>(const Lanes& a, const Lanes& b) {
  Lanes mask;
  for (int lane = 0; lane < kLanes; ++lane) mask.at[lane] = a.at[lane] > b.at[lane] ? 1 : 0;
  return mask;
}
inline Lanes Where(const Lanes& mask, const Lanes& a, const Lanes& b) {
  Lanes result;
  for (int lane = 0; lane < kLanes; ++lane) {
    const double if_true = a.at[lane];
    const double if_false = b.at[lane];
    result.at[lane] = mask.at[lane] != 0 ? if_true : if_false;
  }
  return result;
}
inline bool Any(const Lanes& mask) {
  uint64_t bits = 0;
  for (const double lane : mask.at) bits |= std::bit_cast<uint64_t>(lane) << 1U;
  return bits != 0;
}

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_LANES_H_
