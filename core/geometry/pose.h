#ifndef PULLBACK_CORE_GEOMETRY_POSE_H_
#define PULLBACK_CORE_GEOMETRY_POSE_H_

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/point.h"

namespace pullback::geometry {

struct Rotation {
  std::vector<double> axis;  // Empty in 2D.
  double radians = 0;
};

// As a scene states it. A shape is centred, scaled, rotated about the origin and moved, in that order.
struct Pose {
  bool centered = false;
  std::vector<double> scale;  // None, one, or one for each axis.
  std::optional<Rotation> rotation;
  std::vector<double> position;
};

// The affine map of a pose.
class Transform {
 public:
  // `bounds` are the shape's. Errors name the keys of `field`.
  static absl::StatusOr<Transform> Make(const std::string& field, const Pose& pose, int dimensions,
                                        const Bounds& bounds);

  Point operator()(const Point& point) const;
  double Stretch(int axis) const { return std::abs(scale_[axis]); }

 private:
  Point origin_{};
  Point scale_ = {{1, 1, 1}};
  std::array<Point, 3> rotation_ = {{{{1, 0, 0}}, {{0, 1, 0}}, {{0, 0, 1}}}};  // Its columns.
  Point position_{};
};

// An error that names `field`, unless the length is above 0 and at most kMaxLength.
absl::Status CheckLength(const std::string& field, double length);

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_POSE_H_
