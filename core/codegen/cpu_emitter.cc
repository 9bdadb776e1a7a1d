#include "core/codegen/cpu_emitter.h"

#include <algorithm>
#include <numeric>

#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace pullback::codegen {

using ir::Instruction;
using ir::Op;

CpuEmitter::CpuEmitter(Unit& unit, const ir::Block& block, const ir::Values& free, int lanes)
    : Emitter(unit.function, unit.module, unit.code.dtype, lanes,
              unit.has_fma ? Arithmetic::kFused : Arithmetic::kUnfused),
      unit_(unit),
      block_(block),
      spans_members_(unit.code.members > 1),
      free_(free.begin(), free.end()),
      written_(ir::Effects(block).writes),
      has_checks_(Contains(block, Op::kCheck) || Contains(block, Op::kIndex)) {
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
  element_ = b_.getInt64(-1);
  StartChecks();
}

llvm::Function* CpuEmitter::EmitSerial() {
  if (spans_members_) {
    const V alive = b_.CreateLoad(b_.getInt64Ty(), Register(offsetof(runtime::Registers, alive)));
    whole_mask_ = mask_ = b_.CreateBitCast(b_.CreateTrunc(alive, b_.getIntNTy(lanes_)), mask_->getType());
  }
  may_have_queue_ = unit_.code.defers;
  Emit(block_);
  ReportFaults();
  b_.CreateRetVoid();
  return kernel_;
}

CpuEmitter::V CpuEmitter::Any(V mask) {
  return mask->getType()->isVectorTy() ? b_.CreateIsNotNull(b_.CreateBitCast(mask, b_.getIntNTy(lanes_)))
                                       : mask;
}

CpuEmitter::V CpuEmitter::Masked(V condition) { return b_.CreateAnd(Splat(condition), mask_); }

CpuEmitter::V CpuEmitter::LaneNumbers() {
  std::vector<uint32_t> numbers(lanes_);
  std::iota(numbers.begin(), numbers.end(), 0);
  return llvm::ConstantDataVector::get(b_.getContext(), numbers);
}

// Whether it is past the end of a loop that has one batch.
bool CpuEmitter::IsIdle(int lane) const { return launch_->batches == 1 && lane >= launch_->width; }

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
    if (launch_ != nullptr && at->op == Op::kStore && function_.arrays[at->arrays[0]].interleaves) {
      const auto leading = std::ssize(at->indices()) - function_.arrays[at->arrays[0]].component_axes;
      const auto end = std::find_if(at + 1, block.body.end(), [&](const Instruction& next) {
        const auto is_known = [&](const Instruction& store) {
          return std::all_of(store.operands.begin() + leading, store.operands.end() - 1,
                             [&](ir::Value index) { return function_.IsConstant(index); });
        };
        return next.op != Op::kStore || next.arrays != at->arrays || !is_known(*at) || !is_known(next) ||
               !std::equal(at->operands.begin(), at->operands.begin() + leading, next.operands.begin());
      });
      EmitStores({std::exchange(at, end), end});
      continue;
    }
    if (at->op != Op::kPush && at->op != Op::kPop) {
      Emit(*at++);
      continue;
    }
    const auto end = std::find_if(
        at, at + std::min(block.body.end() - at, runtime::kMaxPushBytes / 8 / runtime::kMaxLanes),
        [&](const Instruction& next) { return next.op != at->op; });
    EmitStack({at, end});
    at = end;
  }
  FlushScatters();
  gathers_ = std::move(outer_gathers);
  scatters_ = std::move(outer_scatters);
}

