#ifndef PULLBACK_CORE_STUDY_CLOUDS_NEAREST_H_
#define PULLBACK_CORE_STUDY_CLOUDS_NEAREST_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/study/clouds/kd_tree.h"

namespace pullback::clouds {

// For each point of `queries`, the index of a nearest point of `data`, both in their clouds' order. It is
// exact but for rounding, and ties fall the same way for any threads.
absl::StatusOr<std::vector<int>> FindNearest(const KdTree& queries, const KdTree& data,
                                             const TaskRunner& runner);

// The most memory that it takes, with its result, if this many tasks run at once.
double BytesToFindNearest(int64_t queries, int64_t data, int64_t tasks);

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_NEAREST_H_
