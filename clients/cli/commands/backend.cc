#include "clients/cli/commands/backend.h"

#include <utility>

#include "reader/scene_reader.h"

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

absl::StatusOr<v1::Simulator> DescribeScene(const client::Client& client, const v1::Scene& scene) {
  v1::DescribeSimulatorRequest request;
  request.set_name(scene.simulator());
  if (reader::IsProgram(scene.simulator())) *request.mutable_model() = scene.model();
  return client.DescribeSimulator(request);
}

}  // namespace pullback::cli
