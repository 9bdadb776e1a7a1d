#include "core/exec/batching_stream.h"

#include <cstring>
#include <utility>

#include "core/base/errors.h"

namespace pullback {
namespace {

constexpr size_t kMostCachedLaunches = size_t{1} << 16;
constexpr size_t kMostEntries = 4096;
// Below this a graph saves less than it costs to find.
constexpr size_t kFewestGraphLaunches = 8;

static_assert(sizeof(QueuedLaunch) == offsetof(QueuedLaunch, args) + offsetof(KernelArgs, accumulate) + 4,
              "launches are compared as bytes, so they must end with no padding");

bool SameLaunches(const std::vector<QueuedLaunch>& a, const std::vector<QueuedLaunch>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(QueuedLaunch)) == 0;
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

absl::Status BatchingStream::Flush() {
  std::vector<QueuedLaunch> launches = std::exchange(queue_, {});
  if (launches.empty()) return absl::OkStatus();
  if (launches.size() < kFewestGraphLaunches) return RunLaunches(launches);
  // Building a graph costs more than launching its kernels, so it waits until the run comes again.
  auto [seen, graph] = cache_.Take(launches);
  if (seen && graph == nullptr) {
    ASSIGN_OR_RETURN(graph, BuildGraph(launches));
  }
  RETURN_IF_ERROR(graph != nullptr ? RunGraph(*graph) : RunLaunches(launches));
  cache_.Put(std::move(launches), std::move(graph));
  return absl::OkStatus();
}

absl::Status BatchingStream::Zero(std::byte* device, int64_t bytes) {
  RETURN_IF_ERROR(Flush());
  return Fill(device, bytes);
}

absl::Status BatchingStream::Copy(const Transfer& transfer) {
  RETURN_IF_ERROR(Flush());
  return RunCopy(transfer);
}

}  // namespace pullback
