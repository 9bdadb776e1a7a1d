#ifndef PULLBACK_CORE_GEOMETRY_WORK_H_
#define PULLBACK_CORE_GEOMETRY_WORK_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace pullback::geometry {

// Bounds the time and memory that shapes take, since a small mesh can ask for any amount of both.
class Work {
 public:
  static constexpr int64_t kMostSteps = int64_t{1} << 27;

  // `reserve` is asked before memory is taken, and `yield` now and then. Either may refuse, or be empty.
  explicit Work(std::function<absl::Status(double bytes)> reserve = nullptr,
                std::function<absl::Status()> yield = nullptr, int64_t most_steps = kMostSteps)
      : reserve_(std::move(reserve)), yield_(std::move(yield)), most_steps_(most_steps) {}

  absl::Status Reserve(int64_t items, int64_t bytes_each) const;
  // A step is one test of a triangle or a ray. The error names `field`.
  absl::Status Spend(const std::string& field, int64_t steps);
  // Yields if it is time to, after this many steps that were spent in advance.
  absl::Status Pause(int64_t steps);

 private:
  std::function<absl::Status(double bytes)> reserve_;
  std::function<absl::Status()> yield_;
  int64_t most_steps_;
  int64_t steps_ = 0;
  int64_t steps_since_yield_ = 0;
};

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_WORK_H_
