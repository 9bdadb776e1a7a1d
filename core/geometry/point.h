#ifndef PULLBACK_CORE_GEOMETRY_POINT_H_
#define PULLBACK_CORE_GEOMETRY_POINT_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

namespace pullback::geometry {

// In the plane its last coordinate is 0.
struct Point : std::array<double, 3> {
  friend Point operator+(const Point& a, const Point& b) { return {{a[0] + b[0], a[1] + b[1], a[2] + b[2]}}; }
  friend Point operator-(const Point& a, const Point& b) { return {{a[0] - b[0], a[1] - b[1], a[2] - b[2]}}; }
  friend Point operator*(double s, const Point& a) { return {{s * a[0], s * a[1], s * a[2]}}; }
};

inline double Dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double Norm(const Point& a) { return std::sqrt(Dot(a, a)); }
inline Point Cross(const Point& a, const Point& b) {
  return {{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
}

// Of at most three coordinates.
inline Point ToPoint(std::span<const double> coordinates) {
  Point point{};
  std::ranges::copy(coordinates, point.begin());
  return point;
}

// An axis-aligned bounding box.
struct Bounds {
  static constexpr double kFar = std::numeric_limits<double>::infinity();

  void Cover(const Point& point) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], point[axis]);
      high[axis] = std::max(high[axis], point[axis]);
    }
  }
  Point Size() const { return high - low; }
  Point Middle() const { return 0.5 * (low + high); }

  Point low = {{kFar, kFar, kFar}};
  Point high = {{-kFar, -kFar, -kFar}};
};

inline Bounds BoundsOf(std::span<const Point> points) {
  Bounds bounds;
  for (const Point& point : points) bounds.Cover(point);
  return bounds;
}

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_POINT_H_
