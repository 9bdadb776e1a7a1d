#ifndef PULLBACK_CORE_CODEGEN_MACHINE_CODE_H_
#define PULLBACK_CORE_CODEGEN_MACHINE_CODE_H_

// From IR to code that can be run, through LLVM and a folder of what was compiled before.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/exec/gpu_device.h"
#include "core/runtime/gpu_code.h"
#include "core/runtime/task.h"

namespace pullback::codegen {

// Its error ends a compiler that runs as a process.
using Pace = std::function<absl::Status()>;

struct MachineCode {
  runtime::Kernel kernel = nullptr;
  std::shared_ptr<void> owner;
  std::shared_ptr<const LoadedKernel> on_gpu;
};

// The SIMD lanes of a number of this type.
int LanesOf(InstructionSet set, DType dtype);

// Names a function's machine code. `target` has all else that it depends on.
std::string DigestOf(const ir::Function& function, const std::string& target);

absl::StatusOr<MachineCode> Compile(const ir::Function& function, const runtime::Code& code,
                                    const CpuDevice& device, const std::string& digest, const Pace& pace);
absl::StatusOr<MachineCode> Compile(const ir::Function& function, const runtime::GpuCode& code,
                                    const GpuDevice& device, const std::string& digest, const Pace& pace);

// The slow part of those, from LLVM's bitcode to an object file or PTX.
absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_MACHINE_CODE_H_
