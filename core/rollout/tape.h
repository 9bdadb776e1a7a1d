#ifndef PULLBACK_CORE_ROLLOUT_TAPE_H_
#define PULLBACK_CORE_ROLLOUT_TAPE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/exec/memory_pool.h"
#include "core/rollout/checkpoints.h"
#include "core/rollout/job.h"
#include "core/rollout/selection.h"
#include "core/rollout/simulator.h"

namespace pullback {

// Some states, and then the residuals of some steps, in one block of device memory.
class StepStore {
 public:
  StepStore() = default;
  static absl::StatusOr<StepStore> Allocate(Device& device, const Footprint& footprint, int64_t states,
                                            int64_t residual_steps, const char* purpose) {
    StepStore store;
    store.footprint_ = footprint;
    store.states_ = states;
    store.bytes_ = states * footprint.state_bytes + residual_steps * footprint.residual_bytes;
    ASSIGN_OR_RETURN(store.buffer_, device.memory().Allocate(store.bytes_, purpose));
    return store;
  }

  const Footprint& footprint() const { return footprint_; }
  int64_t bytes() const { return bytes_; }
  std::byte* state(int64_t index) const { return buffer_.get() + index * footprint_.state_bytes; }
  std::byte* residuals(int64_t index) const { return state(states_) + index * footprint_.residual_bytes; }

 private:
  Buffer buffer_;
  Footprint footprint_;
  int64_t states_ = 0;
  int64_t bytes_ = 0;
};

// A finished rollout: its inputs as they were, what it reported, and its checkpoints. Nothing writes to a
// tape, so it serves any number of VJPs, also at once.
struct Tape {
  Simulation simulation;
  std::vector<Probe> probes;
  Runtime runtime;
  std::vector<absl::Status> member_statuses;
  CheckpointPlan plan;
  StepStore store;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_TAPE_H_
