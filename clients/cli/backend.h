#ifndef PULLBACK_CLIENTS_CLI_BACKEND_H_
#define PULLBACK_CLIENTS_CLI_BACKEND_H_

// The server that a subcommand uses, in this process or elsewhere.

#include <memory>

#include "absl/status/statusor.h"
#include "clients/cli/commands.h"
#include "clients/cpp/client.h"
#include "server/server.h"

namespace pullback::cli {

struct Backend {
  std::unique_ptr<Server> in_process_server;  // Null with --server.
  client::Client client;
};

absl::StatusOr<Backend> OpenBackend(const BackendOptions& options);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_BACKEND_H_
