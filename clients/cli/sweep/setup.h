#ifndef PULLBACK_CLIENTS_CLI_SWEEP_SETUP_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_SETUP_H_

#include <string>

#include "absl/status/statusor.h"
#include "clients/cli/commands/job.h"
#include "clients/cli/sweep/commands.h"
#include "clients/cli/sweep/designs.h"
#include "clients/cli/sweep/folder.h"

namespace pullback::cli {

// A sweep that its files describe, and that a server in this process has accepted.
struct SweepSetup {
  Job job;
  Backend backend;
  v1::SweepOpen open;
  Designs designs;
  Manifest manifest;
  client::Arrays varied;  // The inputs that the columns name, before a design's values go in.
  std::string table;      // The path of the designs, if they are in one.
};

// `folder` is where it will run, if that is known.
absl::StatusOr<SweepSetup> SetUpSweep(const ServerOptions& server, const SceneOptions& scene,
                                      const std::string& table, const std::string& folder = "");

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_SETUP_H_
