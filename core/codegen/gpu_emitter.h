#ifndef PULLBACK_CORE_CODEGEN_GPU_EMITTER_H_
#define PULLBACK_CORE_CODEGEN_GPU_EMITTER_H_

// Writes a function as one kernel for NVPTX. See core/runtime/gpu_code.h.

#include <map>
#include <set>
#include <span>
#include <utility>

#include "core/codegen/emitter.h"
#include "core/runtime/gpu_code.h"

namespace pullback::codegen {

inline constexpr char kOnChipName[] = "on_chip";

class GpuEmitter : public Emitter {
 public:
  GpuEmitter(const ir::Function& function, const runtime::GpuCode& code, llvm::Module& module);

  llvm::Function* EmitKernel();

 private:
  // Memory that no array names, for the placing of barriers.
  enum Shared { kSlots = -1, kFixedPointSums = -2, kCopies = -3, kFaultRecords = -4 };
  // The two runs of a loop with sums in fixed point. Other code has only the second.
  enum Run { kMeasure, kAdd };

  struct Stack {
    V base;
    V stride;
    V depth;
    V top;  // A variable.
  };

  // gpu_emitter.cc
  V Argument(runtime::GpuArgument argument) const { return kernel_->getArg(argument); }
  V Pointer(runtime::GpuArgument argument, V offset);
  V Offset(V pointer, int64_t bytes);
  V Special(llvm::Intrinsic::ID id);
  V Int(int64_t constant) { return b_.getInt64(constant); }
  static V Invariant(llvm::LoadInst* load);
  void When(V condition, bool is_rare, llvm::function_ref<void()> body);
  llvm::Function* Routine(const char* name, const Vs& arguments, llvm::function_ref<void(const Vs&)> body);
  void EmitMember();
  V CallField(V call, size_t offset, llvm::Type* type);
  void EmitCall();
  void Emit(const ir::Block& block) override;
  void EmitInThread(std::span<const ir::Instruction> instructions);
  void EmitLoop(const ir::Instruction& loop, bool by_team);
  V FirstSerial();
  void Fail(size_t key, int place, V element, V site, V value);
  void Cut(runtime::Fault::Kind kind);
  void ReportFaults();
  void Charge(V cost);
  void ReportEarlyEnd(int site, V iterations);

  // gpu_team.cc
  void Barrier();
  void Await(const ir::Effects& effects);
  void Settle();
  Vs ByLeader(llvm::function_ref<Vs()> body);
  V TeamGoesOn();
  void EmitInTeam(const ir::Block& block);
  void EmitSerial(std::span<const ir::Instruction> instructions, const ir::Values& wanted);
  void Share(int64_t count, llvm::function_ref<V(V index)> body);
  void Sweep(int64_t count, llvm::function_ref<void(V index)> body);
  void EmitParallel(const ir::Instruction& parallel);
  void EmitIterations(const ir::Instruction& parallel);

  // gpu_memory.cc
  V ArrayPointer(int id);
  V GlobalPointer(int id);
  void MoveOnChip(bool inwards);
  V OffsetOf(int array, const ir::Values& indices);
  V Element(int id, V offset);
  void EmitAccess(const ir::Instruction& access);
  void EmitWholeArray(const ir::Instruction& instruction);
  void EmitCopy(int array, V to, V from);
  V Slot(const Stack& stack, V place);
  void Reserve(const Stack& stack, V slots, llvm::function_ref<void(V first)> push);
  void EmitStack(std::span<const ir::Instruction> run);

  // gpu_sums.cc
  void StartSums();
  void EmitScatter(int array, const ir::Values& indices, V term);
  Vs PartsOf(int array, V offset, V term);
  V Combine(V a, V b);
  void AddAtomically(int array, V offset, size_t word, V part);
  V Shuffle(V value, V reach);
  void AddOverWarp(int array, size_t word, Vs offsets, Vs parts);
  void FinishSums(int64_t iterations);
  void Resolve(int array, const runtime::FixedPointArray& sums);
  V PowerOfTwo(V biased_exponent);

  const runtime::GpuCode& code_;
  llvm::Module& module_;
  const std::set<int> written_;
  llvm::PointerType* const global_;

  V deadline_ = nullptr;
  V on_chip_ = nullptr;
  V team_ = nullptr;
  V rank_ = nullptr;  // Of the thread in its team.
  V team_threads_ = nullptr;
  V control_ = nullptr;
  V scratch_ = nullptr;
  V group_ = nullptr;
  V lane_ = nullptr;  // Of the member in its group.
  V fault_ = nullptr;
  // Of the call.
  V serial_ = nullptr;
  V step_ = nullptr;
  std::map<ir::Role, V> blocks_;  // Its states and its trace.
  Stack thread_stack_{};
  Stack leader_stack_{};
  // Variables. A thread that is not running has failed, or seen its member fail. It ends every loop, and
  // pops nothing, but still comes to each barrier.
  V is_running_ = nullptr;
  V fuel_ = nullptr;
  V polls_left_ = nullptr;

  // Of the code that is being written.
  bool in_thread_ = false;
  int place_ = 0;
  size_t next_loop_ = 0;
  ir::Effects unsettled_;  // Since the last barrier.
  std::map<int, V> arrays_;
  const runtime::GpuLoop* loop_ = nullptr;
  Run run_ = kAdd;
  V element_ = nullptr;
  // The elements that all iterations add to. Each thread sums its parts of them in variables.
  std::map<std::pair<int, ir::Values>, Vs> sums_;
};

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_GPU_EMITTER_H_
