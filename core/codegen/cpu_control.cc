// Branches, loops, and the blocks that become kernels of their own.

#include <algorithm>

#include "core/codegen/cpu_emitter.h"
#include "core/exec/sizes.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

// A block that costs less runs under its mask even if that is empty, since a test would cost as much.
constexpr int64_t kCostOfABranch = 32;

}  // namespace

void CpuEmitter::EmitMaskedIf(const Instruction& branch, V condition) {
  const V outer = mask_;
  std::array<Vs, 2> yields;
  for (const int side : branch.backward ? std::array{1, 0} : std::array{0, 1}) {
    const ir::Block& block = branch.blocks[side];
    mask_ = Masked(side == 0 ? condition : b_.CreateNot(condition));
    // An address that all lanes share is sure to be valid only if one of them takes the branch.
    bool is_cheap = schedule::CostOf(block) < kCostOfABranch;
    Walk(block, [&](const Instruction& inner) {
      is_cheap = is_cheap && (IsPure(inner.op) || inner.op == Op::kCheck);
    });
    const auto emit = [&] { return EmitYields(block, branch.results, true); };
    yields[side] = is_cheap ? emit() : EmitIf(b_, Any(mask_), false, emit);
    mask_ = outer;
  }
  for (size_t i = 0; i < branch.results.size(); ++i)
    values_[branch.results[i]].value = b_.CreateSelect(condition, yields[0][i], yields[1][i]);
}

// Charges an iteration's work, and returns the lanes that may go on.
CpuEmitter::V CpuEmitter::Refuel(const ir::Block& body, int site, V iteration) {
  const V fuel = Register(offsetof(runtime::Registers, fuel));
  const V left = b_.CreateSub(b_.CreateLoad(b_.getInt64Ty(), fuel), b_.getInt64(schedule::CostOf(body)));
  b_.CreateStore(left, fuel);
  const V all = spans_members_ ? Spread(b_.getTrue()) : b_.getTrue();
  return EmitIf(
      b_, b_.CreateIsNeg(left), true,
      [&] {
        ReportFaults();
        const V active = b_.CreateZExt(b_.CreateBitCast(mask_, b_.getIntNTy(lanes_)), b_.getInt64Ty());
        const V alive =
            Call("pullback_poll", {active, b_.getInt32(site), Convert(iteration, b_.getInt64Ty())},
                 b_.getInt64Ty());
        return Vs{b_.CreateBitCast(b_.CreateTrunc(alive, b_.getIntNTy(spans_members_ ? lanes_ : 1)),
                                   all->getType())};
      },
      std::array{all})[0];
}

// The lanes share the iteration's number, also backwards, where each joins when its own count is reached. So
// the iterations that push and those that pop match.
void CpuEmitter::EmitLoop(const Instruction& loop) {
  const ir::Block& body = loop.blocks[0];
  llvm::Type* const counter_type = TypeOf(body.parameters[0]);
  const V count =
      Convert(Get(loop.operands[0]).value,
              counter_type->isIntegerTy(64) || TypeOf(loop.operands[0])->isIntegerTy(64) ? b_.getInt64Ty()
                                                                                         : counter_type);
  const bool may_break = !function_.Is(body.yields[0], 1);
  const bool diverges = lanes_ > 1 && (may_break || count->getType()->isVectorTy());
  const V outer = mask_;
  Vs carried;
  for (size_t i = 0; i < loop.operands.size(); ++i)
    carried.push_back(
        NewVariable(Spread(i == 0 ? llvm::ConstantInt::get(TypeOf(loop.results[0]), 0)
                                  : Convert(Get(loop.operands[i]).value, TypeOf(loop.results[i])))));
  const V running = NewVariable(outer);
  const V zero = llvm::Constant::getNullValue(count->getType());
  const V most = count->getType()->isVectorTy()
                     ? b_.CreateIntMaxReduce(b_.CreateSelect(outer, count, zero), true)
                     : count;
  V starts = b_.CreateICmpSGT(most, llvm::ConstantInt::get(most->getType(), 0));
  // After a failure the stack is not whole.
  if (loop.backward)
    starts = b_.CreateAnd(starts, b_.CreateIsNotNull(b_.CreateLoad(
                                      b_.getInt64Ty(), Register(offsetof(runtime::Registers, alive)))));
  EmitIf(b_, starts, false, [&] {
    const V one = llvm::ConstantInt::get(most->getType(), 1);
    EmitCountedLoop(b_, llvm::ConstantInt::get(most->getType(), 0), most, [&](V done) {
      const V iteration = loop.backward ? b_.CreateSub(b_.CreateSub(most, one), done) : done;
      const auto within_count = [&](V index) { return b_.CreateICmpSLT(Spread(index), Spread(count)); };
      if (diverges) mask_ = b_.CreateAnd(Read(running), within_count(iteration));
      values_[body.parameters[0]] = {Convert(iteration, counter_type)};
      for (size_t i = 1; i < carried.size(); ++i) values_[body.parameters[i]] = {Read(carried[i])};
      Emit(body);
      for (size_t i = 0; i < carried.size(); ++i) {
        const V next = Spread(
            Convert(i == 0 ? b_.CreateAdd(done, one) : Get(body.yields[i]).value, TypeOf(loop.results[i])));
        b_.CreateStore(diverges ? b_.CreateSelect(mask_, next, Read(carried[i])) : next, carried[i]);
      }
      const V alive = Refuel(body, loop.site, done);
      const V goes_on = Get(body.yields[0]).value;
      if (!diverges || loop.backward)
        return b_.CreateAnd(spans_members_ ? Any(b_.CreateAnd(outer, alive)) : alive, goes_on);
      const V left =
          b_.CreateAnd(Masked(goes_on), b_.CreateAnd(Spread(alive), within_count(b_.CreateAdd(done, one))));
      b_.CreateStore(left, running);
      return Any(left);
    });
    return Vs{};
  });
  mask_ = outer;
  for (size_t i = 0; i < carried.size(); ++i) values_[loop.results[i]] = {Read(carried[i])};
}

