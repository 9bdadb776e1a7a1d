#ifndef PULLBACK_CORE_STUDY_CLOUDS_TARGET_H_
#define PULLBACK_CORE_STUDY_CLOUDS_TARGET_H_

#include <span>

#include "absl/status/statusor.h"
#include "core/study/clouds/cloud.h"
#include "core/study/clouds/task_runner.h"

namespace pullback::clouds {

// A cloud that is made ready to be compared with many others. Safe to share between threads.
class Target {
 public:
  virtual ~Target() = default;

  // Returns the loss, and adds its gradient by `points` to `gradient`.
  virtual absl::StatusOr<double> Compare(Cloud points, std::span<double> gradient,
                                         const TaskRunner& runner) const = 0;
};

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_TARGET_H_
