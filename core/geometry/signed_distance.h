#ifndef PULLBACK_CORE_GEOMETRY_SIGNED_DISTANCE_H_
#define PULLBACK_CORE_GEOMETRY_SIGNED_DISTANCE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/lattice.h"
#include "core/geometry/mesh.h"
#include "core/geometry/work.h"

namespace pullback::geometry {

// The distance from each of the lattice's points to the nearest face of a closed mesh, or in 2D to the
// outline of a region. It is negative inside, and row-major. A face that lies within an overlapping part
// still counts. Errors name `field`.
absl::StatusOr<std::vector<double>> SignedDistances(const std::string& field, const Mesh& mesh,
                                                    const Lattice& lattice, Work& work);

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_SIGNED_DISTANCE_H_
