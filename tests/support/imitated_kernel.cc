#include "tests/support/imitated_kernel.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/codegen/gpu_emitter.h"
#include "core/codegen/translation.h"

namespace pullback {
namespace {

using boost::context::fiber;
using codegen::FromLlvm;

constexpr int kWarp = runtime::kWarpThreads;
constexpr size_t kLargeBitcode = 24 << 10;
constexpr char kStart[] = "start";
constexpr char kPoison[] = "poison";

struct Imitation : LoadedKernel {
  std::unique_ptr<llvm::orc::LLJIT> jit;
  void (*start)(const int64_t* arguments) = nullptr;
  // There is one block's shared memory, so blocks that use it run one at a time.
  void (*poison_shared_memory)() = nullptr;
  mutable std::mutex mutex;
};

// The threads of the blocks that are resident.
class Grid {
 public:
  Grid(const LoadedLaunch& launch, int first_block, int blocks, std::mt19937& order)
      : launch_(launch),
        first_block_(first_block),
        order_(order),
        threads_(static_cast<size_t>(blocks) * launch.block_threads),
        at_barrier_(blocks),
        at_shuffle_(threads_.size() / kWarp) {}

  void Run() {
    static thread_local boost::context::pooled_fixedsize_stack stacks(size_t{256} << 10);
    running = this;
    for (int id = 0; id < std::ssize(threads_); ++id) {
      threads_[id].context = fiber(std::allocator_arg, stacks, [this, id](fiber&& scheduler) {
        threads_[id].context = std::move(scheduler);
        static_cast<const Imitation*>(launch_.kernel)->start(launch_.arguments.data());
        return std::move(threads_[id].context);
      });
      ready_.push_back(id);
    }
    while (!ready_.empty()) {
      std::swap(ready_[order_() % ready_.size()], ready_.back());
      current_ = ready_.back();
      ready_.pop_back();
      fiber suspended = std::move(threads_[current_].context).resume();
      threads_[current_].context = std::move(suspended);
    }
    if (std::ranges::any_of(threads_, [](const Thread& thread) { return static_cast<bool>(thread.context); }))
      llvm::report_fatal_error("some threads never came to a barrier or a shuffle");
  }

  static const std::map<std::string, void*>& Intrinsics() {
    static const std::map<std::string, void*> kAll = {
        {"nvvm.read.ptx.sreg.tid.x",
         Address(+[] { return running->current_ % running->launch_.block_threads; })},
        {"nvvm.read.ptx.sreg.ctaid.x", Address(+[] { return running->first_block_ + running->block(); })},
        {"nvvm.read.ptx.sreg.nctaid.x", Address(+[] { return running->launch_.blocks; })},
        {"nvvm.barrier.sync", Address(+[] {
           running->Meet(running->at_barrier_[running->block()], running->launch_.block_threads);
         })},
        {"nvvm.shfl.sync.bfly.i32",
         Address(+[](int /*mask*/, int value, int reach) { return running->Shuffle(value, reach); })},
        {"nvvm.read.ptx.sreg.globaltimer", Address(+[] { return running->Nanoseconds(); })},
        {"wait_for_blocks", Address(+[] {
           if (!running->launch_.is_cooperative)
             llvm::report_fatal_error("a block waits for one that need not be resident");
           running->Yield();
         })},
        {"before_atomic", Address(+[] { running->Yield(); })}};
    return kAll;
  }

 private:
  struct Thread {
    fiber context;  // While it runs, the scheduler's.
    int offer = 0;
    int64_t looks = 0;  // At the clock.
  };

  template <class Function>
  static void* Address(Function* function) {
    return reinterpret_cast<void*>(function);
  }

  int block() const { return current_ / launch_.block_threads; }

  // A thread looks at its start, and then about once a millisecond.
  int64_t Nanoseconds() { return 1'000'000 * threads_[current_].looks++; }

