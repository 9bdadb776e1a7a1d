#ifndef PULLBACK_SERVER_DEVICES_H_
#define PULLBACK_SERVER_DEVICES_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/exec/device.h"
#include "server/server.h"

namespace pullback {

struct ChosenDevice {
  std::unique_ptr<Device> device;
  std::string remark;  // Why `auto` passed over the GPU, if it did.
};

// Opens the device that the options name. A GPU must first match the CPU on the sample scenes.
absl::StatusOr<ChosenDevice> ChooseDevice(const ServerOptions& options);

}  // namespace pullback

#endif  // PULLBACK_SERVER_DEVICES_H_
