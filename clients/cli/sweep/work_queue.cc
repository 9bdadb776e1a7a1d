#include "clients/cli/sweep/work_queue.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback::cli {
namespace {

// So that a design that brings its server down does not do so for ever.
constexpr int kMostLosses = 10;
constexpr int64_t kLanes = 8;
constexpr int64_t kMostNumbersInBlock = 1 << 20;

}  // namespace

std::span<const Design> WorkQueue::Claim::left() const { return std::span(block_->designs).subspan(next_); }

WorkQueue::WorkQueue(const Designs& designs, ShardFile& file, Shard shard)
    : designs_(designs),
      file_(file),
      stride_(shard.count),
      next_(shard.index),
      unissued_(file.size() - file.found()) {
  if (unissued_ == 0) ending_ = absl::OkStatus();
}

std::shared_ptr<WorkQueue::Block> WorkQueue::NewBlock(const Wish& wish) {
  // Blocks shrink towards the end, so that all servers finish together.
  const int64_t share =
      workers_ == 1 ? unissued_ : std::max(unissued_ / (2 * workers_), std::min(wish.pack, kLanes));
  int64_t count = std::min({wish.designs, share, 1 + kMostNumbersInBlock / std::ssize(designs_.columns)});
  const int64_t unit = count >= wish.pack ? wish.pack : kLanes;
  if (count > unit && count < unissued_) count -= count % unit;
  auto block = std::make_shared<Block>();
  for (; unissued_ > 0 && std::ssize(block->designs) < count; next_ += stride_) {
    if (!file_.Lacks(next_)) continue;
    absl::StatusOr<Design> design = designs_.at(next_);
    if (!design.ok()) {
      End(design.status());
      return nullptr;
    }
    block->designs.push_back(*std::move(design));
    --unissued_;
  }
  return open_.emplace_back(std::move(block));
}

std::shared_ptr<WorkQueue::Block> WorkQueue::FindBlock(const Wish& wish) {
  if (ending_) return nullptr;
  for (const std::shared_ptr<Block>& block : open_) {
    if (block->holders == 0) return block;
  }
  if (unissued_ > 0) return NewBlock(wish);
  for (const std::shared_ptr<Block>& block : open_) {
    if (wish.races_after && block->holders == 1 && Clock::now() - block->taken > *wish.races_after)
      return block;
  }
  return nullptr;
}

std::optional<WorkQueue::Claim> WorkQueue::Take(const Wish& wish, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  Claim claim;
  if (!freed_.wait_for(lock, stop, std::chrono::milliseconds(250),
                       [&] { return (claim.block_ = FindBlock(wish)) != nullptr; }))
    return std::nullopt;
  claim.next_ = claim.block_->written;
  ++claim.block_->holders;
  claim.block_->taken = Clock::now();
  return claim;
}

void WorkQueue::Deliver(Claim& claim, const std::vector<std::string>& lines,
                        const std::vector<bool>& failed) {
  const std::lock_guard lock(mutex_);
  Block& block = *claim.block_;
  const size_t first = std::exchange(claim.next_, claim.next_ + lines.size());
  if (ending_ || claim.next_ <= block.written) return;
  std::string text;
  Tally tally = tally_;
  for (size_t i = block.written - first; i < lines.size(); ++i) {
    text += lines[i];
    ++tally.done;
    tally.failed += failed[i] ? 1 : 0;
  }
  if (const absl::Status status = file_.Append(text); !status.ok()) return End(status);
  tally_ = tally;
  block.written = claim.next_;
  if (block.written == block.designs.size()) open_.remove(claim.block_);
  if (open_.empty() && unissued_ == 0) End(absl::OkStatus());
}

void WorkQueue::GiveBack(const Claim& claim, bool was_running) {
  const std::lock_guard lock(mutex_);
  Block& block = *claim.block_;
  --block.holders;
  freed_.notify_all();
  if (!was_running || block.written == block.designs.size() || ++block.losses < kMostLosses) return;
  End(absl::UnavailableError(
      absl::StrCat("a server was lost ", kMostLosses, " times while it ran the designs from ",
                   block.designs[block.written].index, " to ", block.designs.back().index)));
}

void WorkQueue::End(const absl::Status& status) {
  if (!ending_) ending_ = status;
  ended_.notify_all();
}

void WorkQueue::Fail(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  End(status);
}

void WorkQueue::set_workers(int64_t workers) {
  const std::lock_guard lock(mutex_);
  workers_ = std::max<int64_t>(workers, 1);
}

std::optional<absl::Status> WorkQueue::Wait(Clock::duration time) {
  std::unique_lock lock(mutex_);
  ended_.wait_for(lock, time, [&] { return ending_.has_value(); });
  return ending_;
}

WorkQueue::Tally WorkQueue::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

}  // namespace pullback::cli
