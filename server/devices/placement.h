#ifndef PULLBACK_SERVER_DEVICES_PLACEMENT_H_
#define PULLBACK_SERVER_DEVICES_PLACEMENT_H_

#include <optional>

#include "core/rollout/job.h"

namespace pullback {

// What a call asks for, or the server for the calls that do not.
enum class DeviceChoice { kAuto, kCpu, kGpu };

// The devices that a session or a stateless call may use. Each call chooses between them, since its changes
// may make a small scene large.
struct Placement {
  std::optional<Runtime> gpu;
  Runtime cpu;
  DeviceChoice usual = DeviceChoice::kAuto;

  // kAuto goes by the size of a step. The number of steps has no say, so that chained rollouts match one long
  // one.
  Runtime For(const Simulation& simulation, DeviceChoice choice) const;
  Runtime ForAnySize(DeviceChoice choice) const {
    return choice == DeviceChoice::kCpu ? cpu : gpu.value_or(cpu);
  }
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_DEVICES_PLACEMENT_H_
