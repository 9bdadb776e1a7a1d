#include "core/geometry/cloth.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "core/base/errors.h"

namespace pullback::geometry {
namespace {

// Each far corner, less its foot on the edge and over its height, is a unit vector across the edge. The two
// add up to 2 sin(θ/2) for a fold by θ. That sum is linear in the four nodes, as in the quadratic bending
// model of Bergou and others. A plate of rigidity 1 stores θ² length² / (2 area) at the hinge.
void AddHinge(const std::array<int32_t, 4>& nodes, int64_t first_node, Cloth& cloth) {
  constexpr double kThinnest = 1e-6;   // A triangle's height over its base. A thinner one has no plane.
  constexpr double kLeastFold = 1e-4;  // Less is the rounding of a flat mesh.
  const std::vector<Point>& at = cloth.mesh.vertices;
  const Point edge = at[nodes[1]] - at[nodes[0]];
  const double length = Norm(edge);
  std::array<double, 4> weights{};
  Point fold{};
  double area = 0;
  for (const int far : {2, 3}) {
    const Point offset = at[nodes[far]] - at[nodes[0]];
    const double foot = Dot(offset, edge) / (length * length);
    const Point across = offset - foot * edge;
    const double height = Norm(across);
    if (!(height > kThinnest * length)) return;
    weights[1] -= foot / height;
    weights[far] = 1 / height;
    fold = fold + 1 / height * across;
    area += length * height / 2;
  }
  const double scale = length / std::sqrt(area);
  for (int i = 0; i < 4; ++i) {
    cloth.hinges.push_back(static_cast<double>(first_node + nodes[i]));
    if (i > 0) cloth.weights.push_back(scale * weights[i]);
  }
  cloth.rest_bends.push_back(Norm(fold) < kLeastFold ? 0 : scale * Norm(fold));
}

}  // namespace

absl::StatusOr<Cloth> MakeCloth(const std::string& field, const Mesh& mesh, int64_t first_node, Work& work) {
  const int64_t elements = std::ssize(mesh.triangles) + std::ssize(mesh.vertices);
  RETURN_IF_ERROR(work.Reserve(elements, 3 * kWorkBytesPerElement));
  RETURN_IF_ERROR(work.Spend(field, elements));
  Cloth cloth{Welded(mesh)};
  // A surface that was saved with two sides has each triangle twice.
  std::vector<Triangle>& triangles = cloth.mesh.triangles;
  for (Triangle& triangle : triangles) std::ranges::sort(triangle);
  std::ranges::sort(triangles);
  triangles.erase(std::unique(triangles.begin(), triangles.end()), triangles.end());

  const std::vector<Point>& at = cloth.mesh.vertices;
  cloth.areas.resize(at.size());
  for (const Triangle& triangle : triangles) {
    for (const int32_t node : triangle) cloth.areas[node] += Norm(cloth.mesh.Normal(triangle)) / 6;
  }
  if (triangles.empty() || !(std::ranges::min(cloth.areas) > 0))
    return Violates(reason::kInvalidValue, field, "a cloth", "each vertex must be on a face with some area");
  ForEachEdge(SidesOf(cloth.mesh), [&](std::span<const Side> sides) {
    const Side& first = sides[0];
    for (const int32_t end : {first.low, first.high})
      cloth.edges.push_back(static_cast<double>(first_node + end));
    cloth.lengths.push_back(Norm(at[first.high] - at[first.low]));
    for (size_t i = 1; mesh.dimensions == 3 && i < sides.size(); ++i)
      AddHinge({first.low, first.high, sides[i - 1].opposite, sides[i].opposite}, first_node, cloth);
  });
  return cloth;
}

}  // namespace pullback::geometry
