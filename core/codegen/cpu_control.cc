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
constexpr int64_t kMaxUnrolledSize = 800;
constexpr int64_t kWorkBetweenCharges = int64_t{1} << 16;

}  // namespace

// An address that all lanes share is sure to be valid only if one of them takes the branch.
bool CpuEmitter::NeedsNoBranch(const ir::Block& block) {
  const auto is_known = [&](ir::Value value) {
    return function_.IsConstant(value) || values_.contains(value);
  };
  return schedule::CostOf(block) < kCostOfABranch &&
         std::ranges::all_of(
             block.body,
             [&](const Instruction& inner) {
               return IsPure(inner.op) || inner.op == Op::kCheck ||
                      (inner.op == Op::kLoad && launch_ != nullptr && unit_.has_fma &&
                       std::ranges::all_of(inner.operands, is_known) &&
                       AddressOf(inner.arrays[0], inner.operands).is_contiguous);
             });
}

void CpuEmitter::EmitMaskedIf(const Instruction& branch, V condition) {
  const V outer = mask_;
  std::array<Vs, 2> yields;
  for (const int side : branch.backward ? std::array{1, 0} : std::array{0, 1}) {
    const ir::Block& block = branch.blocks[side];
    mask_ = Masked(side == 0 ? condition : b_.CreateNot(condition));
    const auto emit = [&] { return EmitYields(block, branch.results, true); };
    yields[side] = NeedsNoBranch(block) ? emit() : EmitIf(b_, Any(mask_), false, emit);
    mask_ = outer;
  }
  for (size_t i = 0; i < branch.results.size(); ++i)
    values_[branch.results[i]].value = b_.CreateSelect(Splat(condition), yields[0][i], yields[1][i]);
}

// Returns the fuel that is left.
CpuEmitter::V CpuEmitter::Charge(V work) {
  const V fuel = Register(offsetof(runtime::Registers, fuel));
  const V left = b_.CreateSub(b_.CreateLoad(b_.getInt64Ty(), fuel), work);
  b_.CreateStore(left, fuel);
  return left;
}

