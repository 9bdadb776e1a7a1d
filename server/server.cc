#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "server/devices.h"
#include "server/handlers.h"
#include "server/metrics.h"
#include "server/service.h"

namespace pullback {
namespace {

// Lists of plain numbers and indices cannot go in chunks, and a client may send a middling attachment whole.
constexpr int kMaxRequestBytes = 64 << 20;
constexpr int kWindowBytes = 8 << 20;
constexpr int kKeepaliveMilliseconds = 60'000;

struct Endpoint {
  std::string host;
  int port;
};

absl::StatusOr<Endpoint> ParseEndpoint(const std::string& flag, const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == 0 || colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port < 0 || port > 65535) {
    return Violates(reason::kInvalidValue, flag, address, "must be HOST:PORT, with a port from 0 to 65535");
  }
  return Endpoint{address.substr(0, colon), port};
}

class RunningServer : public Server {
 public:
  RunningServer(ChosenDevice chosen, const ServerOptions& options)
      : devices_(std::move(chosen.device), options),
        device_remark_(std::move(chosen.remark)),
        handlers_(devices_, options.tape_memory),
        metrics_([this] { return ReadLevels(); }),
        service_(NewService(handlers_, metrics_)) {}

  ~RunningServer() override {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  }

  absl::Status Listen(const ServerOptions& options) {
    if (!options.metrics_listen.empty()) {
      ASSIGN_OR_RETURN(const Endpoint endpoint, ParseEndpoint("--metrics-listen", options.metrics_listen));
      ASSIGN_OR_RETURN(const int port, metrics_.Listen(endpoint.host, endpoint.port));
      metrics_address_ = absl::StrCat(endpoint.host, ":", port);
    }
    // Debian's Abseil is built to look for deadlocks, at a cost to every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.RegisterService(service_.get());
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    // With gRPC's default of 2, nearly every call starts a thread and ends one.
    builder.SetSyncServerOption(grpc::ServerBuilder::SyncServerOption::MAX_POLLERS, 8);
    // Otherwise a second server on the port would silently take half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // gRPC's own window starts at 64 KiB, and a large request would wait for it to open again and again.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
    // A Step call waits for its client, so it would never end if the client's machine went without a word.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    Endpoint endpoint{};
    if (!options.listen.empty()) {
      ASSIGN_OR_RETURN(endpoint, ParseEndpoint("--listen", options.listen));
      builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &endpoint.port);
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::UnavailableError("--listen: cannot listen on " + options.listen + "; is the port in use?");
    }
    if (!options.listen.empty()) address_ = absl::StrCat(endpoint.host, ":", endpoint.port);
    handlers_.set_address(address_);
    server_->GetHealthCheckService()->SetServingStatus("pullback.v1.PullbackService", true);
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }
  std::string metrics_address() const override { return metrics_address_; }
  std::string device_description() const override {
    const Device::Traits& traits = devices_.chosen().traits();
    return absl::StrCat(traits.kind, " (", traits.description, ")", device_remark_.empty() ? "" : "; ",
                        device_remark_);
  }
  std::shared_ptr<grpc::Channel> InProcessChannel() override { return server_->InProcessChannel({}); }

 private:
  Metrics::Levels ReadLevels() {
    Metrics::Levels levels{};
    for (Device* device : devices_.All()) levels.device_bytes += static_cast<double>(device->memory().used());
    for (const std::shared_ptr<Session>& session : handlers_.sessions().All()) {
      levels.sessions += 1;
      levels.tapes += static_cast<double>(session->TapeIds().size());
    }
    return levels;
  }

  Devices devices_;
  std::string device_remark_;
  Handlers handlers_;
  Metrics metrics_;
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::string metrics_address_;
};

absl::StatusOr<std::unique_ptr<Server>> StartOn(ChosenDevice device, const ServerOptions& options) {
  auto server = std::make_unique<RunningServer>(std::move(device), options);
  RETURN_IF_ERROR(server->Listen(options));
  return server;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  ASSIGN_OR_RETURN(ChosenDevice device, ChooseDevice(options));
  return StartOn(std::move(device), options);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      std::unique_ptr<Device> device) {
  return StartOn({std::move(device)}, options);
}

}  // namespace pullback
