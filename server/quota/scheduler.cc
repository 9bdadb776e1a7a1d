#include "server/quota/scheduler.h"

#include <algorithm>
#include <utility>

namespace pullback {
namespace {

constexpr std::chrono::milliseconds kInterruptionPoll(25);

}  // namespace

Scheduler::Load Scheduler::load() const {
  const std::lock_guard lock(mutex_);
  return {taken_[kQuick] + taken_[kLong], static_cast<int>(queues_[kQuick].size() + queues_[kLong].size())};
}

void Scheduler::GrantSlots(Lane lane) {
  std::list<Turn*>& queue = queues_[lane];
  while (taken_[lane] < options_.slots && !queue.empty()) {
    const auto next = std::ranges::min_element(queue, {}, [lane](const Turn* turn) {
      return std::pair(turn->share_->slots[lane], turn->share_->last_granted);
    });
    Turn& turn = **next;
    queue.erase(next);
    ++taken_[lane];
    ++turn.share_->slots[lane];
    turn.share_->last_granted = ++grants_;
    turn.has_slot_ = true;
    turn.called_.notify_one();
  }
}

Scheduler::Turn::Turn(Scheduler& scheduler, const std::string& user) : scheduler_(scheduler) {
  const std::lock_guard lock(scheduler_.mutex_);
  share_ = &scheduler_.shares_[user];
}

Scheduler::Lane Scheduler::Turn::LaneAt(Clock::time_point now) const {
  const Clock::duration used = used_ + (has_slot_ ? now - since_ : Clock::duration{});
  return marked_long_ || used >= scheduler_.options_.quick_time ? kLong : kQuick;
}

void Scheduler::Turn::Stand(Clock::time_point now) {
  if (!std::exchange(has_slot_, false)) return;
  used_ += now - since_;
  --scheduler_.taken_[lane_];
  --share_->slots[lane_];
}

absl::Status Scheduler::Turn::Take(const std::function<absl::Status()>& interrupted) {
  absl::Status status = interrupted();
  const Clock::time_point now = Clock::now();
  const Lane lane = LaneAt(now);
  if (!status.ok() || (has_slot_ && lane == lane_ && now - since_ < scheduler_.options_.quantum))
    return status;

  std::list<Turn*> place = {this};  // Made first, so that nothing below can fail.
  std::unique_lock lock(scheduler_.mutex_);
  Stand(now);
  lane_ = lane;
  std::list<Turn*>& queue = scheduler_.queues_[lane];
  queue.splice(queue.end(), place);
  scheduler_.GrantSlots(kQuick);
  scheduler_.GrantSlots(kLong);
  while (status.ok() && !called_.wait_for(lock, kInterruptionPoll, [this] { return has_slot_; })) {
    lock.unlock();
    status = interrupted();
    lock.lock();
  }
  if (!has_slot_) queue.remove(this);
  since_ = Clock::now();
  waited_ = waited_.value_or(Clock::duration{}) + (since_ - now);
  return status;
}

void Scheduler::Turn::Leave() {
  if (!has_slot_) return;
  const std::lock_guard lock(scheduler_.mutex_);
  Stand(Clock::now());
  scheduler_.GrantSlots(lane_);
}

}  // namespace pullback
