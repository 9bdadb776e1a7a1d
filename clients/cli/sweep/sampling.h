#ifndef PULLBACK_CLIENTS_CLI_SWEEP_SAMPLING_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_SAMPLING_H_

#include "absl/status/statusor.h"
#include "clients/cli/sweep/designs.h"
#include "reader/sweep_plan.h"

namespace pullback::cli {

// Each of the plan's axes is one column. A seed gives the same designs in every release.
absl::StatusOr<Designs> SampleDesigns(const reader::SweepPlan& plan);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_SAMPLING_H_
