#include "core/geometry/body.h"

#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/geometry/closed_mesh.h"
#include "core/geometry/solid.h"

namespace pullback::geometry {
namespace {

// Files have three coordinates, also for a drawing in the plane.
absl::Status Flatten(const std::string& field, const Pose& pose, Mesh& mesh) {
  if (mesh.dimensions == 2 || pose.position.size() != 2) return absl::OkStatus();
  const Point size = BoundsOf(mesh.vertices).Size();
  if (size[2] > 1e-6 * Norm(size)) {
    return Violates(reason::kWrongShape, field + ".position", "a list of 2",
                    "must have 3 numbers, since the vertices do not all have the same z");
  }
  for (Point& vertex : mesh.vertices) vertex[2] = 0;
  mesh.dimensions = 2;
  return absl::OkStatus();
}

int DimensionsOf(const Body& body) {
  if (const auto* const mesh = std::get_if<Mesh>(&body.shape)) return mesh->dimensions;
  const auto* const cuboid = std::get_if<Cuboid>(&body.shape);
  return (cuboid != nullptr ? cuboid->size : body.pose.position).size() == 2 ? 2 : 3;
}

struct SolidMaker {
  using Made = absl::StatusOr<std::unique_ptr<Solid>>;

  Made operator()(const Mesh& mesh) const {
    if (mesh.triangles.empty())
      return Violates(reason::kInvalidValue, field, "a point cloud", "must have faces to be filled");
    ASSIGN_OR_RETURN(ClosedMesh closed, ClosedMesh::Make(field, mesh, work));
    return std::make_unique<ClosedMesh>(std::move(closed));
  }

  Made operator()(const Sphere& sphere) const {
    RETURN_IF_ERROR(CheckLength(field + ".radius", sphere.radius));
    return MakeCapsule(field, dimensions, sphere.radius, 0);
  }

  Made operator()(const Cuboid& cuboid) const {
    if (std::ssize(cuboid.size) != dimensions) {
      return Violates(reason::kWrongShape, field + ".size", absl::StrCat("a list of ", cuboid.size.size()),
                      "must have 2 or 3 numbers");
    }
    for (int axis = 0; axis < dimensions; ++axis)
      RETURN_IF_ERROR(CheckLength(absl::StrCat(field, ".size[", axis, "]"), cuboid.size[axis]));
    return MakeCuboid(field, dimensions, ToPoint(cuboid.size));
  }

  Made operator()(const Cylinder& cylinder) const {
    RETURN_IF_ERROR(CheckLength(field + ".radius", cylinder.radius));
    RETURN_IF_ERROR(CheckLength(field + ".height", cylinder.height));
    if (cylinder.is_capsule) return MakeCapsule(field, dimensions, cylinder.radius, cylinder.height);
    if (dimensions == 3) return MakeCylinder(field, cylinder.radius, cylinder.height);
    return Violates(reason::kInvalidValue, field, "in 2D", "needs 3D; in 2D use a `box` or a `sphere`");
  }

  const std::string& field;
  int dimensions;
  Work& work;
};

// Calls `visit(column, first, end)` for each run of cells that are inside.
template <class Visit>
absl::Status ForEachRun(const Solid& solid, const Lattice& lattice, Work& work, Visit visit) {
  return solid.ForEachSpan(lattice, work, [&](int64_t column, double from, double to) {
    visit(column, lattice.CellsBelow(lattice.last_axis(), from), lattice.CellsBelow(lattice.last_axis(), to));
  });
}

}  // namespace

absl::StatusOr<Mesh> Posed(const std::string& field, Mesh mesh, const Pose& pose) {
  RETURN_IF_ERROR(Flatten(field, pose, mesh));
  ASSIGN_OR_RETURN(const Transform transform,
                   Transform::Make(field, pose, mesh.dimensions, BoundsOf(mesh.vertices)));
  for (Point& vertex : mesh.vertices) vertex = transform(vertex);
  return mesh;
}

absl::StatusOr<Filling> Fill(const std::string& field, const std::string& shape_field, Body body,
                             int64_t most_points, Work& work) {
  if (!body.spacing) return MissingField(field + ".spacing", ", to fill the shape with particles");
  const double spacing = *body.spacing;
  RETURN_IF_ERROR(CheckLength(field + ".spacing", spacing));
  if (auto* const mesh = std::get_if<Mesh>(&body.shape)) RETURN_IF_ERROR(Flatten(field, body.pose, *mesh));
  const int dimensions = DimensionsOf(body);
  ASSIGN_OR_RETURN(const auto solid, std::visit(SolidMaker{shape_field, dimensions, work}, body.shape));
  const Bounds bounds = solid->bounds();
  ASSIGN_OR_RETURN(const Transform transform, Transform::Make(field, body.pose, dimensions, bounds));

  Filling filling{dimensions, {}, solid->volume()};
  Lattice lattice{dimensions, bounds.low, bounds.Size()};
  std::vector<double> extents;
  double cells = 1;
  for (int axis = 0; axis < dimensions; ++axis) {
    extents.push_back(lattice.size[axis] * transform.Stretch(axis));
    lattice.count[axis] = Lattice::CellsAlong(extents[axis], spacing);
    cells *= static_cast<double>(lattice.count[axis]);
    filling.volume *= transform.Stretch(axis);
  }
  // The size tells of a mesh in other units.
  const auto refuse = [&](const char* cause, const std::string& rule) {
    return Violates(cause, field + ".spacing", NumberText(spacing),
                    absl::StrCat(rule, "; after `scale` the body measures ", absl::StrJoin(extents, " by ")));
  };
  const std::string too_many = absl::StrCat("must give at most ", most_points, " particles");
  if (cells > 1e15 || filling.volume / std::pow(spacing, dimensions) > 2 * static_cast<double>(most_points))
    return refuse(reason::kTooLarge, too_many);
  if (2 * std::ranges::max(extents) < spacing)
    return refuse(reason::kInvalidValue, "must be at most twice the body's length");

  int64_t count = 0;
  RETURN_IF_ERROR(
      ForEachRun(*solid, lattice, work, [&](int64_t, int64_t first, int64_t end) { count += end - first; }));
  if (count > most_points) return refuse(reason::kTooLarge, too_many);
  if (count == 0) return refuse(reason::kInvalidValue, "must be small enough for a particle to fall inside");
  RETURN_IF_ERROR(work.Reserve(count * dimensions, sizeof(double)));
  filling.positions.reserve(count * dimensions);
  RETURN_IF_ERROR(ForEachRun(*solid, lattice, work, [&](int64_t column, int64_t first, int64_t end) {
    for (int64_t cell = first; cell < end; ++cell) {
      const Point point = transform(lattice.At(column, cell));
      filling.positions.insert(filling.positions.end(), point.begin(), point.begin() + dimensions);
    }
  }));
  return filling;
}

std::vector<double> CoordinatesOf(const Mesh& mesh) {
  std::vector<double> coordinates;
  coordinates.reserve(mesh.vertices.size() * mesh.dimensions);
  for (const Point& vertex : mesh.vertices)
    coordinates.insert(coordinates.end(), vertex.begin(), vertex.begin() + mesh.dimensions);
  return coordinates;
}

}  // namespace pullback::geometry
