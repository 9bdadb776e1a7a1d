#ifndef PULLBACK_CORE_ROLLOUT_ROLLOUT_H_
#define PULLBACK_CORE_ROLLOUT_ROLLOUT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/rollout/backlog.h"
#include "core/rollout/job.h"
#include "core/rollout/selection.h"
#include "core/rollout/stability.h"
#include "core/rollout/tape.h"

namespace pullback {

// The plan of a tape that is made now. No result depends on it, so where the device's memory is short the
// tape shrinks and leaves room for its VJP.
absl::StatusOr<CheckpointPlan> PlanTape(int64_t steps, const Footprint& footprint, const Runtime& runtime);

// One probe's result at one frame: the probe's shape, after the member axis of a batch.
struct Reading {
  Visit visit;
  Tensor values;  // Zero for a member that has failed by then.
};

// The forward pass. With tangents it is a JVP, and its readings are the outputs' tangents.
// A member of a batch fails alone; with no batch, a failure is the job's error.
class Rollout : public Job {
 public:
  struct Options {
    bool keep_tape = false;
    std::optional<TensorMap> tangents;  // Each in the shape that its input was given in.
    std::set<std::string> driven;       // The inputs that TakeStep may set.
  };

  static absl::StatusOr<std::unique_ptr<Rollout>> Start(const Simulation& simulation,
                                                        std::vector<Probe> probes, const Runtime& runtime,
                                                        const Options& options);

  absl::Status RunSlice(const YieldCallback& yield) override;
  bool done() const override { return done_; }

  // The readings since the last call, in the order of time. A slice ends when they reach about a megabyte. On
  // a GPU they, and failures, come a slice late.
  std::vector<Reading> TakeReadings() { return std::exchange(readings_, {}); }
  const Simulation& simulation() const { return tape_->simulation; }
  const std::vector<Probe>& probes() const { return tape_->probes; }
  const std::vector<absl::Status>& member_statuses() const { return tape_->member_statuses; }
  int64_t step() const { return step_; }

  // In place of RunSlice, for a caller that steers: one step with these rows of driven inputs, each
  // [members, row], and a probe's result just now.
  absl::Status TakeStep(const TensorMap& rows, const YieldCallback& yield);
  absl::StatusOr<Tensor> Read(const Probe& probe, const YieldCallback& yield);

  // Once it is done: the tape if one was asked for, and the state as inputs for a rollout that goes on.
  std::shared_ptr<const Tape> tape() const { return keeps_tape_ ? tape_ : nullptr; }
  absl::StatusOr<SceneValues> FinalState();
  absl::StatusOr<Report> MakeReport();

 private:
  Rollout() = default;

  absl::Status Prepare(const Options& options);
  std::byte* StateAt(int64_t step) const;
  absl::Status AskForStatuses();
  // Gives `use` the probe's result at this step, through the backlog.
  absl::Status StartReading(const Probe& probe, std::function<void(Tensor)> use);
  absl::StatusOr<Tensor> Pick(const Probe& probe, int64_t step, const Tensor& whole);
  absl::StatusOr<Tensor> Checked(const Probe& probe, int64_t step, std::vector<double> values);
  absl::Status Begin(const YieldCallback& yield);
  absl::Status CheckEnd(const YieldCallback& yield);
  absl::StatusOr<Tensor> FinalOutput(const std::string& name);
  // Takes in changes to the members' statuses. With no batch, it returns the failure.
  absl::Status NoteStatuses();
  absl::Status Advance();
  // Takes at least one step and at most `most`, and returns how many.
  absl::StatusOr<int64_t> AdvanceBy(int64_t most);

  std::shared_ptr<Tape> tape_;
  bool keeps_tape_ = false;
  bool reads_tangents_ = false;
  StepStore working_;
  std::unique_ptr<Stepper> stepper_;  // After the memory that it uses, so that it goes first.
  Backlog backlog_;                   // After the stepper, likewise.
  std::optional<StabilityCheck> stability_;
  bool begun_ = false;
  TensorMap last_velocities_;  // Before the last step.
  std::vector<Visit> visits_;
  size_t next_visit_ = 0;
  int64_t step_ = 0;
  bool any_member_left_ = true;
  bool done_ = false;
  std::vector<Reading> readings_;
  TensorMap
      last_outputs_;  // Those that were read at the last step, whole, which FinalState need not read again.
};

// Runs `rollout` to its end, and gathers its readings into whole results by their probes' keys.
absl::StatusOr<TensorMap> CollectResults(Rollout& rollout, const YieldCallback& yield);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_ROLLOUT_H_
