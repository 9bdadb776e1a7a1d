#ifndef PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_
#define PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_

#include <cstdint>
#include <memory>

#include "core/exec/device.h"
#include "core/exec/gpu_stream.h"

namespace pullback {

// A host executor with a GPU's habits, so that the GPU's code paths are tested on machines that have none:
//  - one scalar thread for each element, in a new shuffled order at each launch, with atomic scatters;
//  - launches wait in the same queue as CUDA's, and repeated runs of them are replayed as graphs;
//  - no work runs until the host waits for it, and then only what that depends on;
//  - its memory starts as NaN, also when it is reused, and the host faults if it touches it.
class GpuLikeDevice : public Device {
 public:
  struct Hardware;

  struct Options {
    int64_t slice_work = int64_t{1} << 20;
    int64_t staging_bytes = int64_t{8} << 20;  // Less than a GPU's, since all of it is poisoned.
  };

  GpuLikeDevice();
  explicit GpuLikeDevice(const Options& options);

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;
  int64_t graph_replays() const;
  // The times that a stream's kernels had all run before the host gave it more.
  int64_t stalls() const;
  // Those that were copied beside the kernels.
  int64_t overlapped_bytes() const;
  // Makes every later run of launches fail, as a GPU does after a fault.
  void Break();

 private:
  GpuLikeDevice(const Options& options, const std::shared_ptr<Hardware>& hardware);

  std::shared_ptr<Hardware> hardware_;
  GpuStream::Shared shared_;
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_
