#ifndef PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_
#define PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_

// Writes a function as LLVM IR that is already vectorised. Where lanes disagree on a branch or loop, all go
// on under a mask.

#include <map>
#include <set>
#include <vector>

#include "core/codegen/emitter.h"
#include "core/runtime/task.h"

namespace pullback::codegen {

// Writes one runtime::Kernel.
class CpuEmitter : public Emitter {
 public:
  // What the kernels of one function share.
  struct Unit {
    const ir::Function& function;
    const runtime::Code& code;
    llvm::Module& module;
    bool has_fma;
    bool has_fast_masks;
    int launches = 0;                                // The next of the code's.
    std::map<int64_t, llvm::GlobalVariable*> zeros;  // Rows of them, by length.
  };

  // `free` are the values that it is given.
  CpuEmitter(Unit& unit, const ir::Block& block, const ir::Values& free, int lanes);

  llvm::Function* EmitSerial();
  llvm::Function* EmitParallel(const ir::Instruction& loop, const schedule::Launch& launch);

 private:
  struct Address {
    llvm::Type* type;
    V base;
    V offsets = nullptr;  // Of each lane from there, unless all share the element or `is_contiguous`.
    bool is_contiguous = false;
    V offset = nullptr;  // Of `base` in its array.
    bool may_be_contiguous = false;
    // Contiguous lanes are this far apart, and `base` is that of the first one's component 0.
    int pitch = 1;
    int component = 0;
    int array = -1;
  };

  // An array, and its indices less their constant parts.
  using Neighbourhood = std::pair<int, ir::Values>;
  // Results and terms, by constant offset.
  using Gathers = std::map<Neighbourhood, std::map<int64_t, ir::Values>>;
  using Scatters = std::map<Neighbourhood, std::map<int64_t, V>>;

  // The terms that one block has scattered in some batches, and that are yet to be added.
  struct Backlog {
    // Neighbouring numbers that a lane adds at once.
    struct Window {
      int array;
      int offset_slot;
      int64_t constant;  // From that offset.
      int first_slot;    // Of its terms.
      int width;
    };

    // Where a lane reaches a sparse array. See runtime::SparseField::Reach.
    struct Key {
      int array;
      int slot;
      std::vector<int32_t> rows;
    };

    std::vector<Window> windows;
    std::vector<Key> keys;
    int64_t slots = 0;  // The vectors of each batch.
    V memory;
    V count;  // A variable.
  };

  // cpu_emitter.cc
  V Any(V mask);
  V Masked(V condition);
  V LaneNumbers();
  bool IsIdle(int lane) const;
  V Register(size_t offset);
  V Call(const char* routine, Vs arguments, llvm::Type* result = nullptr);
  void Emit(const ir::Block& block) override;
  void Emit(const ir::Instruction& instruction);
  void ReportFaults();
  bool EmitIsFinite(const ir::Instruction& less);
  void EmitSparseSolve(const ir::Instruction& solve);
  void RunQueue();

  // cpu_control.cc
  bool NeedsNoBranch(const ir::Block& block);
  void EmitMaskedIf(const ir::Instruction& branch, V condition);
  void EmitLoop(const ir::Instruction& loop);
  V Charge(V work);
  V Refuel(V work, int site, V iteration, V among = nullptr);
  void EmitInOrder(const ir::Instruction& loop, size_t axis, V element);
  V EmitRow(const ir::Instruction& loop, V row, V begin, V end);
  V Capture(const ir::Values& free);
  void EmitLaunch(const ir::Instruction& loop);

  // cpu_memory.cc
  const schedule::Layout& LayoutOf(int array) const { return unit_.code.layouts[array]; }
  static llvm::Align AlignmentOf(llvm::Type* type) { return llvm::Align(type->getScalarSizeInBits() / 8); }
  V ArrayPointer(int array);
  Address AddressOf(int array, const ir::Values& indices);
  V Load(const Address& address, bool is_constant);
  V WithPadding(const Address& address, V mask);
  V LoadRun(const Address& address, V mask);
  void StoreRun(const Address& address, V values, V mask);
  void PrefetchAhead(const Address& address);
  void Store(const Address& address, V value);
  V Interleave(const Vs& parts);
  void StoreComponents(const Address& address, const Vs& components);
  void EmitStores(std::span<const ir::Instruction> run);
  V LoadFromLines(const ir::Instruction& load, bool is_constant);
  bool EmitLoadOrZero(const ir::Instruction& branch, V condition);
  void EmitLoad(const ir::Instruction& load);
  void EmitAccumulate(const ir::Instruction& instruction);
  V SumOfLanes(V terms);
  llvm::FixedVectorType* CpuVector() const { return llvm::FixedVectorType::get(real_, unit_.code.lanes); }
  Vs FactorsOf(const ir::Instruction& accumulate);
  V AddProduct(V sum, const Vs& factors);
  void AddToLaneSum(V sum, const Vs& factors);
  V LaneSumsOf(int array);
  void AddLaneSums(int array, V sums);
  void EmitWholeArray(const ir::Instruction& instruction);
  void EmitStack(std::span<const ir::Instruction> run);

  // cpu_gathers.cc
  std::pair<Neighbourhood, int64_t> Locate(const ir::Instruction& access) const;
  V ClampedOffsets(const Neighbourhood& around, int64_t least, int64_t most);
  V LanePointer(llvm::Type* type, int array, V offsets, V lane);
  V IsRun(const Neighbourhood& around, V offsets);
  V RunPointer(llvm::Type* type, int array, V offsets, int64_t constant);
  void EmitGathers(const ir::Instruction& load, llvm::Type* type);
  Vs GatherByLane(const Neighbourhood& around, llvm::Type* type, V offsets);
  void NoteReach(int array, V first, V end);
  void FlushScatters();
  void AddToRun(const Neighbourhood& around, V offsets);
  bool IsSparseTarget(int array) const;
  V KeysOf(const Neighbourhood& around, V offsets, std::vector<int32_t>& rows);
  void Mark(const Backlog::Key& key, V place);
  void ScatterByLane(const std::map<Neighbourhood, V>& places);
  void Prefetch(const Backlog& backlog, V entry);
  void AddBacklog(const Backlog& backlog, V count);

  Unit& unit_;
  const ir::Block& block_;
  const bool spans_members_;
  const std::set<ir::Value> free_;
  const std::set<int> written_;
  const bool has_checks_;

  absl::flat_hash_map<int, V> arrays_;
  V whole_mask_ = nullptr;  // The members that are alive at the start.
  V element_;               // Of the first lane, in the parallel loop around.
  int64_t lane_stride_ = 0;
  const schedule::Launch* launch_ = nullptr;
  int uniform_loads_ = 0;  // At constant indices, in that loop.
  Vs sums_;
  std::map<int, V> lane_sums_;
  std::vector<Backlog> backlogs_;
  std::map<std::vector<int32_t>, int> patterns_;  // Of rows, numbered from 1.
  std::map<int, std::pair<V, V>> reaches_;        // Of each lane in each scattered array, so far.
  bool may_have_queue_ = false;                   // Stencils may be waiting here.
  // Of the block that is being written.
  Gathers gathers_;
  Scatters scatters_;
};

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_
