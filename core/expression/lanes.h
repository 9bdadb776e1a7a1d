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

// Every CPU has registers for a pair, so code on pairs is vectorised whatever flags it is compiled with.
using Pair = double __attribute__((vector_size(2 * sizeof(double))));

inline Pair LoadPair(const double* from) {
  Pair pair;
  std::memcpy(&pair, from, sizeof pair);
  return pair;
}
inline void StorePair(Pair pair, double* to) { std::memcpy(to, &pair, sizeof pair); }

template <typename F>
inline Lanes Elementwise(const Lanes& a, const Lanes& b, F f) {
  Lanes result;
#pragma GCC unroll 4
  for (int i = 0; i < kLanes; i += 2) StorePair(f(LoadPair(a.at + i), LoadPair(b.at + i)), result.at + i);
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
