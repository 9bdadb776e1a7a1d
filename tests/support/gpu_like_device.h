#ifndef PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_
#define PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_

#include <cstdint>
#include <memory>

#include "core/exec/gpu_stream.h"

namespace pullback {

// A host executor with a GPU's habits, so that the GPU's code paths are tested on machines that have none:
//  - one scalar thread for each element, in a new shuffled order at each launch, with atomic scatters;
//  - launches wait in the same queue as CUDA's, and repeated runs of them are replayed as graphs;
//  - no work runs until the host waits for it, and then only what that depends on;
//  - its memory starts as NaN, also when it is reused, and the host faults if it touches it;
//  - a program's kernels run in whole blocks. See imitated_kernel.h.
class GpuLikeDevice : public GpuDevice {
 public:
  struct Hardware;

  struct Options {
    int64_t slice_work = int64_t{1} << 20;
    int64_t staging_bytes = int64_t{8} << 20;  // Less than a GPU's, since all of it is poisoned.
    int resident_blocks = 6;
    int architecture = 90;
    int64_t memory = int64_t{2} << 30;
    bool assembles_all = false;  // Even large programs go through ptxas.
  };

  GpuLikeDevice();
  explicit GpuLikeDevice(const Options& options);

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;
  absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const std::string& object) const override;
  absl::StatusOr<int> ResidentBlocks(const LoadedKernel& /*kernel*/, int /*block_threads*/) const override {
    return resident_blocks_;
  }
  int64_t graph_replays() const;
  // Of the last launch of a program.
  int blocks() const;
  // The times that a stream's kernels had all run before the host gave it more.
  int64_t stalls() const;
  // Those that were copied beside the kernels.
  int64_t overlapped_bytes() const;
  // Makes every later run of launches fail, as a GPU does after a fault.
  void Break();

 private:
  GpuLikeDevice(const Options& options, const std::shared_ptr<Hardware>& hardware);

  int resident_blocks_;
  std::shared_ptr<Hardware> hardware_;
  GpuStream::Shared shared_;
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_
