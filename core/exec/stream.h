#ifndef PULLBACK_CORE_EXEC_STREAM_H_
#define PULLBACK_CORE_EXEC_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/tensor.h"
#include "core/exec/future.h"
#include "core/exec/kernel.h"
#include "core/exec/memory_pool.h"

namespace pullback {

// Memory in `count` runs of `bytes` each.
struct Runs {
  std::byte* data;
  int64_t bytes;
  int64_t count = 1;
  int64_t stride = bytes;

  std::byte* operator[](int64_t run) const { return data + run * stride; }
  int64_t total() const { return bytes * count; }
  // As many runs, side by side from `start` on.
  Runs At(std::byte* start) const { return {start, bytes, count}; }
  // Where the host can reach both.
  void CopyFrom(const Runs& other) const;
};

// An ordered queue of work, for one thread at a time. Finish and the Get of a read wait for the device, and
// report any earlier failure. A copy waits only where staging memory is short. Destroy a stream before the
// buffers that it uses.
class Stream {
 public:
  // Sets every byte that is ever read of the host memory that it is given. On the CPU that is the device's.
  using Pack = absl::FunctionRef<void(const Runs& host)>;

  virtual ~Stream() = default;

  virtual void Launch(KernelEntry kernel, const KernelArgs& args) = 0;
  virtual absl::Status Zero(std::byte* device, int64_t bytes) = 0;
  virtual absl::Status Write(const Runs& device, Pack pack) = 0;
  // Adds real numbers to those that are there. `pack` starts from zeros.
  virtual absl::Status Add(const Runs& device, DType dtype, Pack pack);
  // Memory that another stream will use must be finished first.
  virtual absl::Status Finish() = 0;

  // What unpack(host runs) makes of the memory as it is at this place in the queue.
  template <class T, class Unpack>
  Future<T> Read(const Runs& device, Unpack unpack) {
    return Fetch(device).Then<T>(
        [unpack = std::move(unpack)](const Fetched& fetched) mutable { return unpack(fetched.host); });
  }

  absl::Status Upload(std::byte* device, const void* host, int64_t bytes);
  template <class Item>
  Future<std::vector<Item>> Download(const std::byte* device, int64_t count) {
    const Runs items{const_cast<std::byte*>(device), count * int64_t{sizeof(Item)}};
    return Read<std::vector<Item>>(items, [count](const Runs& host) {
      const auto* const first = reinterpret_cast<const Item*>(host.data);
      return std::vector<Item>(first, first + count);
    });
  }

 protected:
  struct Fetched {
    Runs host;
    Buffer owner;
  };

  virtual Future<Fetched> Fetch(const Runs& device) = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_STREAM_H_
