#ifndef PULLBACK_CORE_EXEC_STAGING_H_
#define PULLBACK_CORE_EXEC_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/exec/memory_pool.h"

namespace pullback {

// As many bytes of pinned host memory as of the device's.
struct Stage {
  Buffer host;
  Buffer device;

  // The rest of it, which keeps the whole from reuse.
  Stage From(int64_t offset) const { return {{host, host.get() + offset}, {device, device.get() + offset}}; }
};

// The memory that a GPU's copies pass through, shared by its streams. It is allocated once, at its first use,
// because pinning memory is slow and freeing it waits for the whole GPU.
class Staging {
 public:
  static constexpr int64_t kUsualBytes = int64_t{128} << 20;
  static constexpr int64_t kBlockBytes = int64_t{256} << 10;

  Staging(std::unique_ptr<Allocator> pinned_host, std::unique_ptr<Allocator> device, int64_t bytes);
  ~Staging();

  // The largest stage. The other blocks are kept for stages of one, so large copies cannot starve small ones.
  int64_t most_bytes() const { return (std::ssize(taken_) - std::ssize(taken_) / 8) * kBlockBytes; }
  // Whole blocks, or nothing if there is no room.
  std::optional<Stage> Take(int64_t bytes);

 private:
  const std::unique_ptr<Allocator> host_allocator_;
  const std::unique_ptr<Allocator> device_allocator_;
  std::once_flag allocated_;
  std::byte* host_ = nullptr;
  std::byte* device_ = nullptr;
  std::mutex mutex_;
  std::vector<char> taken_;  // By block.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_STAGING_H_
