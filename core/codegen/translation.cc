#include "core/codegen/translation.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include "absl/strings/str_cat.h"
#include "back_end_digest.h"
#include "core/base/errors.h"
#include "core/codegen/compiler_process.h"
#include "core/codegen/disk_cache.h"

namespace pullback::codegen {
namespace {

constexpr int kMaxCompileSeconds = 60;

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

absl::StatusOr<std::string> EmitBitcode(absl::FunctionRef<absl::Status(llvm::Module&)> emit) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("program", context);
  RETURN_IF_ERROR(emit(module));
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (verifyModule(module, &stream)) return absl::InternalError("the compiler has made a mistake: " + text);
  WriteBitcodeToFile(module, stream);
  return text;
}

}  // namespace

std::string DigestOf(const ir::Function& function, const std::string& target) {
  llvm::BLAKE3 hash;
  hash.update(absl::StrCat(PULLBACK_BACK_END_DIGEST, " ", LLVM_VERSION_STRING, " ",
                           llvm::sys::getProcessTriple(), " ", target));
  hash.update(Print(function));
  return llvm::toHex(hash.final(), true);
}

absl::StatusOr<std::string> CompileBitcode(std::string_view bitcode) {
  llvm::LLVMContext context;
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::Module> module,
                   FromLlvm(parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "program"), context)));
  const bool is_for_gpu = llvm::Triple(module->getTargetTriple()).isNVPTX();
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::TargetMachine> machine,
                   is_for_gpu ? PrepareForGpu(*module) : PrepareForCpu(*module));
  Optimize(*module, *machine);
  llvm::SmallString<0> result;
  llvm::raw_svector_ostream stream(result);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(
          passes, stream, nullptr,
          is_for_gpu ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile))
    return absl::InternalError("LLVM cannot write code for " + module->getTargetTriple());
  passes.run(*module);
  return std::string(result);
}

absl::StatusOr<std::string> Translate(const std::string& digest, const CompilerOptions& options,
                                      const Pace& pace, absl::FunctionRef<absl::Status(llvm::Module&)> emit) {
  if (std::optional<std::string> cached = ReadCached(options.cache_folder, digest)) return *std::move(cached);
  ASSIGN_OR_RETURN(const std::string bitcode, EmitBitcode(emit));
  if (options.stand_in != nullptr) return options.stand_in(bitcode);
  ASSIGN_OR_RETURN(std::string code, options.command.empty()
                                         ? CompileBitcode(bitcode)
                                         : RunCompiler(options.command, bitcode, kMaxCompileSeconds, pace));
  WriteCached(options.cache_folder, digest, code);
  return code;
}

}  // namespace pullback::codegen
