#ifndef PULLBACK_CORE_EXEC_BATCHING_STREAM_H_
#define PULLBACK_CORE_EXEC_BATCHING_STREAM_H_

// The half of a GPU stream that needs no GPU: it queues launches, and replays a run of them that it has seen
// before as one graph.

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "core/exec/device.h"

namespace pullback {

struct QueuedLaunch {
  KernelEntry kernel;
  KernelArgs args;
};

// A run of launches that a device can start in one call.
class LaunchGraph {
 public:
  virtual ~LaunchGraph() = default;
};

// A device's recent runs of launches, shared by its streams.
class GraphCache {
 public:
  struct Lookup {
    bool seen = false;
    std::unique_ptr<LaunchGraph> graph;
  };

  // Removes the entry for `launches`, so that two threads never start one graph at once.
  Lookup Take(const std::vector<QueuedLaunch>& launches);
  // `graph` may be null, which only records that the launches were seen.
  void Put(std::vector<QueuedLaunch> launches, std::unique_ptr<LaunchGraph> graph);

 private:
  struct Entry {
    std::vector<QueuedLaunch> launches;
    std::unique_ptr<LaunchGraph> graph;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The least recently used first.
  size_t launches_ = 0;
};

class BatchingStream : public Stream {
 public:
  explicit BatchingStream(GraphCache& cache) : cache_(cache) {}

  void Launch(KernelEntry kernel, const KernelArgs& args) final { queue_.push_back({kernel, args}); }
  absl::Status Zero(std::byte* device, int64_t bytes) final;
  absl::Status Copy(const Transfer& transfer) final;

 protected:
  // Only RunCopy waits, for the work before it and then its own.
  virtual absl::Status RunLaunches(const std::vector<QueuedLaunch>& launches) = 0;
  virtual absl::StatusOr<std::unique_ptr<LaunchGraph>> BuildGraph(
      const std::vector<QueuedLaunch>& launches) = 0;
  virtual absl::Status RunGraph(LaunchGraph& graph) = 0;
  virtual absl::Status Fill(std::byte* device, int64_t bytes) = 0;
  virtual absl::Status RunCopy(const Transfer& transfer) = 0;

 private:
  absl::Status Flush();

  GraphCache& cache_;
  std::vector<QueuedLaunch> queue_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_BATCHING_STREAM_H_
