#include "clients/cli/sweep/feeder.h"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include "clients/cli/sweep/line_writer.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

using namespace std::chrono_literals;
using Clock = WorkQueue::Clock;

// Long enough to hide a call's costs, and short enough that little is lost with a server.
constexpr Clock::duration kBlockTime = 200ms;
constexpr int64_t kMostInBlock = 4096;

class Feeder {
 public:
  Feeder(client::Sweep call, const SweepWork& work)
      : call_(std::move(call)),
        work_(work),
        pack_(std::min(call_.header().pack(), kMostInBlock)),
        size_(pack_) {}

  void SendUntil(const std::stop_token& stop) {
    while (const std::optional<WorkQueue::Wish> wish = WaitForRoom(stop)) {
      const std::optional<WorkQueue::Claim> claim = work_.queue.Take(*wish, stop);
      if (!claim) continue;
      client::Array rows{{std::ssize(claim->left()), std::ssize(work_.designs.columns)}};
      for (const Design& design : claim->left())
        rows.values.insert(rows.values.end(), design.values.begin(), design.values.end());
      {
        const std::lock_guard lock(mutex_);
        if (claims_.empty()) started_ = Clock::now();
        claims_.push_back(*claim);
      }
      if (!call_.Send(rows)) return;
    }
  }

  absl::Status Receive(const std::function<void(bool)>& on_sound) {
    for (int64_t received = 0;;) {
      ASSIGN_OR_RETURN(const v1::SweepResponse response, call_.Receive());
      std::unique_lock lock(mutex_);
      if (claims_.empty() || response.designs().empty())
        return absl::UnavailableError("the call ended early");
      WorkQueue::Claim claim = claims_.front();
      received += response.designs_size();
      const bool ends_block = response.designs_size() >= std::ssize(claim.left());
      // The next block goes out while this one is written.
      if (ends_block) EndBlock(std::exchange(received, 0));
      lock.unlock();
      const absl::Status status = Deliver(claim, response);
      if (!status.ok() && ends_block) work_.queue.GiveBack(claim, true);
      RETURN_IF_ERROR(status);
      on_sound(true);
      lock.lock();
      if (!ends_block) claims_.front() = claim;
    }
  }

  // Once neither of those runs.
  void GiveBack(bool is_lost) {
    for (const WorkQueue::Claim& claim : claims_)
      work_.queue.GiveBack(claim, is_lost && &claim == &claims_.front());
  }

 private:
  // A second block waits at the server only if blocks are short, for else it might wait while others idle.
  std::optional<WorkQueue::Wish> WaitForRoom(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    room_.wait(lock, stop,
               [&] { return claims_.size() < (block_time_ && *block_time_ < 5 * kBlockTime ? 2U : 1U); });
    if (stop.stop_requested()) return std::nullopt;
    const Clock::duration late = std::max<Clock::duration>(5s, 3 * block_time_.value_or(0s));
    return WorkQueue::Wish{size_, pack_, claims_.empty() ? std::optional(late) : std::nullopt};
  }

  void EndBlock(int64_t designs) {
    const Clock::time_point now = Clock::now();
    block_time_ = std::max<Clock::duration>(now - std::exchange(started_, now), 1us);
    size_ =
        std::clamp<int64_t>(designs * kBlockTime / *block_time_, pack_, std::min(4 * size_, kMostInBlock));
    claims_.pop_front();
    room_.notify_one();
  }

  absl::Status Deliver(WorkQueue::Claim& claim, const v1::SweepResponse& response) {
    ASSIGN_OR_RETURN(const std::vector<std::string> lines,
                     FormatResultLines(work_.designs, work_.stamp, claim.left(), call_.header(), response));
    std::vector<bool> failed;
    for (const v1::DesignResult& design : response.designs()) failed.push_back(design.status().code() != 0);
    work_.on_results(response, claim.left());
    work_.queue.Deliver(claim, lines, failed);
    return absl::OkStatus();
  }

  client::Sweep call_;
  const SweepWork& work_;
  const int64_t pack_;
  std::mutex mutex_;
  std::condition_variable_any room_;
  std::deque<WorkQueue::Claim> claims_;  // In the order of their sending.
  int64_t size_;
  Clock::time_point started_;
  std::optional<Clock::duration> block_time_;
};

}  // namespace

absl::Status Feed(const client::Client& client, const SweepWork& work,
                  const std::function<void(bool)>& on_sound, const std::stop_token& stop) {
  std::stop_source ending;
  const std::stop_callback on_stop(stop, [&] { ending.request_stop(); });
  ASSIGN_OR_RETURN(client::Sweep call, client.Sweep(work.open, {.stop = ending.get_token()}));
  on_sound(false);
  Feeder feeder(std::move(call), work);
  // A server may not read while its results wait, so one thread could not do both.
  std::thread sender([&] { feeder.SendUntil(ending.get_token()); });
  absl::Status status = feeder.Receive(on_sound);
  ending.request_stop();
  sender.join();
  // A server that gives a reason has not crashed.
  feeder.GiveBack(!stop.stop_requested() && !client::ErrorDetails(status));
  return status;
}

}  // namespace pullback::cli
