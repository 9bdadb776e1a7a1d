#include "core/study/clouds/chamfer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/study/clouds/nearest.h"

namespace pullback::clouds {
namespace {

// The mean squared distance of the pairs that `pair_of` gives as indices of a point and of a target's point.
template <class PairOf>
double AddPairs(Cloud points, Cloud target, int count, const PairOf& pair_of, std::span<double> gradient) {
  double sum = 0;
  const double slope = 2.0 / count;
  for (int pair = 0; pair < count; ++pair) {
    const auto [own, other] = pair_of(pair);
    const Point miss = Difference(points[own], target[other]);
    sum += Dot(miss, miss);
    for (int axis = 0; axis < points.dimensions; ++axis)
      gradient[own * points.dimensions + axis] += slope * miss[axis];
  }
  return sum / count;
}

class ChamferTarget : public Target {
 public:
  ChamferTarget(Cloud cloud, KdTree tree, Direction direction)
      : cloud_(cloud), tree_(std::move(tree)), direction_(direction) {}

  absl::StatusOr<double> Compare(Cloud points, std::span<double> gradient,
                                 const TaskRunner& runner) const override {
    // Queries need a tree too, since they are searched for in groups.
    ASSIGN_OR_RETURN(const KdTree tree, KdTree::Build(points, runner));
    double loss = 0;
    if (direction_ != Direction::kFromTarget) {
      ASSIGN_OR_RETURN(const std::vector<int> nearest, FindNearest(tree, tree_, runner));
      loss +=
          AddPairs(points, cloud_, points.size(), [&](int i) { return std::pair(i, nearest[i]); }, gradient);
    }
    if (direction_ != Direction::kToTarget) {
      ASSIGN_OR_RETURN(const std::vector<int> nearest, FindNearest(tree_, tree, runner));
      loss +=
          AddPairs(points, cloud_, cloud_.size(), [&](int j) { return std::pair(nearest[j], j); }, gradient);
    }
    return loss;
  }

 private:
  const Cloud cloud_;
  const KdTree tree_;
  const Direction direction_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> NewChamferTarget(Cloud cloud, Direction direction,
                                                         const TaskRunner& runner) {
  ASSIGN_OR_RETURN(KdTree tree, KdTree::Build(cloud, runner));
  return std::make_unique<ChamferTarget>(cloud, std::move(tree), direction);
}

double BytesOfChamferTarget(int64_t points) { return KdTree::Bytes(points); }

double BytesOfChamferComparison(int64_t points, int64_t target_points, int64_t tasks) {
  return KdTree::Bytes(points) + std::max(BytesToFindNearest(points, target_points, tasks),
                                          BytesToFindNearest(target_points, points, tasks));
}

}  // namespace pullback::clouds
