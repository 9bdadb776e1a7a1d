#ifndef PULLBACK_CORE_EXEC_CPU_CPU_DEVICE_H_
#define PULLBACK_CORE_EXEC_CPU_CPU_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "core/exec/cpu/thread_pool.h"
#include "core/exec/device.h"

namespace pullback {

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The widest that this processor has.
InstructionSet WidestInstructionSet();

struct CpuOptions {
  int threads = 0;                                  // 0: every core that the process may use.
  int64_t memory_limit = 0;                         // 0: half of the memory that the process may use.
  InstructionSet widest = InstructionSet::kAvx512;  // A processor that lacks it takes the widest that it has.
  CompilerOptions compiler;
};

// What a device of the kind "cpu" is.
class CpuDevice : public Device {
 public:
  // `options` has no defaults left.
  explicit CpuDevice(const CpuOptions& options);

  int VectorBytes(const std::string& simulator) const override;
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;

  InstructionSet instruction_set() const { return options_.widest; }
  ThreadPool& thread_pool() const { return thread_pool_; }

 private:
  const CpuOptions options_;
  mutable ThreadPool thread_pool_;
};

// What a KernelEntry is on the CPU. A launch calls it once for each member and chunk.
using CpuTask = void (*)(const KernelArgs& args, int member, int chunk);

std::unique_ptr<Device> NewCpuDevice(const CpuOptions& options);

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_CPU_DEVICE_H_