// For a scene so small that the lanes span members.
void CpuEmitter::EmitInOrder(const Instruction& loop, size_t axis, V element) {
  const ir::Block& body = loop.blocks[0];
  if (axis == body.parameters.size()) {
    const V outer = std::exchange(element_, element);
    Emit(body);
    ReportFaults();
    element_ = outer;
    const V fuel = Register(offsetof(runtime::Registers, fuel));
    b_.CreateStore(b_.CreateSub(b_.CreateLoad(b_.getInt64Ty(), fuel), b_.getInt64(schedule::CostOf(body))),
                   fuel);
    return;
  }
  const V extent = b_.getInt64(function_.IntOf(loop.operands[axis]));
  EmitCountedLoop(b_, b_.getInt64(0), extent, [&](V index) -> V {
    values_[body.parameters[axis]] = {Convert(index, b_.getInt32Ty())};
    EmitInOrder(loop, axis + 1, b_.CreateAdd(b_.CreateMul(element, extent), index));
    return nullptr;
  });
}

// Takes the batches of a row from `begin` to under `end`, if any, and returns whether to go on.
CpuEmitter::V CpuEmitter::EmitBatches(const Instruction& loop, const ir::Block& body, V row, V begin, V end) {
  const Shape extents = function_.ExtentsOf(loop);
  V row_element = b_.getInt64(0);
  int64_t stride = 1;
  for (int axis = static_cast<int>(extents.size()) - 1; axis >= 0; stride *= extents[axis--]) {
    if (axis == launch_->lane_axis) {
      lane_stride_ = stride;
      continue;
    }
    const V index = b_.CreateURem(row, b_.getInt64(extents[axis]));
    row = b_.CreateUDiv(row, b_.getInt64(extents[axis]));
    values_[body.parameters[axis]] = {Convert(index, b_.getInt32Ty())};
    row_element = b_.CreateAdd(row_element, b_.CreateMul(index, b_.getInt64(stride)));
  }
  const int64_t width = extents[launch_->lane_axis];
  const bool has_tail = width % lanes_ != 0 && &body == loop.blocks.data();
  return EmitIf(
      b_, b_.CreateICmpSLT(begin, end), false,
      [&] {
        V alive = nullptr;
        EmitCountedLoop(b_, begin, end, [&](V batch) {
          const V first = b_.CreateNSWMul(batch, b_.getInt64(lanes_));
          const V indices = b_.CreateAdd(Spread(Convert(first, b_.getInt32Ty())), LaneNumbers());
          values_[body.parameters[launch_->lane_axis]] = {indices, first, true};
          mask_ = has_tail ? b_.CreateICmpSLT(indices, Spread(b_.getInt32(width))) : Spread(b_.getTrue());
          element_ = b_.CreateAdd(row_element, b_.CreateMul(first, b_.getInt64(lane_stride_)));
          Emit(body);
          ReportFaults();
          return alive = Refuel(body, loop.site, b_.getInt64(0));
        });
        return Vs{alive};
      },
      std::array<V, 1>{b_.getTrue()})[0];
}

