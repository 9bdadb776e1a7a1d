#ifndef PULLBACK_CORE_STUDY_CLOUDS_TASK_RUNNER_H_
#define PULLBACK_CORE_STUDY_CLOUDS_TASK_RUNNER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/exec/cpu/thread_pool.h"

namespace pullback::clouds {

// Runs tasks of at most some milliseconds in rounds, and yields between the rounds. Their order depends on
// the threads, so each must write results of its own. The default has only the calling thread, and never
// yields.
struct TaskRunner {
  static constexpr int kMaxRound = 64;

  ThreadPool* pool = nullptr;
  int round = 8;  // The most tasks in a round, and so the most that hold working memory at once.
  std::function<absl::Status()> yield;
  bool has_avx2 = false;  // For tasks that can use it.

  absl::Status Yield() const { return yield ? yield() : absl::OkStatus(); }
  // One that runs tasks one after another, so they may share results.
  TaskRunner InOrder() const { return {.yield = yield}; }
  // Runs the task `root`, and all that tasks append to `further`.
  absl::Status Run(int root, absl::FunctionRef<void(int task, std::vector<int>& further)> body) const;
  // Splits [0, count) into tasks of `each`.
  absl::Status ForRanges(int64_t count, int64_t each,
                         absl::FunctionRef<void(int64_t first, int64_t end)> body) const;
};

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_TASK_RUNNER_H_