// Charges work, and returns the lanes that may go on, or whether any of those in `among` may.
CpuEmitter::V CpuEmitter::Refuel(V work, int site, V iteration, V among) {
  const V left = Charge(work);
  const V all = spans_members_ && among == nullptr ? Splat(b_.getTrue()) : b_.getTrue();
  return EmitIf(
      b_, b_.CreateIsNeg(left), true,
      [&] {
        ReportFaults();
        const V active = b_.CreateZExt(b_.CreateBitCast(mask_, b_.getIntNTy(lanes_)), b_.getInt64Ty());
        const V alive =
            Call("pullback_poll", {active, b_.getInt32(site), Convert(iteration, b_.getInt64Ty())},
                 b_.getInt64Ty());
        if (!spans_members_) return Vs{b_.CreateTrunc(alive, b_.getInt1Ty())};
        const V lanes = b_.CreateBitCast(b_.CreateTrunc(alive, b_.getIntNTy(lanes_)), mask_->getType());
        return Vs{among == nullptr ? lanes : Any(b_.CreateAnd(among, lanes))};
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
  // A short loop is charged all at once.
  const double most_work = function_.MostTrips(loop) * static_cast<double>(schedule::CostOf(body));
  const bool is_innermost = !Contains(body, Op::kLoop) && !Contains(body, Op::kParallel);
  const bool is_short =
      !may_break && !count->getType()->isVectorTy() && most_work <= kWorkBetweenCharges && is_innermost;
  const V outer = mask_;
  Vs carried;
  for (size_t i = 0; i < loop.operands.size(); ++i)
    carried.push_back(
        NewVariable(Splat(i == 0 ? llvm::ConstantInt::get(TypeOf(loop.results[0]), 0)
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
    if (is_short) Charge(b_.CreateMul(Convert(most, b_.getInt64Ty()), b_.getInt64(schedule::CostOf(body))));
    const V one = llvm::ConstantInt::get(most->getType(), 1);
    EmitCountedLoop(b_, llvm::ConstantInt::get(most->getType(), 0), most, [&](V done) {
      const V iteration = loop.backward ? b_.CreateSub(b_.CreateSub(most, one), done) : done;
      const auto within_count = [&](V index) { return b_.CreateICmpSLT(Splat(index), Splat(count)); };
      if (diverges) mask_ = b_.CreateAnd(Read(running), within_count(iteration));
      values_[body.parameters[0]] = {Convert(iteration, counter_type)};
      for (size_t i = 1; i < carried.size(); ++i) values_[body.parameters[i]] = {Read(carried[i])};
      const bool goes_on_together = !diverges || loop.backward || !(may_break || spans_members_);
      const auto refuel = [&] {
        return Refuel(b_.getInt64(schedule::CostOf(body)), loop.site, done,
                      goes_on_together ? outer : nullptr);
      };
      // LLVM would move the body's arithmetic past a branch at its end, and spill all that it loads.
      V alive = is_innermost && !is_short ? refuel() : nullptr;
      Emit(body);
      for (size_t i = 0; i < carried.size(); ++i) {
        const V next = Splat(
            Convert(i == 0 ? b_.CreateAdd(done, one) : Get(body.yields[i]).value, TypeOf(loop.results[i])));
        b_.CreateStore(diverges ? b_.CreateSelect(mask_, next, Read(carried[i])) : next, carried[i]);
      }
      if (is_short) return static_cast<V>(nullptr);
      if (!is_innermost) alive = refuel();
      const V goes_on = Get(body.yields[0]).value;
      if (goes_on_together) return b_.CreateAnd(alive, goes_on);
      const V left =
          b_.CreateAnd(Masked(goes_on), b_.CreateAnd(Splat(alive), within_count(b_.CreateAdd(done, one))));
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
    Charge(b_.getInt64(schedule::CostOf(body)));
    return;
  }
  const V extent = b_.getInt64(function_.IntOf(loop.operands[axis]));
  EmitCountedLoop(b_, b_.getInt64(0), extent, [&](V index) -> V {
    values_[body.parameters[axis]] = {Convert(index, b_.getInt32Ty())};
    EmitInOrder(loop, axis + 1, b_.CreateAdd(b_.CreateMul(element, extent), index));
    return nullptr;
  });
}

// Takes the batches of a row from `begin` to under `end`, and returns whether to go on. A batch at an end of
// the row is written by itself, so that its masks and wraps are constants.
CpuEmitter::V CpuEmitter::EmitRow(const Instruction& loop, V row, V begin, V end) {
  const Shape extents = function_.ExtentsOf(loop);
  V row_element = b_.getInt64(0);
  int64_t stride = 1;
  for (int axis = static_cast<int>(extents.size()) - 1; axis >= 0; stride *= extents[axis--]) {
    if (axis == launch_->lane_axis) {
      lane_stride_ = stride;
      continue;
    }
    const V index =
        axis == (launch_->lane_axis == 0 ? 1 : 0) ? row : b_.CreateURem(row, b_.getInt64(extents[axis]));
    row = b_.CreateUDiv(row, b_.getInt64(extents[axis]));
    for (const ir::Block& body : loop.blocks)
      values_[body.parameters[axis]] = {Convert(index, b_.getInt32Ty())};
    row_element = b_.CreateAdd(row_element, b_.CreateMul(index, b_.getInt64(stride)));
  }
  const int64_t width = launch_->width;
  const int64_t batches = DivideUp(width, lanes_);
  const int64_t cost = schedule::CostOf(block_);
  const bool is_long = batches > 1 && (batches * cost > kWorkBetweenCharges || Contains(block_, Op::kLoop));
  // Neighbouring batches then share their loads.
  const bool unrolls =
      launch_->reach && launch_->grain == batches && batches * SizeOf(loop.blocks.back()) <= kMaxUnrolledSize;
  const auto emit = [&](const ir::Block& body, int64_t from, int64_t to) {
    const auto emit_batch = [&](V batch) {
      const V first = b_.CreateNSWMul(batch, b_.getInt64(lanes_));
      const V indices = b_.CreateAdd(Splat(Convert(first, b_.getInt32Ty())), LaneNumbers());
      values_[body.parameters[launch_->lane_axis]] = {indices, first, true};
      mask_ =
          to * lanes_ > width ? b_.CreateICmpSLT(indices, Splat(b_.getInt32(width))) : Splat(b_.getTrue());
      element_ = b_.CreateAdd(row_element, b_.CreateMul(first, b_.getInt64(lane_stride_)));
      Walk(body, [&](const Instruction& inner) {
        for (const ir::Value result : inner.results) values_.erase(result);
      });
      Emit(body);
      ReportFaults();
      return is_long ? Refuel(b_.getInt64(cost), loop.site, b_.getInt64(0)) : nullptr;
    };
    const V low = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, begin, b_.getInt64(from));
    const V high = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, end, b_.getInt64(to));
    if (from >= to) return;
    EmitIf(b_, b_.CreateICmpSLT(low, high), false, [&] {
      if (to - from > 1 && !unrolls) return EmitCountedLoop(b_, low, high, emit_batch), Vs{};
      for (int64_t batch = from; batch < to; ++batch) emit_batch(b_.getInt64(batch));
      return Vs{};
    });
  };
  int64_t whole = width / lanes_;
  if (loop.blocks.size() > 1) {
    whole = (static_cast<int64_t>(schedule::InteriorOf(width, lanes_).high) + 1) / lanes_;
    emit(block_, 0, 1);
    emit(loop.blocks[1], 1, whole);
  } else {
    if (SizeOf(block_) > schedule::kMaxRepeatedSize) whole = batches;
    emit(block_, 0, whole);
  }
  for (int64_t batch = whole; batch < batches; ++batch) emit(block_, batch, batch + 1);
  mask_ = Splat(b_.getTrue());
  element_ = row_element;
  return Refuel(b_.getInt64(is_long ? 0 : batches * cost), loop.site, b_.getInt64(0));
}

llvm::Function* CpuEmitter::EmitParallel(const Instruction& loop, const schedule::Launch& launch) {
  launch_ = &launch;
  for (size_t i = 0; i < launch.sums.size(); ++i)
    sums_.push_back(NewVariable(llvm::Constant::getNullValue(CpuVector())));
  for (const int array : launch.chunks > 1 ? launch.scattered : std::vector<int>())
    reaches_[array] = {NewVariable(Splat(b_.getInt32(INT32_MAX))), NewVariable(Splat(b_.getInt32(0)))};
  const auto is_constant = [&](ir::Value index) { return function_.IsConstant(index); };
  Walk(block_, [&](const Instruction& inner) {
    if (inner.op == Op::kLoad && std::ranges::all_of(inner.operands, is_constant)) ++uniform_loads_;
  });
  const int64_t row_batches = DivideUp(launch.width, lanes_);
  const V in_row = b_.getInt64(row_batches);
  const V begin = launch.is_plain() ? static_cast<V>(b_.getInt64(0)) : kernel_->getArg(3);
  const V end = launch.is_plain() ? static_cast<V>(b_.getInt64(launch.batches)) : kernel_->getArg(4);
  const auto emit_row = [&](V row) {
    if (launch.grain == row_batches) return EmitRow(loop, row, b_.getInt64(0), in_row);
    const V before = b_.CreateMul(row, in_row);
    return EmitRow(loop, row, b_.CreateSub(begin, before), b_.CreateSub(end, before));
  };
  if (launch.is_sparse) {
    const V segments = b_.CreateLoad(b_.getPtrTy(), Register(offsetof(runtime::Registers, segments)));
    const V row_segments = b_.getInt32(DivideUp(launch.width, schedule::kSegment));
    const V each = b_.getInt64(schedule::kSegment / lanes_);
    EmitIf(b_, b_.CreateICmpSLT(begin, end), false, [&] {
      EmitCountedLoop(b_, begin, end, [&](V i) {
        const V segment = b_.CreateLoad(b_.getInt32Ty(), b_.CreateGEP(b_.getInt32Ty(), segments, i));
        const V first = b_.CreateMul(Convert(b_.CreateURem(segment, row_segments), b_.getInt64Ty()), each);
        return EmitRow(loop, Convert(b_.CreateUDiv(segment, row_segments), b_.getInt64Ty()), first,
                       b_.CreateAdd(first, each));
      });
      return Vs{};
    });
  } else if (launch.batches == row_batches) {
    emit_row(b_.getInt64(0));
  } else {
    const V last_row = b_.CreateUDiv(b_.CreateSub(end, b_.getInt64(1)), in_row);
    EmitCountedLoop(b_, b_.CreateUDiv(begin, in_row), b_.CreateAdd(last_row, b_.getInt64(1)), emit_row);
  }
  for (const Backlog& backlog : backlogs_) {
    const V count = Read(backlog.count);
    EmitIf(b_, b_.CreateIsNotNull(count), false, [&] {
      AddBacklog(backlog, count);
      return Vs{};
    });
  }
  for (const auto& [array, sums] : lane_sums_) AddLaneSums(array, sums);
  Vs results;
  for (const V sum : sums_) results.push_back(SumOfLanes(Convert(Read(sum), b_.getDoubleTy())));
  for (const auto& [array, reach] : reaches_) {
    for (const V offset :
         {b_.CreateIntMinReduce(Read(reach.first)), b_.CreateIntMaxReduce(Read(reach.second))})
      results.push_back(b_.CreateUIToFP(offset, b_.getDoubleTy()));
  }
  for (size_t i = 0; i < results.size(); ++i)
    b_.CreateStore(results[i], b_.CreateConstGEP1_64(b_.getDoubleTy(), kernel_->getArg(5), i));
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
  const runtime::Code::Loop& launch = unit_.code.launches[index];
  const ir::Values free = FreeValues(function_, loop);
  llvm::Function* const kernel =
      CpuEmitter(unit_, loop.blocks[0], free, launch.lanes).EmitParallel(loop, launch);
  const V sums = NewLocal(b_, b_.getDoubleTy(), std::ssize(launch.sums) + 1);
  ReportFaults();
  if (launch.is_plain()) {
    RunQueue();
    b_.CreateCall(kernel, {kernel_->getArg(0), kernel_->getArg(1), Capture(free), b_.getInt64(0),
                           b_.getInt64(launch.batches), sums});
  } else {
    Call("pullback_launch", {kernel_->getArg(1), Capture(free), b_.getInt32(index), kernel, sums});
  }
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
