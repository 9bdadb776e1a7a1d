#ifndef PULLBACK_SERVER_SERVER_H_
#define PULLBACK_SERVER_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
}

namespace pullback {

class Device;

struct ServerOptions {
  std::string listen;           // HOST:PORT, where port 0 picks a free one. Empty: in-process calls only.
  std::string metrics_listen;   // HOST:PORT for Prometheus. Empty: no endpoint.
  std::string device = "auto";  // auto, cpu or cuda.
  int threads = 0;              // CPU threads for one simulation. 0: every core that the process may use.
  int64_t tape_memory = int64_t{1} << 30;  // Bytes for one rollout's checkpoints.
  int64_t device_memory = 0;               // Bytes for a device's scenes and tapes. 0: most of what it has.
};

// A running server: the Pullback service, gRPC health and reflection, and the metrics endpoint.
class Server {
 public:
  // Opens the device that `options` names. A simulator that does not run on it runs on the CPU.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                                       std::unique_ptr<Device> device);
  // Cancels the calls in flight and waits for them.
  virtual ~Server() = default;

  // The addresses that were bound, with their real ports. Empty where there is none.
  virtual std::string address() const = 0;
  virtual std::string metrics_address() const = 0;
  // The device in use, such as "cpu (AVX2, 2 threads)", and for `auto` why a GPU was passed over.
  virtual std::string device_description() const = 0;
  virtual std::shared_ptr<grpc::Channel> InProcessChannel() = 0;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_SERVER_H_
