#ifndef PULLBACK_CORE_EXEC_MEMORY_POOL_H_
#define PULLBACK_CORE_EXEC_MEMORY_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"

namespace pullback {

// A device's raw memory, aligned to at least 256 bytes.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual absl::StatusOr<std::byte*> Allocate(int64_t bytes) = 0;
  // Zeros that take no memory until they are touched. Only the CPU has them.
  virtual absl::StatusOr<std::byte*> Reserve(int64_t /*bytes*/) {
    return absl::UnimplementedError("no virtual memory");
  }
  virtual void Free(std::byte* data, int64_t bytes) = 0;
  // Called on a block before it is handed out again.
  virtual void Recycle(std::byte* /*data*/, int64_t /*bytes*/) {}
  // The most that the pool should keep for reuse.
  virtual int64_t MostIdleBytes() const { return int64_t{2} << 30; }
};

// Device memory with unspecified contents. The host must not read or write through it.
using Buffer = std::shared_ptr<std::byte>;

// Holds a device's memory inside a limit, and reuses freed blocks. Repeating a request then takes no page
// faults, and gets the same addresses, which lets its CUDA graphs be replayed.
class MemoryPool {
 public:
  MemoryPool(std::unique_ptr<Allocator> allocator, int64_t limit);
  ~MemoryPool();

  // `purpose` names the memory in the error if there is no room.
  absl::StatusOr<Buffer> Allocate(int64_t bytes, const char* purpose);

  // Addresses of which only the touched part counts.
  struct Reserved {
    std::byte* data;
    int64_t bytes;
    int64_t touched = 0;
    std::vector<int64_t> kind;
  };
  // Zeros, or else what the last user of this `kind` has left in it.
  absl::StatusOr<std::shared_ptr<Reserved>> Reserve(int64_t bytes, const std::vector<int64_t>& kind);
  absl::Status SetTouched(Reserved& reserved, int64_t touched, const char* purpose);

  // Frees the blocks that nothing has used since the last call.
  void FreeStale();

  int64_t limit() const { return limit_; }
  int64_t used() const;

 private:
  struct Block {
    std::byte* data;
    int64_t bytes;
    int64_t freed_in = 0;  // The count of calls of FreeStale by then.
    std::shared_ptr<Reserved> reserved;
  };

  absl::Status CheckRoom(int64_t bytes, int64_t wanted, const char* purpose) const;
  void Release(Block block);
  void TrimIdle(int64_t most_bytes);
  void FreeOldest();

  const std::unique_ptr<Allocator> allocator_;
  const int64_t limit_;
  mutable std::mutex mutex_;
  int64_t used_ = 0;
  int64_t idle_bytes_ = 0;
  int64_t period_ = 0;
  std::deque<Block> idle_;  // The oldest first.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_MEMORY_POOL_H_
