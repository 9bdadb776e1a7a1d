#ifndef PULLBACK_CLIENTS_CLI_SWEEP_COMMANDS_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_COMMANDS_H_

// The subcommands `sweep`, `report` and `job`, apart from the parsing of their arguments.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clients/cli/commands/commands.h"
#include "clients/cli/sweep/folder.h"

namespace pullback::cli {

struct SweepOptions {
  std::string designs;  // A table, in place of the scene's designs.
  std::string out;
  Shard shard;
  std::vector<std::string> servers;  // With none, a server starts in this process.
  int calls = 1;
  double reconnect = 60;
};

struct ReportOptions {
  std::string folder;
  int best = 5;
  std::optional<std::string> by;
  bool highest = false;
  std::optional<std::string> csv;
  std::optional<std::string> jsonl;
  std::optional<std::string> best_inputs;
};

struct JobOptions {
  std::string designs;
  int shards = 1;
  std::optional<int> parallelism;
  int retries = 4;
  std::optional<std::string> name;
  std::optional<std::string> image;
  std::string claim = "pullback-results";
  std::optional<std::string> files;  // A folder on the volume, in place of a ConfigMap.
  int threads = 1;
  std::optional<std::string> instruction_set;
  int64_t memory = int64_t{2} << 30;
  bool gpu = false;
};

Outcome RunSweep(const BackendOptions& backend, const SceneOptions& scene, const SweepOptions& options);
Outcome RunReport(const ReportOptions& options);
Outcome RunJob(const SceneOptions& scene, const JobOptions& options);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_COMMANDS_H_