  void Suspend() {
    Thread& own = threads_[current_];
    fiber scheduler = std::move(own.context).resume();
    own.context = std::move(scheduler);
  }

  void Yield() {
    ready_.push_back(current_);
    Suspend();
  }

  void Meet(std::vector<int>& waiting, int count) {
    waiting.push_back(current_);
    if (std::ssize(waiting) == count) {
      ready_.insert(ready_.end(), waiting.begin(), waiting.end());
      waiting.clear();
    }
    Suspend();
  }

  int Shuffle(int value, int reach) {
    threads_[current_].offer = value;
    Meet(at_shuffle_[current_ / kWarp], kWarp);
    const int result = threads_[current_ ^ reach].offer;
    Meet(at_shuffle_[current_ / kWarp], kWarp);
    return result;
  }

  static inline thread_local Grid* running = nullptr;

  const LoadedLaunch& launch_;
  const int first_block_;
  std::mt19937& order_;
  std::vector<Thread> threads_;
  std::vector<std::vector<int>> at_barrier_;
  std::vector<std::vector<int>> at_shuffle_;
  std::vector<int> ready_;
  int current_ = 0;
};

absl::Status Assemble(const std::string& ptx, const std::string& processor) {
  if (!llvm::sys::fs::can_execute(PULLBACK_PTXAS)) return absl::OkStatus();
  llvm::SmallString<128> path;
  if (llvm::sys::fs::createTemporaryFile("program", "ptx", path))
    return absl::InternalError("no room for a file of PTX");
  std::ofstream(path.c_str()) << ptx;
  if (llvm::sys::ExecuteAndWait(
          PULLBACK_PTXAS, {"ptxas", "-O0", "-Werror", "-arch", processor, "-o", "/dev/null", path}) != 0)
    return absl::InternalError("ptxas refuses " + std::string(path));
  const llvm::FileRemover remover(path);
  return absl::OkStatus();
}

// It is a load in a barrier between blocks, or a `red` of one number or several.
void ReplacePtx(llvm::CallInst& call) {
  using Atomic = llvm::AtomicRMWInst;
  const llvm::StringRef text = llvm::cast<llvm::InlineAsm>(call.getCalledOperand())->getAsmString();
  llvm::IRBuilder<> b(&call);
  const bool loads = text.starts_with("ld.");
  b.CreateCall(
      call.getModule()->getOrInsertFunction(loads ? "wait_for_blocks" : "before_atomic", b.getVoidTy()));
  if (loads) call.replaceAllUsesWith(b.CreateLoad(call.getType(), call.getArgOperand(0), true));
  for (unsigned i = 1; i < call.arg_size(); ++i) {
    llvm::Type* const type = call.getArgOperand(i)->getType();
    b.CreateAtomicRMW(text.contains("max")  ? Atomic::UMax
                      : type->isIntegerTy() ? Atomic::Add
                                            : Atomic::FAdd,
                      b.CreateConstGEP1_64(type, call.getArgOperand(0), i - 1), call.getArgOperand(i), {},
                      llvm::AtomicOrdering::Monotonic);
  }
  call.eraseFromParent();
}

void Retarget(llvm::Module& module, const llvm::TargetMachine& host) {
  llvm::IRBuilder<> b(module.getContext());
  module.setTargetTriple(host.getTargetTriple().str());
  module.setDataLayout(host.createDataLayout());
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    function.removeFnAttr("target-cpu");
    if (llvm::StringRef name = function.getName();
        name.starts_with("llvm.nvvm.") || name.starts_with("__nv_")) {
      function.replaceAllUsesWith(
          module.getOrInsertFunction(name.drop_front(5), function.getFunctionType()).getCallee());
      function.eraseFromParent();
      continue;
    }
    for (llvm::BasicBlock& block : function) {
      for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
        if (auto* const call = llvm::dyn_cast<llvm::CallInst>(&instruction);
            call != nullptr && call->isInlineAsm())
          ReplacePtx(*call);
        else if (llvm::isa<llvm::AtomicRMWInst>(instruction))
          llvm::IRBuilder<>(&instruction)
              .CreateCall(module.getOrInsertFunction("before_atomic", b.getVoidTy()));
      }
    }
  }
  auto* const clear =
      llvm::cast<llvm::Function>(module.getOrInsertFunction(kPoison, b.getVoidTy()).getCallee());
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", clear));
  if (llvm::GlobalVariable* const on_chip = module.getNamedGlobal(codegen::kOnChipName))
    b.CreateMemSet(on_chip, b.getInt8(0xFF), on_chip->getValueType()->getArrayNumElements(), {});
  b.CreateRetVoid();
  llvm::Function* const entry = module.getFunction(kEntryName);
  auto* const start =
      llvm::cast<llvm::Function>(module.getOrInsertFunction(kStart, b.getVoidTy(), b.getPtrTy()).getCallee());
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", start));
  std::vector<llvm::Value*> arguments(entry->arg_size());
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = b.CreateLoad(b.getInt64Ty(), b.CreateConstGEP1_64(b.getInt64Ty(), start->getArg(0), i));
  b.CreateCall(entry, arguments);
  b.CreateRetVoid();
}

