#include "core/codegen/cpu_emitter.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace pullback::codegen {

using ir::Instruction;
using ir::Op;
using ir::Type;

CpuEmitter::CpuEmitter(Unit& unit, const ir::Block& block, const ir::Values& free, int lanes)
    : unit_(unit),
      function_(unit.function),
      block_(block),
      lanes_(lanes),
      spans_members_(unit.code.members > 1),
      free_(free.begin(), free.end()),
      written_(ir::Effects(block).writes),
      has_checks_(Contains(block, Op::kCheck) || Contains(block, Op::kIndex)),
      b_(unit.module.getContext()),
      arithmetic_(b_, unit.has_fma),
      real_(unit.code.dtype == DType::kFloat32 ? b_.getFloatTy() : b_.getDoubleTy()) {
  llvm::Type* const pointer = b_.getPtrTy();
  kernel_ = llvm::Function::Create(
      llvm::FunctionType::get(b_.getVoidTy(),
                              {pointer, pointer, pointer, b_.getInt64Ty(), b_.getInt64Ty(), pointer}, false),
      llvm::Function::InternalLinkage, "kernel", unit.module);
  kernel_->addFnAttr(llvm::Attribute::NoUnwind);
  for (const int argument : {0, 1, 2, 5}) kernel_->addParamAttr(argument, llvm::Attribute::NoAlias);
  b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "", kernel_));
  for (size_t i = 0; i < free.size(); ++i)
    values_[free[i]] = {Convert(
        b_.CreateLoad(SlotType(free[i]), b_.CreateConstGEP1_64(b_.getInt64Ty(), kernel_->getArg(2), i)),
        TypeOf(free[i]))};
  mask_ = Spread(b_.getTrue());
  element_ = b_.getInt64(-1);
  b_.CreateStore(mask_, is_sound_ = NewLocal(b_, mask_->getType()));
  for (V* local : {&fault_site_, &fault_value_})
    b_.CreateStore(Spread(b_.getInt32(0)), *local = NewLocal(b_, Spread(b_.getInt32(0))->getType()));
}

llvm::Function* CpuEmitter::EmitSerial() {
  if (spans_members_) {
    const V alive = b_.CreateLoad(b_.getInt64Ty(), Register(offsetof(runtime::Registers, alive)));
    whole_mask_ = mask_ = b_.CreateBitCast(b_.CreateTrunc(alive, b_.getIntNTy(lanes_)), mask_->getType());
  }
  Emit(block_);
  ReportFaults();
  b_.CreateRetVoid();
  return kernel_;
}

llvm::Type* CpuEmitter::TypeOf(ir::Value value) const {
  const ir::Definition& definition = function_[value];
  if (definition.type == Type::kReal) return real_;
  using Limits = std::numeric_limits<int32_t>;
  const bool is_narrow = definition.bounds.Within(Limits::min() + 1, Limits::max());
  return llvm::IntegerType::get(real_->getContext(),
                                definition.type == Type::kBool ? 1 : (is_narrow ? 32 : 64));
}

llvm::Type* CpuEmitter::SlotType(ir::Value value) {
  return function_[value].type == Type::kReal ? b_.getDoubleTy() : b_.getInt64Ty();
}

CpuEmitter::Lanes CpuEmitter::Get(ir::Value value) {
  if (!function_.IsConstant(value)) return values_.at(value);
  if (function_[value].type == Type::kReal) return {llvm::ConstantFP::get(real_, function_[value].constant)};
  return {llvm::ConstantInt::get(TypeOf(value), function_.IntOf(value), function_[value].type == Type::kInt)};
}

CpuEmitter::V CpuEmitter::Spread(V value) {
  return lanes_ == 1 || value->getType()->isVectorTy() ? value : b_.CreateVectorSplat(lanes_, value);
}

CpuEmitter::V CpuEmitter::Convert(V value, llvm::Type* scalar) {
  llvm::Type* const type = value->getType()->getWithNewType(scalar);
  return scalar->isFloatingPointTy() ? b_.CreateFPCast(value, type) : b_.CreateIntCast(value, type, true);
}

CpuEmitter::V CpuEmitter::Any(V mask) {
  return mask->getType()->isVectorTy() ? b_.CreateIsNotNull(b_.CreateBitCast(mask, b_.getIntNTy(lanes_)))
                                       : mask;
}

CpuEmitter::V CpuEmitter::Masked(V condition) { return b_.CreateAnd(Spread(condition), mask_); }

CpuEmitter::V CpuEmitter::LaneNumbers() {
  std::vector<uint32_t> numbers(lanes_);
  std::iota(numbers.begin(), numbers.end(), 0);
  return llvm::ConstantDataVector::get(b_.getContext(), numbers);
}

CpuEmitter::V CpuEmitter::Register(size_t offset) {
  return b_.CreateConstGEP1_64(b_.getInt8Ty(), kernel_->getArg(0), offset);
}

