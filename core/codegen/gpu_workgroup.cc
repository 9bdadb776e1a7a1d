// What a workgroup does together: parallel loops, and the serial code between them.

#include <algorithm>

#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int64_t kCostOfANumber = 16;

bool Any(const Instruction& instruction, bool (*holds)(Op)) {
  bool found = false;
  Walk(instruction, [&](const Instruction& inner) { found = found || holds(inner.op); });
  return found;
}

bool NeedsWorkgroup(const Instruction& instruction) {
  return Any(instruction, [](Op op) {
    return op == Op::kParallel || op == Op::kZero || op == Op::kCopy || op == Op::kSave || op == Op::kRestore;
  });
}

bool NeedsLeader(const Instruction& instruction) {
  return Any(instruction, [](Op op) { return op > Op::kLoad && op != Op::kIf; });
}

}  // namespace

// Runs `body` in the workgroup's first thread, and gives its values to all. The slots must be free.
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
  unsettled_.insert({kSlots, false});
  return values;
}

// One thread looks for faults, since the others may raise new ones before all have looked.
GpuEmitter::V GpuEmitter::WorkgroupGoesOn() {
  if (code_.runs_alone) return Read(is_running_);
  Settle();
  const V goes_on =
      ByLeader([&] { return Vs{b_.CreateAnd(Read(is_running_), b_.CreateIsNull(FirstSerial()))}; })[0];
  b_.CreateStore(b_.CreateAnd(goes_on, Read(is_running_)), is_running_);
  return goes_on;
}

void GpuEmitter::EmitInWorkgroup(const ir::Block& block) {
  absl::flat_hash_map<ir::Value, const Instruction*> last_use;
  for (const Instruction& instruction : block.body) {
    for (const ir::Value value : FreeValues(function_, instruction)) last_use[value] = &instruction;
  }
  const Instruction* const end = block.body.data() + block.body.size();
  for (const ir::Value value : block.yields) last_use[value] = end;
  const auto is_overwritten = [&](const Instruction& zero, const Instruction* next) {
    next = std::find_if(next, end, [](const Instruction& later) { return later.op != Op::kZero; });
    if (zero.op != Op::kZero || next == end || next->op != Op::kParallel ||
        !code_.loops[next_loop_].fixed_point.contains(zero.arrays[0]))
      return false;
    overwritten_.insert(zero.arrays[0]);
    return true;
  };
  for (const Instruction* at = block.body.data(); at != end; ++place_) {
    if (const Instruction* const next = std::find_if(at, end, NeedsWorkgroup); next != at) {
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
    } else if (!is_overwritten(instruction, at)) {
      EmitWholeArray(instruction);
    }
  }
}

// Code that only reads runs in every thread, which saves a barrier.
void GpuEmitter::EmitSerial(std::span<const Instruction> instructions, const ir::Values& wanted) {
  const bool by_leader = std::ranges::any_of(instructions, NeedsLeader);
  ir::Effects effects;
  for (const Instruction& instruction : instructions) effects.Add(instruction);
  if (by_leader && !wanted.empty()) effects.writes.insert(kSlots);
  Await(TouchesOf(effects));
  FindArrays(effects);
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

// Shares the indices under `count` among the workgroup. `body` may return a condition for going on.
void GpuEmitter::Share(int64_t count, llvm::function_ref<V(V)> body) {
  llvm::Type* const type = b_.getIntNTy(count < INT32_MAX - runtime::kMaxWorkgroupThreads ? 32 : 64);
  const V first = Convert(rank_, type);
  const V end = llvm::ConstantInt::get(type, count);
  When(b_.CreateICmpSLT(first, end), false, [&] {
    if (code_.runs_alone || count > code_.block_threads)
      return EmitCountedLoop(b_, first, end, body, Convert(workgroup_threads_, type));
    body(first);
  });
}

// Likewise, for a pass over an array's numbers.
void GpuEmitter::Sweep(int64_t count, llvm::function_ref<void(V)> body) {
  Share(count, [&](V index) -> V {
    body(index);
    return nullptr;
  });
  Charge(b_.CreateUDiv(Int(count * kCostOfANumber), workgroup_threads_));
}

void GpuEmitter::EmitParallel(const Instruction& parallel) {
  const runtime::GpuLoop& loop = code_.loops[next_loop_++];
  loop_ = &loop;
  ir::Effects effects(parallel);
  effects.reads.insert(kFaultRecords);
  if (loop.fixed_point.empty()) {
    Await(TouchesOf(effects, loop.pointwise));
    FindArrays(effects);
    EmitIterations(parallel);
  } else {
    ir::Effects measuring = effects;
    measuring.writes = {kFixedPointSums, kCopies};
    Await(TouchesOf(measuring, loop.copies.empty() ? loop.pointwise : std::set<int>()));
    FindArrays(effects);
    for (const auto& [array, offset] : loop.copies)
      EmitCopy(array, Offset(scratch_, offset), std::exchange(arrays_[array], Offset(scratch_, offset)));
    if (!loop.copies.empty()) Barrier();
    run_ = kMeasure;
    EmitIterations(parallel);
    run_ = kAdd;
    Barrier();
    FindArrays(effects);
    EmitIterations(parallel);
    Barrier();
    FindArrays(effects);
    unsettled_ = {{kFixedPointSums, true}};
    for (const auto& [array, sums] : loop.fixed_point) {
      Resolve(array, sums);
      unsettled_.insert({array, true, SweepsByElement(array)});
    }
    overwritten_.clear();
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
