#ifndef PULLBACK_CUDA_CUDA_DEVICE_H_
#define PULLBACK_CUDA_CUDA_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/exec/device.h"

namespace pullback {

// The number of visible GPUs, or why there is none.
absl::StatusOr<int> CountCudaDevices();

// Text that differs between cards, and between drivers.
absl::StatusOr<std::string> CudaIdentity(int ordinal);

// One of them. A `memory_limit` of 0 is nine tenths of its free memory.
absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(int64_t memory_limit, int ordinal = 0,
                                                      const CompilerOptions& compiler = {});

}  // namespace pullback

#endif  // PULLBACK_CUDA_CUDA_DEVICE_H_
