// What a team does together: barriers, parallel loops, and the serial code between them.

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>

#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int64_t kCostOfANumber = 16;
constexpr uint32_t kGeneration = uint32_t{1} << 31;

bool Any(const Instruction& instruction, bool (*holds)(Op)) {
  bool found = false;
  Walk(instruction, [&](const Instruction& inner) { found = found || holds(inner.op); });
  return found;
}

bool NeedsTeam(const Instruction& instruction) {
  return Any(instruction, [](Op op) {
    return op == Op::kParallel || op == Op::kZero || op == Op::kCopy || op == Op::kSave || op == Op::kRestore;
  });
}

bool NeedsLeader(const Instruction& instruction) {
  return Any(instruction, [](Op op) { return op > Op::kLoad && op != Op::kIf; });
}

}  // namespace

// Between blocks, each one's first thread adds to a counter, and their sum flips its highest bit. The blocks
// must all be resident, which a cooperative launch sees to.
void GpuEmitter::Barrier() {
  unsettled_ = {};
  if (code_.runs_alone) return;
  const auto within_block = [&] {
    b_.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_sync, {}, {b_.getInt32(0)});
  };
  within_block();
  if (code_.in_one_block) return;
  const V others =
      b_.CreateSub(b_.CreateTrunc(Argument(runtime::kTeamBlocks), b_.getInt32Ty()), b_.getInt32(1));
  When(b_.CreateIsNotNull(others), false, [&] {
    const Vs arguments = {
        control_, b_.CreateSelect(b_.CreateIsNull(rank_), b_.CreateSub(b_.getInt32(kGeneration), others),
                                  b_.getInt32(1))};
    llvm::Function* const meet = Routine("meet", arguments, [&](const Vs& x) {
      // LLVM has only the slower fence, which is sequentially consistent.
      const auto fence = [&] {
        b_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(b_.getVoidTy(), false),
                                           "fence.acq_rel.gpu;", "~{memory}", true));
      };
      fence();
      const V before =
          b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, x[0], x[1], {}, llvm::AtomicOrdering::Monotonic);
      EmitCountedLoop(b_, Int(0), Int(INT64_MAX), [&](V /*attempt*/) {
        return b_.CreateIsNotNeg(b_.CreateXor(before, b_.CreateLoad(b_.getInt32Ty(), x[0], true)));
      });
      fence();
    });
    When(b_.CreateIsNull(Special(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x)), false,
         [&] { b_.CreateCall(meet, arguments); });
    within_block();
  });
}

// Comes before code with these effects, and waits for the team if earlier code may clash with it.
void GpuEmitter::Await(const ir::Effects& effects) {
  if (std::ranges::any_of(unsettled_.writes, [&](int array) { return effects.Touches(array); }) ||
      std::ranges::any_of(unsettled_.reads, [&](int array) { return effects.writes.contains(array); }))
    Barrier();
  unsettled_.reads.insert(effects.reads.begin(), effects.reads.end());
  unsettled_.writes.insert(effects.writes.begin(), effects.writes.end());
  // The pointers are found again, so that they hold no registers in between.
  arrays_.clear();
  for (const std::set<int>* used : {&effects.reads, &effects.writes}) {
    for (const int array : *used) {
      if (array >= 0 && !arrays_.contains(array)) arrays_[array] = ArrayPointer(array);
    }
  }
}

void GpuEmitter::Settle() {
  if (!unsettled_.reads.empty() || !unsettled_.writes.empty()) Barrier();
}

// Runs `body` in the team's first thread, and gives its values to all. The slots must be free.
GpuEmitter::Vs GpuEmitter::ByLeader(llvm::function_ref<Vs()> body) {
  if (code_.runs_alone) return body();
  Vs values;
  const auto slot = [&](size_t i) {
    return Offset(control_, runtime::GpuCode::kSlots + 8 * static_cast<int64_t>(i));
  };
  When(b_.CreateIsNull(rank_), false, [&] {
    values = body();
    for (size_t i = 0; i < values.size(); ++i) b_.CreateStore(values[i], slot(i));
  });
  if (values.empty()) return values;
  Barrier();
  for (size_t i = 0; i < values.size(); ++i) values[i] = b_.CreateLoad(values[i]->getType(), slot(i));
  unsettled_.reads.insert(kSlots);
  return values;
}

// One thread looks for faults, since the others may raise new ones before all have looked.
GpuEmitter::V GpuEmitter::TeamGoesOn() {
  if (code_.runs_alone) return Read(is_running_);
  Settle();
  const V goes_on =
      ByLeader([&] { return Vs{b_.CreateAnd(Read(is_running_), b_.CreateIsNull(FirstSerial()))}; })[0];
  b_.CreateStore(b_.CreateAnd(goes_on, Read(is_running_)), is_running_);
  return goes_on;
}

