#ifndef PULLBACK_CORE_AUTODIFF_LINALG_H_
#define PULLBACK_CORE_AUTODIFF_LINALG_H_

// Small symbolic vectors and matrices.

#include <array>

#include "core/autodiff/graph.h"

namespace pullback::autodiff {

// Row-major, and zero when default-constructed.
template <int Rows, int Columns = Rows>
struct Mat {
  static constexpr int kSize = Rows * Columns;

  // The matrix whose elements, in row-major order, are element(0), element(1) and so on.
  template <class Function>
  static Mat Of(const Function& element) {
    Mat result;
    for (int i = 0; i < kSize; ++i) result[i] = element(i);
    return result;
  }
  static Mat Identity() {
    return Of([](int i) { return i / Columns == i % Columns ? 1 : 0; });
  }

  Sym& operator[](int i) { return elements[i]; }
  Sym operator[](int i) const { return elements[i]; }
  Sym operator()(int row, int column) const { return elements[row * Columns + column]; }

  friend Mat operator+(const Mat& a, const Mat& b) {
    return Of([&](int i) { return a[i] + b[i]; });
  }
  friend Mat operator-(const Mat& a, const Mat& b) {
    return Of([&](int i) { return a[i] - b[i]; });
  }
  friend Mat operator*(Sym scale, const Mat& a) {
    return Of([&](int i) { return scale * a[i]; });
  }
  friend Mat& operator+=(Mat& a, const Mat& b) { return a = a + b; }
  friend Mat Select(Condition condition, const Mat& if_true, const Mat& if_false) {
    return Of([&](int i) { return Select(condition, if_true[i], if_false[i]); });
  }

  std::array<Sym, kSize> elements;
};

template <int N>
using Vec = Mat<N, 1>;

template <int Rows, int Inner, int Columns>
Mat<Rows, Columns> operator*(const Mat<Rows, Inner>& a, const Mat<Inner, Columns>& b) {
  return Mat<Rows, Columns>::Of([&](int i) {
    Sym sum;
    for (int k = 0; k < Inner; ++k) sum += a(i / Columns, k) * b(k, i % Columns);
    return sum;
  });
}

template <int Rows, int Columns>
Mat<Columns, Rows> Transpose(const Mat<Rows, Columns>& a) {
  return Mat<Columns, Rows>::Of([&](int i) { return a(i % Rows, i / Rows); });
}

template <int N>
Mat<N> Outer(const Vec<N>& a, const Vec<N>& b) {
  return a * Transpose(b);
}

template <int N>
Sym Dot(const Vec<N>& a, const Vec<N>& b) {
  return (Transpose(a) * b)[0];
}

template <int N>
Sym Norm(const Vec<N>& a) {
  return N == 1 ? Abs(a[0]) : Sqrt(Dot(a, a));
}

// Zero for a zero vector.
template <int N>
Vec<N> Unit(const Vec<N>& a) {
  const Sym length = Norm(a);
  return Select(length > 0, 1 / length, 0) * a;
}

template <int N, int M>
Vec<N + M> Join(const Vec<N>& a, const Vec<M>& b) {
  return Vec<N + M>::Of([&](int i) { return i < N ? a[i] : b[i - N]; });
}

template <int M, int N>
Vec<M> Head(const Vec<N>& a) {
  return Vec<M>::Of([&](int i) { return a[i]; });
}

template <int M, int N>
Vec<M> Tail(const Vec<N>& a) {
  return Vec<M>::Of([&](int i) { return a[N - M + i]; });
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_LINALG_H_
