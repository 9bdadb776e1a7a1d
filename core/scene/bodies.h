#ifndef PULLBACK_CORE_SCENE_BODIES_H_
#define PULLBACK_CORE_SCENE_BODIES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/body.h"
#include "core/scene/scene.h"
#include "core/scene/schema.h"

namespace pullback {

// A box cut into equal cells, with a particle at the centre of each.
struct Box {
  std::vector<double> corner;
  std::vector<double> size;
  double spacing = 0;
  std::vector<int64_t> count;  // In place of `spacing`.
  TensorMap inputs;            // For this box's particles alone.
};

// docs/bodies.md says what particles it gives.
struct Body {
  std::string key;  // That of its shape, such as "sphere". With "points" the shape is a mesh with no faces.
  geometry::Body geometry;
  std::optional<double> volume;  // Totals.
  std::optional<double> mass;
  TensorMap inputs;  // For this body's particles alone.
};

// Errors name the two fields.
absl::StatusOr<geometry::Mesh> ToMesh(const std::string& vertices_field, const Tensor& vertices,
                                      const std::string& faces_field, const std::optional<Tensor>& faces,
                                      const geometry::Work& work);

// Writes the particles of the boxes and then the bodies into `scene` as `x`, unless it has an `x` of that
// many, and their own inputs over the scene's.
absl::Status FillBodies(const Schema& schema, const std::vector<Box>& boxes, std::vector<Body> bodies,
                        Scene& scene, geometry::Work work = geometry::Work());

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_BODIES_H_
