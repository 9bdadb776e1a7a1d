#ifndef PULLBACK_CORE_GEOMETRY_RAYS_H_
#define PULLBACK_CORE_GEOMETRY_RAYS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "core/geometry/lattice.h"
#include "core/geometry/mesh.h"
#include "core/geometry/work.h"

namespace pullback::geometry {

using VisitWinding = std::function<void(int64_t column, double from, double to, int winding)>;

// Casts a ray along each column, and reports in order each span between two of its crossings. The mesh is
// welded and closed, or in 2D its triangles all turn one way.
absl::Status CastRays(const std::string& field, const Mesh& mesh, const Lattice& lattice, Work& work,
                      const VisitWinding& visit);

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_RAYS_H_
