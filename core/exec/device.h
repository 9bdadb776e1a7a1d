#ifndef PULLBACK_CORE_EXEC_DEVICE_H_
#define PULLBACK_CORE_EXEC_DEVICE_H_

// The executor interface: memory, and a queue of kernel launches.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/tensor.h"
#include "core/exec/kernel.h"
#include "core/exec/memory_pool.h"
#include "core/exec/stream.h"

namespace pullback {

// For programs.
struct CompilerOptions {
  std::vector<std::string>
      command;               // Turns LLVM's bitcode into an object file or PTX. Empty: this process does.
  std::string cache_folder;  // Empty: none.
  // Takes the place of both, for a device that only imitates a GPU.
  absl::StatusOr<std::string> (*stand_in)(const std::string& bitcode) = nullptr;
};

// Safe to share between threads. It must outlive its streams and buffers.
class Device {
 public:
  struct Traits {
    std::string kind;                       // As in a simulator's schema: "cpu" or "cuda".
    std::string description;                // For people.
    int64_t slice_work = int64_t{1} << 20;  // The element updates that take it some milliseconds.
    int threads = 1;                        // On the CPU, the most tasks of one launch that run at once.
    int ordinal = 0;                        // Of a GPU, among those that the process sees.
    int architecture = 0;                   // Of a GPU, such as 90 for sm_90.
    CompilerOptions compiler;
  };

  Device(Traits traits, std::vector<KernelTable> kernels, std::unique_ptr<Allocator> allocator,
         int64_t memory_limit)
      : traits_(std::move(traits)),
        kernels_(std::move(kernels)),
        memory_(std::move(allocator), memory_limit) {}
  virtual ~Device() = default;

  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;

  // On the CPU, the size of a SIMD batch in a simulator's kernels. 0 on a GPU.
  virtual int VectorBytes(const std::string& /*simulator*/) const { return 0; }
  // From the first table that has it.
  absl::StatusOr<KernelEntry> FindKernel(const std::string& name, DType dtype, Mode mode) const;
  const Traits& traits() const { return traits_; }
  MemoryPool& memory() { return memory_; }

  // Marks the device as of no more use to this process. The first cause is kept.
  void Poison(const absl::Status& cause);
  // That cause, or OK.
  absl::Status failure() const;

 private:
  Traits traits_;
  std::vector<KernelTable> kernels_;
  MemoryPool memory_;
  mutable std::mutex failure_mutex_;
  absl::Status failure_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_DEVICE_H_
