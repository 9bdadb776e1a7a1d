#ifndef PULLBACK_CORE_EXEC_CPU_CPU_DEVICE_H_
#define PULLBACK_CORE_EXEC_CPU_CPU_DEVICE_H_

#include <cstdint>
#include <memory>

#include "core/exec/device.h"

namespace pullback {

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The widest that this processor has.
InstructionSet WidestInstructionSet();

struct CpuOptions {
  int threads = 0;                                  // 0: every core that the process may use.
  int64_t memory_limit = 0;                         // 0: half of the memory that the process may use.
  InstructionSet widest = InstructionSet::kAvx512;  // A processor that lacks it takes the widest that it has.
};

// What a KernelEntry is on the CPU. A launch calls it once for each member and chunk.
using CpuTask = void (*)(const KernelArgs& args, int member, int chunk);

std::unique_ptr<Device> NewCpuDevice(const CpuOptions& options);

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_CPU_DEVICE_H_
