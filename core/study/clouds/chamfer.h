#ifndef PULLBACK_CORE_STUDY_CLOUDS_CHAMFER_H_
#define PULLBACK_CORE_STUDY_CLOUDS_CHAMFER_H_

// The Chamfer distance: meanᵢ minⱼ |xᵢ − yⱼ|² to the target y, plus meanⱼ minᵢ |xᵢ − yⱼ|² from it. Where two
// points are equally near, the gradient is that of one of them.

#include <cstdint>
#include <memory>

#include "core/study/clouds/target.h"

namespace pullback::clouds {

enum class Direction { kBoth, kToTarget, kFromTarget };

// The cloud must outlive the result.
absl::StatusOr<std::unique_ptr<Target>> NewChamferTarget(Cloud cloud, Direction direction,
                                                         const TaskRunner& runner);

double BytesOfChamferTarget(int64_t points);
// If this many of its tasks run at once.
double BytesOfChamferComparison(int64_t points, int64_t target_points, int64_t tasks);

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_CHAMFER_H_
