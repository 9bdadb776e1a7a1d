#include "core/geometry/closed_mesh.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/geometry/rays.h"

namespace pullback::geometry {

absl::StatusOr<ClosedMesh> ClosedMesh::Make(const std::string& field, const Mesh& mesh, Work& work) {
  const int64_t elements = std::ssize(mesh.triangles) + std::ssize(mesh.vertices);
  RETURN_IF_ERROR(work.Reserve(elements, kWorkBytesPerElement));
  RETURN_IF_ERROR(work.Spend(field, elements));
  ClosedMesh closed(field, Welded(mesh));
  if (mesh.dimensions == 3) {
    RETURN_IF_ERROR(closed.CheckEdges());
  } else {
    for (Triangle& triangle : closed.mesh_.triangles) {
      if (closed.mesh_.Normal(triangle)[2] < 0) std::swap(triangle[0], triangle[1]);
    }
  }
  if (!closed.mesh_.triangles.empty()) RETURN_IF_ERROR(closed.FindVolume(work));
  if (closed.volume_ > 0) return closed;
  return Violates(reason::kInvalidValue, field, "a mesh with no inside",
                  mesh.dimensions == 3 ? "must enclose a volume to be filled" : "must cover an area");
}

absl::Status ClosedMesh::CheckEdges() {
  int64_t open = 0;
  Point example{};
  ForEachEdge(SidesOf(mesh_), [&](std::span<const Side> sides) {
    if (sides.size() % 2 == 1 && open++ == 0) example = mesh_.vertices[sides[0].low];
    if (2 * std::ranges::count_if(sides, &Side::ascends) != std::ssize(sides)) is_oriented_ = false;
  });
  if (open == 0) return absl::OkStatus();
  return Violates(reason::kInvalidValue, field_,
                  absl::StrCat("not closed (", open, " edges lack a face on one side, as at the vertex [",
                               absl::StrJoin(example, ", "), "])"),
                  "must be closed to be filled; close its holes in a mesh editor");
}

// The divergence theorem integrates the winding number exactly. Rays measure how far that is from the volume.
absl::Status ClosedMesh::FindVolume(Work& work) {
  const Bounds box = bounds();
  const bool is_flat = mesh_.dimensions == 2;
  double exact = 0;
  for (const Triangle& triangle : mesh_.triangles) {
    const Point normal = mesh_.Normal(triangle);
    exact += is_flat ? normal[2] / 2 : Dot(normal, mesh_.vertices[triangle[0]] - box.low) / 6;
  }
  constexpr int64_t kRays = 256;
  const Lattice lattice{mesh_.dimensions, box.low, box.Size(), {kRays, is_flat ? 1 : kRays, 1}};
  double inside = 0;
  double wound = 0;
  RETURN_IF_ERROR(CastRays(field_, mesh_, lattice, work, [&](int64_t, double from, double to, int winding) {
    if (IsInside(winding)) inside += to - from;
    wound += winding * (to - from);
  }));
  const double cross_section =
      lattice.size[0] * (is_flat ? 1 : lattice.size[1]) / static_cast<double>(lattice.Columns());
  volume_ =
      is_oriented_ ? std::abs(exact) + (inside - std::abs(wound)) * cross_section : inside * cross_section;
  return absl::OkStatus();
}

absl::Status ClosedMesh::ForEachSpan(const Lattice& lattice, Work& work, const VisitSpan& visit) const {
  return CastRays(field_, mesh_, lattice, work, [&](int64_t column, double from, double to, int winding) {
    if (IsInside(winding)) visit(column, from, to);
  });
}

}  // namespace pullback::geometry
