#ifndef PULLBACK_SERVER_DEVICES_H_
#define PULLBACK_SERVER_DEVICES_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/device.h"
#include "core/scene/schema.h"
#include "server/server.h"

namespace pullback {

struct ChosenDevice {
  std::unique_ptr<Device> device;
  std::string remark;  // Why `auto` passed over the GPU, if it did.
};

// Opens the device that the options name. A GPU must first match the CPU on the sample scenes.
absl::StatusOr<ChosenDevice> ChooseDevice(const ServerOptions& options);

// A server's devices: the chosen one and, beside a GPU, the CPU. Safe to share between threads.
class Devices {
 public:
  Devices(std::unique_ptr<Device> chosen, const ServerOptions& options);

  const Device& chosen() const { return *chosen_; }
  // The chosen device if the simulator runs on it, and else the CPU.
  Device& For(const Schema& schema);
  // The chosen one first.
  std::vector<Device*> All();

 private:
  Device& Cpu();

  const std::unique_ptr<Device> chosen_;
  const ServerOptions options_;
  // Opened when it is first needed, because it starts a thread for each core.
  std::unique_ptr<Device> cpu_beside_;
  std::once_flag cpu_opened_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_DEVICES_H_
