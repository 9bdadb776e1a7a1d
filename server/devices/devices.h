#ifndef PULLBACK_SERVER_DEVICES_DEVICES_H_
#define PULLBACK_SERVER_DEVICES_DEVICES_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/device.h"
#include "core/rollout/job.h"
#include "core/scene/schema.h"
#include "server/common/options.h"
#include "server/devices/placement.h"

namespace pullback {

struct ChosenDevices {
  std::vector<std::unique_ptr<Device>> devices;  // The GPUs, or the CPU.
  std::vector<std::string> remarks;              // Why GPUs were passed over.
};

// Opens the devices that the options name. A GPU must first match the CPU on the sample scenes.
absl::StatusOr<ChosenDevices> ChooseDevices(const ServerOptions& options);

// A server's devices: the chosen ones and, after GPUs, the CPU. Safe to share between threads.
class Devices {
 public:
  struct Entry {
    std::unique_ptr<Device> device;
    std::string name;                                   // "cpu", "cuda:0" and so on.
    std::map<std::string, std::atomic<int64_t>> steps;  // By the simulators that run on it.
  };

  Devices(std::vector<std::unique_ptr<Device>> chosen, const ServerOptions& options);

  // The CPU and, if the simulator has a GPU version, the sound GPU with the most free memory.
  absl::StatusOr<Placement> Place(const std::string& simulator);

  // Of the header `x-device`.
  absl::StatusOr<DeviceChoice> ReadChoice(const std::string& name) const;

  const std::deque<Entry>& all() const { return entries_; }
  const std::string& NameOf(const Device& device) const;
  double ChosenMemory() const;               // Without that of a CPU beside GPUs.
  int64_t TapeMemory(Device& device) const;  // For one rollout's checkpoints.

 private:
  void Add(std::unique_ptr<Device> device);

  const int64_t tape_memory_;
  const bool runs_programs_;
  const DeviceChoice usual_;
  std::deque<Entry> entries_;
};

// An error that says so, if the device is of no more use.
absl::Status CheckSound(const Device& device);

}  // namespace pullback

#endif  // PULLBACK_SERVER_DEVICES_DEVICES_H_
