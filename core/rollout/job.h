#ifndef PULLBACK_CORE_ROLLOUT_JOB_H_
#define PULLBACK_CORE_ROLLOUT_JOB_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "core/base/errors.h"
#include "core/exec/resident_arrays.h"
#include "core/rollout/simulator.h"

namespace pullback {

// Where and how a simulation runs.
struct Runtime {
  std::shared_ptr<ResidentArrays> resident;  // And through them, the device.
  int64_t tape_memory;
  std::atomic<int64_t>* steps = nullptr;  // Counts each member's steps: forward, again and backward.
  int64_t group_members = 0;              // How many members Evaluate takes at a time, or 0 for all.

  Device& device() const { return resident->device(); }
  void CountSteps(int64_t count) const {
    if (steps != nullptr) steps->fetch_add(count, std::memory_order_relaxed);
  }
};

// Work that runs in slices of some milliseconds. Between them it may wait, move to another thread or be
// dropped.
class Job {
 public:
  virtual ~Job() = default;
  // After an error the job is of no more use. A single step that takes long calls `yield` too.
  virtual absl::Status RunSlice(const YieldCallback& yield) = 0;
  virtual bool done() const = 0;

 protected:
  // By work and not by the clock, so that a repeated request repeats its slices and their CUDA graphs.
  static int64_t StepsPerSlice(const Footprint& footprint, const Device& device) {
    return std::clamp<int64_t>(device.traits().slice_work / std::max<int64_t>(footprint.step_work, 1), 1,
                               footprint.launch_spans_steps || footprint.fuses_steps ? 4096 : 256);
  }
};

inline absl::Status RunToEnd(Job& job, const YieldCallback& yield) {
  while (!job.done()) {
    if (yield) RETURN_IF_ERROR(yield());
    RETURN_IF_ERROR(job.RunSlice(yield));
  }
  return absl::OkStatus();
}

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_JOB_H_
