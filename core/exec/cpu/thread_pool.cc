#include "core/exec/cpu/thread_pool.h"

#include <algorithm>
#include <array>
#include <utility>

namespace pullback {
namespace {

// A few hundred microseconds: longer than the gaps between a rollout's loops.
constexpr int kSpinsBeforeSleep = 8192;

void Relax(int spins) {
  // With more threads than cores, the thread that is waited for may need this core.
  if (spins % 512 == 511) std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

struct ThreadPool::Loop {
  // The tasks that are left of one part: its owner takes from the front, and the others from the back.
  struct alignas(64) Part {
    uint64_t ends;  // The front in the low half, and the back in the high half.

    // A task, or -1.
    int Take(bool front) {
      const std::atomic_ref shared(ends);
      uint64_t seen = shared.load(std::memory_order_relaxed);
      while (static_cast<uint32_t>(seen) < seen >> 32U) {
        if (!shared.compare_exchange_weak(seen, front ? seen + 1 : seen - (uint64_t{1} << 32U))) continue;
        return static_cast<int>(front ? static_cast<uint32_t>(seen) : (seen >> 32U) - 1);
      }
      return -1;
    }
  };

  Loop(Body work, uint64_t tasks, int threads)
      : body(work), count(threads), has_more(std::cmp_not_equal(tasks, threads)) {
    for (int i = 0; i < count; ++i) parts[i].ends = tasks * i / count | tasks * (i + 1) / count << 32U;
  }

  void Work(int own) {
    [[maybe_unused]] const FlushSubnormals flush;
    __builtin_prefetch(&parts[own], 1);
    if (!has_more) return body(own);
    for (int i = 0; i < count; ++i) {
      Part& part = parts[(own + i) % count];
      for (int task = part.Take(i == 0); task >= 0; task = part.Take(i == 0)) body(task);
    }
  }

  Body body;
  int count;
  bool has_more;  // Tasks than threads.
  std::array<Part, kMaxThreads> parts;
};

void ThreadPool::Helper::Post(State next) {
  state = next;
  if (asleep != 0 && asleep.exchange(0) != 0) asleep.notify_one();
}

void ThreadPool::Helper::Serve() {
  for (int spins = 0;; ++spins) {
    const State seen = state;
    if (seen == kStopping) return;
    if (seen == kPosted && Move(kPosted, kRunning)) {
      loop->Work(part);
      state.store(kIdle, std::memory_order_release);
      spins = 0;
    } else if (spins < kSpinsBeforeSleep) {
      Relax(spins);
    } else {
      asleep = 1;
      if (state != kPosted && state != kStopping) asleep.wait(1);
      asleep = 0;
      spins = 0;
    }
  }
}

ThreadPool::ThreadPool(int threads) : helpers_(std::clamp(threads, 1, kMaxThreads) - 1) {
  for (Helper& helper : helpers_) threads_.emplace_back([&helper] { helper.Serve(); });
}

ThreadPool::~ThreadPool() {
  for (Helper& helper : helpers_) helper.Post(kStopping);
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::Run(int tasks, Body body) {
  const int64_t share = std::min<int64_t>(tasks, (std::ssize(helpers_) + 1) / ++callers_);
  std::array<Helper*, kMaxThreads> claimed;
  int parts = 1;
  for (auto helper = helpers_.begin(); helper != helpers_.end() && parts < share; ++helper) {
    if (!helper->is_claimed.exchange(true)) claimed[parts++] = &*helper;
  }
  Loop loop(body, tasks, parts);
  for (int part = 1; part < parts; ++part) {
    claimed[part]->loop = &loop;
    claimed[part]->part = part;
    claimed[part]->Post(kPosted);
  }
  loop.Work(0);
  for (int part = 1; part < parts; ++part) {
    Helper& helper = *claimed[part];
    if (helper.state == kPosted && helper.Move(kPosted, kIdle) && !loop.has_more) loop.Work(part);
    for (int spins = 0; helper.state != kIdle; spins = (spins + 1) % kSpinsBeforeSleep) Relax(spins);
    helper.is_claimed.store(false, std::memory_order_release);
  }
  --callers_;
}

}  // namespace pullback