void GpuEmitter::EmitInTeam(const ir::Block& block) {
  absl::flat_hash_map<ir::Value, const Instruction*> last_use;
  for (const Instruction& instruction : block.body) {
    for (const ir::Value value : FreeValues(function_, instruction)) last_use[value] = &instruction;
  }
  const Instruction* const end = block.body.data() + block.body.size();
  for (const ir::Value value : block.yields) last_use[value] = end;
  for (const Instruction* at = block.body.data(); at != end; ++place_) {
    if (const Instruction* const next = std::find_if(at, end, NeedsTeam); next != at) {
      ir::Values wanted;
      for (const Instruction& instruction : std::span(at, next)) {
        std::ranges::copy_if(instruction.results, std::back_inserter(wanted), [&](ir::Value value) {
          return last_use.contains(value) && last_use[value] >= next;
        });
      }
      EmitSerial({std::exchange(at, next), next}, wanted);
      continue;
    }
    const Instruction& instruction = *at++;
    if (instruction.op == Op::kIf) {
      Settle();
      EmitUniformIf(instruction, Get(instruction.operands[0]).value);
    } else if (instruction.op == Op::kLoop) {
      EmitLoop(instruction, true);
    } else if (instruction.op == Op::kParallel) {
      EmitParallel(instruction);
    } else {
      EmitWholeArray(instruction);
    }
  }
  Settle();
}

// Code that only reads runs in every thread, which saves a barrier.
void GpuEmitter::EmitSerial(std::span<const Instruction> instructions, const ir::Values& wanted) {
  const bool by_leader = std::ranges::any_of(instructions, NeedsLeader);
  ir::Effects effects;
  for (const Instruction& instruction : instructions) effects.Add(instruction);
  if (by_leader && !wanted.empty()) effects.writes.insert(kSlots);
  Await(effects);
  const auto emit = [&] {
    in_thread_ = true;
    EmitInThread(instructions);
    in_thread_ = false;
    ReportFaults();
    Vs values;
    for (const ir::Value value : wanted) values.push_back(Get(value).value);
    return values;
  };
  const Vs values = by_leader ? ByLeader(emit) : emit();
  for (size_t i = 0; i < wanted.size(); ++i) values_[wanted[i]] = {values[i]};
}

// Shares the indices under `count` among the team. `body` may return a condition for going on.
void GpuEmitter::Share(int64_t count, llvm::function_ref<V(V)> body) {
  llvm::Type* const type = b_.getIntNTy(count < INT32_MAX - runtime::kMaxTeamThreads ? 32 : 64);
  const V first = Convert(rank_, type);
  const V end = llvm::ConstantInt::get(type, count);
  When(b_.CreateICmpSLT(first, end), false, [&] {
    if (code_.runs_alone || count > code_.block_threads)
      return EmitCountedLoop(b_, first, end, body, Convert(team_threads_, type));
    body(first);
  });
}

// Likewise, for a pass over an array's numbers.
void GpuEmitter::Sweep(int64_t count, llvm::function_ref<void(V)> body) {
  Share(count, [&](V index) -> V {
    body(index);
    return nullptr;
  });
  Charge(b_.CreateUDiv(Int(count * kCostOfANumber), team_threads_));
}

void GpuEmitter::EmitParallel(const Instruction& parallel) {
  const runtime::GpuLoop& loop = code_.loops[next_loop_++];
  loop_ = &loop;
  ir::Effects effects(parallel);
  effects.reads.insert(kFaultRecords);
  if (!loop.fixed_point.empty()) effects.writes.insert({kFixedPointSums, kCopies});
  Await(effects);
  if (!loop.fixed_point.empty()) {
    const std::map<int, V> own = arrays_;
    for (const auto& [array, offset] : loop.copies)
      EmitCopy(array, arrays_[array] = Offset(scratch_, offset), own.at(array));
    if (!loop.copies.empty()) Barrier();
    run_ = kMeasure;
    EmitIterations(parallel);
    run_ = kAdd;
    arrays_ = own;
    Barrier();
  }
  EmitIterations(parallel);
  if (!loop.fixed_point.empty()) {
    Barrier();
    unsettled_.writes = {kFixedPointSums};
    for (const auto& [array, sums] : loop.fixed_point) {
      Resolve(array, sums);
      unsettled_.writes.insert(array);
    }
  }
  loop_ = nullptr;
}

void GpuEmitter::EmitIterations(const Instruction& parallel) {
  const Shape extents = function_.ExtentsOf(parallel);
  const ir::Block& body = parallel.blocks[0];
  StartSums();
  in_thread_ = true;
  Share(ElementCount(extents), [&](V index) {
    element_ = Convert(index, b_.getInt64Ty());
    for (size_t axis = extents.size(); axis-- > 0;) {
      const V extent = llvm::ConstantInt::get(index->getType(), extents[axis]);
      values_[body.parameters[axis]] = {
          Convert(axis == 0 ? index : b_.CreateURem(index, extent), b_.getInt32Ty())};
      index = b_.CreateUDiv(index, extent);
    }
    Emit(body);
    ReportFaults();
    Charge(Int(schedule::CostOf(body)));
    return Read(is_running_);
  });
  in_thread_ = false;
  element_ = Int(-1);
  ReportEarlyEnd(parallel.site, Int(0));
  FinishSums(ElementCount(extents));
}

}  // namespace pullback::codegen
