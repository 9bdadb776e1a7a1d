#ifndef PULLBACK_CORE_CODEGEN_MACHINE_CODE_H_
#define PULLBACK_CORE_CODEGEN_MACHINE_CODE_H_

// From IR to code that can be called, through LLVM and a folder of what was compiled before.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/runtime/task.h"

namespace pullback::codegen {

inline constexpr int kMaxCompileSeconds = 60;

struct MachineCode {
  runtime::Kernel kernel;
  std::shared_ptr<void> owner;
};

// The SIMD lanes of a number of this type.
int LanesOf(InstructionSet set, DType dtype);

// Names all that the function's machine code depends on.
std::string DigestOf(const ir::Function& function, const runtime::Code& code, InstructionSet set);

// An error of `pacer` ends a compiler that runs as a process.
absl::StatusOr<MachineCode> Compile(const ir::Function& function, const runtime::Code& code,
                                    InstructionSet set, const CompilerOptions& options,
                                    const std::string& digest, const std::function<absl::Status()>& pacer);

// The slow part of that, from LLVM's bitcode to an object file.
absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_MACHINE_CODE_H_
