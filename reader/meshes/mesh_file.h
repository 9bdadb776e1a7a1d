#ifndef PULLBACK_READER_MESHES_MESH_FILE_H_
#define PULLBACK_READER_MESHES_MESH_FILE_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "core/geometry/mesh.h"
#include "reader/budget.h"

namespace pullback::reader {

inline constexpr size_t kMaxMeshBytes = size_t{256} << 20;
inline constexpr char kMeshFormats[] = "an OBJ, a PLY or a whole STL file";

// Whether the content looks like one of those.
bool IsMesh(const std::string& bytes);

// It has the file's vertices in their order, and a point cloud has no triangles. An STL file repeats each
// vertex, and gives it once.
absl::StatusOr<geometry::Mesh> ParseMesh(std::string bytes, const Budget& budget = NoLimit);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_MESHES_MESH_FILE_H_
