#ifndef PULLBACK_CORE_STEP_STEP_RUNNER_H_
#define PULLBACK_CORE_STEP_STEP_RUNNER_H_

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/exec/cpu/block_grid.h"
#include "core/step/particle_order.h"
#include "core/step/step_program.h"

namespace pullback {

// A step for one order of the particles, with its constant arrays on the device and its kernels found. Those
// of one problem lay out their states, traces and workspace alike.
struct LoadedStep {
  ParticleOrder order;
  StepPlan plan;
  StepProgram program;
  std::vector<Buffer> resident;  // By array.
};

// The error that a fault word stands for, if it came from one of these two steps.
absl::Status DescribeFault(uint64_t word, int64_t member, const LoadedStep& forward,
                           const LoadedStep& backward);

// Launches the kernels of steps, and owns the memory that they work in.
class StepRunner {
 public:
  // By StepProgram::Block.
  using StepBlocks = std::array<std::byte*, StepProgram::kWorkspace>;

  static absl::StatusOr<std::unique_ptr<StepRunner>> Open(Device& device, const Problem& problem,
                                                          const Derivatives& derivatives);

  // The first step that is loaded sizes the working memory. Each later one is given an `other`, and shares
  // the arrays that are the same in it.
  absl::StatusOr<std::shared_ptr<LoadedStep>> Load(ParticleOrder order, StepPlan plan,
                                                   ResidentArrays& resident, const LoadedStep* other);

  void Forward(LoadedStep& loaded, int64_t step, const StepBlocks& blocks);
  // It may use the derivative that it is about to write as a state in between.
  void Backward(LoadedStep& loaded, int64_t step, const StepBlocks& blocks);

  // Each member's fault word, or the failure of the work itself.
  Later<std::vector<uint64_t>> Faults(const StepProgram& program);

  Device& device() const { return device_; }
  Stream& stream() const { return *stream_; }
  std::byte* workspace() const { return workspace_.get(); }

 private:
  class Party;

  StepRunner(Device& device, const Problem& problem, Derivatives derivatives)
      : device_(device), problem_(problem), derivatives_(std::move(derivatives)) {}

  absl::Status TakeMemory(const StepProgram& program);
  // Fills in the launch's arguments for a step.
  void Aim(const LoadedStep& loaded, StepProgram::Launch& launch, int64_t step, const StepBlocks& blocks);
  void ForParties(int members, absl::FunctionRef<void(const Party&)> work);
  void RestoreGrid(const Party& party, const StepProgram::Launch& scatter, const StepProgram::Launch& update,
                   std::byte* trace);

  Device& device_;
  const Problem& problem_;
  const Derivatives derivatives_;
  Buffer workspace_;
  Buffer grids_;
  std::optional<BlockGrid> block_grid_;
  int current_marks_ = 0;
  KernelEntry copy_words_ = nullptr;
  std::unique_ptr<Stream> stream_;  // After the memory that it uses, so that it goes first.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_STEP_RUNNER_H_
