#ifndef PULLBACK_SERVER_SERVER_H_
#define PULLBACK_SERVER_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/common/options.h"

namespace grpc {
class Channel;
}

namespace pullback {

class Device;

// A running server: the Pullback service, gRPC health and reflection, and the metrics endpoint.
class Server {
 public:
  // Opens the devices that `options` names. A simulator that does not run on them runs on the CPU.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // On these devices, which are of one kind.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       std::vector<std::unique_ptr<Device>> devices);
  // Stops with no grace, unless it has stopped.
  virtual ~Server() = default;

  // Fails the health check, takes no more calls, gives those in flight `grace` seconds, and saves the
  // sessions. The error is that of a failed save.
  virtual absl::Status Stop(double grace) = 0;

  // The addresses that were bound, with their real ports. Empty where there is none.
  virtual std::string address() const = 0;
  virtual std::string metrics_address() const = 0;
  // The devices in use, such as "cpu (AVX2, 2 threads)", and why a GPU was passed over.
  virtual std::string device_description() const = 0;
  virtual std::shared_ptr<grpc::Channel> InProcessChannel() = 0;
};

// Turns a program's LLVM bitcode into an object file, for ServerOptions::compiler.
absl::StatusOr<std::string> CompileBitcode(const std::string& bitcode);

}  // namespace pullback

#endif  // PULLBACK_SERVER_SERVER_H_
