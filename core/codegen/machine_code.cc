#include "core/codegen/machine_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "back_end_digest.h"
#include "core/base/errors.h"
#include "core/codegen/compiler_process.h"
#include "core/codegen/cpu_emitter.h"
#include "core/codegen/disk_cache.h"

namespace pullback::codegen {
namespace {

constexpr char kEntry[] = "pullback_entry";

template <class T>
absl::StatusOr<T> FromLlvm(llvm::Expected<T> expected) {
  if (!expected) return absl::InternalError("LLVM has failed: " + toString(expected.takeError()));
  return std::move(*expected);
}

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

absl::StatusOr<std::string> EmitBitcode(const ir::Function& function, const runtime::Code& code,
                                        InstructionSet set) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("program", context);
  llvm::orc::JITTargetMachineBuilder machine = HostMachine();
  ASSIGN_OR_RETURN(const llvm::DataLayout layout, FromLlvm(machine.getDefaultDataLayoutForTarget()));
  module.setDataLayout(layout);
  module.setTargetTriple(machine.getTargetTriple().str());
  CpuEmitter::Unit unit{function, code, module,
                        set != InstructionSet::kBaseline || !machine.getTargetTriple().isX86(),
                        set == InstructionSet::kAvx512};
  llvm::Function* const entry =
      CpuEmitter(unit, function.body, function.body.parameters, code.members).EmitSerial();
  entry->setName(kEntry);
  entry->setLinkage(llvm::Function::ExternalLinkage);
  for (llvm::Function& kernel : module) {
    if (!kernel.isDeclaration()) SetTarget(kernel, set);
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (verifyModule(module, &stream)) return absl::InternalError("the compiler has made a mistake: " + text);
  WriteBitcodeToFile(module, stream);
  return text;
}

// The IR is vectorised and simplified already, so LLVM need only tidy it.
void Optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  llvm::FunctionPassManager passes;
  passes.addPass(llvm::SROAPass(llvm::SROAOptions::PreserveCFG));
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()), true));
  createModuleToFunctionPassAdaptor(std::move(passes)).run(module, modules);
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
      FromLlvm(error ? llvm::Expected<llvm::orc::ExecutorAddr>(std::move(error)) : jit->lookup(kEntry)));
  return MachineCode{entry.toPtr<runtime::Kernel>(), std::move(jit)};
}

}  // namespace

int LanesOf(InstructionSet set, DType dtype) {
  return static_cast<int>((16 << static_cast<int>(set)) / BytesOf(dtype));
}

std::string DigestOf(const ir::Function& function, const runtime::Code& code, InstructionSet set) {
  llvm::BLAKE3 hash;
  hash.update(absl::StrCat(PULLBACK_BACK_END_DIGEST, " ", LLVM_VERSION_STRING, " ",
                           llvm::sys::getProcessTriple(), " ", set, " ", code.dtype, " ", code.members, " ",
                           code.lanes_span_members));
  hash.update(Print(function));
  return llvm::toHex(hash.final(), true);
}

absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode) {
  llvm::LLVMContext context;
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::Module> module,
                   FromLlvm(parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "program"), context)));
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::TargetMachine> machine,
                   FromLlvm(HostMachine().createTargetMachine()));
  Optimize(*module, *machine);
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::MemoryBuffer> object,
                   FromLlvm(llvm::orc::SimpleCompiler(*machine)(*module)));
  return object->getBuffer().str();
}

absl::StatusOr<MachineCode> Compile(const ir::Function& function, const runtime::Code& code,
                                    InstructionSet set, const CompilerOptions& options,
                                    const std::string& digest, const std::function<absl::Status()>& pacer) {
  if (const std::optional<std::string> cached = ReadCached(options.cache_folder, digest))
    return Link(*cached);
  ASSIGN_OR_RETURN(const std::string bitcode, EmitBitcode(function, code, set));
  ASSIGN_OR_RETURN(const std::string object,
                   options.command.empty()
                       ? CompileBitcode(bitcode)
                       : RunCompiler(options.command, bitcode, kMaxCompileSeconds, pacer));
  WriteCached(options.cache_folder, digest, object);
  return Link(object);
}

}  // namespace pullback::codegen
