#include "core/exec/memory_pool.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/sizes.h"

namespace pullback {
namespace {

constexpr int64_t kGranule = 4096;
constexpr size_t kMostIdleBlocks = 1024;

}  // namespace

MemoryPool::MemoryPool(std::unique_ptr<Allocator> allocator, int64_t limit)
    : allocator_(std::move(allocator)), limit_(limit) {}

MemoryPool::~MemoryPool() { TrimIdle(0); }

int64_t MemoryPool::used() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

absl::Status MemoryPool::CheckRoom(int64_t bytes, int64_t wanted, const char* purpose) const {
  if (bytes <= limit_ - used_) return absl::OkStatus();
  return Error(
      absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
      absl::StrCat(purpose, " needs ", wanted, " bytes, but only ", limit_ - used_, " of the device's ",
                   limit_, " are free; free some tapes, make the scene smaller or raise --device-memory"));
}

absl::StatusOr<std::shared_ptr<MemoryPool::Reserved>> MemoryPool::Reserve(int64_t bytes,
                                                                          const std::vector<int64_t>& kind) {
  std::shared_ptr<Reserved> reserved;
  {
    const std::lock_guard lock(mutex_);
    auto best = idle_.end();
    for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
      if (idle->reserved != nullptr && idle->reserved->bytes == bytes && idle->reserved->kind == kind &&
          (best == idle_.end() || idle->data < best->data))
        best = idle;
    }
    if (best != idle_.end()) {
      reserved = best->reserved;
      idle_.erase(best);
      idle_bytes_ -= reserved->touched;
      used_ += reserved->touched;
    } else {
      ASSIGN_OR_RETURN(std::byte* const data, allocator_->Reserve(bytes));
      reserved = std::make_shared<Reserved>(Reserved{data, bytes, 0, kind});
    }
  }
  return std::shared_ptr<Reserved>(reserved.get(), [this, reserved](Reserved* /*same*/) {
    Release({.data = reserved->data, .bytes = reserved->touched, .reserved = reserved});
  });
}

absl::Status MemoryPool::SetTouched(Reserved& reserved, int64_t touched, const char* purpose) {
  const std::lock_guard lock(mutex_);
  const int64_t more = touched - reserved.touched;
  RETURN_IF_ERROR(CheckRoom(more, more, purpose));
  used_ += more;
  reserved.touched = touched;
  TrimIdle(limit_ - used_);
  return absl::OkStatus();
}

absl::StatusOr<Buffer> MemoryPool::Allocate(int64_t bytes, const char* purpose) {
  Block block{nullptr, RoundUp(std::clamp<int64_t>(bytes, 1, limit_ + 1), kGranule)};
  {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(CheckRoom(block.bytes, bytes, purpose));
    // The lowest address, so that the choice does not depend on the order in which blocks were freed.
    auto best = idle_.end();
    for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
      if (idle->bytes == block.bytes && idle->reserved == nullptr &&
          (best == idle_.end() || idle->data < best->data))
        best = idle;
    }
    if (best != idle_.end()) {
      block = *best;
      idle_.erase(best);
      idle_bytes_ -= block.bytes;
      allocator_->Recycle(block.data, block.bytes);
    } else {
      TrimIdle(limit_ - used_ - block.bytes);
      absl::StatusOr<std::byte*> data = allocator_->Allocate(block.bytes);
      // Another process may have taken memory that the limit counts on.
      if (!data.ok() && !idle_.empty()) {
        TrimIdle(0);
        data = allocator_->Allocate(block.bytes);
      }
      ASSIGN_OR_RETURN(block.data, data);
    }
    used_ += block.bytes;
  }
  return Buffer(block.data, [this, block](std::byte* /*data*/) { Release(block); });
}

void MemoryPool::Release(Block block) {
  const std::lock_guard lock(mutex_);
  used_ -= block.bytes;
  idle_bytes_ += block.bytes;
  block.freed_in = period_;
  idle_.push_back(block);
  TrimIdle(allocator_->MostIdleBytes());
}

void MemoryPool::FreeStale() {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty() && idle_.front().freed_in < period_) FreeOldest();
  ++period_;
}

void MemoryPool::TrimIdle(int64_t most_bytes) {
  while (idle_bytes_ > most_bytes || idle_.size() > kMostIdleBlocks) FreeOldest();
}

void MemoryPool::FreeOldest() {
  const Block& oldest = idle_.front();
  allocator_->Free(oldest.data, oldest.reserved != nullptr ? oldest.reserved->bytes : oldest.bytes);
  idle_bytes_ -= oldest.bytes;
  idle_.pop_front();
}

}  // namespace pullback
