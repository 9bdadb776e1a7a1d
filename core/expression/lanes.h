#ifndef PULLBACK_CORE_EXPRESSION_LANES_H_
#define PULLBACK_CORE_EXPRESSION_LANES_H_

#include <cstring>
#include <functional>

namespace pullback::expression {

inline constexpr int kLanes = 8;

// One number for each of a few members of a batch.
struct alignas(64) Lanes {
  Lanes(double x = 0) : at{x, x, x, x, x, x, x, x} {}

  double at[kLanes];
};

// Works on pairs, which every CPU has registers for, so that it is vectorised whatever the caller's flags.
template <typename F>
inline Lanes Elementwise(const Lanes& a, const Lanes& b, F f) {
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));
  Lanes result;
#pragma GCC unroll 4
  for (int i = 0; i < kLanes; i += 2) {
    Pair x;
    Pair y;
    std::memcpy(&x, &a.at[i], sizeof x);
    std::memcpy(&y, &b.at[i], sizeof y);
    x = f(x, y);
    std::memcpy(&result.at[i], &x, sizeof x);
  }
  return result;
}

inline Lanes operator+(const Lanes& a, const Lanes& b) { return Elementwise(a, b, std::plus()); }
inline Lanes operator-(const Lanes& a, const Lanes& b) { return Elementwise(a, b, std::minus()); }
inline Lanes operator*(const Lanes& a, const Lanes& b) { return Elementwise(a, b, std::multiplies()); }
inline Lanes operator/(const Lanes& a, const Lanes& b) { return Elementwise(a, b, std::divides()); }
inline Lanes operator-(const Lanes& a) {
  return Elementwise(a, a, [](auto x, auto) { return -x; });
}
inline Lanes& operator+=(Lanes& a, const Lanes& b) { return a = a + b; }
inline Lanes& operator-=(Lanes& a, const Lanes& b) { return a = a - b; }

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_LANES_H_
