#include "core/geometry/signed_distance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/geometry/closed_mesh.h"

namespace pullback::geometry {
namespace {

using Face = std::array<Point, 3>;  // A side of an outline repeats its end.

double SquaredDistance(const Point& point, const Face& face) {
  const Point normal = Cross(face[1] - face[0], face[2] - face[0]);
  const double squared_normal = Dot(normal, normal);
  double least = Bounds::kFar;
  for (int i = 0; i < 3; ++i) {
    const Point side = face[(i + 1) % 3] - face[i];
    const Point offset = point - face[i];
    if (Dot(Cross(side, offset), normal) > 0) continue;
    const double length = Dot(side, side);
    const Point gap = offset - (length > 0 ? std::clamp(Dot(offset, side) / length, 0.0, 1.0) : 0) * side;
    least = std::min(least, Dot(gap, gap));
  }
  if (least < Bounds::kFar) return least;
  const double height = Dot(point - face[0], normal);
  return squared_normal > 0 ? height * height / squared_normal : Dot(point - face[0], point - face[0]);
}

double SquaredDistance(const Point& point, const Bounds& bounds) {
  Point gap{};
  for (int i = 0; i < 3; ++i) gap[i] = std::max({bounds.low[i] - point[i], point[i] - bounds.high[i], 0.0});
  return Dot(gap, gap);
}

// A bounding volume hierarchy. Node n has the children 2n and 2n + 1, which halve its faces.
class Hierarchy {
 public:
  explicit Hierarchy(std::vector<Face> faces) : faces_(std::move(faces)), bounds_(faces_.size() + 2) {
    Build(1, faces_);
    nearest_ = faces_.data();
  }

  // Counts its tests in `steps`.
  double Distance(const Point& point, int64_t& steps) {
    // The last point's face is nearly this one's, and prunes most of the tree.
    double least = SquaredDistance(point, *nearest_);
    Search(1, faces_, point, least, steps);
    return std::sqrt(least);
  }

 private:
  static constexpr size_t kLeafFaces = 4;

  void Build(size_t node, std::span<Face> faces) {
    for (const Face& face : faces) {
      for (const Point& corner : face) bounds_[node].Cover(corner);
    }
    if (faces.size() <= kLeafFaces) return;
    const Point size = bounds_[node].Size();
    const auto axis = std::ranges::max_element(size) - size.begin();
    const int64_t half = std::ssize(faces) / 2;
    std::ranges::nth_element(faces, faces.begin() + half, {},
                             [&](const Face& face) { return face[0][axis] + face[1][axis] + face[2][axis]; });
    Build(2 * node, faces.first(half));
    Build(2 * node + 1, faces.subspan(half));
  }

  void Search(size_t node, std::span<const Face> faces, const Point& point, double& least, int64_t& steps) {
    ++steps;
    if (faces.size() <= kLeafFaces) {
      for (const Face& face : faces) {
        const double squared = SquaredDistance(point, face);
        if (squared >= least) continue;
        least = squared;
        nearest_ = &face;
      }
      return;
    }
    const std::array halves = {faces.first(faces.size() / 2), faces.subspan(faces.size() / 2)};
    const std::array gaps = {SquaredDistance(point, bounds_[2 * node]),
                             SquaredDistance(point, bounds_[2 * node + 1])};
    const size_t nearer = gaps[1] < gaps[0] ? 1 : 0;
    for (const size_t child : {nearer, 1 - nearer}) {
      if (gaps[child] < least) Search(2 * node + child, halves[child], point, least, steps);
    }
  }

  std::vector<Face> faces_;
  std::vector<Bounds> bounds_;
  const Face* nearest_;
};

std::vector<Face> BoundaryOf(const Mesh& mesh) {
  const std::vector<Point>& at = mesh.vertices;
  std::vector<Face> faces;
  if (mesh.dimensions == 3) {
    for (const auto& [a, b, c] : mesh.triangles) faces.push_back({at[a], at[b], at[c]});
    return faces;
  }
  ForEachEdge(SidesOf(mesh), [&](std::span<const Side> sides) {
    if (2 * std::ranges::count_if(sides, &Side::ascends) != std::ssize(sides))
      faces.push_back({at[sides[0].low], at[sides[0].high], at[sides[0].high]});
  });
  return faces;
}

absl::Status CheckLattice(const std::string& field, const Lattice& lattice, int dimensions) {
  constexpr double kMostPoints = 1 << 27;
  if (lattice.dimensions != dimensions) {
    return Violates(reason::kWrongShape, field, absl::StrCat("in ", dimensions, "D"),
                    absl::StrCat("must be in ", lattice.dimensions, "D"));
  }
  double points = 1;
  for (int axis = 0; axis < dimensions; ++axis) {
    points *= static_cast<double>(lattice.count[axis]);
    if (!(lattice.count[axis] > 0 && lattice.size[axis] > 0 &&
          std::abs(lattice.corner[axis]) + lattice.size[axis] <= kMaxLength))
      return Violates(reason::kInvalidValue, field, "sampled on an empty or endless grid",
                      "needs a finite one");
  }
  if (points <= kMostPoints) return absl::OkStatus();
  return Violates(reason::kTooLarge, field, "sampled at " + NumberText(points) + " points",
                  "may have at most " + NumberText(kMostPoints));
}

}  // namespace

absl::StatusOr<std::vector<double>> SignedDistances(const std::string& field, const Mesh& mesh,
                                                    const Lattice& lattice, Work& work) {
  RETURN_IF_ERROR(CheckLattice(field, lattice, mesh.dimensions));
  ASSIGN_OR_RETURN(const ClosedMesh closed, ClosedMesh::Make(field, mesh, work));
  const int axis = lattice.last_axis();
  const int64_t cells = lattice.count[axis];
  RETURN_IF_ERROR(work.Reserve(lattice.Columns() * cells, sizeof(double)));
  RETURN_IF_ERROR(work.Reserve(std::ssize(mesh.triangles), kWorkBytesPerElement));
  std::vector<double> distances(lattice.Columns() * cells, 1);
  RETURN_IF_ERROR(closed.ForEachSpan(lattice, work, [&](int64_t column, double from, double to) {
    const auto first = distances.begin() + column * cells;
    std::fill(first + lattice.CellsBelow(axis, from), first + lattice.CellsBelow(axis, to), -1);
  }));
  std::vector<Face> boundary = BoundaryOf(closed.mesh());
  if (boundary.empty())
    return Violates(reason::kInvalidValue, field, "a mesh with no outline", "must have one");
  Hierarchy hierarchy(std::move(boundary));
  for (int64_t i = 0; i < std::ssize(distances); ++i) {
    int64_t steps = 0;
    distances[i] *= hierarchy.Distance(lattice.At(i / cells, i % cells), steps);
    RETURN_IF_ERROR(work.Spend(field, steps));
  }
  return distances;
}

}  // namespace pullback::geometry
