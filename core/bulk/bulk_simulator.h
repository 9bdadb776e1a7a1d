#ifndef PULLBACK_CORE_BULK_BULK_SIMULATOR_H_
#define PULLBACK_CORE_BULK_BULK_SIMULATOR_H_

#include <memory>

#include "core/bulk/plan.h"
#include "core/rollout/simulator.h"

namespace pullback::bulk {

// A simulator of small scenes with control, whose kernel takes a group of members through many steps.
class BulkSimulator : public Simulator {
 public:
  using Simulator::Simulator;

  absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const final;
  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, const Derivatives& derivatives,
                                                      ResidentArrays& resident) const final;

 private:
  // Without the arrays of control.
  virtual Plan MakePlan(const Problem& problem, const Device& device) const = 0;
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_BULK_SIMULATOR_H_
