#ifndef PULLBACK_CORE_EXEC_GRAPH_CACHE_H_
#define PULLBACK_CORE_EXEC_GRAPH_CACHE_H_

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "core/exec/kernel.h"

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

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_GRAPH_CACHE_H_
