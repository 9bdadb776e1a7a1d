// Object files for this processor, which ORC links into the process.

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <utility>

#include "core/base/errors.h"
#include "core/codegen/cpu_emitter.h"
#include "core/codegen/translation.h"

namespace pullback::codegen {
namespace {

llvm::orc::JITTargetMachineBuilder HostMachine() {
  [[maybe_unused]] static const bool kFailed =
      llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
  llvm::orc::JITTargetMachineBuilder machine{llvm::Triple(llvm::sys::getProcessTriple())};
  machine.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
  machine.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return machine;
}

// The code depends on the instruction set, and not on the processor, so that machines can share a cache.
void SetTarget(llvm::Function& kernel, InstructionSet set) {
  // A frame that is larger than the guard page must not step over it.
  kernel.addFnAttr("probe-stack", "inline-asm");
  if (set == InstructionSet::kBaseline) return;
  const bool wide = set == InstructionSet::kAvx512;
  kernel.addFnAttr("target-features",
                   wide ? "+avx2,+fma,+evex512,+avx512f,+avx512dq,+avx512vl,+avx512bw" : "+avx2,+fma");
  kernel.addFnAttr("prefer-vector-width", wide ? "512" : "256");
}

absl::Status EmitModule(CpuModuleEmitter emit, InstructionSet set, llvm::Module& module) {
  llvm::orc::JITTargetMachineBuilder machine = HostMachine();
  ASSIGN_OR_RETURN(const llvm::DataLayout layout, FromLlvm(machine.getDefaultDataLayoutForTarget()));
  module.setDataLayout(layout);
  module.setTargetTriple(machine.getTargetTriple().str());
  llvm::Function* const entry =
      emit(module, set != InstructionSet::kBaseline || !machine.getTargetTriple().isX86());
  entry->setName(kEntryName);
  entry->setLinkage(llvm::Function::ExternalLinkage);
  for (llvm::Function& kernel : module) {
    if (!kernel.isDeclaration()) SetTarget(kernel, set);
  }
  return absl::OkStatus();
}

absl::StatusOr<MachineCode> Link(const std::string& object) {
  const auto in_process =
      [](llvm::orc::ExecutionSession& session,
         const llvm::Triple& /*triple*/) -> llvm::Expected<std::unique_ptr<llvm::orc::ObjectLayer>> {
    return std::make_unique<llvm::orc::ObjectLinkingLayer>(session);
  };
  // The code can reach the runtime's routines, and nothing else of the process.
  ASSIGN_OR_RETURN(std::shared_ptr<llvm::orc::LLJIT> jit,
                   FromLlvm(llvm::orc::LLJITBuilder()
                                .setJITTargetMachineBuilder(HostMachine())
                                .setObjectLinkingLayerCreator(in_process)
                                .setLinkProcessSymbolsByDefault(false)
                                .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                                .create()));
  llvm::orc::SymbolMap symbols;
  for (const auto& [name, address] : runtime::Routines())
    symbols[jit->mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                           llvm::JITSymbolFlags::Callable};
  llvm::Error error = joinErrors(jit->getMainJITDylib().define(absoluteSymbols(std::move(symbols))),
                                 jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  ASSIGN_OR_RETURN(
      const llvm::orc::ExecutorAddr entry,
      FromLlvm(error ? llvm::Expected<llvm::orc::ExecutorAddr>(std::move(error)) : jit->lookup(kEntryName)));
  return MachineCode{entry.toPtr<runtime::Kernel>(), std::move(jit)};
}

}  // namespace

int LanesOf(InstructionSet set, DType dtype) {
  return static_cast<int>((16 << static_cast<int>(set)) / BytesOf(dtype));
}

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> PrepareForCpu(llvm::Module& module) {
  llvm::orc::JITTargetMachineBuilder machine = HostMachine();
  if (module.getModuleFlag(kCompileQuickly) != nullptr)
    machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  return FromLlvm(machine.createTargetMachine());
}

absl::StatusOr<MachineCode> CompileForCpu(InstructionSet set, const CompilerOptions& options,
                                          const std::string& digest, const Pace& pace,
                                          CpuModuleEmitter emit) {
  ASSIGN_OR_RETURN(const std::string object, Translate(digest, options, pace, [&](llvm::Module& module) {
                     return EmitModule(emit, set, module);
                   }));
  return Link(object);
}

absl::StatusOr<MachineCode> Compile(const ir::Function& function, const runtime::Code& code,
                                    const CpuDevice& device, const std::string& digest, const Pace& pace) {
  const InstructionSet set = device.instruction_set();
  return CompileForCpu(set, device.traits().compiler, digest, pace, [&](llvm::Module& module, bool has_fma) {
    CpuEmitter::Unit unit{function, code, module, has_fma, set == InstructionSet::kAvx512};
    return CpuEmitter(unit, function.body, function.body.parameters, code.members).EmitSerial();
  });
}

}  // namespace pullback::codegen
