#ifndef PULLBACK_CLIENTS_CLI_SWEEP_WORK_QUEUE_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_WORK_QUEUE_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "clients/cli/sweep/designs.h"
#include "clients/cli/sweep/shard_file.h"

namespace pullback::cli {

// Hands a shard's missing designs out in blocks, and writes each one's result once. Safe to share between
// threads.
class WorkQueue {
  struct Block;

 public:
  using Clock = std::chrono::steady_clock;

  // One holder's progress through a block. A late block may have two.
  class Claim {
   public:
    std::span<const Design> left() const;

   private:
    friend class WorkQueue;
    std::shared_ptr<Block> block_;
    size_t next_ = 0;
  };

  struct Wish {
    int64_t designs;
    int64_t pack;
    // If the asker is idle: how old another's block must be for it to race that one.
    std::optional<Clock::duration> races_after;
  };

  struct Tally {
    int64_t done = 0;
    int64_t failed = 0;
  };

  WorkQueue(const Designs& designs, ShardFile& file, Shard shard);

  // Waits a little for work.
  std::optional<Claim> Take(const Wish& wish, const std::stop_token& stop);
  // The results of the claim's next designs.
  void Deliver(Claim& claim, const std::vector<std::string>& lines, const std::vector<bool>& failed);
  // `was_running` if the server was at work on it when it went.
  void GiveBack(const Claim& claim, bool was_running);
  // Ends the sweep, unless it has ended.
  void Fail(const absl::Status& status);
  void set_workers(int64_t workers);

  // The sweep's status, if it ends within `time`.
  std::optional<absl::Status> Wait(Clock::duration time);
  Tally tally() const;

 private:
  struct Block {
    std::vector<Design> designs;
    size_t written = 0;
    int holders = 0;
    int losses = 0;
    Clock::time_point taken;
  };

  std::shared_ptr<Block> NewBlock(const Wish& wish);
  std::shared_ptr<Block> FindBlock(const Wish& wish);
  void End(const absl::Status& status);

  const Designs& designs_;
  ShardFile& file_;
  const int64_t stride_;
  mutable std::mutex mutex_;
  std::condition_variable_any freed_;
  std::condition_variable ended_;
  std::list<std::shared_ptr<Block>> open_;
  int64_t next_;
  int64_t unissued_;
  int64_t workers_ = 1;
  Tally tally_;
  std::optional<absl::Status> ending_;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_WORK_QUEUE_H_
