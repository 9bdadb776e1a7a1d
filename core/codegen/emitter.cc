#include "core/codegen/emitter.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace pullback::codegen {

using ir::Instruction;
using ir::Op;
using ir::Type;

Emitter::Emitter(const ir::Function& function, llvm::Module& module, DType dtype, int lanes,
                 Arithmetic::Style style)
    : function_(function),
      lanes_(lanes),
      b_(module.getContext()),
      arithmetic_(b_, style),
      real_(dtype == DType::kFloat32 ? b_.getFloatTy() : b_.getDoubleTy()) {}

void Emitter::StartChecks() {
  mask_ = Splat(b_.getTrue());
  is_sound_ = NewLocal(b_, mask_->getType());
  for (V* local : {&fault_site_, &fault_value_}) *local = NewLocal(b_, Splat(b_.getInt32(0))->getType());
  ForgetFaults();
}

void Emitter::ForgetFaults() {
  b_.CreateStore(Splat(b_.getTrue()), is_sound_);
  for (const V local : {fault_site_, fault_value_}) b_.CreateStore(Splat(b_.getInt32(0)), local);
}

bool Emitter::EmitLocal(const Instruction& instruction) {
  if (instruction.op == Op::kCheck) {
    V shown = instruction.operands.size() > 1 ? Get(instruction.operands[1]).value : nullptr;
    if (shown != nullptr && shown->getType()->isFPOrFPVectorTy())
      shown = b_.CreateBitCast(Convert(shown, b_.getFloatTy()),
                               shown->getType()->getWithNewType(b_.getInt32Ty()));
    EmitCheck(Get(instruction.operands[0]).value, instruction.site, shown);
  } else if (instruction.op == Op::kIndex) {
    const Lanes index = Get(instruction.operands[0]);
    llvm::Type* const type = index.value->getType();
    const V fits =
        b_.CreateICmpULT(index.value, llvm::ConstantInt::get(type, function_.IntOf(instruction.operands[1])));
    if (instruction.site >= 0) EmitCheck(fits, instruction.site, index.value);
    values_[instruction.results[0]] = {
        Convert(b_.CreateSelect(fits, index.value, llvm::Constant::getNullValue(type)), b_.getInt32Ty()),
        nullptr, index.may_count};
  } else if (IsPure(instruction.op)) {
    const Lanes result = EmitPure(instruction);
    values_[instruction.results[0]] = result;
  } else {
    return false;
  }
  return true;
}

Emitter::V Emitter::NewVariable(V start) {
  const V local = NewLocal(b_, start->getType());
  b_.CreateStore(start, local);
  return local;
}

Emitter::V Emitter::Read(V variable) {
  return b_.CreateLoad(llvm::cast<llvm::AllocaInst>(variable)->getAllocatedType(), variable);
}

llvm::Type* Emitter::TypeOf(ir::Value value) const {
  const ir::Definition& definition = function_[value];
  if (definition.type == Type::kReal) return real_;
  using Limits = std::numeric_limits<int32_t>;
  const bool is_narrow = definition.bounds.Within(Limits::min() + 1, Limits::max());
  return llvm::IntegerType::get(real_->getContext(),
                                definition.type == Type::kBool ? 1 : (is_narrow ? 32 : 64));
}

llvm::Type* Emitter::SlotType(ir::Value value) {
  return function_[value].type == Type::kReal ? b_.getDoubleTy() : b_.getInt64Ty();
}

Emitter::Lanes Emitter::Get(ir::Value value) {
  if (!function_.IsConstant(value)) return values_.at(value);
  if (function_[value].type == Type::kReal) return {llvm::ConstantFP::get(real_, function_[value].constant)};
  return {llvm::ConstantInt::get(TypeOf(value), function_.IntOf(value), function_[value].type == Type::kInt)};
}

Emitter::V Emitter::Splat(V value) {
  return lanes_ == 1 || value->getType()->isVectorTy() ? value : b_.CreateVectorSplat(lanes_, value);
}

Emitter::V Emitter::Convert(V value, llvm::Type* scalar) {
  llvm::Type* const type = value->getType()->getWithNewType(scalar);
  return scalar->isFloatingPointTy() ? b_.CreateFPCast(value, type) : b_.CreateIntCast(value, type, true);
}