llvm::Function* CpuEmitter::EmitParallel(const Instruction& loop, const schedule::Launch& launch) {
  launch_ = &launch;
  const V zeros = Spread(llvm::ConstantFP::get(real_, 0));
  for (size_t i = 0; i < launch.sums.size(); ++i)
    b_.CreateStore(zeros, sums_.emplace_back(NewLocal(b_, zeros->getType())));
  const int64_t width = function_.IntOf(loop.operands[launch.lane_axis]);
  const V in_row = b_.getInt64(DivideUp(width, lanes_));
  const V begin = kernel_->getArg(3);
  const V end = kernel_->getArg(4);
  const V last_row = b_.CreateUDiv(b_.CreateSub(end, b_.getInt64(1)), in_row);
  EmitCountedLoop(b_, b_.CreateUDiv(begin, in_row), b_.CreateAdd(last_row, b_.getInt64(1)), [&](V row) {
    const V before = b_.CreateMul(row, in_row);
    const auto emit = [&](const ir::Block& body, V from, V to) {
      return EmitBatches(loop, body, row,
                         b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, b_.CreateSub(begin, before), from),
                         b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateSub(end, before), to));
    };
    if (loop.blocks.size() == 1) return emit(block_, b_.getInt64(0), in_row);
    // The row's start and then its interior, and in a second round its end, so that each body is written
    // once.
    const V interior_end =
        b_.getInt64((static_cast<int64_t>(schedule::InteriorOf(width, lanes_).high) + 1) / lanes_);
    V alive = nullptr;
    EmitCountedLoop(b_, b_.getInt64(0), b_.getInt64(2), [&](V round) {
      const V is_first = b_.CreateIsNull(round);
      alive = emit(block_, b_.CreateSelect(is_first, round, interior_end),
                   b_.CreateSelect(is_first, b_.getInt64(1), in_row));
      return alive = b_.CreateAnd(
                 alive, emit(loop.blocks[1], b_.getInt64(1), b_.CreateSelect(is_first, interior_end, round)));
    });
    return alive;
  });
  for (size_t i = 0; i < sums_.size(); ++i) {
    b_.CreateStore(SumOfLanes(Convert(b_.CreateLoad(zeros->getType(), sums_[i]), b_.getDoubleTy())),
                   b_.CreateConstGEP1_64(b_.getDoubleTy(), kernel_->getArg(5), i));
  }
  b_.CreateRetVoid();
  return kernel_;
}

CpuEmitter::V CpuEmitter::Capture(const ir::Values& free) {
  const V slots = NewLocal(b_, b_.getInt64Ty(), std::ssize(free) + 1);
  for (size_t i = 0; i < free.size(); ++i)
    b_.CreateStore(Convert(Get(free[i]).value, SlotType(free[i])),
                   b_.CreateConstGEP1_64(b_.getInt64Ty(), slots, i));
  return slots;
}

void CpuEmitter::EmitLaunch(const Instruction& loop) {
  const int index = unit_.launches++;
  const schedule::Launch& launch = unit_.code.launches[index];
  const ir::Values free = FreeValues(function_, loop);
  const V kernel = CpuEmitter(unit_, loop.blocks[0], free, unit_.code.lanes).EmitParallel(loop, launch);
  const V sums = NewLocal(b_, b_.getDoubleTy(), std::ssize(launch.sums) + 1);
  ReportFaults();
  Call("pullback_launch", {kernel_->getArg(1), Capture(free), b_.getInt32(index), kernel, sums});
  for (const auto& [element, number] : launch.sums) {
    const V sum = Convert(
        b_.CreateLoad(b_.getDoubleTy(), b_.CreateConstGEP1_64(b_.getDoubleTy(), sums, number)), real_);
    // Its indices are sure to be valid only if an iteration has added to it.
    EmitIf(b_, b_.CreateFCmpUNE(sum, llvm::ConstantFP::get(real_, 0)), false, [&, &element = element] {
      const Address address = AddressOf(element.first, element.second);
      Store(address, b_.CreateFAdd(Load(address, false), sum));
      return Vs{};
    });
  }
}

}  // namespace pullback::codegen
