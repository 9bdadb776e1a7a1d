#ifndef PULLBACK_CORE_STUDY_OBJECTIVE_SHAPE_LOSS_H_
#define PULLBACK_CORE_STUDY_OBJECTIVE_SHAPE_LOSS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/simulator.h"
#include "core/study/clouds/chamfer.h"

namespace pullback {

struct ShapeOptions {
  std::optional<double> cell_size;  // Of a grid's mass. Without it the loss is a Chamfer distance.
  clouds::Direction direction = clouds::Direction::kBoth;
  std::optional<Tensor> target;  // [member, frame, point, dimensions], less any of the first two axes.
  std::vector<Tensor> targets;   // In its place: [point, dimensions] for each frame.
};

// The most that shape losses take, whatever the points turn out to be.
struct ShapeCost {
  double lasting_bytes = 0;  // Of the targets' indices.
  double passing_bytes = 0;  // While one loss is evaluated.
  double work = 0;           // The points of both clouds, over all samples.
};

// Σ weight · a loss between a cloud of points and its target, over samples. A sample is one frame of one
// member.
class ShapeLoss {
 public:
  struct Layout {
    Shape samples;  // Those of the axes [member, frame] that the value has.
    int64_t frames = 1;
    Shape points;  // The rest of the value's shape.
  };

  struct Value {
    double loss = 0;
    double magnitude = 0;  // As in Objective::Value.
    Tensor gradient;
  };

  // Errors name fields of the term `field`, and `source` is that which names the value.
  static absl::StatusOr<ShapeLoss> Make(const std::string& field, const std::string& source,
                                        const ShapeOptions& options, const Tensor& weight,
                                        const Layout& layout);

  const ShapeCost& cost() const;
  // The same loss of the members from `first` on.
  ShapeLoss FromMember(int64_t first) const;
  // It indexes a target at its first use, which is after a call's admission, and copies share the indices. So
  // only one of them may be evaluated at a time.
  absl::StatusOr<Value> Evaluate(const Tensor& values, const Device& device,
                                 const YieldCallback& yield) const;

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
  int64_t first_member_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OBJECTIVE_SHAPE_LOSS_H_
