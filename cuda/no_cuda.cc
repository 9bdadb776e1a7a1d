#include "cuda/cuda_device.h"

namespace pullback {

absl::StatusOr<int> CountCudaDevices() { return absl::UnavailableError("this build has no CUDA"); }

absl::StatusOr<std::string> CudaIdentity(int /*ordinal*/) { return CountCudaDevices().status(); }

absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(int64_t /*memory_limit*/, int /*ordinal*/,
                                                      const CompilerOptions& /*compiler*/) {
  return CountCudaDevices().status();
}

}  // namespace pullback