Emitter::Lanes Emitter::EmitPure(const Instruction& instruction) {
  const Op op = instruction.op;
  llvm::Type* const result = TypeOf(instruction.results[0]);
  const bool on_integers = function_[instruction.operands.back()].type == Type::kInt;
  // A sum or product that fits is right in its own width, whatever that of its operands.
  const bool wraps =
      op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply || op == Op::kNegate || op == Op::kSelect;
  const bool is_wide =
      wraps ? result->isIntegerTy(64) : std::ranges::any_of(instruction.operands, [&](ir::Value operand) {
        return TypeOf(operand)->isIntegerTy(64);
      });
  const bool varies = std::ranges::any_of(
      instruction.operands, [&](ir::Value operand) { return Get(operand).value->getType()->isVectorTy(); });
  Vs x;
  for (const ir::Value operand : instruction.operands) {
    V value = Get(operand).value;
    if (function_[operand].type == Type::kInt) value = Convert(value, b_.getIntNTy(is_wide ? 64 : 32));
    x.push_back(varies ? Splat(value) : value);
  }
  // clang-format off
  switch (op) {
    case Op::kLess: return {on_integers ? b_.CreateICmpSLT(x[0], x[1]) : b_.CreateFCmpOLT(x[0], x[1])};
    case Op::kLessEqual: return {on_integers ? b_.CreateICmpSLE(x[0], x[1]) : b_.CreateFCmpOLE(x[0], x[1])};
    case Op::kEqual: return {on_integers ? b_.CreateICmpEQ(x[0], x[1]) : b_.CreateFCmpOEQ(x[0], x[1])};
    case Op::kNot: return {b_.CreateNot(x[0])};
    case Op::kAnd: return {b_.CreateAnd(x[0], x[1])};
    case Op::kOr: return {b_.CreateOr(x[0], x[1])};
    case Op::kToReal: return {b_.CreateSIToFP(x[0], x[0]->getType()->getWithNewType(real_))};
    default: break;
  }
  // clang-format on
  if (op == Op::kToInt) {
    // Even NaN must give an integer within the bounds that the checks of indices have counted on.
    llvm::Type* const type = x[0]->getType()->getWithNewType(result);
    const auto most = static_cast<int64_t>(ir::kMaxStoredInt);
    const V whole =
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateFreeze(b_.CreateFPToSI(x[0], type)),
                                 llvm::ConstantInt::getSigned(type, most));
    return {
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, whole, llvm::ConstantInt::getSigned(type, -most))};
  }
  if (on_integers) return EmitWhole(instruction, x);
  return {op == Op::kSelect ? b_.CreateSelect(x[0], x[1], x[2]) : arithmetic_.Apply(op, x)};
}

Emitter::Lanes Emitter::EmitWhole(const Instruction& instruction, Vs x) {
  const Op op = instruction.op;
  llvm::Type* const type = TypeOf(instruction.results[0]);
  Lanes result;
  // clang-format off
  switch (op) {
    case Op::kNegate: result.value = b_.CreateNeg(x[0]); break;
    case Op::kAdd: result.value = b_.CreateAdd(x[0], x[1]); break;
    case Op::kSubtract: result.value = b_.CreateSub(x[0], x[1]); break;
    case Op::kMultiply: result.value = b_.CreateMul(x[0], x[1]); break;
    case Op::kSelect: result.value = b_.CreateSelect(x[0], x[1], x[2]); break;
    case Op::kMin: result.value = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, x[0], x[1]); break;
    case Op::kMax: result.value = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x[0], x[1]); break;
    default: result.value = EmitDivision(instruction, x[0], x[1]);
  }
  // clang-format on
  result.value = Convert(result.value, type);
  for (size_t i = 0; i < x.size() && op != Op::kNegate && op != Op::kMultiply && op != Op::kFloorDivide;
       ++i) {
    const Lanes own = Get(instruction.operands[i]);
    if (op != Op::kAdd && op != Op::kSubtract) {
      result.may_count = result.may_count || own.may_count;
    } else if (const V other = Get(instruction.operands[1 - i]).value;
               !other->getType()->isVectorTy() && (op == Op::kAdd || i == 0)) {
      result.may_count = own.may_count;
      if (own.first != nullptr)
        result.first = b_.CreateBinOp(op == Op::kAdd ? llvm::Instruction::Add : llvm::Instruction::Sub,
                                      own.first, Convert(other, b_.getInt64Ty()));
    }
  }
  return result;
}

