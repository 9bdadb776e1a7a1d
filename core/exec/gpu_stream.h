#ifndef PULLBACK_CORE_EXEC_GPU_STREAM_H_
#define PULLBACK_CORE_EXEC_GPU_STREAM_H_

// The half of a GPU stream that needs no GPU. It replays a run of launches that it has seen before as one
// graph, and passes copies through staging memory so that neither the host nor the kernels wait for them.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/exec/gpu_device.h"
#include "core/exec/graph_cache.h"
#include "core/exec/staging.h"

namespace pullback {

class GpuStream : public Stream {
 public:
  // What the streams of one device share.
  struct Shared {
    Staging staging;
    GraphCache graphs{};
  };

  // A GPU runs each lane's work in order, and the lanes at the same time.
  enum Lane { kWork, kToDevice, kToHost, kLanes };

  // A place in a lane.
  class Mark {
   public:
    virtual ~Mark() = default;
    virtual bool passed() const = 0;
    virtual absl::Status Wait() const = 0;
  };
  using SharedMark = std::shared_ptr<const Mark>;

  GpuStream(const Device& device, Shared& shared) : device_(device), shared_(shared) {}

  void Launch(KernelEntry kernel, const KernelArgs& args) final { queue_.push_back({kernel, args}); }
  absl::Status Run(const LoadedLaunch& launch);
  absl::Status Zero(std::byte* device, int64_t bytes) final;
  absl::Status Write(const Runs& device, Pack pack) final;
  absl::Status Add(const Runs& device, DType dtype, Pack pack) final;
  absl::Status Finish() final;

 protected:
  // None of these waits, and they use the lane kWork unless they are given another. A derived class's
  // destructor must wait for every lane.
  virtual absl::Status RunLaunches(const std::vector<QueuedLaunch>& launches) = 0;
  virtual absl::StatusOr<std::unique_ptr<LaunchGraph>> BuildGraph(
      const std::vector<QueuedLaunch>& launches) = 0;
  virtual absl::Status RunLoaded(const LoadedLaunch& launch) = 0;
  virtual absl::Status RunGraph(LaunchGraph& graph) = 0;
  virtual absl::Status Fill(std::byte* device, int64_t bytes) = 0;
  virtual absl::Status Copy(Lane lane, const Runs& to, const Runs& from) = 0;
  virtual absl::StatusOr<SharedMark> MarkEnd(Lane lane) = 0;
  // The lane goes no further until `mark` is passed.
  virtual absl::Status Hold(Lane lane, const Mark& mark) = 0;

 private:
  // Stages, each with the mark after which the device has done with it. The oldest is first.
  using Retired = std::deque<std::pair<Stage, SharedMark>>;
  static void DropPassed(Retired& retired);

  Future<Fetched> Fetch(const Runs& device) final;
  absl::Status Flush();
  absl::Status Replay(std::vector<QueuedLaunch> launches);
  // Nothing if other work holds too much of the staging memory, or there is not so much.
  absl::StatusOr<std::optional<Stage>> TakeStage(int64_t bytes);
  std::optional<Stage> CutStage(int64_t bytes);
  // Keeps the stage from reuse until the lane's work so far is done.
  absl::StatusOr<SharedMark> Retire(const Stage& stage, Lane lane);
  absl::Status Follow(Lane follower, Lane leader);
  absl::Status Send(const Stage& stage, int64_t bytes);

  const Device& device_;
  Shared& shared_;
  std::vector<QueuedLaunch> queue_;
  Stage block_;  // Small stages are cut from it.
  int64_t block_used_ = Staging::kBlockBytes;
  // Shared with the reads, so that a stream that goes idle after one holds no more than its block.
  const std::shared_ptr<Retired> retired_ = std::make_shared<Retired>();
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_GPU_STREAM_H_
