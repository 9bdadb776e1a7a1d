#ifndef PULLBACK_SERVER_QUOTA_SCHEDULER_H_
#define PULLBACK_SERVER_QUOTA_SCHEDULER_H_

// Bounds how many calls compute at once, and shares the time out between users.
//
// A call computes on its own thread, while it has a slot. There are two lanes of slots. A call starts in the
// quick lane and moves to the long one after some milliseconds, so long calls never keep a short one waiting.

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace pullback {

class Scheduler {
 public:
  using Clock = std::chrono::steady_clock;

  struct Options {
    int slots = 1;                                               // In each lane.
    Clock::duration quick_time = std::chrono::milliseconds(20);  // What a call may use in the quick lane.
    Clock::duration quantum = std::chrono::milliseconds(10);     // After this a slot goes to one who waits.
  };

  struct Load {
    int running = 0;
    int waiting = 0;
  };

  class Turn;

  explicit Scheduler(Options options) : options_(options) {}

  Load load() const;

 private:
  enum Lane : uint8_t { kQuick, kLong };

  struct Share {
    std::array<int, 2> slots{};
    uint64_t last_granted = 0;
  };

  // Gives free slots to those who wait: first to the user with the fewest, and then to the one whose turn is
  // longest ago. Needs the lock.
  void GrantSlots(Lane lane);

  const Options options_;
  mutable std::mutex mutex_;
  std::array<int, 2> taken_{};
  std::array<std::list<Turn*>, 2> queues_;
  std::map<std::string, Share> shares_;  // By user.
  uint64_t grants_ = 0;
};

// One call's claim on a slot. For one thread.
class Scheduler::Turn {
 public:
  Turn(Scheduler& scheduler, const std::string& user);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { Leave(); }

  // Returns with a slot, or with the error of `interrupted`, which it calls every 25 ms.
  absl::Status Take(const std::function<absl::Status()>& interrupted);
  // Before anything that waits for the client.
  void Leave();
  // For work that would hold a quick slot too long before its next Take.
  void MarkLong() { marked_long_ = true; }
  // What follows counts as a new call.
  void Restart() { used_ = {}; }

  // In all, or nothing if it never asked for a slot.
  std::optional<Clock::duration> waited() const { return waited_; }

 private:
  friend class Scheduler;

  Lane LaneAt(Clock::time_point now) const;
  void Stand(Clock::time_point now);  // Needs the lock.

  Scheduler& scheduler_;
  Share* share_;
  bool marked_long_ = false;
  Clock::duration used_{};
  std::optional<Clock::duration> waited_;
  Clock::time_point since_;
  // Another thread sets `has_slot_`, under the lock, but only while this one is in a queue.
  Lane lane_ = kQuick;
  bool has_slot_ = false;
  std::condition_variable called_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_QUOTA_SCHEDULER_H_
