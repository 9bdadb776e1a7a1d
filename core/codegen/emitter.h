#ifndef PULLBACK_CORE_CODEGEN_EMITTER_H_
#define PULLBACK_CORE_CODEGEN_EMITTER_H_

// What the back ends share: values, their arithmetic, checks, and branches that all lanes take alike. A value
// is a scalar if it is the same in all SIMD lanes, and otherwise a vector. A GPU's thread has one lane.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/codegen/arithmetic.h"

namespace pullback::codegen {

class Emitter {
 public:
  virtual ~Emitter() = default;

 protected:
  using V = llvm::Value*;
  using Vs = std::vector<V>;

  struct Lanes {
    V value = nullptr;
    V first = nullptr;       // In 64 bits, of integers that count up by one from lane to lane.
    bool may_count = false;  // They often do, as an index that wraps round does.
  };

  Emitter(const ir::Function& function, llvm::Module& module, DType dtype, int lanes,
          Arithmetic::Style style);

  virtual void Emit(const ir::Block& block) = 0;
  // Writes an instruction that needs neither memory nor control flow, and returns whether it was one.
  bool EmitLocal(const ir::Instruction& instruction);
  Vs EmitYields(const ir::Block& block, const ir::Values& results, bool splats);
  void EmitUniformIf(const ir::Instruction& branch, V condition);

  llvm::Type* TypeOf(ir::Value value) const;
  // Of 8 bytes.
  llvm::Type* SlotType(ir::Value value);
  Lanes Get(ir::Value value);
  V Splat(V value);
  V Convert(V value, llvm::Type* scalar);
  V NewVariable(V start);
  V Read(V variable);
  void StartChecks();
  void ForgetFaults();

  const ir::Function& function_;
  const int lanes_;
  llvm::IRBuilder<> b_;
  Arithmetic arithmetic_;
  llvm::Type* const real_;
  llvm::Function* kernel_ = nullptr;
  absl::flat_hash_map<ir::Value, Lanes> values_;
  V mask_ = nullptr;
  // Variables with each lane's first fault, which are looked at seldom so that a check needs no branch.
  V is_sound_ = nullptr;
  V fault_site_ = nullptr;
  V fault_value_ = nullptr;

 private:
  Lanes EmitPure(const ir::Instruction& instruction);
  Lanes EmitWhole(const ir::Instruction& instruction, Vs x);
  V EmitDivision(const ir::Instruction& instruction, V a, V b);
  void EmitCheck(V holds, int site, V value);
};

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_EMITTER_H_
