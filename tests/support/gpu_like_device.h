#ifndef PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_
#define PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_

#include <cstdint>
#include <memory>

#include "core/exec/batching_stream.h"
#include "core/exec/device.h"

namespace pullback {

// A host executor with a GPU's habits, so that the GPU's code paths are tested on machines that have none:
//  - one scalar thread for each element, in a new shuffled order at each launch, with atomic scatters;
//  - launches wait in the same queue as CUDA's, and repeated runs of them are replayed as graphs;
//  - its memory starts as NaN, also when it is reused, and the host faults if it touches it.
class GpuLikeDevice : public Device {
 public:
  struct Hardware;

  GpuLikeDevice();

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;
  int64_t graph_replays() const;
  // Makes every later run of launches fail, as a GPU does after a fault.
  void Break();

 private:
  explicit GpuLikeDevice(const std::shared_ptr<Hardware>& hardware);

  std::shared_ptr<Hardware> hardware_;
  GraphCache graphs_;
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_GPU_LIKE_DEVICE_H_
