#ifndef PULLBACK_CORE_STUDY_DRAW_H_
#define PULLBACK_CORE_STUDY_DRAW_H_

// Seeded random tensors, kept as recipes so that an optimiser can draw them again.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/status.h"
#include "core/base/tensor.h"

namespace pullback {

// The tensors of these three repeat along the leading axes that they leave out.
struct NormalDraw {
  Tensor mean{0};
  Tensor deviation{1};
};

struct UniformDraw {
  Tensor low{0};
  Tensor high{1};
};

// Paths [..., steps, D] that ease from each point to the next by 3 s² − 2 s³, and so stay among their points.
// Row t is where a path is after step t.
struct PathDraw {
  UniformDraw box;                    // Of the points.
  std::optional<int64_t> waypoints;   // After the start.
  std::optional<Tensor> start;        // Drawn like a waypoint if there is none.
  std::optional<double> velocity_dt;  // Adds D columns: the change during the step, over this.
};

struct Draw {
  Shape shape;
  uint64_t seed = 0;
  std::variant<NormalDraw, UniformDraw, PathDraw> kind;

  // Errors name `field`, which is the tensor's.
  absl::Status Check(const std::string& field) const;
  // After Check. Iteration 0 uses the seed as it is.
  Tensor Make(int64_t iteration = 0) const;
  // As Make, but of one typical number, and so many times quicker.
  Tensor StandIn() const;
};

// By the names of the inputs that they made.
using Draws = std::map<std::string, Draw>;

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_DRAW_H_
