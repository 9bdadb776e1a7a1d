#ifndef PULLBACK_CORE_STUDY_CLOUDS_CLOUD_H_
#define PULLBACK_CORE_STUDY_CLOUDS_CLOUD_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

namespace pullback::clouds {

// One pass over a cloud of this size cannot be cancelled, and takes a fraction of a second.
inline constexpr int64_t kMaxPoints = int64_t{1} << 24;
// Sums of squared distances then stay finite.
inline constexpr double kMaxCoordinate = 1e100;

using Point = std::array<double, 3>;

// A view of at least one point in 2D or 3D, within the limits above.
struct Cloud {
  std::span<const double> numbers;  // [point, dimensions]
  int dimensions;

  int size() const { return static_cast<int>(numbers.size() / dimensions); }
  // In 2D the third coordinate is 0.
  Point operator[](int64_t index) const {
    const double* const first = &numbers[index * dimensions];
    return {first[0], first[1], dimensions == 3 ? first[2] : 0};
  }
};

inline Point Difference(const Point& a, const Point& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
inline double Dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double SquaredDistance(const Point& a, const Point& b) {
  return Dot(Difference(a, b), Difference(a, b));
}

struct Box {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  Point low = {kInfinity, kInfinity, kInfinity};
  Point high = {-kInfinity, -kInfinity, -kInfinity};

  void Include(const Point& point) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], point[axis]);
      high[axis] = std::max(high[axis], point[axis]);
    }
  }
  Point Centre() const { return {(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, (low[2] + high[2]) / 2}; }
};

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_CLOUD_H_
