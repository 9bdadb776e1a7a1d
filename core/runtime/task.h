#ifndef PULLBACK_CORE_RUNTIME_TASK_H_
#define PULLBACK_CORE_RUNTIME_TASK_H_

// What compiled code calls on the CPU: threads, faults, the limit of work and the stack.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/exec/cpu/team.h"
#include "core/exec/memory_pool.h"
#include "core/runtime/arrays.h"
#include "core/runtime/fault.h"

namespace pullback::runtime {

inline constexpr int kMaxLanes = 16;
// In operations, for one step of one member. See Code::work_limit.
inline constexpr int64_t kWorkLimit = 4'000'000'000;
inline constexpr int64_t kMaxStackBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxPushBytes = 4096;  // Between two looks at the stack's room.

struct Task;

// A function of a program, or one of its blocks. It takes each value from outside in 8 bytes, as a double or
// an int64. A parallel loop takes the batches from `begin` to `end`, and leaves its sums.
using Kernel = void (*)(Task* task, std::byte* const* arrays, const int64_t* values, int64_t begin,
                        int64_t end, double* sums);

// What the runtime knows of a compiled function.
struct Code {
  // `lanes` are those of the CPU, and `members` as many or 1.
  Code(const ir::Function& function, DType dtype, int lanes, int members, bool lanes_span_members);

  // Of an array, in a launch's memory.
  struct Copy {
    int array;
    int64_t offset;
    int64_t bytes;
    bool interleaves;
  };

  struct Loop : schedule::Launch {
    std::vector<Copy> own_copies;  // Of each chunk.
    std::vector<Copy> shared_copies;
    int64_t chunk_bytes = 0;  // Of those.
    int64_t sum_bytes = 0;
    int64_t bytes = 0;
  };

  int64_t BytesOf(int array) const { return bytes[array]; }

  DType dtype;
  int lanes;
  int members;  // That run at once.
  bool lanes_span_members;
  std::vector<schedule::Layout> layouts;  // By array.
  std::vector<int64_t> bytes;
  std::vector<Loop> launches;  // In the order of the function's instructions.
  // A run's memory: for the chunks' own copies, which is zero between launches, and then for the rest.
  int64_t zero_bytes = 0;
  int64_t launch_bytes = 0;
  int64_t work_limit;  // kWorkLimit, and a thousand passes over the parallel loops.
  bool reverses;       // Its stack is shared by the lanes, so they fail together.
};

// What the calls of one stepper share.
class Context {
 public:
  Context(Team& team, MemoryPool& memory) : team_(team), memory_(memory) {}

  void SetPacer(std::function<absl::Status()> pacer) { pacer_ = std::move(pacer); }
  // An error that ends the work of all members. Not while code runs.
  const absl::Status& status() const { return status_; }

  // Runs the members in `alive`, one bit each, and returns those that have not failed. `memory` has the
  // code's zero_bytes and launch_bytes.
  uint64_t Run(const Code& code, Kernel kernel, std::byte* const* arrays, const int64_t* values,
               std::byte* memory, uint64_t alive, Fault* faults);

 private:
  friend struct Task;

  struct Stack {
    Buffer memory;
    int64_t bytes = 0;
  };

  void Spend(int64_t work);
  void Stop(const absl::Status& status);

  Team& team_;
  MemoryPool& memory_;
  std::function<absl::Status()> pacer_;
  std::atomic<int64_t> unpaced_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex pacer_mutex_;
  std::mutex mutex_;
  absl::Status status_;
  std::vector<Stack> idle_stacks_;
};

// The start of a Task, which compiled code reads and writes.
struct Registers {
  int64_t fuel;  // Loops subtract their work, and poll when it is negative.
  uint64_t alive;
  std::byte* top = nullptr;  // Of the stack.
  std::byte* end = nullptr;
};

// The addresses of all that compiled code may call, by name.
const std::map<std::string, void*>& Routines();

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_TASK_H_