absl::StatusOr<std::string> Compile(const std::string& bitcode, bool assembles) {
  llvm::LLVMContext context;
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::Module> module,
                   FromLlvm(parseBitcodeFile({bitcode, "program"}, context)));
  if (assembles) {
    ASSIGN_OR_RETURN(const std::string ptx, codegen::CompileBitcode(bitcode));
    RETURN_IF_ERROR(Assemble(
        ptx, module->getFunction(kEntryName)->getFnAttribute("target-cpu").getValueAsString().str()));
  } else {
    module->addModuleFlag(llvm::Module::Override, codegen::kCompileQuickly, 1);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<llvm::TargetMachine> host, codegen::PrepareForCpu(*module));
  Retarget(*module, *host);
  std::string retargeted;
  llvm::raw_string_ostream stream(retargeted);
  WriteBitcodeToFile(*module, stream);
  return codegen::CompileBitcode(retargeted);
}

}  // namespace

absl::StatusOr<std::string> CompileAndAssemble(const std::string& bitcode) { return Compile(bitcode, true); }

absl::StatusOr<std::string> CompileForImitation(const std::string& bitcode) {
  return Compile(bitcode, bitcode.size() < kLargeBitcode);
}

absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadImitation(const std::string& object) {
  auto kernel = std::make_unique<Imitation>();
  ASSIGN_OR_RETURN(
      kernel->jit,
      FromLlvm(llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create()));
  llvm::orc::SymbolMap symbols;
  for (const auto& [name, address] : Grid::Intrinsics())
    symbols[kernel->jit->mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                                   llvm::JITSymbolFlags::Callable};
  cantFail(kernel->jit->getMainJITDylib().define(absoluteSymbols(std::move(symbols))));
  cantFail(kernel->jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  ASSIGN_OR_RETURN(const llvm::orc::ExecutorAddr start, FromLlvm(kernel->jit->lookup(kStart)));
  kernel->start = start.toPtr<void (*)(const int64_t*)>();
  ASSIGN_OR_RETURN(const llvm::orc::ExecutorAddr poison, FromLlvm(kernel->jit->lookup(kPoison)));
  kernel->poison_shared_memory = poison.toPtr<void (*)()>();
  return kernel;
}

void RunImitation(const LoadedLaunch& launch, std::mt19937& order) {
  if (launch.is_cooperative) return Grid(launch, 0, launch.blocks, order).Run();
  const auto& kernel = static_cast<const Imitation&>(*launch.kernel);
  const std::scoped_lock lock(kernel.mutex);
  for (int block = launch.blocks - 1; block >= 0; --block) {
    kernel.poison_shared_memory();
    Grid(launch, block, 1, order).Run();
  }
}

}  // namespace pullback
