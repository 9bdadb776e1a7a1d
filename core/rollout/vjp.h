#ifndef PULLBACK_CORE_ROLLOUT_VJP_H_
#define PULLBACK_CORE_ROLLOUT_VJP_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/rollout/backlog.h"
#include "core/rollout/job.h"
#include "core/rollout/state_adjoint.h"
#include "core/rollout/tape.h"

namespace pullback {

struct VjpRequest {
  TensorMap cotangents;  // By the keys of the tape's probes.
  std::vector<std::string> wrt;
  bool by_member = false;  // Keeps the member axis on a shared input's gradient, in place of summing over it.
  bool adjoint_norms = false;
  // Unless it is 0: at each frame after 0 that is a multiple of this, the adjoint from later frames is
  // dropped before the frame's own cotangents are added.
  int64_t truncate = 0;
};

// Whether `request` fits a rollout with these probes, so that a mistake shows before any work is done.
absl::Status CheckVjpRequest(const Problem& problem, const std::vector<Probe>& probes,
                             const VjpRequest& request);

// The error of a sum over members if one of them has failed.
absl::Status RequireAllMembers(const std::vector<absl::Status>& statuses, const std::string& sum);

// The backward pass over a tape.
class Vjp : public Job {
 public:
  static absl::StatusOr<std::unique_ptr<Vjp>> Start(std::shared_ptr<const Tape> tape, VjpRequest request);

  absl::Status RunSlice(const YieldCallback& yield) override;
  bool done() const override { return done_; }

  // Once it is done. Each gradient has the shape that its input was given in.
  absl::StatusOr<TensorMap> Gradients();
  const std::vector<absl::Status>& member_statuses() const { return member_statuses_; }
  // If they were asked for: [members, steps + 1].
  std::optional<Tensor> adjoint_norms() const;

  // In place of Start and RunSlice, for a tape whose caller steered it as far as `step`. Before the first
  // StepBack, SetInputsAt must be given all that Rollout::TakeStep was.
  static absl::StatusOr<std::unique_ptr<Vjp>> StartAt(std::shared_ptr<const Tape> tape, VjpRequest request,
                                                      int64_t step, const std::set<std::string>& driven);
  absl::Status SetInputsAt(int64_t step, const TensorMap& rows);
  // Adds one frame's cotangents, and reverses the step before it. At frame 0 the VJP is then done.
  absl::Status StepBack(TensorMap cotangents, const YieldCallback& yield);
  // Of driven inputs at a step that has been reversed, in the shapes of `given`.
  absl::StatusOr<TensorMap> GradientsAt(int64_t step, const TensorMap& given);

 private:
  struct Checkpoint {
    int64_t step;
    std::byte* state;
    bool spare;
  };

  Vjp() = default;

  absl::Status Prepare(const std::set<std::string>& driven);
  absl::Status TakeWindow();
  absl::Status TakeStatuses(const std::vector<absl::Status>& latest);
  absl::Status AskForStatuses();
  absl::Status UpdateStatuses();
  absl::Status AddCotangent(const Probe& probe, const Tensor& frame, const std::byte* state);
  Tensor CotangentOf(const Visit& visit) const;
  absl::Status AddCotangents(const std::byte* state);
  absl::Status Reverse(std::byte* from, std::byte* to, std::byte* residuals);
  absl::Status EndWindow();
  bool NeedsState() const;
  absl::StatusOr<int64_t> ReverseFused(int64_t most);
  absl::StatusOr<int64_t> TakeSteps(int64_t most);
  int64_t Recompute(int64_t most);
  void PlanNextRun();
  absl::StatusOr<Tensor> Fold(const std::string& name, const Tensor& whole, const Shape& given,
                              bool by_member);
  absl::StatusOr<TensorMap> Collect(
      const std::vector<std::string>& names,
      const std::function<absl::StatusOr<Tensor>(const std::string&)>& gradient);

  std::shared_ptr<const Tape> tape_;
  VjpRequest request_;
  StepStore window_;
  StepStore spares_;
  std::unique_ptr<Stepper> stepper_;  // After the memory that it uses, so that it goes first.
  Backlog backlog_;                   // After the stepper, likewise.
  std::vector<absl::Status> member_statuses_;
  std::vector<Visit> visits_;   // Those with a cotangent that is yet to be added.
  TensorMap frame_cotangents_;  // Likewise, from StepBack.
  std::optional<AdjointNorms> norms_;
  bool has_window_ = false;
  bool done_ = false;

  int64_t step_ = 0;                     // The adjoint is that of the state at this step.
  std::vector<Checkpoint> checkpoints_;  // In the order of time.
  int64_t spares_used_ = 0;
  // The current run recomputes from the last checkpoint up to `run_end_`. If that is `step_` it fills the
  // window, which is then reversed. Otherwise it ends in a new checkpoint.
  int64_t run_step_ = 0;
  int64_t run_end_ = 0;
  bool in_run_ = false;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_VJP_H_
