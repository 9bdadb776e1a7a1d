#include "core/exec/staging.h"

#include <algorithm>
#include <utility>

#include "core/exec/sizes.h"

namespace pullback {

Staging::Staging(std::unique_ptr<Allocator> pinned_host, std::unique_ptr<Allocator> device, int64_t bytes)
    : host_allocator_(std::move(pinned_host)),
      device_allocator_(std::move(device)),
      taken_(bytes / kBlockBytes) {}

Staging::~Staging() {
  if (host_ != nullptr) host_allocator_->Free(host_, std::ssize(taken_) * kBlockBytes);
  if (device_ != nullptr) device_allocator_->Free(device_, std::ssize(taken_) * kBlockBytes);
}

std::optional<Stage> Staging::Take(int64_t bytes) {
  if (bytes > most_bytes()) return std::nullopt;
  std::call_once(allocated_, [&] {
    host_ = host_allocator_->Allocate(std::ssize(taken_) * kBlockBytes).value_or(nullptr);
    device_ = device_allocator_->Allocate(std::ssize(taken_) * kBlockBytes).value_or(nullptr);
  });
  if (host_ == nullptr || device_ == nullptr) return std::nullopt;

  const int64_t blocks = RoundUp(bytes, kBlockBytes) / kBlockBytes;
  const std::lock_guard lock(mutex_);
  // Single blocks are taken from the far end, where they split no run.
  const auto end = taken_.begin() + most_bytes() / kBlockBytes;
  const int64_t first = blocks == 1 ? taken_.rend() - std::find(taken_.rbegin(), taken_.rend(), 0) - 1
                                    : std::search_n(taken_.begin(), end, blocks, 0) - taken_.begin();
  if (first < 0 || (blocks > 1 && taken_.begin() + first == end)) return std::nullopt;
  std::fill_n(taken_.begin() + first, blocks, 1);

  const int64_t offset = first * kBlockBytes;
  host_allocator_->Recycle(host_ + offset, blocks * kBlockBytes);
  device_allocator_->Recycle(device_ + offset, blocks * kBlockBytes);
  const Buffer host(host_ + offset, [this, first, blocks](std::byte* /*data*/) {
    const std::lock_guard releasing(mutex_);
    std::fill_n(taken_.begin() + first, blocks, 0);
  });
  return Stage{host, {host, device_ + offset}};
}

}  // namespace pullback
