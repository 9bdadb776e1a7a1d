// Loads, stores and the stacks.

#include <algorithm>
#include <numeric>

#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Role;

constexpr int64_t kMaxSweptComponents = 9;

llvm::Align AlignmentOf(llvm::Type* number, int width) {
  return llvm::Align(std::min<unsigned>(number->getScalarSizeInBits() / 8 * width, 16));
}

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

// The pointers are found again for each part of the code, so that they hold no registers in between.
void GpuEmitter::FindArrays(const ir::Effects& effects) {
  effects_ = effects;
  arrays_.clear();
  for (const std::set<int>* used : {&effects.reads, &effects.writes}) {
    for (const int array : *used) {
      if (array >= 0 && !arrays_.contains(array)) arrays_[array] = ArrayPointer(array);
    }
  }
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

// Its place among an element's components, if they lie side by side and it is a constant.
std::optional<int> GpuEmitter::LaneOf(int array, const ir::Values& indices) const {
  if (code_.layouts[array].pitch == 1) return std::nullopt;
  int64_t lane = 0;
  for (size_t axis = indices.size() - function_.arrays[array].component_axes; axis < indices.size(); ++axis) {
    if (!function_.IsConstant(indices[axis])) return std::nullopt;
    lane += function_.IntOf(indices[axis]) * code_.layouts[array].strides[axis];
  }
  return lane;
}

ir::Values GpuEmitter::LeadingOf(int array, const ir::Values& indices) const {
  return {indices.begin(), indices.end() - function_.arrays[array].component_axes};
}

GpuEmitter::V GpuEmitter::LoadVector(llvm::Type* number, V start, const Vector& vector) {
  return b_.CreateAlignedLoad(llvm::FixedVectorType::get(number, vector.width),
                              b_.CreateGEP(number, start, vector.offset), AlignmentOf(number, vector.width));
}

void GpuEmitter::StoreVector(V numbers, V start, const Vector& vector) {
  llvm::Type* const number = numbers->getType()->getScalarType();
  b_.CreateAlignedStore(numbers, b_.CreateGEP(number, start, vector.offset),
                        AlignmentOf(number, vector.width));
}

void GpuEmitter::EmitAccess(const Instruction& access, Backlog& backlog) {
  const int array = access.arrays[0];
  const ir::Values indices = access.indices();
  if (access.op == Op::kAccumulate && loop_ != nullptr && loop_->scattered.contains(array))
    return AddTerm(array, indices, Get(access.operands.back()).value, backlog);
  if (access.op != Op::kLoad && run_ == kMeasure && !loop_->copies.contains(array)) return;
  const auto is_next_state = [&](int id) { return function_.arrays[id].role == Role::kNextState; };
  const bool changes =
      written_.contains(array) || code_.on_chip.contains(array) ||
      (function_.arrays[array].role == Role::kState && std::ranges::any_of(written_, is_next_state));
  const auto loaded = [&](V load) { return changes ? load : Invariant(llvm::cast<llvm::LoadInst>(load)); };
  const std::optional<int> lane = LaneOf(array, indices);
  const auto width = static_cast<int>(code_.layouts[array].pitch);
  if (lane && !effects_.writes.contains(array)) {
    const ir::Values leading = LeadingOf(array, indices);
    V& vector = backlog.loaded[{array, leading}];
    if (vector == nullptr)
      vector = loaded(LoadVector(real_, arrays_.at(array), {OffsetOf(array, leading), width}));
    values_[access.results[0]] = {b_.CreateExtractElement(vector, *lane)};
    return;
  }
  // LLVM joins the accesses to neighbours, if it knows how they are aligned.
  llvm::Type* const type = function_.arrays[array].type == ir::Type::kInt ? b_.getInt32Ty() : real_;
  const llvm::Align alignment = AlignmentOf(type, lane ? std::gcd(*lane, width) : 1);
  const V element = Element(array, OffsetOf(array, indices));
  if (access.op == Op::kLoad) {
    values_[access.results[0]] = {loaded(b_.CreateAlignedLoad(type, element, alignment))};
    return;
  }
  V value = Get(access.operands.back()).value;
  if (access.op == Op::kAccumulate)
    value = b_.CreateFAdd(b_.CreateAlignedLoad(type, element, alignment), value);
  b_.CreateAlignedStore(value, element, alignment);
}

bool GpuEmitter::SweepsByElement(int array) const {
  const schedule::Layout& layout = code_.layouts[array];
  return !code_.runs_alone && layout.count > 1 && layout.components > 0 &&
         layout.components <= kMaxSweptComponents;
}

// Gives `body` an element's numbers at a time, in the thread that a loop over the elements has for it. If
// they are too many, it gives one number at a time.
void GpuEmitter::SweepVectors(int array, llvm::function_ref<void(const std::vector<Vector>&)> body) {
  const schedule::Layout& layout = code_.layouts[array];
  if (!SweepsByElement(array))
    return Sweep(layout.size, [&](V index) {
      body({{b_.CreateMul(Convert(index, b_.getInt64Ty()), Int(code_.members)), 1}});
    });
  const Shape& shape = function_.arrays[array].shape;
  const auto leading = std::span(shape).first(shape.size() - function_.arrays[array].component_axes);
  const int64_t count = ElementCount(leading);
  Sweep(count, [&](V index) {
    const auto constant = [&](int64_t number) { return llvm::ConstantInt::get(index->getType(), number); };
    const int64_t padding = (layout.count - count) / (count / leading.back());
    const V rows = Convert(b_.CreateUDiv(index, constant(leading.back())), b_.getInt64Ty());
    const V first = b_.CreateMul(
        b_.CreateAdd(Convert(index, b_.getInt64Ty()), b_.CreateMul(rows, Int(padding))), Int(layout.pitch));
    std::vector<Vector> vectors;
    for (int64_t component = 0; component < layout.components; component += layout.pitch)
      vectors.push_back({b_.CreateAdd(first, Int(component * layout.plane)), static_cast<int>(layout.pitch)});
    body(vectors);
  });
}

// `from` is null for zeros.
void GpuEmitter::EmitCopy(int array, V to, V from) {
  SweepVectors(array, [&](const std::vector<Vector>& vectors) {
    Vs numbers;
    for (const Vector& vector : vectors)
      numbers.push_back(from == nullptr
                            ? llvm::Constant::getNullValue(llvm::FixedVectorType::get(real_, vector.width))
                            : LoadVector(real_, from, vector));
    for (size_t i = 0; i < vectors.size(); ++i) StoreVector(numbers[i], to, vectors[i]);
  });
}

// Each thread keeps its share of an array on its own stack.
void GpuEmitter::EmitWholeArray(const Instruction& instruction) {
  const int array = instruction.arrays[0];
  const ir::Effects effects(instruction);
  const bool copies = instruction.op == Op::kZero || instruction.op == Op::kCopy;
  Await(TouchesOf(effects, copies && SweepsByElement(array)
                               ? std::set(instruction.arrays.begin(), instruction.arrays.end())
                               : std::set<int>()));
  FindArrays(effects);
  if (copies)
    return EmitCopy(array, arrays_.at(array),
                    instruction.op == Op::kZero ? nullptr : arrays_.at(instruction.arrays[1]));
  const int64_t size = code_.layouts[array].size;
  const V slots = b_.CreateUDiv(b_.CreateAdd(workgroup_threads_, Int(size - 1)), workgroup_threads_);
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
