#include "core/study/clouds/task_runner.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/exec/sizes.h"

namespace pullback::clouds {
namespace {

absl::Status RunRound(const TaskRunner& runner, int tasks, ThreadPool::Body body) {
  RETURN_IF_ERROR(runner.Yield());
  if (runner.pool != nullptr && tasks > 1) {
    runner.pool->Run(tasks, body);
  } else {
    for (int task = 0; task < tasks; ++task) body(task);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TaskRunner::Run(int root, absl::FunctionRef<void(int, std::vector<int>&)> body) const {
  std::vector<int> queue = {root};
  for (size_t first = 0; first < queue.size();) {
    const int tasks = static_cast<int>(std::min<size_t>(queue.size() - first, round));
    std::vector<std::vector<int>> further(tasks);
    RETURN_IF_ERROR(RunRound(*this, tasks, [&](int task) { body(queue[first + task], further[task]); }));
    for (const std::vector<int>& added : further) queue.insert(queue.end(), added.begin(), added.end());
    first += tasks;
  }
  return absl::OkStatus();
}

absl::Status TaskRunner::ForRanges(int64_t count, int64_t each,
                                   absl::FunctionRef<void(int64_t, int64_t)> body) const {
  for (int64_t start = 0; start < count; start += round * each) {
    const int tasks = static_cast<int>(std::min<int64_t>(DivideUp(count - start, each), round));
    RETURN_IF_ERROR(RunRound(*this, tasks, [&](int task) {
      const int64_t first = start + task * each;
      body(first, std::min(first + each, count));
    }));
  }
  return absl::OkStatus();
}

}  // namespace pullback::clouds
