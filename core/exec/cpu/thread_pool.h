#ifndef PULLBACK_CORE_EXEC_CPU_THREAD_POOL_H_
#define PULLBACK_CORE_EXEC_CPU_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace pullback {

// Subnormal numbers, which decaying adjoints reach, cost some processors a hundred cycles each.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { __builtin_ia32_ldmxcsr(saved_ | kFlushResultsAndOperands); }
  ~FlushSubnormals() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  static constexpr unsigned kFlushResultsAndOperands = 0x8040;
  unsigned saved_ = __builtin_ia32_stmxcsr();
#endif
};

// A parallel-for for loops of a few microseconds. Each thread starts on the same part of every loop, so its
// data stays in its cache, and then takes tasks from the far end of the others' parts; helpers spin between
// loops; and a caller never waits for a helper that has not begun. Any number of callers may share a thread
// pool, and then share out its helpers.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 256;
  using Body = absl::FunctionRef<void(int task)>;

  // `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // Calls `body` once for each task in [0, tasks), with subnormal numbers flushed to zero.
  void Run(int tasks, Body body);

 private:
  enum State : int { kIdle, kPosted, kRunning, kStopping };

  struct Loop;

  struct alignas(128) Helper {
    std::atomic<State> state = kIdle;
    std::atomic<int> asleep = 0;
    Loop* loop = nullptr;
    int part = 0;
    // Apart from the line that the helper watches, which takes long to move between cores.
    alignas(64) std::atomic<bool> is_claimed = false;

    bool Move(State from, State to) { return state.compare_exchange_strong(from, to); }
    void Post(State next);
    void Serve();
  };

  std::vector<Helper> helpers_;
  std::vector<std::thread> threads_;
  alignas(128) std::atomic<int> callers_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_THREAD_POOL_H_
