// Loads, stores and the stacks.

#include <algorithm>

#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Role;

}  // namespace

GpuEmitter::V GpuEmitter::ArrayPointer(int id) {
  return code_.on_chip.contains(id) ? Offset(on_chip_, code_.on_chip.at(id)) : GlobalPointer(id);
}

GpuEmitter::V GpuEmitter::GlobalPointer(int id) {
  const ir::Array& array = function_.arrays[id];
  const V own = array.shared ? Int(0) : b_.CreateMul(lane_, Int(runtime::NumberBytes(array, code_.dtype)));
  if (array.role == Role::kScratch) return b_.CreatePtrAdd(Offset(scratch_, code_.scratch.at(id)), own);
  const auto start = static_cast<unsigned>(runtime::kPlaces +
                                           2 * (std::ranges::find(code_.placed, id) - code_.placed.begin()));
  const V offset = b_.CreateAdd(b_.CreateAdd(kernel_->getArg(start), own),
                                array.shared ? Int(0) : b_.CreateMul(group_, kernel_->getArg(start + 1)));
  return blocks_.contains(array.role) ? b_.CreatePtrAdd(blocks_.at(array.role), offset)
                                      : b_.CreateIntToPtr(offset, global_);
}

// A thread moves the same numbers both ways, and for each member.
void GpuEmitter::MoveOnChip(bool inwards) {
  for (const auto& [id, offset] : code_.on_chip) {
    const ir::Array& array = function_.arrays[id];
    if (array.role == Role::kScratch || !(inwards || written_.contains(id))) continue;
    llvm::Type* const type = array.type == ir::Type::kInt ? b_.getInt32Ty() : real_;
    Share(code_.layouts[id].size, [&, id = id](V index) -> V {
      const V near = b_.CreateGEP(type, ArrayPointer(id), index);
      const V far = b_.CreateGEP(type, GlobalPointer(id), index);
      b_.CreateStore(b_.CreateLoad(type, inwards ? far : near), inwards ? near : far);
      return nullptr;
    });
  }
  if (inwards && on_chip_ != nullptr) Barrier();
}

// In numbers of one member.
GpuEmitter::V GpuEmitter::OffsetOf(int array, const ir::Values& indices) {
  V offset = Int(0);
  int64_t constant = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t stride = code_.layouts[array].strides[axis];
    if (function_.IsConstant(indices[axis])) {
      constant += function_.IntOf(indices[axis]) * stride;
    } else {
      offset =
          b_.CreateAdd(b_.CreateMul(Convert(Get(indices[axis]).value, b_.getInt64Ty()), Int(stride)), offset);
    }
  }
  return b_.CreateAdd(offset, Int(constant));
}

GpuEmitter::V GpuEmitter::Element(int id, V offset) {
  const ir::Array& array = function_.arrays[id];
  const int64_t bytes = runtime::NumberBytes(array, code_.dtype) * (array.shared ? 1 : code_.members);
  return b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), bytes), arrays_.at(id), offset);
}

void GpuEmitter::EmitAccess(const Instruction& access) {
  const int array = access.arrays[0];
  if (access.op == Op::kAccumulate && loop_ != nullptr && loop_->scattered.contains(array))
    return EmitScatter(array, access.indices(), Get(access.operands.back()).value);
  const V element = Element(array, OffsetOf(array, access.indices()));
  if (access.op == Op::kLoad) {
    llvm::LoadInst* const load =
        b_.CreateLoad(function_.arrays[array].type == ir::Type::kInt ? b_.getInt32Ty() : real_, element);
    const auto is_next_state = [&](int id) { return function_.arrays[id].role == Role::kNextState; };
    const bool changes =
        written_.contains(array) || code_.on_chip.contains(array) ||
        (function_.arrays[array].role == Role::kState && std::ranges::any_of(written_, is_next_state));
    values_[access.results[0]] = {changes ? load : Invariant(load)};
  } else if (run_ == kAdd || loop_->copies.contains(array)) {
    const V value = Get(access.operands.back()).value;
    b_.CreateStore(access.op == Op::kStore ? value : b_.CreateFAdd(b_.CreateLoad(real_, element), value),
                   element);
  }
}

