#ifndef PULLBACK_CORE_SCENE_PARTS_H_
#define PULLBACK_CORE_SCENE_PARTS_H_

// Joins the particles of boxes and bodies into a scene's inputs.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/geometry/work.h"
#include "core/scene/scene.h"
#include "core/scene/schema.h"

namespace pullback {

// One box or body. Its tensors have a row for each of its elements, or are one row for all.
struct Part {
  std::string field;
  int64_t dimensions = 0;
  std::map<std::string, int64_t> counts;  // Of its elements along each axis, such as particles along N.
  TensorMap given;                        // By the user. These replace the scene's values.
  TensorMap derived;                      // From its shape. The scene's values replace these.
};

// Each input that a part has is put together from all parts, the scene's value and the default.
// `field` names the parts as a whole. With `mass_is_volume`, the volumes stand for the scene's `mass`.
absl::Status JoinParts(const std::string& field, const Schema& schema, const std::vector<Part>& parts,
                       bool mass_is_volume, Scene& scene, const geometry::Work& work);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_PARTS_H_