CpuEmitter::V CpuEmitter::Call(const char* routine, Vs arguments, llvm::Type* result) {
  arguments.insert(arguments.begin(), kernel_->getArg(0));
  std::vector<llvm::Type*> types;
  for (const V argument : arguments) types.push_back(argument->getType());
  return b_.CreateCall(
      unit_.module.getOrInsertFunction(
          routine, llvm::FunctionType::get(result != nullptr ? result : b_.getVoidTy(), types, false)),
      arguments);
}

void CpuEmitter::Emit(const ir::Block& block) {
  Gathers outer_gathers = std::exchange(gathers_, {});
  Scatters outer_scatters = std::exchange(scatters_, {});
  for (const Instruction& instruction : block.body) {
    if (instruction.op != Op::kLoad) continue;
    const auto [around, constant] = Locate(instruction);
    gathers_[around][constant].push_back(instruction.results[0]);
  }
  for (auto at = block.body.begin(); at != block.body.end();) {
    if (at->op != Op::kPush && at->op != Op::kPop) {
      Emit(*at++);
      continue;
    }
    const auto end = std::find_if(
        at, at + std::min(block.body.end() - at, runtime::kMaxPushBytes / (8 * runtime::kMaxLanes)),
        [&](const Instruction& next) { return next.op != at->op; });
    EmitStack({at, end});
    at = end;
  }
  FlushScatters();
  gathers_ = std::move(outer_gathers);
  scatters_ = std::move(outer_scatters);
}

void CpuEmitter::Emit(const Instruction& instruction) {
  const auto define = [&](const Lanes& lanes) { values_[instruction.results[0]] = lanes; };
  if (IsPure(instruction.op)) return define(EmitPure(instruction));
  switch (instruction.op) {
    case Op::kIndex: {
      const Lanes index = Get(instruction.operands[0]);
      llvm::Type* const type = index.value->getType();
      const V fits = b_.CreateICmpULT(index.value,
                                      llvm::ConstantInt::get(type, function_.IntOf(instruction.operands[1])));
      EmitCheck(fits, instruction.site, index.value);
      return define(
          {Convert(b_.CreateSelect(fits, index.value, llvm::Constant::getNullValue(type)), b_.getInt32Ty()),
           nullptr, index.may_count});
    }
    case Op::kCheck:
      return EmitCheck(Get(instruction.operands[0]).value, instruction.site, nullptr);
    case Op::kLoad:
      return EmitLoad(instruction);
    case Op::kStore:
      return Store(AddressOf(instruction.arrays[0], instruction.indices()),
                   Get(instruction.operands.back()).value);
    case Op::kAccumulate:
      return EmitAccumulate(instruction);
    case Op::kIf: {
      const V condition = Get(instruction.operands[0]).value;
      return condition->getType()->isVectorTy() ? EmitMaskedIf(instruction, condition)
                                                : EmitUniformIf(instruction, condition);
    }
    case Op::kLoop:
      return EmitLoop(instruction);
    case Op::kParallel:
      return unit_.code.lanes_span_members ? EmitInOrder(instruction, 0, b_.getInt64(0))
                                           : EmitLaunch(instruction);
    case Op::kFindRoot:
    case Op::kLinearSolve:
      return EmitSolve(instruction);
    default:
      return EmitWholeArray(instruction);
  }
}

CpuEmitter::Lanes CpuEmitter::EmitPure(const Instruction& instruction) {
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
    x.push_back(varies ? Spread(value) : value);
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

CpuEmitter::Lanes CpuEmitter::EmitWhole(const Instruction& instruction, Vs x) {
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

CpuEmitter::V CpuEmitter::EmitDivision(const Instruction& instruction, V a, V b) {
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

void CpuEmitter::EmitCheck(V holds, int site, V value) {
  const V sound = b_.CreateLoad(mask_->getType(), is_sound_);
  const auto note = [&](V local, V number) {
    number = Spread(number);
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
  b_.CreateStore(b_.CreateAnd(sound, b_.CreateOr(Spread(holds), b_.CreateNot(mask_))), is_sound_);
}

void CpuEmitter::ReportFaults() {
  if (!has_checks_) return;
  const V failed = b_.CreateNot(b_.CreateLoad(mask_->getType(), is_sound_));
  EmitIf(b_, Any(failed), true, [&] {
    Vs arguments = {b_.CreateZExt(b_.CreateBitCast(failed, b_.getIntNTy(lanes_)), b_.getInt64Ty())};
    // Copies, so that the locals themselves can stay in registers.
    llvm::Type* const type = Spread(b_.getInt32(0))->getType();
    for (const V local : {fault_site_, fault_value_})
      b_.CreateStore(b_.CreateLoad(type, local), arguments.emplace_back(NewLocal(b_, type)));
    arguments.insert(arguments.end(), {element_, b_.getInt64(lane_stride_)});
    Call("pullback_faults", arguments);
    return Vs{};
  });
  b_.CreateStore(Spread(b_.getTrue()), is_sound_);
  for (const V local : {fault_site_, fault_value_}) b_.CreateStore(Spread(b_.getInt32(0)), local);
}

}  // namespace pullback::codegen
