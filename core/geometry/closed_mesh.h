#ifndef PULLBACK_CORE_GEOMETRY_CLOSED_MESH_H_
#define PULLBACK_CORE_GEOMETRY_CLOSED_MESH_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/geometry/solid.h"

namespace pullback::geometry {

// What a mesh encloses, or in 2D covers. A point is inside if its winding number is not 0, so parts may
// overlap. If neighbouring faces disagree on which side is out, it is inside if that number is odd.
class ClosedMesh : public Solid {
 public:
  // An error that names `field` if the mesh has a hole or no inside.
  static absl::StatusOr<ClosedMesh> Make(const std::string& field, const Mesh& mesh, Work& work);

  const Mesh& mesh() const { return mesh_; }  // Welded.
  Bounds bounds() const override { return BoundsOf(mesh_.vertices); }
  double volume() const override { return volume_; }
  absl::Status ForEachSpan(const Lattice& lattice, Work& work, const VisitSpan& visit) const override;

 private:
  ClosedMesh(std::string field, Mesh mesh) : field_(std::move(field)), mesh_(std::move(mesh)) {}

  absl::Status CheckEdges();
  absl::Status FindVolume(Work& work);
  bool IsInside(int winding) const { return is_oriented_ ? winding != 0 : winding % 2 != 0; }

  std::string field_;
  Mesh mesh_;
  bool is_oriented_ = true;
  double volume_ = 0;
};

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_CLOSED_MESH_H_
