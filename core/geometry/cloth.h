#ifndef PULLBACK_CORE_GEOMETRY_CLOTH_H_
#define PULLBACK_CORE_GEOMETRY_CLOTH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/mesh.h"
#include "core/geometry/work.h"

namespace pullback::geometry {

// A surface as the inputs of `springs`, at rest in the mesh's shape. docs/springs.md defines a hinge.
struct Cloth {
  Mesh mesh;                       // Welded. Its vertices are the nodes.
  std::vector<double> areas;       // A third of each node's triangles.
  std::vector<double> edges;       // [A, 2].
  std::vector<double> lengths;     // [A].
  std::vector<double> hinges;      // [H, 4]: an edge's ends, and the far corners of its two triangles.
  std::vector<double> weights;     // [H, 3], of all but the first node.
  std::vector<double> rest_bends;  // [H].
};

// Indices count from `first_node`. A region of the plane has no hinges. Errors name `field`.
absl::StatusOr<Cloth> MakeCloth(const std::string& field, const Mesh& mesh, int64_t first_node, Work& work);

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_CLOTH_H_
