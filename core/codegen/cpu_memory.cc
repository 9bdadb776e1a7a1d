// Loads, stores and the stack.

#include <algorithm>
#include <map>

#include "core/codegen/cpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

bool IsAllTrue(llvm::Value* mask) {
  auto* const constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant != nullptr && constant->isAllOnesValue();
}

llvm::Align AlignmentOf(llvm::Type* type) { return llvm::Align(type->getScalarSizeInBits() / 8); }

}  // namespace

const schedule::Layout& CpuEmitter::LayoutOf(int array) const {
  return launch_ != nullptr && launch_->interleaved.contains(array) ? launch_->interleaved.at(array)
                                                                    : unit_.code.layouts[array];
}

CpuEmitter::V CpuEmitter::ArrayPointer(int array) {
  V& pointer = arrays_[array];
  if (pointer == nullptr) {
    llvm::IRBuilder<> start(&kernel_->getEntryBlock(), kernel_->getEntryBlock().begin());
    pointer =
        start.CreateLoad(b_.getPtrTy(), start.CreateConstGEP1_64(b_.getPtrTy(), kernel_->getArg(1), array));
  }
  return pointer;
}

// Where lanes span members, the members' copies of an element lie side by side.
CpuEmitter::Address CpuEmitter::AddressOf(int array, const ir::Values& indices) {
  const bool by_member = spans_members_ && !function_.arrays[array].shared;
  Address address{function_.arrays[array].type == ir::Type::kInt ? b_.getInt32Ty() : real_};
  V shared = b_.getInt64(0);
  int64_t constant = 0;
  std::vector<std::pair<Lanes, int64_t>> varying;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const int64_t stride = LayoutOf(array).strides[axis] * (by_member ? lanes_ : 1);
    const Lanes index = Get(indices[axis]);
    if (function_.IsConstant(indices[axis])) {
      constant += function_.IntOf(indices[axis]) * stride;
    } else if (index.value->getType()->isVectorTy()) {
      varying.emplace_back(index, stride);
    } else {
      shared = b_.CreateAdd(b_.CreateMul(Convert(index.value, b_.getInt64Ty()), b_.getInt64(stride)), shared);
    }
  }
  const bool may_count = varying.size() == 1 && varying[0].second == 1 && varying[0].first.may_count;
  address.is_contiguous = by_member && varying.empty();
  if (may_count && varying[0].first.first != nullptr) {
    shared = b_.CreateAdd(Convert(varying[0].first.first, b_.getInt64Ty()), shared);
    address.is_contiguous = true;
  } else if (!varying.empty()) {
    address.may_be_contiguous = may_count;
    address.offsets = by_member ? LaneNumbers() : Spread(b_.getInt32(0));
    for (const auto& [index, stride] : varying)
      address.offsets = b_.CreateAdd(
          b_.CreateMul(Convert(index.value, b_.getInt32Ty()), Spread(b_.getInt32(stride))), address.offsets);
  }
  address.base =
      b_.CreateGEP(address.type, b_.CreateConstGEP1_64(address.type, ArrayPointer(array), constant), shared);
  return address;
}

