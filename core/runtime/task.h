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
#include "core/exec/cpu/thread_pool.h"
#include "core/exec/memory_pool.h"
#include "core/runtime/code.h"
#include "core/runtime/fault.h"
#include "core/runtime/sparse_solver.h"
#include "core/runtime/stencil_queue.h"

namespace pullback::runtime {

inline constexpr int kMaxLanes = 16;
inline constexpr int64_t kMaxStackBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxPushBytes = 4096;  // Between two looks at the stack's room.

class SparseField;

// What the calls of one stepper share.
class Context {
 public:
  // The limit of work is for loops that may never end.
  Context(ThreadPool& thread_pool, MemoryPool& memory, bool limits_work = true)
      : thread_pool_(thread_pool), memory_(memory), limits_work_(limits_work) {}

  ThreadPool& thread_pool() const { return thread_pool_; }
  void SetYieldCallback(std::function<absl::Status()> yield) { yield_ = std::move(yield); }
  MemoryPool& memory() const { return memory_; }
  void Stop(const absl::Status& status);
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  // An error that ends the work of all members. Not while code runs.
  const absl::Status& status() const { return status_; }

 private:
  friend struct Task;

  struct Stack {
    Buffer memory;
    int64_t bytes = 0;
  };

  void Spend(int64_t work);

  ThreadPool& thread_pool_;
  MemoryPool& memory_;
  const bool limits_work_;
  std::function<absl::Status()> yield_;
  std::atomic<bool> stopped_ = false;
  alignas(64) std::atomic<int64_t> unpaced_ = 0;
  std::mutex yield_mutex_;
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
  const int32_t* segments = nullptr;  // That a sparse loop visits.
};

// One thread's run of kernels. A fault stops only that task, so that which one is reported does not depend on
// the others' timing.
struct Task : Registers {
  // It runs the members in `alive`, one bit each, which each have a place in `faults`.
  // Its caller has counted `prepaid` of its work, so that threads need not meet to do so.
  Task(Context& context, const Code& code, std::atomic<int64_t>& work, uint64_t alive, Fault* faults,
       int64_t prepaid = 0);
  ~Task();

  // Runs a whole function for one step. Its last loops may be left in `queue`.
  void RunStep(Kernel kernel, std::byte* const* arrays, const int64_t* parameters);

  // task.cc
  void Refuel();
  void Fail(uint64_t lanes, const Fault& fault);
  void ReportFaults(uint64_t lanes, const int32_t* sites, const int32_t* values, int64_t element,
                    int64_t lane_stride);
  uint64_t Poll(uint64_t lanes, int site, int64_t iteration);
  void Reserve(int64_t bytes);
  void Grow(int64_t bytes);
  void Save(const std::byte* array, int64_t bytes);
  void Restore(std::byte* array, int64_t bytes);

  // launch.cc
  void Launch(std::byte* const* arrays, const int64_t* values, int index, Kernel kernel, double* sums);
  void RunChunks(const Code::Loop& loop, Kernel kernel, std::byte* const* arrays, const int64_t* values,
                 double* sums);
  bool PrepareSparseFields(const Code::Loop& loop, std::vector<int32_t>& visited) const;
  void RunQueue();
  void Reach(int array, int32_t key, const int32_t* rows, int count);
  // Zeroes `to` if it is `from`. Otherwise one of them is sparse, and the other packed.
  void CopySparse(std::byte* const* arrays, int to, int from);

  // sparse_solver.cc
  // Replaces the patience of each member in `lanes`: by -1 if it has solved the system on bands, by -2 if by
  // factorising, and otherwise by the iterations that are worth trying before a call with no patience.
  void SolveSparse(std::byte* const* arrays, const SparseCall* call, uint64_t lanes, const double* tolerances,
                   double* patiences);

  Context& context;
  const Code& code;
  std::atomic<int64_t>& work;  // Of this step.
  Fault* const faults;
  const uint64_t members;
  int64_t step = 0;
  // A task that runs whole functions has these. The memory has the code's zero_bytes and launch_bytes.
  std::byte* memory = nullptr;
  StencilQueue* queue = nullptr;
  SparseSolvers* sparse_solvers = nullptr;
  SparseField* const* sparse_fields = nullptr;  // By array.
  int chunk = 0;
  int64_t given;  // Of fuel, less what is prepaid.
  Context::Stack stack;
  std::array<std::byte, kMaxPushBytes> spare;
};

// The addresses of all that compiled code may call, by name.
const std::map<std::string, void*>& Routines();

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_TASK_H_
