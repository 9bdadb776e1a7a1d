#ifndef PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_
#define PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_

// Writes a function as LLVM IR that is already vectorised. Each value is a scalar if it is the same in all
// lanes, and otherwise a vector. Where lanes disagree on a branch or loop, all go on under a mask.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/codegen/arithmetic.h"
#include "core/runtime/task.h"

namespace pullback::codegen {

// Writes one runtime::Kernel.
class CpuEmitter {
 public:
  // What the kernels of one function share.
  struct Unit {
    const ir::Function& function;
    const runtime::Code& code;
    llvm::Module& module;
    bool has_fma;
    bool has_fast_masks;
    // The next of the code's launches and solves.
    int launches = 0;
    int solves = 0;
  };

  // `free` are the values that it is given.
  CpuEmitter(Unit& unit, const ir::Block& block, const ir::Values& free, int lanes);

  llvm::Function* EmitSerial();
  llvm::Function* EmitParallel(const ir::Instruction& loop, const schedule::Launch& launch);

 private:
  using V = llvm::Value*;
  using Vs = std::vector<V>;

  struct Lanes {
    V value = nullptr;
    V first = nullptr;       // In 64 bits, of integers that count up by one from lane to lane.
    bool may_count = false;  // They often do, as an index that wraps round does.
  };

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
  llvm::Type* TypeOf(ir::Value value) const;
  llvm::Type* SlotType(ir::Value value);
  Lanes Get(ir::Value value);
  V Spread(V value);
  V Convert(V value, llvm::Type* scalar);
  V Any(V mask);
  V Masked(V condition);
  V LaneNumbers();
  V Register(size_t offset);
  V Call(const char* routine, Vs arguments, llvm::Type* result = nullptr);
  void Emit(const ir::Block& block);
  void Emit(const ir::Instruction& instruction);
  Lanes EmitPure(const ir::Instruction& instruction);
  Lanes EmitWhole(const ir::Instruction& instruction, Vs x);
  V EmitDivision(const ir::Instruction& instruction, V a, V b);
  void EmitCheck(V holds, int site, V value);
  void ReportFaults();

  // cpu_control.cc
  Vs EmitYields(const ir::Block& block, const ir::Values& results, bool spreads);
  void EmitUniformIf(const ir::Instruction& branch, V condition);
  void EmitMaskedIf(const ir::Instruction& branch, V condition);
  void EmitLoop(const ir::Instruction& loop);
  V Refuel(const ir::Block& body, int site, V iteration);
  void EmitInOrder(const ir::Instruction& loop, size_t axis, V element);
  V EmitBatches(const ir::Instruction& loop, const ir::Block& body, V row, V begin, V end);
  V Capture(const ir::Values& free);
  void EmitLaunch(const ir::Instruction& loop);
  void EmitSolve(const ir::Instruction& solve);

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
  const ir::Function& function_;
  const ir::Block& block_;
  const int lanes_;
  const bool spans_members_;
  const std::set<ir::Value> free_;
  const std::set<int> written_;
  const bool has_checks_;
  llvm::Function* kernel_;
  llvm::IRBuilder<> b_;
  Arithmetic arithmetic_;
  llvm::Type* real_;

  absl::flat_hash_map<ir::Value, Lanes> values_;
  absl::flat_hash_map<int, V> arrays_;
  V mask_;
  V whole_mask_ = nullptr;  // The members that are alive at the start.
  V element_;               // Of the first lane, in the parallel loop around.
  int64_t lane_stride_ = 0;
  // Locals with each lane's first fault, which are looked at seldom so that a check needs no branch.
  V is_sound_;
  V fault_site_;
  V fault_value_;
  const schedule::Launch* launch_ = nullptr;
  Vs sums_;
  // Of the block that is being written.
  Gathers gathers_;
  Scatters scatters_;
};

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_CPU_EMITTER_H_
