#ifndef PULLBACK_CORE_SCENE_BOXES_H_
#define PULLBACK_CORE_SCENE_BOXES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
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

// Writes the boxes' particles into `scene` as `x`, unless it has an `x` of that many, and their own inputs
// over the scene's.
absl::Status FillBoxes(const Schema& schema, const std::vector<Box>& boxes, Scene& scene,
                       const AdmitNumbers& admit = nullptr);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_BOXES_H_