CpuEmitter::V CpuEmitter::Load(const Address& address, bool is_constant) {
  const V zeros = Spread(llvm::Constant::getNullValue(address.type));
  const llvm::Align alignment = AlignmentOf(address.type);
  if (address.offsets == nullptr) {
    if (address.is_contiguous && !spans_members_ && !IsAllTrue(mask_))
      return b_.CreateMaskedLoad(zeros->getType(), address.base, alignment, mask_, zeros);
    llvm::LoadInst* const load = b_.CreateAlignedLoad(address.is_contiguous ? zeros->getType() : address.type,
                                                      address.base, alignment);
    if (is_constant)
      load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b_.getContext(), {}));
    return load;
  }
  const auto gather = [&](V mask, V others) -> V {
    return b_.CreateMaskedGather(zeros->getType(), b_.CreateGEP(address.type, address.base, address.offsets),
                                 alignment, mask, others);
  };
  if (!address.may_be_contiguous) return gather(mask_, zeros);
  // The lanes that count on from a middle one are one load. At an edge, a few others are left.
  const int middle = lanes_ / 2;
  const V first = b_.CreateSub(b_.CreateExtractElement(address.offsets, middle), b_.getInt32(middle));
  const V in_line = b_.CreateICmpEQ(address.offsets, b_.CreateAdd(Spread(first), LaneNumbers()));
  const V most = b_.CreateMaskedLoad(zeros->getType(), b_.CreateGEP(address.type, address.base, first),
                                     alignment, Masked(in_line), zeros);
  const V others = Masked(b_.CreateNot(in_line));
  return EmitIf(
      b_, Any(others), false,
      [&] {
        const V bits = b_.CreateBitCast(others, b_.getIntNTy(lanes_));
        const V lane =
            Convert(b_.CreateZExt(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, b_.getTrue()),
                                  b_.getInt64Ty()),
                    b_.getInt32Ty());
        const V offset = b_.CreateExtractElement(address.offsets, lane);
        const V lone =
            b_.CreateSelect(others,
                            Spread(b_.CreateAlignedLoad(
                                address.type, b_.CreateGEP(address.type, address.base, offset), alignment)),
                            most);
        const V rest = b_.CreateAnd(others, b_.CreateICmpNE(address.offsets, Spread(offset)));
        return EmitIf(b_, Any(rest), true, [&] { return Vs{gather(rest, lone)}; }, std::array{lone});
      },
      std::array{most})[0];
}

void CpuEmitter::Store(const Address& address, V value) {
  const llvm::Align alignment = AlignmentOf(address.type);
  if (address.offsets != nullptr) {
    b_.CreateMaskedScatter(Spread(value), b_.CreateGEP(address.type, address.base, address.offsets),
                           alignment, mask_);
  } else if (IsAllTrue(mask_) || mask_ == whole_mask_ || !address.is_contiguous) {
    b_.CreateAlignedStore(address.is_contiguous ? Spread(value) : value, address.base, alignment);
  } else if (unit_.has_fast_masks) {
    b_.CreateMaskedStore(Spread(value), address.base, alignment, mask_);
  } else {
    const V is_partial = Any(b_.CreateNot(mask_));
    for (const bool masks : {false, true}) {
      EmitIf(b_, masks ? is_partial : b_.CreateNot(is_partial), false, [&] {
        masks ? void(b_.CreateMaskedStore(Spread(value), address.base, alignment, mask_))
              : void(b_.CreateAlignedStore(Spread(value), address.base, alignment));
        return Vs{};
      });
    }
  }
}

CpuEmitter::V CpuEmitter::SumOfLanes(V terms) {
  for (int half = lanes_ / 2; half > 0; half /= 2) {
    llvm::SmallVector<int> low;
    llvm::SmallVector<int> high;
    for (int lane = 0; lane < half; ++lane) {
      low.push_back(lane);
      high.push_back(half + lane);
    }
    terms = b_.CreateFAdd(b_.CreateShuffleVector(terms, low), b_.CreateShuffleVector(terms, high));
  }
  return b_.CreateExtractElement(terms, uint64_t{0});
}

void CpuEmitter::EmitLoad(const Instruction& load) {
  // A neighbour may have brought it along.
  if (values_.contains(load.results[0])) return;
  const Address address = AddressOf(load.arrays[0], load.operands);
  const bool is_constant = !written_.contains(load.arrays[0]);
  if (launch_ != nullptr && is_constant && address.offsets != nullptr && !address.may_be_contiguous)
    return EmitGathers(load, address.type);
  const V value = Load(address, is_constant);
  values_[load.results[0]] = {value};
}