// `from` is null for zeros.
void GpuEmitter::EmitCopy(int array, V to, V from) {
  Sweep(code_.layouts[array].size, [&](V index) {
    const auto at = [&](V pointer) {
      return b_.CreateGEP(llvm::ArrayType::get(real_, code_.members), pointer, index);
    };
    b_.CreateStore(
        from == nullptr ? llvm::ConstantFP::get(real_, 0) : static_cast<V>(b_.CreateLoad(real_, at(from))),
        at(to));
  });
}

// Each thread keeps its share of an array on its own stack.
void GpuEmitter::EmitWholeArray(const Instruction& instruction) {
  const int array = instruction.arrays[0];
  Await(ir::Effects(instruction));
  if (instruction.op == Op::kZero || instruction.op == Op::kCopy)
    return EmitCopy(array, arrays_.at(array),
                    instruction.op == Op::kZero ? nullptr : arrays_.at(instruction.arrays[1]));
  const int64_t size = code_.layouts[array].size;
  const V slots = b_.CreateUDiv(b_.CreateAdd(team_threads_, Int(size - 1)), team_threads_);
  const auto move = [&](V first) {
    const V place = NewVariable(first);
    Sweep(size, [&](V index) {
      const V slot = Slot(thread_stack_, Read(place));
      const V element = Element(array, index);
      const bool saves = instruction.op == Op::kSave;
      b_.CreateStore(b_.CreateLoad(real_, saves ? element : slot), saves ? slot : element);
      b_.CreateStore(b_.CreateAdd(Read(place), Int(1)), place);
    });
  };
  if (instruction.op == Op::kSave) return Reserve(thread_stack_, slots, move);
  When(Read(is_running_), false, [&] {
    b_.CreateStore(b_.CreateSub(Read(thread_stack_.top), slots), thread_stack_.top);
    move(Read(thread_stack_.top));
  });
}

GpuEmitter::V GpuEmitter::Slot(const Stack& stack, V place) {
  return b_.CreatePtrAdd(stack.base, b_.CreateMul(place, stack.stride));
}

void GpuEmitter::Reserve(const Stack& stack, V slots, llvm::function_ref<void(V first)> push) {
  const V first = Read(stack.top);
  const V end = b_.CreateAdd(first, slots);
  const V fits = b_.CreateICmpSLE(end, stack.depth);
  When(fits, false, [&] {
    push(first);
    b_.CreateStore(end, stack.top);
  });
  When(b_.CreateNot(fits), true, [&] { Cut(runtime::Fault::kStack); });
}

// Pops start the iterations of a backward loop, which run only while the stack is whole.
void GpuEmitter::EmitStack(std::span<const Instruction> run) {
  const Stack& stack = loop_ != nullptr || code_.runs_alone ? thread_stack_ : leader_stack_;
  const auto stored_type = [&](ir::Value value) { return TypeOf(value) == real_ ? real_ : b_.getInt64Ty(); };
  if (run[0].op == Op::kPush) {
    return Reserve(stack, Int(std::ssize(run)), [&](V place) {
      for (const Instruction& push : run) {
        b_.CreateStore(Convert(Get(push.operands[0]).value, stored_type(push.operands[0])),
                       Slot(stack, place));
        place = b_.CreateAdd(place, Int(1));
      }
    });
  }
  V top = Read(stack.top);
  for (const Instruction& pop : run) {
    top = b_.CreateSub(top, Int(1));
    const ir::Value value = pop.results[0];
    values_[value] = {Convert(b_.CreateLoad(stored_type(value), Slot(stack, top)), TypeOf(value))};
  }
  b_.CreateStore(top, stack.top);
}

}  // namespace pullback::codegen
