#include "cuda/cuda_device.h"

namespace pullback {

absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(int64_t /*memory_limit*/) {
  return absl::UnavailableError("this build has no CUDA");
}

}  // namespace pullback
