#include "core/exec/graph_cache.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace pullback {
namespace {

constexpr size_t kMostCachedLaunches = size_t{1} << 16;
constexpr size_t kMostEntries = 4096;

// Launches are compared as bytes, up to their padding.
constexpr size_t kLaunchBytes =
    offsetof(QueuedLaunch, args) + offsetof(KernelArgs, chunks) + sizeof(KernelArgs::chunks);

bool SameLaunches(const std::vector<QueuedLaunch>& a, const std::vector<QueuedLaunch>& b) {
  return std::ranges::equal(a, b, [](const QueuedLaunch& x, const QueuedLaunch& y) {
    return std::memcmp(&x, &y, kLaunchBytes) == 0;
  });
}

}  // namespace

GraphCache::Lookup GraphCache::Take(const std::vector<QueuedLaunch>& launches) {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (!SameLaunches(entry->launches, launches)) continue;
    Lookup found{true, std::move(entry->graph)};
    launches_ -= launches.size();
    entries_.erase(entry);
    return found;
  }
  return {};
}

void GraphCache::Put(std::vector<QueuedLaunch> launches, std::unique_ptr<LaunchGraph> graph) {
  const std::lock_guard lock(mutex_);
  launches_ += launches.size();
  entries_.push_back({std::move(launches), std::move(graph)});
  while (launches_ > kMostCachedLaunches || entries_.size() > kMostEntries) {
    launches_ -= entries_.front().launches.size();
    entries_.pop_front();
  }
}

}  // namespace pullback
