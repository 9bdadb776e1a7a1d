#ifndef PULLBACK_CORE_ROLLOUT_SIMULATOR_H_
#define PULLBACK_CORE_ROLLOUT_SIMULATOR_H_

// What the rollout engine needs from a simulator. The engine owns time and checkpoints; a simulator knows one
// step. A simulator gets most of this from a base in core/program, cells or events.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/device.h"
#include "core/exec/resident_arrays.h"
#include "core/rollout/pick.h"
#include "core/rollout/report.h"
#include "core/scene/problem.h"

namespace pullback {

// Called between slices of work. An error, such as a cancellation, stops the work.
using YieldCallback = std::function<absl::Status()>;

// Device memory and work, for all members together.
struct Footprint {
  int64_t state_bytes = 0;          // One checkpoint.
  int64_t residual_bytes = 0;       // What a step leaves for its own reversal, besides the state before it.
  int64_t fixed_bytes = 0;          // Inputs and working memory.
  int64_t step_work = 0;            // Roughly, the elements that a step updates.
  int64_t serial_work = 0;          // The most of those that one GPU thread must take in turn.
  int64_t members_at_once = 1;      // That share a thread's SIMD lanes.
  bool launch_spans_steps = false;  // One launch runs any number of steps.
  // Steps leave no residuals, and are cheaper to take again than to store. The stepper has AdvanceFused.
  bool fuses_steps = false;
  bool reports = false;  // MakeReport has something to give.
};

// Which derivatives a stepper carries, and of which inputs.
struct Derivatives {
  Mode mode = Mode::kValue;
  std::set<std::string> inputs;
  std::set<std::string> driven;  // Inputs with the axis `steps` that SetInputAt will write.
};

// Steps all members of one problem on one device. The engine provides the device memory for states and
// residuals; the stepper holds the current tangent or adjoint state. Tensors here are [members, full shape].
// Inside a rollout or its VJP, only the calls for a drive wait for a GPU's queue to empty.
class Stepper {
 public:
  virtual ~Stepper() = default;

  virtual Footprint footprint() const = 0;
  virtual absl::Status WriteInitialState(std::byte* state) = 0;
  // In the JVP mode it advances the tangents too. The same arguments always give the same bytes.
  virtual void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) = 0;
  // Likewise for `count` steps, with the same bytes. For more than one, `from` may be `to`.
  virtual void AdvanceFused(int64_t /*step*/, int64_t /*count*/, std::byte* /*from*/, std::byte* /*to*/) {}
  virtual Future<Tensor> Output(const std::string& name, const std::byte* state) = 0;
  // Each member's first failure in the work so far.
  virtual Future<std::vector<absl::Status>> MemberStatuses() = 0;
  // A stepper whose steps can take long calls `yield` inside them, one thread at a time. MemberStatuses then
  // gives its error.
  virtual void SetYieldCallback(const YieldCallback& /*yield*/) {}
  // What the steps so far have met.
  virtual absl::StatusOr<Report> MakeReport() { return Report{}; }

  // In the JVP mode. `tangent` is an input with the tangent's values in place of its own.
  virtual absl::Status SetTangent(const std::string& name, const BoundInput& tangent) = 0;
  virtual Future<Tensor> OutputTangent(const std::string& name, const std::byte* state) = 0;

  // In the VJP mode. Reverse takes the adjoint from after `step` to before it, given what Advance was given.
  // `state` is the one that the adjoint belongs to just now. For a state input, Gradient gives that adjoint.
  virtual absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                                    const std::byte* state) = 0;
  // Makes the state's adjoint zero.
  virtual absl::Status DropAdjoint() = 0;
  virtual void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) = 0;
  virtual absl::StatusOr<Tensor> Gradient(const std::string& name) = 0;
  // Whether a step is linear in every input that is asked for. ReverseFused then takes the adjoint from
  // `step` to `count` steps before it, and neither that nor a cotangent on state needs any state.
  virtual bool is_linear() const { return false; }
  virtual void ReverseFused(int64_t /*step*/, int64_t /*count*/) {}

  // If it can, it reads or adds to a pick of an output where that lies, which spares a copy of the whole. The
  // pick must outlive the result.
  virtual bool PicksInPlace(const std::string& /*name*/) const { return false; }
  virtual Future<Tensor> Picked(const std::string& name, const Pick& /*pick*/, const std::byte* /*state*/,
                                bool /*tangent*/) {
    return absl::UnimplementedError(name + " cannot be picked from");
  }
  virtual absl::Status AddPickedCotangent(const std::string& name, const Pick& /*pick*/,
                                          const Tensor& /*cotangent*/, const std::byte* /*state*/) {
    return absl::UnimplementedError(name + " cannot be picked from");
  }

  // For an input with the axis `steps`, which these tensors lack. The gradient is whole once `step` is
  // reversed.
  virtual absl::Status SetInputAt(const std::string& name, int64_t /*step*/, const Tensor& /*values*/) {
    return absl::UnimplementedError(name + " cannot be set step by step");
  }
  virtual absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t /*step*/) {
    return absl::UnimplementedError(name + " has no gradient step by step");
  }
};

