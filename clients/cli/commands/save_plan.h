#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_SAVE_PLAN_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_SAVE_PLAN_H_

// Checks the options --save, --range and --bits against a scene, before the work starts.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/formats/save.h"
#include "clients/cpp/client.h"

namespace pullback::cli {

struct PlannedSave {
  Destination destination;
  std::string group;  // `outputs`, `gradients` or `inputs`.
  std::string key;    // The tensor's name in its group.
  Layout layout;
  std::vector<std::string> point_data;  // For a .vtp, the other outputs of the same particles.
};

struct SavePlan {
  std::vector<PlannedSave> saves;
  client::Arrays inputs;  // The values of those that `eval` is to save.
};

absl::StatusOr<SavePlan> PlanSaves(const SaveOptions& options, const client::Client& client,
                                   const v1::EvaluateRequest& request);
absl::StatusOr<SavePlan> PlanSaves(const SaveOptions& options, const client::Client& client,
                                   const v1::OptimizeRequest& request);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_SAVE_PLAN_H_
