#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "core/codegen/machine_code.h"
#include "server/telemetry/periodic.h"
#include "server/transport/service.h"

namespace pullback {
namespace {

using std::chrono::milliseconds;

// Lists of plain numbers and indices cannot go in chunks, and a client may send a middling attachment whole.
constexpr int kMaxRequestBytes = 64 << 20;
constexpr int kWindowBytes = 8 << 20;
constexpr int kMostPollers = 8;
constexpr milliseconds kChorePause(250);
// Rare enough that taking the memory again costs a busy server little.
constexpr milliseconds kTrimPause(15'000);
// For a call to see that the server is ending it, and to say so to its client.
constexpr milliseconds kLastWord(500);

struct Endpoint {
  std::string host;
  int port = 0;
};

absl::StatusOr<Endpoint> ParseEndpoint(const std::string& flag, const std::string& address) {
  if (address.empty()) return Endpoint{};
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == 0 || colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port < 0 || port > 65535) {
    return Violates(reason::kInvalidValue, flag, address, "must be HOST:PORT, with a port from 0 to 65535");
  }
  return Endpoint{address.substr(0, colon), port};
}

// gRPC would replace the socket, and so take it from its server.
bool IsServed(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool answers = connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return answers;
}

milliseconds Milliseconds(double seconds) {
  return std::chrono::ceil<milliseconds>(std::chrono::duration<double>(seconds));
}

void ConfigureTransport(grpc::ServerBuilder& builder, const Limits& limits, double keepalive) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // gRPC would inflate a message before any limit could see its size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Bounds what gRPC holds of messages that have not come whole. The spare threads refuse further calls.
  builder.SetResourceQuota(
      grpc::ResourceQuota()
          .Resize(std::max<int64_t>(limits.host_memory / 4, int64_t{4} * kMaxRequestBytes))
          .SetMaxThreads(std::min(limits.max_calls, INT32_MAX / 2) + 8 * kMostPollers));
  // With gRPC's default of 2, nearly every call starts a thread and ends one.
  builder.SetSyncServerOption(grpc::ServerBuilder::SyncServerOption::MAX_POLLERS, kMostPollers);
  // Otherwise a second server on the port would silently take half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // gRPC's own window starts at 64 KiB, and a large request would wait for it to open again and again.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  // A call that waits for its client would never end if the client's machine went without a word.
  const auto ping = static_cast<int>(
      std::min<int64_t>(keepalive > 0 ? Milliseconds(keepalive).count() : INT32_MAX, INT32_MAX));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, ping);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, ping);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default gRPC drops a client that pings through a long silent call.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

class RunningServer : public Server {
 public:
  RunningServer(ChosenDevices chosen, const ServerOptions& options)
      : log_(options.log_level),
        remarks_(std::move(chosen.remarks)),
        server_state_(std::move(chosen.devices), options, log_),
        metrics_([this] { return server_state_.Read(); }) {}

  ~RunningServer() override { Shut(0).IgnoreError(); }

  absl::Status Open(const ServerOptions& options) {
    // A Unix socket has no host. The permissions of its folder say who may connect.
    ASSIGN_OR_RETURN(const Endpoint endpoint,
                     ParseEndpoint("--listen", options.listen.starts_with("unix:") ? "" : options.listen));
    if (options.listen.starts_with("unix:") && IsServed(options.listen.substr(sizeof("unix"))))
      return absl::UnavailableError("--listen: " + options.listen + " is in use");
    ASSIGN_OR_RETURN(const Endpoint scraped, ParseEndpoint("--metrics-listen", options.metrics_listen));
    RETURN_IF_ERROR(ParseEndpoint("--advertise", options.advertise).status());
    ASSIGN_OR_RETURN(const Endpoint probed, ParseEndpoint("--health-listen", options.health_listen));
    if (!probed.host.empty() && options.access.tls_cert.empty())
      return absl::InvalidArgumentError(
          "--health-listen needs --tls-cert; with no TLS, probe --listen itself");
    ASSIGN_OR_RETURN(authenticator_, Authenticator::Open(options.access, endpoint.host, log_));
    if (!options.state_dir.empty())
      RETURN_IF_ERROR(Prefixed(server_state_.Restore(options.state_dir), "--state-dir: "));
    if (!scraped.host.empty()) {
      ASSIGN_OR_RETURN(const int port, metrics_.Listen(scraped.host, scraped.port));
      metrics_address_ = absl::StrCat(scraped.host, ":", port);
    }
    RETURN_IF_ERROR(Listen(options, endpoint));
    chores_.emplace(kChorePause, log_, [this] { DoChores(); });
    trimmer_.emplace(kTrimPause, log_, [this] { server_state_.GiveBackMemory(); });
    StartKeeping(Milliseconds(options.save_interval));
    log_.Write(LogLevel::kInfo, "started", {{"version", PULLBACK_VERSION}, {"address", address_}});
    return absl::OkStatus();
  }

  absl::Status Stop(double grace) override { return Shut(grace); }

