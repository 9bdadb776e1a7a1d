#ifndef PULLBACK_CORE_CODEGEN_GPU_EMITTER_H_
#define PULLBACK_CORE_CODEGEN_GPU_EMITTER_H_

// Writes a function as one kernel for NVPTX. See core/runtime/gpu_code.h.

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/codegen/emitter.h"
#include "core/runtime/gpu_code.h"

namespace pullback::codegen {

inline constexpr char kOnChipName[] = "on_chip";

class GpuEmitter : public Emitter {
 public:
  GpuEmitter(const ir::Function& function, const runtime::GpuCode& code, int architecture,
             llvm::Module& module);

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

  struct Touch {
    bool Clashes(const Touch& other) const;
    auto operator<=>(const Touch&) const = default;

    int array;  // Or a Shared.
    bool writes;
    bool is_own = false;  // Each element's toucher is the thread that Share gives it to.
  };
  using Touches = std::set<Touch>;

  // Neighbouring numbers of an array, which one instruction can move.
  struct Vector {
    V offset;  // A multiple of its width.
    int width;
  };
  // What an iteration adds to one. A lane that it leaves alone is null.
  struct Terms {
    int array;
    ir::Values indices;  // Those that tell the vector from others.
    V offset;
    Vs lanes;
  };
  // What a run of instructions has loaded, and has yet to scatter.
  struct Backlog {
    std::map<std::pair<int, ir::Values>, V> loaded;
    std::vector<Terms> terms;
  };

  // gpu_emitter.cc
  V Argument(runtime::GpuArgument argument) const { return kernel_->getArg(argument); }
  V Pointer(runtime::GpuArgument argument, V offset);
  V Offset(V pointer, int64_t bytes);
  V Special(llvm::Intrinsic::ID id);
  V Int(int64_t constant) { return b_.getInt64(constant); }
  static V Invariant(llvm::LoadInst* load);
  V Ptx(const std::string& instruction, llvm::Type* result, const Vs& operands);
  void When(V condition, bool is_rare, llvm::function_ref<void()> body);
  llvm::Function* Routine(const char* name, const Vs& arguments, llvm::function_ref<void(const Vs&)> body);
  void EmitMember();
  V CallField(V call, size_t offset, llvm::Type* type);
  void StartCall(const Vs& words);
  void EmitCall();
  void Emit(const ir::Block& block) override;
  void EmitInThread(std::span<const ir::Instruction> instructions);
  void EmitLoop(const ir::Instruction& loop, bool by_workgroup);
  V FirstSerial();
  void Fail(size_t key, int place, V element, V site, V value);
  void Cut(runtime::Fault::Kind kind);
  void ReportFaults();
  void Charge(V cost);
  void ReportEarlyEnd(int site, V iterations);

  // gpu_barriers.cc
  static Touches TouchesOf(const ir::Effects& effects, const std::set<int>& own = {});
  void StartBarriers();
  void Barrier();
  void Await(const Touches& touches);
  void Settle();
  void SettleCall();

  // gpu_workgroup.cc
  Vs ByLeader(llvm::function_ref<Vs()> body);
  V WorkgroupGoesOn();
  void EmitInWorkgroup(const ir::Block& block);
  void EmitSerial(std::span<const ir::Instruction> instructions, const ir::Values& wanted);
  void Share(int64_t count, llvm::function_ref<V(V index)> body);
  void Sweep(int64_t count, llvm::function_ref<void(V index)> body);
  void EmitParallel(const ir::Instruction& parallel);
  void EmitIterations(const ir::Instruction& parallel);

  // gpu_memory.cc
  V ArrayPointer(int id);
  V GlobalPointer(int id);
  void FindArrays(const ir::Effects& effects);
  void MoveOnChip(bool inwards);
  V OffsetOf(int array, const ir::Values& indices);
  V Element(int id, V offset);
  std::optional<int> LaneOf(int array, const ir::Values& indices) const;
  ir::Values LeadingOf(int array, const ir::Values& indices) const;
  V LoadVector(llvm::Type* number, V start, const Vector& vector);
  void StoreVector(V numbers, V start, const Vector& vector);
  void EmitAccess(const ir::Instruction& access, Backlog& backlog);
  bool SweepsByElement(int array) const;
  void SweepVectors(int array, llvm::function_ref<void(const std::vector<Vector>&)> body);
  void EmitWholeArray(const ir::Instruction& instruction);
  void EmitCopy(int array, V to, V from);
  V Slot(const Stack& stack, V place);
  void Reserve(const Stack& stack, V slots, llvm::function_ref<void(V first)> push);
  void EmitStack(std::span<const ir::Instruction> run);

  // gpu_sums.cc
  void StartSums();
  void AddTerm(int array, const ir::Values& indices, V term, Backlog& backlog);
  void Scatter(Backlog& backlog);
  V ExponentOf(V term);
  void MarkInfinities(const Terms& terms);
  Vs WordsOf(const runtime::FixedPointArray& sums, V term, V largest);
  V Combine(V a, V b);
  V SumsOf(int array, size_t word);
  void AddAtomically(int array, V offset, size_t word, const Vs& lanes);
  V Shuffle(V value, V reach);
  void AddOverWarp(int array, size_t word, Vs offsets, Vs parts);
  void FinishSums(int64_t iterations);
  void Resolve(int array, const runtime::FixedPointArray& sums);
  V TotalOf(int array, const Vector& vector, V largest);
  V PowerOfTwo(V biased_exponent);

  const runtime::GpuCode& code_;
  const int architecture_;
  llvm::Module& module_;
  const std::set<int> written_;
  llvm::PointerType* const global_;

  V deadline_ = nullptr;
  V on_chip_ = nullptr;
  V workgroup_ = nullptr;
  V rank_ = nullptr;  // Of the thread in its workgroup.
  V workgroup_threads_ = nullptr;
  V control_ = nullptr;
  V scratch_ = nullptr;
  V group_ = nullptr;
  V lane_ = nullptr;  // Of the member in its group.
  V fault_ = nullptr;
  V generation_ = nullptr;  // A variable with the barrier's highest bit.
  // Of the call.
  V serial_ = nullptr;
  V step_ = nullptr;
  std::map<ir::Role, V> blocks_;  // Its states and its residuals.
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
  Touches unsettled_;  // Since the last barrier.
  Touches opening_;    // Of the call, before its first barrier.
  bool is_opening_ = true;
  bool may_overlap_ = true;  // The opening has no branch or loop of the workgroup, and raises no fault.
  ir::Effects effects_;      // Of the loop, or the serial code.
  std::map<int, V> arrays_;
  const runtime::GpuLoop* loop_ = nullptr;
  std::set<int> overwritten_;  // By the next loop's sums, in place of being zeroed before it.
  Run run_ = kAdd;
  V element_ = nullptr;
  // The elements that all iterations add to. Each thread sums its parts of them in variables.
  std::map<std::pair<int, ir::Values>, Vs> sums_;
};

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_GPU_EMITTER_H_
