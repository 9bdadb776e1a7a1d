#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_COMMANDS_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_COMMANDS_H_

// The subcommands, apart from the parsing of their arguments.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cpp/connect_options.h"
#include "server/server.h"

namespace pullback::cli {

// Where the work runs.
struct BackendOptions {
  std::optional<std::string> server;  // A server's address. Without one, a server starts in this process.
  client::ConnectOptions connect;
  ServerOptions in_process;
};

struct SceneOptions {
  std::string file;
  std::optional<std::string> inputs;  // Saved inputs to read over the scene's own.
};

struct SaveOptions {
  std::vector<std::pair<std::string, std::string>> saves;   // Names, and paths whose extensions name formats.
  std::map<std::string, std::pair<double, double>> ranges;  // By name. The empty name stands for the rest.
  int bits = 8;
  std::vector<std::string> sources;  // The run's own files, which no save may replace.
};

struct OptimizeOptions {
  std::optional<std::string> out;
  std::optional<int64_t> iterations;
  double reconnect = 60;  // The seconds to wait for a server that has gone.
};

// At most one action. With none, the sessions are listed.
struct SessionsOptions {
  std::optional<std::string> export_id;
  std::string out;
  std::optional<std::string> import_path;
  std::vector<std::string> delete_ids;
};

struct CheckGradientOptions {
  std::vector<std::string> wrt;
  std::optional<double> tolerance;
  uint64_t seed = 0;
};

// The process's exit status, or a failure that is still to be reported.
using Outcome = absl::StatusOr<int>;

Outcome RunServe(const ServerOptions& options, double grace);
Outcome RunSimulators(const BackendOptions& backend_options, const std::optional<std::string>& name,
                      bool as_source);
Outcome RunCheck(const BackendOptions& backend_options, const SceneOptions& scene_options);
Outcome RunSchema(const BackendOptions& backend_options);
Outcome RunSessions(const BackendOptions& backend_options, const SessionsOptions& options);
Outcome RunEval(const BackendOptions& backend_options, const SceneOptions& scene_options,
                SaveOptions save_options);
Outcome RunOptimize(const BackendOptions& backend_options, const SceneOptions& scene_options,
                    const OptimizeOptions& options, SaveOptions save_options);
Outcome RunCheckGradient(const BackendOptions& backend_options, const SceneOptions& scene_options,
                         const CheckGradientOptions& options);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_COMMANDS_H_
