#ifndef PULLBACK_CORE_STEP_STAGED_SIMULATOR_H_
#define PULLBACK_CORE_STEP_STAGED_SIMULATOR_H_

#include <memory>

#include "core/rollout/simulator.h"
#include "core/step/step_builder.h"

namespace pullback {

// A simulator whose step is a fixed list of kernels. It states the list, and gets memory layout, batches,
// devices, the JVP and the VJP from here.
class StagedSimulator : public Simulator {
 public:
  using Simulator::Simulator;

  absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const final;
  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, const Derivatives& derivatives,
                                                      ResidentArrays& resident) const final;

 protected:
  virtual void BuildStep(StepBuilder& step) const = 0;

 private:
  absl::StatusOr<StepPlan> Plan(const Problem& problem, const Device& device, const StepPlan* earlier) const;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_STAGED_SIMULATOR_H_
