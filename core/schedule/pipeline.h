#ifndef PULLBACK_CORE_SCHEDULE_PIPELINE_H_
#define PULLBACK_CORE_SCHEDULE_PIPELINE_H_

// From a program's functions as they were written to those that run.

#include <set>

#include "absl/status/statusor.h"
#include "core/exec/kernel.h"
#include "core/ir/ir.h"

namespace pullback::schedule {

// What all modes share. They then agree on each value, and on what a step leaves for its reversal.
class Pipeline {
 public:
  // kObserveEarly is observe() as far as the last output before its first solve.
  enum Entry { kStep, kObserve, kObserveEarly };

  Pipeline(ir::Function step, ir::Function observe, DType dtype);

  const ir::Function& step() const { return step_; }
  Entry EntryFor(int output) const { return early_outputs_.contains(output) ? kObserveEarly : kObserve; }
  DType dtype() const { return dtype_; }
  // Of the step's arrays, those that it or observe() writes.
  const std::set<int>& written() const { return written_; }
  // Whether SIMD lanes span the members of a batch, since its own loops are short. That depends on the scene
  // alone, so sums have one order whatever the batch.
  bool lanes_span_members() const { return lanes_span_members_; }

  // The likely instructions of a step, for a member or for the members that share the lanes.
  int64_t StepCost() const;
  // Likewise where no grid is sparse, as on a GPU.
  int64_t dense_step_cost() const { return dense_step_cost_; }
  // Those that one thread of a GPU takes in turn.
  int64_t StepDepth() const;
  // Whether its step leaves no residuals, and is linear in the state.
  bool is_linear() const { return is_linear_; }

  // Derivatives are by the declared arrays in `varied`. A GPU has one lane.
  absl::StatusOr<ir::Function> Finish(Entry entry, Mode mode, const std::set<int>& varied, int lanes) const;

 private:
  // `varied`, and the states that they reach in any number of steps.
  std::set<int> Reached(const std::set<int>& varied) const;

  ir::Function step_;
  ir::Function observe_;
  DType dtype_;
  std::set<int> written_;
  std::set<int> early_outputs_;
  bool lanes_span_members_ = true;
  bool is_linear_ = false;
  int64_t dense_step_cost_;
};

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_PIPELINE_H_