Emitter::V Emitter::EmitDivision(const Instruction& instruction, V a, V b) {
  const bool divides = instruction.op == Op::kFloorDivide;
  const auto constant = [&](int64_t value) { return llvm::ConstantInt::getSigned(a->getType(), value); };
  const ir::Value divisor = instruction.operands[1];
  if (const int64_t n = function_.IsConstant(divisor) ? function_.IntOf(divisor) : 0; n > 0) {
    if (std::has_single_bit<uint64_t>(n))
      return divides ? b_.CreateAShr(a, std::countr_zero<uint64_t>(n)) : b_.CreateAnd(a, n - 1);
    const ir::Bounds bounds = function_[instruction.operands[0]].bounds;
    if (!divides && bounds.Within(static_cast<double>(-n), static_cast<double>(2 * n - 1))) {
      if (bounds.low < 0) a = b_.CreateSelect(b_.CreateIsNeg(a), b_.CreateAdd(a, b), a);
      return b_.CreateSelect(b_.CreateICmpSLT(a, b), a, b_.CreateSub(a, b));
    }
  }
  // Neither a lane that is masked nor one that has failed may trap.
  const V overflows =
      b_.CreateAnd(b_.CreateICmpEQ(b, constant(-1)),
                   b_.CreateICmpEQ(a, b_.CreateShl(constant(1), a->getType()->getScalarSizeInBits() - 1)));
  if (!function_[divisor].bounds.Within(1, INFINITY) || !function_.IsConstant(divisor))
    b = b_.CreateSelect(b_.CreateOr(b_.CreateIsNull(b), overflows), constant(1), b);
  const V quotient = b_.CreateSDiv(a, b);
  const V rest = b_.CreateSub(a, b_.CreateMul(quotient, b));
  const V rounded_up = b_.CreateAnd(b_.CreateIsNotNull(rest), b_.CreateIsNeg(b_.CreateXor(rest, b)));
  return divides ? b_.CreateSelect(rounded_up, b_.CreateSub(quotient, constant(1)), quotient)
                 : b_.CreateSelect(rounded_up, b_.CreateAdd(rest, b), rest);
}

void Emitter::EmitCheck(V holds, int site, V value) {
  // What all lanes share costs less to branch on than to note in each.
  if (lanes_ > 1 && !holds->getType()->isVectorTy()) {
    EmitIf(b_, b_.CreateNot(holds), true, [&] {
      EmitCheck(Splat(b_.getFalse()), site, value);
      return Vs{};
    });
    return;
  }
  const V sound = b_.CreateLoad(mask_->getType(), is_sound_);
  const auto note = [&](V local, V number) {
    number = Splat(number);
    b_.CreateStore(b_.CreateSelect(sound, number, b_.CreateLoad(number->getType(), local)), local);
  };
  note(fault_site_, b_.getInt32(site));
  if (value != nullptr) {
    llvm::Type* const type = value->getType();
    if (type->getScalarSizeInBits() > 32) {
      value =
          b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, value,
                                   llvm::ConstantInt::getSigned(type, std::numeric_limits<int32_t>::max()));
      value =
          b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, value,
                                   llvm::ConstantInt::getSigned(type, std::numeric_limits<int32_t>::min()));
    }
    note(fault_value_, Convert(value, b_.getInt32Ty()));
  }
  b_.CreateStore(b_.CreateAnd(sound, b_.CreateOr(Splat(holds), b_.CreateNot(mask_))), is_sound_);
}

Emitter::Vs Emitter::EmitYields(const ir::Block& block, const ir::Values& results, bool splats) {
  Emit(block);
  Vs yields;
  for (size_t i = 0; i < results.size(); ++i) {
    const Lanes yield = Get(block.yields[i]);
    const V value = Convert(yield.value, TypeOf(results[i]));
    yields.push_back(splats ? Splat(value) : value);
    values_[results[i]].may_count |= yield.may_count;
  }
  return yields;
}

void Emitter::EmitUniformIf(const Instruction& branch, V condition) {
  std::array<llvm::BasicBlock*, 2> blocks;
  std::array<Vs, 2> yields;
  for (llvm::BasicBlock*& block : blocks) block = llvm::BasicBlock::Create(b_.getContext(), "", kernel_);
  b_.CreateCondBr(condition, blocks[0], blocks[1]);
  for (int side = 0; side < 2; ++side) {
    b_.SetInsertPoint(blocks[side]);
    yields[side] = EmitYields(branch.blocks[side], branch.results, false);
    blocks[side] = b_.GetInsertBlock();
  }
  auto* const after = llvm::BasicBlock::Create(b_.getContext(), "", kernel_);
  for (int side = 0; side < 2; ++side) {
    b_.SetInsertPoint(blocks[side]);
    for (size_t i = 0; i < branch.results.size(); ++i) {
      if (yields[1 - side][i]->getType()->isVectorTy()) yields[side][i] = Splat(yields[side][i]);
    }
    b_.CreateBr(after);
  }
  b_.SetInsertPoint(after);
  for (size_t i = 0; i < branch.results.size(); ++i) {
    llvm::PHINode* const merged = b_.CreatePHI(yields[0][i]->getType(), 2);
    for (int side = 0; side < 2; ++side) merged->addIncoming(yields[side][i], blocks[side]);
    values_[branch.results[i]].value = merged;
  }
}

}  // namespace pullback::codegen
