#ifndef PULLBACK_CORE_GEOMETRY_MESH_H_
#define PULLBACK_CORE_GEOMETRY_MESH_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/point.h"

namespace pullback::geometry {

// Of a coordinate, a length or a scale, so that no product of several overflows.
inline constexpr double kMaxLength = 1e30;

using Triangle = std::array<int32_t, 3>;

// A surface, or in 2D a region. With no triangles it is a point cloud.
struct Mesh {
  // As a fan of triangles, which is right if at most one corner is concave. Its indices must be in range.
  void AddPolygon(std::span<const int32_t> corners);
  // Twice as long as the triangle's area.
  Point Normal(const Triangle& triangle) const;

  int dimensions = 3;
  std::vector<Point> vertices;
  std::vector<Triangle> triangles;
};

// From row-major coordinates, and faces of `corners` indices each. Errors name the two fields.
absl::StatusOr<Mesh> MakeMesh(const std::string& vertices_field, std::span<const double> vertices,
                              int dimensions, const std::string& faces_field = "",
                              std::span<const double> faces = {}, int64_t corners = 3);

// The most memory that Welded and SidesOf take, or a sweep of rays, for each triangle and vertex.
inline constexpr int64_t kWorkBytesPerElement = 256;

// Joins the vertices that coincide but for rounding, and keeps their order. It drops the triangles that then
// lack three corners, and the vertices of none.
Mesh Welded(const Mesh& mesh);

// One side of one triangle.
struct Side {
  int32_t low;  // Its ends.
  int32_t high;
  int32_t opposite;  // The triangle's third corner.
  bool ascends;      // The triangle goes from `low` to `high`.

  friend auto operator<=>(const Side&, const Side&) = default;
};

// The sides of all triangles, sorted.
std::vector<Side> SidesOf(const Mesh& mesh);

// Calls `visit` with the sides that lie on each edge.
template <class Visit>
void ForEachEdge(std::span<const Side> sides, Visit visit) {
  for (size_t first = 0, end = 0; first < sides.size(); first = end) {
    while (end < sides.size() && sides[end].low == sides[first].low && sides[end].high == sides[first].high)
      ++end;
    visit(sides.subspan(first, end - first));
  }
}

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_MESH_H_
