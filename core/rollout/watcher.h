#ifndef PULLBACK_CORE_ROLLOUT_WATCHER_H_
#define PULLBACK_CORE_ROLLOUT_WATCHER_H_

#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "core/rollout/simulator.h"

namespace pullback {

// Lets the CPU's threads ask, in the middle of a long step, whether the call has been cancelled.
class Watcher {
 public:
  void SetYieldCallback(YieldCallback yield) { yield_ = std::move(yield); }
  // Once the threads are done.
  const absl::Status& status() const { return status_; }

  // The first is cheap enough for an inner loop, because it mostly does not look.
  static bool Interrupted(void* self) {
    thread_local unsigned calls = 0;
    return ++calls % 64 == 0 ? InterruptedNow(self) : static_cast<Watcher*>(self)->stopped_.load();
  }
  static bool InterruptedNow(void* self) { return static_cast<Watcher*>(self)->Poll(); }

 private:
  using Clock = std::chrono::steady_clock;

  bool Poll() {
    if (stopped_) return true;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !yield_ || Clock::now() < next_) return false;
    status_.Update(yield_());
    next_ = Clock::now() + kInterval;
    return stopped_ = !status_.ok();
  }

  static constexpr std::chrono::milliseconds kInterval{10};
  YieldCallback yield_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  Clock::time_point next_ = Clock::now() + kInterval;
  absl::Status status_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_WATCHER_H_
