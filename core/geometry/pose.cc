#include "core/geometry/pose.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/geometry/mesh.h"

namespace pullback::geometry {
namespace {

absl::StatusOr<Point> ReadVector(const std::string& field, const std::vector<double>& numbers, int length,
                                 const std::string& rule) {
  if (std::ssize(numbers) != length)
    return Violates(reason::kWrongShape, field, absl::StrCat("a list of ", numbers.size()), rule);
  for (int i = 0; i < length; ++i) {
    if (!(std::abs(numbers[i]) <= kMaxLength))
      return InvalidValue(absl::StrCat(field, "[", i, "]"), numbers[i], "must be from -1e30 to 1e30");
  }
  return ToPoint(numbers);
}

absl::StatusOr<Point> AxisOf(const std::string& field, const Rotation& rotation, int dimensions) {
  if (dimensions == 2) {
    if (rotation.axis.empty()) return Point{{0, 0, 1}};
    return Violates(reason::kInvalidValue, field, "given", "a rotation in 2D has only an angle");
  }
  if (rotation.axis.empty()) return MissingField(field, " in 3D");
  ASSIGN_OR_RETURN(const Point axis, ReadVector(field, rotation.axis, 3, "must have 3 numbers"));
  if (Norm(axis) * kMaxLength < 1)
    return Violates(reason::kInvalidValue, field, "0", "must have a direction");
  return 1 / Norm(axis) * axis;
}

}  // namespace

absl::Status CheckLength(const std::string& field, double length) {
  if (!(length > 0)) return InvalidValue(field, length, "must be more than 0");
  if (length <= kMaxLength && length * kMaxLength >= 1) return absl::OkStatus();
  return InvalidValue(field, length, "must be from 1e-30 to 1e30");
}

absl::StatusOr<Transform> Transform::Make(const std::string& field, const Pose& pose, int dimensions,
                                          const Bounds& bounds) {
  const std::string each = absl::StrCat("one number for each of the body's ", dimensions, " axes");
  Transform transform;
  if (pose.centered) transform.origin_ = bounds.Middle();
  if (pose.scale.size() > 1)
    RETURN_IF_ERROR(
        ReadVector(field + ".scale", pose.scale, dimensions, "must be a number, or " + each).status());
  for (int axis = 0; !pose.scale.empty() && axis < dimensions; ++axis) {
    transform.scale_[axis] = pose.scale[axis % pose.scale.size()];
    RETURN_IF_ERROR(CheckLength(field + ".scale", transform.Stretch(axis)));
  }
  if (!pose.position.empty()) {
    ASSIGN_OR_RETURN(transform.position_,
                     ReadVector(field + ".position", pose.position, dimensions, "must have " + each));
  }
  if (!pose.rotation) return transform;
  const double angle = pose.rotation->radians;
  if (!std::isfinite(angle)) return InvalidValue(field + ".rotation", angle, "must be a finite angle");
  ASSIGN_OR_RETURN(const Point axis, AxisOf(field + ".rotation.axis", *pose.rotation, dimensions));
  // By Rodrigues' formula.
  for (Point& column : transform.rotation_) {
    column = std::cos(angle) * column + std::sin(angle) * Cross(axis, column) +
             (1 - std::cos(angle)) * Dot(axis, column) * axis;
  }
  return transform;
}

Point Transform::operator()(const Point& point) const {
  Point turned{};
  for (int axis = 0; axis < 3; ++axis)
    turned = turned + scale_[axis] * (point[axis] - origin_[axis]) * rotation_[axis];
  return turned + position_;
}

}  // namespace pullback::geometry
