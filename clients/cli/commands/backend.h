#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_BACKEND_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_BACKEND_H_

// The server that a subcommand uses, in this process or elsewhere.

#include <memory>

#include "absl/status/statusor.h"
#include "clients/cli/commands/commands.h"
#include "clients/cpp/client.h"
#include "server/server.h"

namespace pullback::cli {

struct Backend {
  std::unique_ptr<Server> in_process_server;  // Null with --server.
  client::Client client;
};

absl::StatusOr<Backend> OpenBackend(const BackendOptions& options);

// The schema of the scene's simulator, or of its program.
absl::StatusOr<v1::Simulator> DescribeScene(const client::Client& client, const v1::Scene& scene);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_BACKEND_H_
