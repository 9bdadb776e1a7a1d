#ifndef PULLBACK_SERVER_SERVICE_H_
#define PULLBACK_SERVER_SERVICE_H_

#include <memory>

namespace grpc {
class Service;
}

namespace pullback {

class Handlers;
class Metrics;

// The gRPC transport over `handlers`: chunking, cancellation, error details and metrics, the same for every
// call.
std::unique_ptr<grpc::Service> NewService(Handlers& handlers, Metrics& metrics);

}  // namespace pullback

#endif  // PULLBACK_SERVER_SERVICE_H_