  std::string address() const override { return address_; }
  std::string metrics_address() const override { return metrics_address_; }
  std::string device_description() const override {
    std::vector<std::string> parts;
    const std::deque<Devices::Entry>& devices = server_state_.devices().all();
    for (const Devices::Entry& entry : devices) {
      const Device::Traits& traits = entry.device->traits();
      if (traits.kind == devices.front().device->traits().kind)
        parts.push_back(absl::StrCat(entry.name, " (", traits.description, ")"));
    }
    parts.insert(parts.end(), remarks_.begin(), remarks_.end());
    return absl::StrJoin(parts, "; ");
  }
  std::shared_ptr<grpc::Channel> InProcessChannel() override { return server_->InProcessChannel({}); }

 private:
  absl::Status Listen(const ServerOptions& options, Endpoint endpoint) {
    // Debian's Abseil is built to look for deadlocks, at a cost to every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    const ServiceParts parts{authenticator_, server_state_, metrics_, log_, cancelling_};
    service_ = NewService(parts);
    grpc::ServerBuilder builder;
    builder.RegisterService(service_.get());
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
    guards.push_back(NewReflectionGuard(parts));
    builder.experimental().SetInterceptorCreators(std::move(guards));
    ConfigureTransport(builder, server_state_.users().limits(), options.keepalive);
    if (!options.listen.empty())
      builder.AddListeningPort(options.listen, authenticator_.credentials(), &endpoint.port);
    // The authenticator refuses every other call there.
    if (!options.health_listen.empty())
      builder.AddListeningPort(options.health_listen, grpc::InsecureServerCredentials());
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      const std::string other = options.health_listen.empty() ? "" : " or " + options.health_listen;
      return absl::UnavailableError("--listen: cannot listen on " + options.listen + other +
                                    "; is the port in use?");
    }
    address_ = endpoint.host.empty() ? options.listen : absl::StrCat(endpoint.host, ":", endpoint.port);
    server_state_.handlers().set_address(options.advertise.empty() ? address_ : options.advertise);
    server_->GetHealthCheckService()->SetServingStatus("pullback.v1.PullbackService", true);
    return absl::OkStatus();
  }

  void DoChores() {
    for (const Devices::Entry& entry : server_state_.devices().all()) {
      const absl::Status failure = entry.device->failure();
      if (failure.ok() || !failed_devices_.insert(entry.name).second) continue;
      server_->GetHealthCheckService()->SetServingStatus(false);
      log_.Write(LogLevel::kError, "device_failed",
                 {{"device", entry.name}, {"message", std::string(failure.message())}});
    }
    server_state_.ExpireTapes();
    authenticator_.Refresh(log_);
  }

  // Expires and saves sessions on a thread of its own, since a disk may take any time.
  void StartKeeping(milliseconds interval) {
    const milliseconds pause = interval.count() > 0 ? std::min(interval, kChorePause) : kChorePause;
    saver_.emplace(pause, log_, [this, interval, last = std::chrono::steady_clock::now()]() mutable {
      server_state_.ExpireSessions();
      server_state_.Prune();
      if (interval.count() == 0 || std::chrono::steady_clock::now() - last < interval) return;
      server_state_.Save().IgnoreError();  // It is logged and counted.
      last = std::chrono::steady_clock::now();
    });
  }

  absl::Status Shut(double grace) {
    if (server_ == nullptr || std::exchange(stopped_, true)) return absl::OkStatus();
    const auto deadline = std::chrono::steady_clock::now() + Milliseconds(grace);
    Users& users = server_state_.users();
    server_->GetHealthCheckService()->Shutdown();
    users.Close();
    log_.Write(LogLevel::kInfo, "stopping", {{"open_calls", static_cast<double>(users.open_calls())}});
    // Whoever stops the server may lose patience before the grace is over.
    if (grace > 0 && users.open_calls() > 0) server_state_.Save().IgnoreError();
    users.WaitForCalls(deadline);
    cancelling_ = true;
    if (grace > 0) users.WaitForCalls(std::chrono::steady_clock::now() + kLastWord);
    server_->Shutdown(std::chrono::system_clock::now() + (grace > 0 ? kLastWord / 5 : milliseconds(0)));
    chores_.reset();
    trimmer_.reset();
    saver_.reset();
    RETURN_IF_ERROR(Prefixed(server_state_.Save(), "--state-dir: not all sessions were saved: "));
    log_.Write(LogLevel::kInfo, "stopped");
    return absl::OkStatus();
  }

  Log log_;
  const std::vector<std::string> remarks_;
  ServerState server_state_;
  Authenticator authenticator_;
  Metrics metrics_;
  std::atomic<bool> cancelling_ = false;
  bool stopped_ = false;
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::string metrics_address_;
  std::set<std::string> failed_devices_;
  std::optional<Periodic> chores_;
  std::optional<Periodic> trimmer_;
  std::optional<Periodic> saver_;
};

absl::StatusOr<std::unique_ptr<Server>> StartOn(ChosenDevices devices, const ServerOptions& options) {
  auto server = std::make_unique<RunningServer>(std::move(devices), options);
  RETURN_IF_ERROR(server->Open(options));
  return server;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  ASSIGN_OR_RETURN(ChosenDevices devices, ChooseDevices(options));
  return StartOn(std::move(devices), options);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      std::vector<std::unique_ptr<Device>> devices) {
  return StartOn({std::move(devices)}, options);
}

absl::StatusOr<std::string> CompileBitcode(const std::string& bitcode) {
  return codegen::CompileBitcode(bitcode);
}

}  // namespace pullback
