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
    int launches = 0;  // The next of the code's.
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
    bool may_be_contiguous = false;
  };

  // An array, and its indices less their constant parts.
  using Neighbourhood = std::pair<int, ir::Values>;
  // Results and terms, by constant offset.
  using Gathers = std::map<Neighbourhood, std::map<int64_t, ir::Values>>;
  using Scatters = std::map<Neighbourhood, std::map<int64_t, V>>;

  // cpu_emitter.cc
  V Any(V mask);
  V Masked(V condition);
  V LaneNumbers();
  V Register(size_t offset);
  V Call(const char* routine, Vs arguments, llvm::Type* result = nullptr);
  void Emit(const ir::Block& block) override;
  void Emit(const ir::Instruction& instruction);
  void ReportFaults();

  // cpu_control.cc
  void EmitMaskedIf(const ir::Instruction& branch, V condition);
  void EmitLoop(const ir::Instruction& loop);
  V Refuel(const ir::Block& body, int site, V iteration);
  void EmitInOrder(const ir::Instruction& loop, size_t axis, V element);
  V EmitBatches(const ir::Instruction& loop, const ir::Block& body, V row, V begin, V end);
  V Capture(const ir::Values& free);
  void EmitLaunch(const ir::Instruction& loop);

  // cpu_memory.cc
  const schedule::Layout& LayoutOf(int array) const;
  V ArrayPointer(int array);
  Address AddressOf(int array, const ir::Values& indices);
  V Load(const Address& address, bool is_constant);
  void Store(const Address& address, V value);
  void EmitLoad(const ir::Instruction& load);
  void EmitAccumulate(const ir::Instruction& instruction);
  V SumOfLanes(V terms);
  void EmitWholeArray(const ir::Instruction& instruction);
  void EmitStack(std::span<const ir::Instruction> run);

  // cpu_gathers.cc
  std::pair<Neighbourhood, int64_t> Locate(const ir::Instruction& access) const;
  V Spill(V vector);
  V SpillOffsets(const Neighbourhood& around, int64_t least, int64_t most);
  V LanePointer(llvm::Type* type, int array, V offsets, V lane);
  void EmitGathers(const ir::Instruction& load, llvm::Type* type);
  void FlushScatters();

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
  Vs sums_;
  // Of the block that is being written.
  Gathers gathers_;
  Scatters scatters_;
};

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_
