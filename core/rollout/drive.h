#ifndef PULLBACK_CORE_ROLLOUT_DRIVE_H_
#define PULLBACK_CORE_ROLLOUT_DRIVE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/rollout/rollout.h"
#include "core/rollout/vjp.h"

namespace pullback {

// A rollout that its caller takes a step at a time, choosing that step's inputs as it goes, and then a VJP
// that it takes a step at a time, choosing that frame's cotangents. After an error it is of no more use.
class Drive {
 public:
  struct Options {
    std::vector<OutputRequest> outputs;  // All if empty.
    std::vector<std::string> driven;     // If empty, every input with the axis `steps` that `wrt` lacks.
    bool keep_tape = false;              // `wrt` implies it.
    std::vector<std::string> wrt;
    bool by_member = false;
  };

  // How the forward pass ended.
  struct Ending {
    TensorMap frameless;
    Report report;
    std::optional<SceneValues> state;  // Unless a member has failed.
  };

  static absl::StatusOr<Drive> Start(const Simulation& simulation, const Options& options,
                                     const Runtime& runtime);

  int64_t step() const { return step_; }
  bool stopped() const { return rollout_ == nullptr; }
  bool done() const { return done_; }
  const std::vector<absl::Status>& member_statuses() const;

  // Until it has stopped: the current frame's outputs.
  absl::StatusOr<TensorMap> Frame(const YieldCallback& yield) { return Read(false, yield); }
  // Each input is [members, row], less any leading axes.
  absl::Status Forward(TensorMap inputs, const YieldCallback& yield);
  absl::StatusOr<Ending> Stop();

  // Whether Back would take these, so that a mistake shows before the forward pass is ended for it.
  absl::Status CheckBack(const TensorMap& cotangents) const;
  // Once it has stopped. Gives the gradients of what the reversed step was given, or at frame 0 of `wrt`.
  absl::StatusOr<TensorMap> Back(TensorMap cotangents, const YieldCallback& yield);

 private:
  Drive() = default;

  absl::Status ChooseDriven(const std::vector<std::string>& names);
  absl::Status CheckInput(const std::string& name, const Tensor& values) const;
  TensorMap Repeat(const TensorMap& inputs) const;
  absl::StatusOr<TensorMap> Read(bool frameless, const YieldCallback& yield);
  absl::Status StartVjp(const YieldCallback& yield);

  Simulation simulation_;
  std::vector<Probe> probes_;
  std::set<std::string> driven_;
  bool keeps_tape_ = false;
  VjpRequest request_;
  int64_t step_ = 0;
  bool done_ = false;
  std::vector<TensorMap> given_;  // By step, if there is a tape. A VJP recomputes steps from these.
  std::unique_ptr<Rollout> rollout_;
  std::vector<absl::Status> final_statuses_;  // Of the forward pass.
  std::shared_ptr<const Tape> tape_;
  std::unique_ptr<Vjp> vjp_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_DRIVE_H_