void CpuEmitter::Emit(const Instruction& instruction) {
  if (EmitIsFinite(instruction) || EmitLocal(instruction)) return;
  if (may_have_queue_ && instruction.op != Op::kParallel &&
      std::ranges::none_of(instruction.blocks,
                           [](const ir::Block& block) { return Contains(block, Op::kParallel); })) {
    const ir::Effects effects(instruction);
    const auto is_input = [&](int array) { return function_.arrays[array].role == ir::Role::kInput; };
    if (!effects.writes.empty() || !std::ranges::all_of(effects.reads, is_input)) RunQueue();
    may_have_queue_ = false;
    Emit(instruction);
    may_have_queue_ = true;
    return;
  }
  switch (instruction.op) {
    case Op::kLoad:
      return EmitLoad(instruction);
    case Op::kStore:
      return Store(AddressOf(instruction.arrays[0], instruction.indices()),
                   Get(instruction.operands.back()).value);
    case Op::kAccumulate:
      return EmitAccumulate(instruction);
    case Op::kIf: {
      const V condition = Get(instruction.operands[0]).value;
      if (EmitLoadOrZero(instruction, condition)) return;
      const auto is_a_load = [&](const ir::Block& block) {
        return block.body.size() <= 1 && NeedsNoBranch(block);
      };
      return condition->getType()->isVectorTy() ||
                     (launch_ != nullptr && !instruction.blocks[0].body.empty() &&
                      instruction.blocks[0].body[0].op == Op::kLoad &&
                      std::ranges::all_of(instruction.blocks, is_a_load))
                 ? EmitMaskedIf(instruction, condition)
                 : EmitUniformIf(instruction, condition);
    }
    case Op::kSparseSolve:
      return EmitSparseSolve(instruction);
    case Op::kLoop:
      return EmitLoop(instruction);
    case Op::kParallel:
      return unit_.code.lanes_span_members ? EmitInOrder(instruction, 0, b_.getInt64(0))
                                           : EmitLaunch(instruction);
    default:
      return EmitWholeArray(instruction);
  }
}

// Each store to a state has this test, for which AVX-512 has one instruction that LLVM does not use.
bool CpuEmitter::EmitIsFinite(const Instruction& less) {
  constexpr int kNanOrInfinite = 0x99;
  if (less.op != Op::kLess || !unit_.has_fast_masks || lanes_ != unit_.code.lanes ||
      !function_.Is(less.operands[1], INFINITY) || function_[less.operands[0]].op != Op::kAbs)
    return false;
  auto* const size = llvm::dyn_cast<llvm::IntrinsicInst>(Get(less.operands[0]).value);
  if (size == nullptr || size->getIntrinsicID() != llvm::Intrinsic::fabs || !size->getType()->isVectorTy())
    return false;
  values_[less.results[0]] = {
      b_.CreateNot(b_.CreateIntrinsic(real_->isFloatTy() ? llvm::Intrinsic::x86_avx512_fpclass_ps_512
                                                         : llvm::Intrinsic::x86_avx512_fpclass_pd_512,
                                      {}, {size->getArgOperand(0), b_.getInt32(kNanOrInfinite)}))};
  return true;
}

void CpuEmitter::EmitSparseSolve(const Instruction& solve) {
  const V numbers = NewLocal(b_, b_.getInt32Ty(), std::ssize(solve.arrays) + 5);
  std::vector<int64_t> known(solve.arrays.begin(), solve.arrays.end());
  for (const ir::Value constant : std::span(solve.operands).subspan(2))
    known.push_back(function_.IntOf(constant));
  known.push_back(function_.arrays[solve.arrays[4]].shared ? 1 : 0);
  for (size_t i = 0; i < known.size(); ++i)
    b_.CreateStore(b_.getInt32(known[i]), b_.CreateConstGEP1_64(b_.getInt32Ty(), numbers, i));
  const V tolerances = NewVariable(Splat(Get(solve.operands[0]).value));
  const V patiences = NewVariable(Splat(Get(solve.operands[1]).value));
  Call(
      "pullback_sparse_solve",
      {kernel_->getArg(1), numbers,
       b_.CreateZExt(b_.CreateBitCast(mask_, b_.getIntNTy(lanes_)), b_.getInt64Ty()), tolerances, patiences});
  values_[solve.results[0]] = {Read(patiences)};
}

void CpuEmitter::RunQueue() {
  if (may_have_queue_) Call("pullback_run_queue", {});
}

void CpuEmitter::ReportFaults() {
  if (!has_checks_) return;
  const V failed = b_.CreateNot(b_.CreateLoad(mask_->getType(), is_sound_));
  EmitIf(b_, Any(failed), true, [&] {
    Vs arguments = {b_.CreateZExt(b_.CreateBitCast(failed, b_.getIntNTy(lanes_)), b_.getInt64Ty())};
    // Copies, so that the locals themselves can stay in registers.
    llvm::Type* const type = Splat(b_.getInt32(0))->getType();
    for (const V local : {fault_site_, fault_value_})
      b_.CreateStore(b_.CreateLoad(type, local), arguments.emplace_back(NewLocal(b_, type)));
    arguments.insert(arguments.end(), {element_, b_.getInt64(lane_stride_)});
    Call("pullback_faults", arguments);
    return Vs{};
  });
  ForgetFaults();
}

}  // namespace pullback::codegen
