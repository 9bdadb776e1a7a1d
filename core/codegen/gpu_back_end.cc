// PTX, which the driver compiles for the card.

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/codegen/gpu_emitter.h"
#include "core/codegen/translation.h"

// NVIDIA's elementary functions, as bitcode. A build without CUDA has none.
#ifdef PULLBACK_LIBDEVICE
asm(".pushsection .rodata\n.balign 8\npullback_libdevice:\n.incbin \"" PULLBACK_LIBDEVICE
    "\"\npullback_libdevice_end:\n.popsection");
extern "C" const char pullback_libdevice[], pullback_libdevice_end[];
#endif

namespace pullback::codegen {
namespace {

constexpr char kTriple[] = "nvptx64-nvidia-cuda";
// The driver compiles it inside this process, where nothing can stop that.
constexpr size_t kMaxPtxBytes = size_t{4} << 20;

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> GpuMachine(const std::string& processor) {
  [[maybe_unused]] static const bool kReady = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return true;
  }();
  std::string error;
  const llvm::Target* const target = llvm::TargetRegistry::lookupTarget(kTriple, error);
  if (target == nullptr) return absl::InternalError("LLVM has failed: " + error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(kTriple, processor, "+ptx81", options, std::nullopt));
}

// The latest that LLVM knows and the card can run. The driver compiles it for a newer card.
std::string ProcessorFor(int architecture) {
  int chosen = 75;
  for (const int known : {80, 86, 87, 89, 90}) {
    if (known <= architecture) chosen = known;
  }
  return absl::StrCat("sm_", chosen);
}

absl::Status TooLarge(const std::string& cure) {
  return Error(absl::StatusCode::kResourceExhausted, reason::kTooLarge,
               "the program is too large for a GPU; " + cure);
}

absl::Status EmitModule(const ir::Function& function, const runtime::GpuCode& code, int architecture,
                        llvm::Module& module) {
  const std::string processor = ProcessorFor(architecture);
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::TargetMachine> machine, GpuMachine(processor));
  module.setDataLayout(machine->createDataLayout());
  module.setTargetTriple(kTriple);
  llvm::Function* const entry = GpuEmitter(function, code, architecture, module).EmitKernel();
  entry->setName(kEntryName);
  entry->addFnAttr("target-cpu", processor);
  llvm::IRBuilder<> b(module.getContext());
  // With a bound on its threads, a block always finds enough registers.
  for (const auto& [name, value] : {std::pair{"kernel", 1}, {"maxntidx", code.block_threads}}) {
    module.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            b.getContext(), {llvm::ValueAsMetadata::get(entry), llvm::MDString::get(b.getContext(), name),
                             llvm::ValueAsMetadata::get(b.getInt32(value))}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> PrepareForGpu(llvm::Module& module) {
  const llvm::Function* const entry = module.getFunction(kEntryName);
#ifdef PULLBACK_LIBDEVICE
  const llvm::StringRef bitcode(pullback_libdevice, pullback_libdevice_end - pullback_libdevice);
  ASSIGN_OR_RETURN(std::unique_ptr<llvm::Module> library,
                   FromLlvm(getLazyBitcodeModule({bitcode, "libdevice"}, module.getContext())));
  library->setDataLayout(module.getDataLayout());
  library->setTargetTriple(kTriple);
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return absl::InternalError("LLVM has failed to link libdevice");
#endif
  for (llvm::Function& function : module) {
    if (&function != entry && !function.isDeclaration()) function.setLinkage(llvm::Function::InternalLinkage);
  }
  return GpuMachine(entry->getFnAttribute("target-cpu").getValueAsString().str());
}

absl::StatusOr<MachineCode> Compile(const ir::Function& function, const runtime::GpuCode& code,
                                    const GpuDevice& device, const std::string& digest, const Pace& pace) {
  if (runtime::kPlaces + 2 * std::ssize(code.placed) > runtime::kMaxGpuArguments)
    return TooLarge("declare fewer arrays");
  ASSIGN_OR_RETURN(const std::string ptx,
                   Translate(digest, device.traits().compiler, pace, [&](llvm::Module& module) {
                     return EmitModule(function, code, device.traits().architecture, module);
                   }));
  if (ptx.size() > kMaxPtxBytes) return TooLarge("use smaller matrices, or loops in place of repeated code");
  ASSIGN_OR_RETURN(std::shared_ptr<LoadedKernel> kernel, device.Load(ptx));
  return MachineCode{.on_gpu = std::move(kernel)};
}

}  // namespace pullback::codegen
