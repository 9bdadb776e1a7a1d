#include "clients/cli/backend.h"

#include <utility>

namespace pullback::cli {

absl::StatusOr<Backend> OpenBackend(const BackendOptions& options) {
  if (options.server) {
    absl::StatusOr<client::Client> client = client::Client::Connect(*options.server, options.connect);
    if (!client.ok()) return client.status();
    return Backend{nullptr, *std::move(client)};
  }
  absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options.in_process);
  if (!server.ok()) return server.status();
  client::Client client((*server)->InProcessChannel());
  return Backend{*std::move(server), std::move(client)};
}

}  // namespace pullback::cli
