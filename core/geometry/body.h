#ifndef PULLBACK_CORE_GEOMETRY_BODY_H_
#define PULLBACK_CORE_GEOMETRY_BODY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/mesh.h"
#include "core/geometry/pose.h"
#include "core/geometry/work.h"

namespace pullback::geometry {

struct Sphere {
  double radius = 0;
};

struct Cuboid {
  std::vector<double> size;
};

struct Cylinder {
  double radius = 0;
  double height = 0;
  bool is_capsule = false;
};

// A shape in a pose, as a scene states it. The functions below check it, and their errors name the keys of
// `field`.
struct Body {
  std::variant<Mesh, Sphere, Cuboid, Cylinder> shape;
  Pose pose;
  std::optional<double> spacing;
};

// The body's mesh in its pose. A flat mesh with a position of two numbers becomes 2D.
absl::StatusOr<Mesh> Posed(const std::string& field, Mesh mesh, const Pose& pose);

struct Filling {
  int dimensions;
  std::vector<double> positions;  // [N, D].
  double volume;                  // The shape's own, in its pose.
};

// The points of a lattice that lie inside. The lattice fits the shape's bounding box, and turns with it.
// Errors about the shape name `shape_field`.
absl::StatusOr<Filling> Fill(const std::string& field, const std::string& shape_field, Body body,
                             int64_t most_points, Work& work);

// Row-major.
std::vector<double> CoordinatesOf(const Mesh& mesh);

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_BODY_H_
