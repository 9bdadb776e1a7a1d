#include "core/geometry/mesh.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::geometry {
namespace {

// For each vertex, the first that coincides with it.
std::vector<int32_t> FirstOfEach(const std::vector<Point>& vertices) {
  int exponent = 0;
  std::frexp(std::ranges::max(BoundsOf(vertices).Size()), &exponent);
  std::vector<std::pair<std::array<double, 3>, int32_t>> cells(vertices.size());
  for (int32_t i = 0; i < std::ssize(vertices); ++i) {
    for (int axis = 0; axis < 3; ++axis)
      cells[i].first[axis] = std::round(std::ldexp(vertices[i][axis], 30 - exponent));
    cells[i].second = i;
  }
  std::ranges::sort(cells);
  std::vector<int32_t> first(vertices.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool repeats = i > 0 && cells[i].first == cells[i - 1].first;
    first[cells[i].second] = repeats ? first[cells[i - 1].second] : cells[i].second;
  }
  return first;
}

}  // namespace

Point Mesh::Normal(const Triangle& triangle) const {
  return Cross(vertices[triangle[1]] - vertices[triangle[0]], vertices[triangle[2]] - vertices[triangle[0]]);
}

void Mesh::AddPolygon(std::span<const int32_t> corners) {
  const size_t count = corners.size();
  const auto corner = [&](size_t i) { return corners[i % count]; };
  size_t apex = 0;
  if (count > 3) {
    Point normal{};
    for (size_t i = 2; i < count; ++i) normal = normal + Normal({corners[0], corners[i - 1], corners[i]});
    while (apex < count &&
           Dot(normal, Normal({corner(apex + count - 1), corner(apex), corner(apex + 1)})) > 0)
      ++apex;
  }
  for (size_t i = 2; i < count; ++i)
    triangles.push_back({corner(apex), corner(apex + i - 1), corner(apex + i)});
}

absl::StatusOr<Mesh> MakeMesh(const std::string& vertices_field, std::span<const double> vertices,
                              int dimensions, const std::string& faces_field, std::span<const double> faces,
                              int64_t corners) {
  const auto element = [](const std::string& field, int64_t i, int64_t columns) {
    return absl::StrCat(field, "[", i / columns, "][", i % columns, "]");
  };
  Mesh mesh{dimensions, std::vector<Point>(vertices.size() / dimensions)};
  for (int64_t i = 0; i < std::ssize(vertices); ++i) {
    if (!(std::abs(vertices[i]) <= kMaxLength)) {
      return InvalidValue(element(vertices_field, i, dimensions), vertices[i], "must be from -1e30 to 1e30");
    }
    mesh.vertices[i / dimensions][i % dimensions] = vertices[i];
  }
  mesh.triangles.reserve(std::ssize(faces) / corners * (corners - 2));
  std::vector<int32_t> polygon(corners);
  for (int64_t i = 0; i < std::ssize(faces); ++i) {
    const double index = faces[i];
    if (!(index >= 0 && index < static_cast<double>(mesh.vertices.size())) || index != std::trunc(index)) {
      return InvalidValue(element(faces_field, i, corners), index,
                          absl::StrCat("must be a vertex, from 0 to ", std::ssize(mesh.vertices) - 1));
    }
    polygon[i % corners] = static_cast<int32_t>(index);
    if (i % corners == corners - 1) mesh.AddPolygon(polygon);
  }
  return mesh;
}

Mesh Welded(const Mesh& mesh) {
  const std::vector<int32_t> first = FirstOfEach(mesh.vertices);
  Mesh welded{mesh.dimensions};
  welded.triangles.reserve(mesh.triangles.size());
  std::vector<int32_t> place(first.size(), -1);
  for (const Triangle& triangle : mesh.triangles) {
    const int32_t a = first[triangle[0]];
    const int32_t b = first[triangle[1]];
    const int32_t c = first[triangle[2]];
    if (a == b || b == c || c == a) continue;
    welded.triangles.push_back({a, b, c});
    place[a] = place[b] = place[c] = 0;
  }
  for (size_t i = 0; i < place.size(); ++i) {
    if (place[i] < 0) continue;
    place[i] = static_cast<int32_t>(welded.vertices.size());
    welded.vertices.push_back(mesh.vertices[i]);
  }
  for (Triangle& triangle : welded.triangles) {
    for (int32_t& corner : triangle) corner = place[corner];
  }
  return welded;
}

std::vector<Side> SidesOf(const Mesh& mesh) {
  std::vector<Side> sides;
  sides.reserve(3 * mesh.triangles.size());
  for (const Triangle& triangle : mesh.triangles) {
    for (int i = 0; i < 3; ++i) {
      const int32_t from = triangle[i];
      const int32_t to = triangle[(i + 1) % 3];
      sides.push_back({std::min(from, to), std::max(from, to), triangle[(i + 2) % 3], from < to});
    }
  }
  std::ranges::sort(sides, std::less());
  return sides;
}

}  // namespace pullback::geometry
