#ifndef PULLBACK_CORE_CODEGEN_TRANSLATION_H_
#define PULLBACK_CORE_CODEGEN_TRANSLATION_H_

// What the back ends ask of LLVM.

#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>
#include <llvm/Target/TargetMachine.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/codegen/machine_code.h"

namespace pullback::codegen {

template <class T>
absl::StatusOr<T> FromLlvm(llvm::Expected<T> expected) {
  if (!expected) return absl::InternalError("LLVM has failed: " + toString(expected.takeError()));
  return std::move(*expected);
}

// The object file or PTX with this digest: from the cache, or else from the module that `emit` writes.
absl::StatusOr<std::string> Translate(const std::string& digest, const CompilerOptions& options,
                                      const Pace& pace, absl::FunctionRef<absl::Status(llvm::Module&)> emit);

// The flag of a module for the CPU that is too long to optimise.
inline constexpr char kCompileQuickly[] = "compile-quickly";

// As Translate, and links the code. `emit` returns the entry.
using CpuModuleEmitter = absl::FunctionRef<llvm::Function*(llvm::Module&, bool has_fma)>;
absl::StatusOr<MachineCode> CompileForCpu(InstructionSet set, const CompilerOptions& options,
                                          const std::string& digest, const Pace& pace, CpuModuleEmitter emit);

// Each makes the machine for a module that it has written, and completes the module.
absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> PrepareForCpu(llvm::Module& module);
absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> PrepareForGpu(llvm::Module& module);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_TRANSLATION_H_