// What the engine needs to refuse an explicit step that is too long to be stable. See stability.h.
class StepLimit {
 public:
  // Of a member's start.
  struct Energy {
    double total;    // With the term dt/2 · force · v, so that stable steps of a linear body keep it exactly.
    double gravity;  // Its part of that.
    double scale;    // What the motion has to draw on, but for a longer fall.
  };

  virtual ~StepLimit() = default;

  // Steps up to this long are sure to be stable at the member's start. Longer ones may be too.
  virtual double SafeDt(const Problem& problem, int64_t member) const = 0;
  // For a scene that gives only its `duration`. It has a margin.
  virtual double UsualDt(const Problem& problem, int64_t member) const { return SafeDt(problem, member) / 2; }
  // Nothing if the steps lose energy by themselves, and so have no slow instabilities.
  virtual std::optional<Energy> EnergyOf(const Problem& /*problem*/, int64_t /*member*/) const {
    return std::nullopt;
  }
  // The inputs that SafeDt reads, where the problem has them.
  virtual std::vector<std::string> Inputs() const = 0;
  // The states that are rates.
  virtual std::vector<std::string> Velocities() const = 0;
  // Takes away impacts, which one step may have but the next does not repeat.
  virtual void RemoveImpacts(Problem& /*problem*/) const {}
  // Ends the error's message: what makes the member so stiff, and other cures.
  virtual std::string Advice(const Problem& problem, int64_t member) const = 0;
};

class Simulator {
 public:
  explicit Simulator(Schema schema) : schema_(std::move(schema)) {}
  virtual ~Simulator() = default;

  const Schema& schema() const { return schema_; }
  // The program that it runs, if that is its own.
  virtual std::string source() const { return ""; }
  // The schema of one scene, whose model may name further inputs and outputs.
  virtual absl::StatusOr<std::shared_ptr<const Schema>> SchemaOf(const Scene& /*scene*/) const {
    return std::shared_ptr<const Schema>(std::shared_ptr<void>(), &schema());
  }
  // Likewise for a model with no scene around it, which is checked as far as it can be.
  virtual absl::StatusOr<std::shared_ptr<const Schema>> DescribeModel(const ValueMap& model) const {
    return SchemaOf({.model = model});
  }
  // The rules that a schema cannot state. A member that breaks one by itself fails in `member_statuses`.
  virtual absl::Status Check(Problem& problem) const = 0;
  // Those of them that a StepLimit counts on.
  virtual absl::Status CheckInputs(const Problem& /*problem*/) const { return absl::OkStatus(); }
  // The inputs that this problem's settings and other inputs leave with no effect. It may not have passed
  // Check.
  virtual InertInputs FindInertInputs(const Problem& /*problem*/) const { return {}; }
  // Null if the problem's steps are stable at any length, or if Check sees to that.
  virtual const StepLimit* StepLimitOf(const Problem& /*problem*/) const { return nullptr; }
  // Small scenes that between them use every input and every branch of the physics. A GPU must match the CPU
  // on them before it serves, and the tests that every simulator must pass run on them.
  virtual std::vector<Scene> SampleScenes() const = 0;

  // A rollout's footprint, without taking any device memory.
  virtual absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const = 0;
  // `problem` must outlive the stepper.
  virtual absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem,
                                                              const Derivatives& derivatives,
                                                              ResidentArrays& resident) const = 0;

 private:
  const Schema schema_;
};

// A problem with the simulator that runs it.
struct Simulation : Problem {
  const Simulator* simulator;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_SIMULATOR_H_
