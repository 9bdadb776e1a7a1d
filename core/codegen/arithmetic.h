#ifndef PULLBACK_CORE_CODEGEN_ARITHMETIC_H_
#define PULLBACK_CORE_CODEGEN_ARITHMETIC_H_

// LLVM IR for real arithmetic, on scalars or vectors. A lane has the same bytes as the scalar, whatever its
// neighbours hold.

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "core/ir/ir.h"

namespace pullback::codegen {

class Arithmetic {
 public:
  // A GPU fuses too, and takes its elementary functions from NVIDIA's libdevice.
  enum Style { kUnfused, kFused, kGpu };

  Arithmetic(llvm::IRBuilder<>& builder, Style style) : b_(builder), style_(style) {}

  // The operands have one type. Not for comparisons and kSelect.
  llvm::Value* Apply(ir::Op op, std::span<llvm::Value* const> x);

 private:
  using V = llvm::Value*;

  static V Like(V x, double constant) { return llvm::ConstantFP::get(x->getType(), constant); }
  static bool IsDouble(V x) { return x->getType()->getScalarType()->isDoubleTy(); }
  V Fma(V a, V b, V c);
  V Abs(V x) { return b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); }
  V Clamp(V x, double most);
  V Bits(V x);
  V Polynomial(V x, std::span<const double> coefficients);
  // e^x = 2^n (1 + m). Returns m, and the integer n.
  std::pair<V, V> ReduceExp(V x);
  V PowerOfTwo(V n, V like);
  V Exp(V x);
  V Tanh(V x);
  V Log(V x);
  V Pow(V a, V b);
  V ShiftedSin(V x, int quarters);
  V CallByLane(const char* name, std::span<const V> x);
  V CallLibdevice(const char* name, std::span<const V> x);

  llvm::IRBuilder<>& b_;
  const Style style_;
};

// Emits `body` for a counter from `begin` to under `end`, which is more. The body may return a condition for
// going on.
void EmitCountedLoop(llvm::IRBuilder<>& builder, llvm::Value* begin, llvm::Value* end,
                     llvm::function_ref<llvm::Value*(llvm::Value* counter)> body,
                     llvm::Value* step = nullptr);

// Emits `body` where `condition` holds, which is seldom if `is_rare`. Returns its values there, and else
// those of `otherwise`, or zeros.
std::vector<llvm::Value*> EmitIf(llvm::IRBuilder<>& builder, llvm::Value* condition, bool is_rare,
                                 llvm::function_ref<std::vector<llvm::Value*>()> body,
                                 std::span<llvm::Value* const> otherwise = {});

// Memory on the function's stack.
llvm::AllocaInst* NewLocal(llvm::IRBuilder<>& builder, llvm::Type* type, int64_t count = 1);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_ARITHMETIC_H_
