// Where a workgroup's threads wait for each other.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>

#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

constexpr uint32_t kGeneration = uint32_t{1} << 31;

}  // namespace

bool GpuEmitter::Touch::Clashes(const Touch& other) const {
  return array == other.array && (writes || other.writes) && !(is_own && other.is_own);
}

GpuEmitter::Touches GpuEmitter::TouchesOf(const ir::Effects& effects, const std::set<int>& own) {
  Touches touches;
  for (const int array : effects.reads) touches.insert({array, false, own.contains(array)});
  for (const int array : effects.writes) touches.insert({array, true, own.contains(array)});
  return touches;
}

// No barrier can pass before this block has come to it, so the bit is the same for all.
void GpuEmitter::StartBarriers() {
  if (!code_.in_one_block) generation_ = NewVariable(b_.CreateLoad(b_.getInt32Ty(), control_, true));
}

// Between blocks, each one's first thread adds to a counter, and their sum flips its highest bit. The blocks
// must all be resident, which a cooperative launch sees to.
void GpuEmitter::Barrier() {
  unsettled_ = {};
  is_opening_ = false;
  if (code_.runs_alone) return;
  const auto within_block = [&] {
    b_.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_sync, {}, {b_.getInt32(0)});
  };
  within_block();
  if (code_.in_one_block) return;
  const V others =
      b_.CreateSub(b_.CreateTrunc(Argument(runtime::kWorkgroupBlocks), b_.getInt32Ty()), b_.getInt32(1));
  When(b_.CreateIsNotNull(others), false, [&] {
    const V before = Read(generation_);
    b_.CreateStore(b_.CreateNot(before), generation_);
    When(b_.CreateIsNull(Special(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x)), false, [&] {
      Ptx("red.release.gpu.global.add.u32 [$0], $1;", b_.getVoidTy(),
          {control_, b_.CreateSelect(b_.CreateIsNull(rank_), b_.CreateSub(b_.getInt32(kGeneration), others),
                                     b_.getInt32(1))});
      EmitCountedLoop(
          b_, b_.getInt32(0), b_.getInt32(1),
          [&](V /*attempt*/) {
            return b_.CreateIsNotNeg(b_.CreateXor(
                before, Ptx("ld.acquire.gpu.global.u32 $0, [$1];", b_.getInt32Ty(), {control_})));
          },
          b_.getInt32(0));
    });
    within_block();
  });
}

// Comes before code that makes these touches, and waits for the workgroup if earlier code may clash with it.
void GpuEmitter::Await(const Touches& touches) {
  if (std::ranges::any_of(touches, [&](const Touch& touch) {
        return std::ranges::any_of(unsettled_, [&](const Touch& earlier) { return touch.Clashes(earlier); });
      }))
    Barrier();
  unsettled_.insert(touches.begin(), touches.end());
  if (is_opening_) opening_.insert(touches.begin(), touches.end());
}

void GpuEmitter::Settle() {
  if (!unsettled_.empty()) Barrier();
}

// A thread may start the next call while others end this one, unless the two parts clash. The first fault
// must be the earlier call's, so none may arise in the opening.
void GpuEmitter::SettleCall() {
  const auto across_calls = [&](Touch touch) {
    if (touch.array >= 0 && function_.arrays[touch.array].role == ir::Role::kNextState)
      touch.array = function_.arrays[touch.array].declared;
    return touch;
  };
  const auto holds_up = [&](const Touch& touch) {
    return std::ranges::any_of(
        unsettled_, [&](const Touch& last) { return across_calls(touch).Clashes(across_calls(last)); });
  };
  if (is_opening_ || !may_overlap_ || code_.counts_work || std::ranges::any_of(opening_, holds_up)) Settle();
}

}  // namespace pullback::codegen