void CpuEmitter::EmitAccumulate(const Instruction& instruction) {
  const int array = instruction.arrays[0];
  V term = Get(instruction.operands.back()).value;
  const auto masked = [&] {
    return b_.CreateSelect(mask_, Spread(term), Spread(llvm::ConstantFP::get(real_, 0)));
  };
  if (launch_ != nullptr) {
    if (const auto sum = launch_->sums.find({array, instruction.indices()}); sum != launch_->sums.end()) {
      const V local = sums_[sum->second];
      b_.CreateStore(b_.CreateFAdd(b_.CreateLoad(Spread(term)->getType(), local), masked()), local);
      return;
    }
  }
  const Address address = AddressOf(array, instruction.indices());
  if (launch_ != nullptr && address.offsets != nullptr && std::ranges::count(launch_->scattered, array) > 0) {
    const auto [around, constant] = Locate(instruction);
    V& sum = scatters_[around][constant];
    sum = sum == nullptr ? Spread(term) : b_.CreateFAdd(sum, Spread(term));
    return;
  }
  const bool is_shared = address.offsets == nullptr && !address.is_contiguous;
  term = is_shared && lanes_ > 1 ? SumOfLanes(masked()) : Spread(term);
  Store(address, b_.CreateFAdd(Load(address, false), term));
}

// Under a mask these meet only arrays that the other lanes no longer need.
void CpuEmitter::EmitWholeArray(const Instruction& instruction) {
  const V array = ArrayPointer(instruction.arrays[0]);
  const int64_t bytes = unit_.code.BytesOf(instruction.arrays[0]);
  if (instruction.op == Op::kZero) {
    b_.CreateMemSet(array, b_.getInt8(0), bytes, llvm::Align(64));
  } else if (instruction.op == Op::kCopy) {
    b_.CreateMemCpy(array, llvm::Align(64), ArrayPointer(instruction.arrays[1]), llvm::Align(64), bytes);
  } else {
    Call(instruction.op == Op::kSave ? "pullback_save" : "pullback_restore", {array, b_.getInt64(bytes)});
  }
}

void CpuEmitter::EmitStack(std::span<const Instruction> run) {
  const bool pushes = run[0].op == Op::kPush;
  const auto value_of = [&](const Instruction& instruction) {
    return pushes ? instruction.operands[0] : instruction.results[0];
  };
  const auto stored_type = [&](ir::Value value) {
    return function_[value].type == ir::Type::kInt ? b_.getInt64Ty()
                                                   : (TypeOf(value) == real_ ? real_ : b_.getInt32Ty());
  };
  const auto bytes_of = [&](ir::Value value) {
    return int64_t{lanes_} * stored_type(value)->getScalarSizeInBits() / 8;
  };
  const V top_register = Register(offsetof(runtime::Registers, top));
  if (pushes) {
    int64_t bytes = 0;
    for (const Instruction& instruction : run) bytes += bytes_of(value_of(instruction));
    const V room = b_.CreatePtrDiff(b_.getInt8Ty(),
                                    b_.CreateLoad(b_.getPtrTy(), Register(offsetof(runtime::Registers, end))),
                                    b_.CreateLoad(b_.getPtrTy(), top_register));
    EmitIf(b_, b_.CreateICmpSLT(room, b_.getInt64(bytes)), true, [&] {
      Call("pullback_reserve", {b_.getInt64(bytes)});
      return Vs{};
    });
  }
  V top = b_.CreateLoad(b_.getPtrTy(), top_register);
  for (const Instruction& instruction : run) {
    const ir::Value value = value_of(instruction);
    if (pushes)
      b_.CreateAlignedStore(Spread(Convert(Get(value).value, stored_type(value))), top, llvm::Align(4));
    top = b_.CreateGEP(b_.getInt8Ty(), top, b_.getInt64(pushes ? bytes_of(value) : -bytes_of(value)));
    if (!pushes)
      values_[value] = {Convert(
          b_.CreateAlignedLoad(mask_->getType()->getWithNewType(stored_type(value)), top, llvm::Align(4)),
          TypeOf(value))};
  }
  b_.CreateStore(top, top_register);
}

}  // namespace pullback::codegen
