#ifndef PULLBACK_CORE_EXEC_GPU_DEVICE_H_
#define PULLBACK_CORE_EXEC_GPU_DEVICE_H_

// What a GPU offers for kernels that are compiled while the server runs.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/exec/device.h"

namespace pullback {

inline constexpr char kEntryName[] = "pullback_entry";

// Any GPU of the process can run it.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

struct LoadedLaunch {
  const LoadedKernel* kernel;  // It must outlive the stream.
  int blocks;
  int block_threads;
  bool is_cooperative;  // Its blocks wait for each other, so all must be resident at once.
  std::vector<int64_t> arguments;
};

// What a device of the kind "cuda" is. Its streams are GpuStreams.
class GpuDevice : public Device {
 public:
  using Device::Device;

  virtual absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const std::string& ptx) const = 0;
  // The most that can run at once.
  virtual absl::StatusOr<int> ResidentBlocks(const LoadedKernel& kernel, int block_threads) const = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_GPU_DEVICE_H_
