#ifndef PULLBACK_SERVER_TRANSPORT_SERVICE_H_
#define PULLBACK_SERVER_TRANSPORT_SERVICE_H_

#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/server_interceptor.h>

#include <atomic>
#include <memory>

#include "server/auth/authenticator.h"
#include "server/handlers/server_state.h"
#include "server/telemetry/log.h"
#include "server/telemetry/metrics.h"

namespace pullback {

// These must outlive the service.
struct ServiceParts {
  const Authenticator& authenticator;
  ServerState& server_state;
  Metrics& metrics;
  Log& log;
  const std::atomic<bool>& cancelling;  // The server is ending the calls that outlasted its grace.
};

// The gRPC side of the handlers. Every call passes one place, which authenticates it, counts it, keeps its
// exceptions from ending the server, and records it.
std::unique_ptr<grpc::Service> NewService(const ServiceParts& parts);

// Puts gRPC's own reflection service behind the same checks.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> NewReflectionGuard(
    const ServiceParts& parts);

}  // namespace pullback

#endif  // PULLBACK_SERVER_TRANSPORT_SERVICE_H_
