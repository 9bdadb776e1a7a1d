// Loads, stores and the stack.

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <map>

#include "core/codegen/cpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int kMaxHoistedLoads = 24;
constexpr int kPrefetchBytes = 128;
constexpr int64_t kMaxRowOfZeros = 1 << 14;

bool IsAllTrue(llvm::Value* mask) {
  auto* const constant = llvm::dyn_cast<llvm::Constant>(mask);
  return constant != nullptr && constant->isAllOnesValue();
}

}  // namespace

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
  address.array = array;
  V shared = b_.getInt64(0);
  int64_t constant = 0;
  std::vector<std::pair<Lanes, int64_t>> varying;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis] == ir::kNoValue) continue;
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
  const int64_t pitch = LayoutOf(array).pitch;
  const auto components = std::span(indices).last(function_.arrays[array].component_axes);
  address.is_contiguous = by_member && varying.empty();
  if (varying.size() == 1 && varying[0].second == pitch && varying[0].first.first != nullptr &&
      (pitch == 1 ||
       std::ranges::all_of(components, [&](ir::Value index) { return function_.IsConstant(index); }))) {
    shared = b_.CreateAdd(b_.CreateMul(Convert(varying[0].first.first, b_.getInt64Ty()), b_.getInt64(pitch)),
                          shared);
    address.pitch = static_cast<int>(pitch);
    address.component = static_cast<int>(constant % pitch);
    constant -= address.component;
    address.is_contiguous = true;
  } else if (!varying.empty()) {
    address.may_be_contiguous = may_count;
    address.offsets = by_member ? LaneNumbers() : Splat(b_.getInt32(0));
    for (const auto& [index, stride] : varying)
      address.offsets = b_.CreateAdd(
          b_.CreateMul(Convert(index.value, b_.getInt32Ty()), Splat(b_.getInt32(stride))), address.offsets);
  }
  address.offset = b_.CreateAdd(shared, b_.getInt64(constant));
  address.base =
      b_.CreateGEP(address.type, b_.CreateConstGEP1_64(address.type, ArrayPointer(array), constant), shared);
  return address;
}

CpuEmitter::V CpuEmitter::Load(const Address& address, bool is_constant) {
  const V zeros = Splat(llvm::Constant::getNullValue(address.type));
  const llvm::Align alignment = AlignmentOf(address.type);
  if (address.pitch > 1) {
    const V all =
        LoadRun(address, b_.CreateShuffleVector(mask_, llvm::createReplicatedMask(address.pitch, lanes_)));
    return b_.CreateShuffleVector(all, llvm::createStrideMask(address.component, address.pitch, lanes_));
  }
  if (address.offsets == nullptr) {
    if (address.is_contiguous && !spans_members_ && !IsAllTrue(mask_)) return LoadRun(address, mask_);
    llvm::LoadInst* const load = b_.CreateAlignedLoad(address.is_contiguous ? zeros->getType() : address.type,
                                                      address.base, alignment);
    // So many would be hoisted out of the loop only to be spilled.
    if (is_constant && (address.is_contiguous || uniform_loads_ <= kMaxHoistedLoads))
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
  const V in_line = b_.CreateICmpEQ(address.offsets, b_.CreateAdd(Splat(first), LaneNumbers()));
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
                            Splat(b_.CreateAlignedLoad(
                                address.type, b_.CreateGEP(address.type, address.base, offset), alignment)),
                            most);
        const V rest = b_.CreateAnd(others, b_.CreateICmpNE(address.offsets, Splat(offset)));
        return EmitIf(b_, Any(rest), true, [&] { return Vs{gather(rest, lone)}; }, std::array{lone});
      },
      std::array{most})[0];
}

// A load cannot take its value from a masked store, and waits for it to reach the cache. So a run that ends a
// plane takes in the plane's padding, to a whole vector.
CpuEmitter::V CpuEmitter::WithPadding(const Address& address, V mask) {
  auto* const flags = llvm::dyn_cast<llvm::Constant>(mask);
  auto* const offset = llvm::dyn_cast_or_null<llvm::ConstantInt>(address.offset);
  if (flags == nullptr || offset == nullptr || spans_members_) return mask;
  const schedule::Layout& layout = LayoutOf(address.array);
  const int64_t plane = layout.pitch > 1 ? layout.size : layout.plane;
  const int64_t room = layout.size == plane
                           ? unit_.code.BytesOf(address.array) * 8 / address.type->getScalarSizeInBits()
                           : plane;
  const int64_t first = offset->getSExtValue() % plane;
  const int64_t left = layout.count * layout.pitch - first;
  const int64_t covered = RoundUp(left, unit_.code.lanes);
  if (first < 0 || first + covered > room || left > int64_t{lanes_} * address.pitch) return mask;
  std::vector<llvm::Constant*> wider;
  for (int lane = 0; lane < lanes_ * address.pitch; ++lane) {
    if (flags->getAggregateElement(lane)->isOneValue() != (lane < left)) return mask;
    wider.push_back(b_.getInt1(lane < covered));
  }
  return llvm::ConstantVector::get(wider);
}

CpuEmitter::V CpuEmitter::LoadRun(const Address& address, V mask) {
  auto* const type = llvm::FixedVectorType::get(address.type, lanes_ * address.pitch);
  return b_.CreateMaskedLoad(type, address.base, AlignmentOf(address.type), WithPadding(address, mask),
                             llvm::Constant::getNullValue(type));
}

// What lands in the padding is never read as an element.
void CpuEmitter::StoreRun(const Address& address, V values, V mask) {
  b_.CreateMaskedStore(values, address.base, AlignmentOf(address.type), WithPadding(address, mask));
}

// The processor's own prefetching follows only a few planes at once.
void CpuEmitter::PrefetchAhead(const Address& address) {
  if (launch_ == nullptr || !launch_->streams || !address.is_contiguous || address.pitch > 1) return;
  b_.CreateIntrinsic(
      llvm::Intrinsic::prefetch, {b_.getPtrTy()},
      {b_.CreateConstGEP1_64(b_.getInt8Ty(), address.base, kPrefetchBytes), /*writes=*/b_.getInt32(0),
       /*locality=*/b_.getInt32(3), /*is_data=*/b_.getInt32(1)});
}

void CpuEmitter::Store(const Address& address, V value) {
  PrefetchAhead(address);
  const llvm::Align alignment = AlignmentOf(address.type);
  if (address.pitch > 1) {
    Vs components(address.pitch);
    components[address.component] = value;
    StoreComponents(address, components);
  } else if (address.offsets != nullptr) {
    b_.CreateMaskedScatter(Splat(value), b_.CreateGEP(address.type, address.base, address.offsets), alignment,
                           mask_);
  } else if (IsAllTrue(mask_) || mask_ == whole_mask_ || !address.is_contiguous) {
    b_.CreateAlignedStore(address.is_contiguous ? Splat(value) : value, address.base, alignment);
  } else if (unit_.has_fast_masks || llvm::isa<llvm::Constant>(mask_)) {
    StoreRun(address, Splat(value), mask_);
  } else if (spans_members_) {
    // No other thread has these members.
    b_.CreateAlignedStore(b_.CreateSelect(mask_, Splat(value), Load(address, false)), address.base,
                          alignment);
  } else {
    const V is_partial = Any(b_.CreateNot(mask_));
    for (const bool masks : {false, true}) {
      EmitIf(b_, masks ? is_partial : b_.CreateNot(is_partial), false, [&] {
        masks ? void(b_.CreateMaskedStore(Splat(value), address.base, alignment, mask_))
              : void(b_.CreateAlignedStore(Splat(value), address.base, alignment));
        return Vs{};
      });
    }
  }
}

CpuEmitter::V CpuEmitter::Interleave(const Vs& parts) {
  return parts.size() == 1 ? parts[0]
                           : b_.CreateShuffleVector(llvm::concatenateVectors(b_, parts),
                                                    llvm::createInterleaveMask(lanes_, parts.size()));
}

// Those that are null stay as they are.
void CpuEmitter::StoreComponents(const Address& address, const Vs& components) {
  Vs values;
  Vs masks;
  for (const V component : components) {
    values.push_back(Splat(component != nullptr ? component : llvm::Constant::getNullValue(address.type)));
    masks.push_back(component != nullptr ? mask_ : Splat(b_.getFalse()));
  }
  StoreRun(address, Interleave(values), Interleave(masks));
}

// Stores to one element of an array that interleaves.
void CpuEmitter::EmitStores(std::span<const Instruction> run) {
  const int array = run[0].arrays[0];
  const schedule::Layout& layout = LayoutOf(array);
  Vs components(layout.components);
  components.resize(layout.pitch, llvm::ConstantFP::get(real_, 0));
  Address address{};
  for (const Instruction& store : run) {
    address = AddressOf(array, store.indices());
    const V value = Get(store.operands.back()).value;
    address.pitch > 1 ? void(components[address.component] = value) : Store(address, value);
  }
  if (address.pitch > 1) StoreComponents(address, components);
}

// Where a vector is a cache line, a stencil's neighbours are cheaper to shuffle out of two lines than to load
// across them, and so are those that wrap round. Null if this is no such load.
CpuEmitter::V CpuEmitter::LoadFromLines(const Instruction& load, bool is_constant) {
  const int array = load.arrays[0];
  const schedule::Layout& layout = LayoutOf(array);
  const auto axis = std::ssize(load.operands) - function_.arrays[array].component_axes - 1;
  auto* const mask = llvm::dyn_cast<llvm::Constant>(mask_);
  if (launch_ == nullptr || lanes_ > unit_.code.lanes || axis < 0 || mask == nullptr ||
      layout.size < int64_t{4} * lanes_)
    return nullptr;
  for (int64_t other = 0; other < std::ssize(load.operands); ++other) {
    if (Get(load.operands[other]).value->getType()->isVectorTy() != (other == axis) ||
        (other == axis ? layout.strides[other] != 1 : layout.strides[other] % lanes_ != 0))
      return nullptr;
  }
  // Each lane's index, less `start`.
  ir::Values indices = load.operands;
  auto* within = llvm::dyn_cast<llvm::Constant>(Get(indices[axis]).value);
  V start = b_.getInt64(0);
  if (within == nullptr) {
    const auto [own, shift, none] = function_[indices[axis]].operands;
    if (!unit_.has_fast_masks || function_[indices[axis]].op != Op::kAdd ||
        function_[own].op != Op::kParameter || free_.contains(own) || Get(own).first == nullptr ||
        !function_.IsConstant(shift) || !function_[shift].bounds.Within(-lanes_, lanes_))
      return nullptr;
    start = Get(own).first;
    within =
        llvm::cast<llvm::Constant>(b_.CreateAdd(LaneNumbers(), Splat(b_.getInt32(function_.IntOf(shift)))));
  }
  std::vector<int64_t> lines;
  llvm::SmallVector<int> choices(lanes_, llvm::PoisonMaskElem);
  for (int lane = 0; lane < lanes_; ++lane) {
    if (!mask->getAggregateElement(lane)->isOneValue()) continue;
    auto* const index = llvm::dyn_cast<llvm::ConstantInt>(within->getAggregateElement(lane));
    if (index == nullptr) return nullptr;
    const int64_t line = index->getSExtValue() & -int64_t{lanes_};
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
    choices[lane] = static_cast<int>((std::ranges::find(lines, line) - lines.begin()) * lanes_ +
                                     index->getSExtValue() - line);
  }
  if (lines.empty() || lines.size() > 2 || (!unit_.has_fast_masks && Get(indices[axis]).first != nullptr))
    return nullptr;
  indices[axis] = ir::kNoValue;
  const Address row = AddressOf(array, indices);
  const V outer = std::exchange(mask_, Splat(b_.getTrue()));
  const auto line = [&](int64_t offset) {
    return Load(
        {row.type, b_.CreateGEP(row.type, row.base, b_.CreateAdd(start, b_.getInt64(offset))), nullptr, true},
        is_constant);
  };
  const V shuffled = b_.CreateShuffleVector(line(lines.front()), line(lines.back()), choices);
  mask_ = outer;
  return shuffled;
}

CpuEmitter::V CpuEmitter::SumOfLanes(V terms) {
  for (unsigned half = llvm::cast<llvm::FixedVectorType>(terms->getType())->getNumElements() / 2; half > 0;
       half /= 2) {
    const auto part = [&](unsigned first) {
      return b_.CreateShuffleVector(terms, llvm::createSequentialMask(first, half, 0));
    };
    terms = b_.CreateFAdd(part(0), part(half));
  }
  return b_.CreateExtractElement(terms, uint64_t{0});
}

// The two factors of a derivative's term that is a product, or else the term alone. Values are not fused
// here, since each mode must round them alike.
CpuEmitter::Vs CpuEmitter::FactorsOf(const Instruction& accumulate) {
  const V term = Get(accumulate.operands.back()).value;
  auto* const product = llvm::dyn_cast<llvm::BinaryOperator>(term);
  if (!unit_.has_fma || !function_.arrays[accumulate.arrays[0]].is_derivative || product == nullptr ||
      product->getOpcode() != llvm::Instruction::FMul)
    return {Splat(term)};
  return {Splat(product->getOperand(0)), Splat(product->getOperand(1))};
}

CpuEmitter::V CpuEmitter::AddProduct(V sum, const Vs& factors) {
  if (factors.size() == 1) return b_.CreateFAdd(sum, factors[0]);
  return b_.CreateIntrinsic(llvm::Intrinsic::fma, {sum->getType()}, {factors[0], factors[1], sum});
}

// `sum` points to a vector of the CPU's.
void CpuEmitter::AddToLaneSum(V sum, const Vs& factors) {
  // The sign of a zero is of no account, so that a sum's first term needs no addition.
  const llvm::IRBuilder<>::FastMathFlagGuard guard(b_);
  b_.getFastMathFlags().setNoSignedZeros();
  V total = b_.CreateLoad(CpuVector(), sum);
  for (int first = 0; first < lanes_ && !IsIdle(first); first += unit_.code.lanes) {
    const auto part = [&](V all) {
      return b_.CreateShuffleVector(all, llvm::createSequentialMask(first, unit_.code.lanes, 0));
    };
    Vs parts;
    std::ranges::transform(factors, std::back_inserter(parts), part);
    total = b_.CreateSelect(part(mask_), AddProduct(total, parts), total);
  }
  b_.CreateStore(total, sum);
}

// A vector on the stack for each element of a small array, in which the lanes sum what they all add to it.
CpuEmitter::V CpuEmitter::LaneSumsOf(int array) {
  V& sums = lane_sums_[array];
  if (sums != nullptr) return sums;
  const int64_t count = RoundUp(LayoutOf(array).size, unit_.code.lanes);
  llvm::AllocaInst* const local = NewLocal(b_, llvm::ArrayType::get(CpuVector(), count));
  llvm::IRBuilder<>(local->getNextNode())
      .CreateMemSet(local, b_.getInt8(0), count * unit_.code.lanes * BytesOf(unit_.code.dtype),
                    local->getAlign());
  return sums = local;
}

// Pairs of vectors are folded into one, until each lane has the sum of one vector. An array has whole
// vectors.
void CpuEmitter::AddLaneSums(int array, V sums) {
  const int lanes = unit_.code.lanes;
  for (int64_t first = 0; first < LayoutOf(array).size; first += lanes) {
    Vs rows;
    for (int row = 0; row < lanes; ++row)
      rows.push_back(b_.CreateLoad(CpuVector(), b_.CreateConstGEP1_64(CpuVector(), sums, first + row)));
    for (; rows.size() > 1; rows.resize(rows.size() / 2)) {
      for (size_t i = 0; i < rows.size(); i += 2) {
        const auto every_other = [&](int start) {
          return b_.CreateShuffleVector(rows[i], rows[i + 1], llvm::createStrideMask(start, 2, lanes));
        };
        rows[i / 2] = b_.CreateFAdd(every_other(0), every_other(1));
      }
    }
    const V place = b_.CreateConstGEP1_64(real_, ArrayPointer(array), first);
    b_.CreateAlignedStore(
        b_.CreateFAdd(b_.CreateAlignedLoad(CpuVector(), place, AlignmentOf(real_)), rows[0]), place,
        AlignmentOf(real_));
  }
}

// A stencil's row that may be past the border. To choose its address is cheaper than a mask.
bool CpuEmitter::EmitLoadOrZero(const Instruction& branch, V condition) {
  const ir::Block& taken = branch.blocks[0];
  if (launch_ == nullptr || condition->getType()->isVectorTy() || !IsAllTrue(mask_) ||
      taken.body.size() != 1 || taken.body[0].op != Op::kLoad || taken.yields != taken.body[0].results ||
      !branch.blocks[1].body.empty() || !function_.Is(branch.blocks[1].yields[0], 0))
    return false;
  Address address = AddressOf(taken.body[0].arrays[0], taken.body[0].operands);
  if (!address.is_contiguous || address.pitch > 1) return false;
  // The choice is then made once for a row.
  ir::Values indices = taken.body[0].operands;
  const auto along = std::ranges::find_if(
      indices, [&](ir::Value index) { return !function_.IsConstant(index) && Get(index).first != nullptr; });
  const int64_t length = function_.arrays[address.array].shape[along - indices.begin()];
  if (length > kMaxRowOfZeros) return false;
  const V first = Get(std::exchange(*along, ir::kNoValue)).first;
  llvm::GlobalVariable*& zeros = unit_.zeros[length];
  if (zeros == nullptr) {
    auto* const type = llvm::ArrayType::get(real_, length);
    zeros = new llvm::GlobalVariable(unit_.module, type, true, llvm::GlobalValue::PrivateLinkage,
                                     llvm::Constant::getNullValue(type));
    zeros->setAlignment(llvm::Align(64));
  }
  address.base = b_.CreateGEP(
      address.type, b_.CreateSelect(condition, AddressOf(address.array, indices).base, zeros), first);
  values_[branch.results[0]] = {Load(address, false)};
  return true;
}

void CpuEmitter::EmitLoad(const Instruction& load) {
  // A neighbour may have brought it along.
  if (values_.contains(load.results[0])) return;
  const bool is_constant = !written_.contains(load.arrays[0]);
  if (const V shuffled = LoadFromLines(load, is_constant); shuffled != nullptr)
    return void(values_[load.results[0]] = {shuffled});
  const Address address = AddressOf(load.arrays[0], load.operands);
  if (launch_ != nullptr && is_constant && address.offsets != nullptr && !address.may_be_contiguous)
    return EmitGathers(load, address.type);
  PrefetchAhead(address);
  const V value = Load(address, is_constant);
  values_[load.results[0]] = {value};
}

void CpuEmitter::EmitAccumulate(const Instruction& instruction) {
  const int array = instruction.arrays[0];
  const V term = Get(instruction.operands.back()).value;
  if (launch_ != nullptr) {
    if (const auto sum = launch_->sums.find({array, instruction.indices()}); sum != launch_->sums.end())
      return AddToLaneSum(sums_[sum->second], FactorsOf(instruction));
  }
  const Address address = AddressOf(array, instruction.indices());
  if (launch_ != nullptr && (IsSparseTarget(array) || (address.offsets != nullptr &&
                                                       std::ranges::count(launch_->scattered, array) > 0))) {
    const auto [around, constant] = Locate(instruction);
    V& sum = scatters_[around][constant];
    sum = sum == nullptr ? Splat(term) : b_.CreateFAdd(sum, Splat(term));
    return;
  }
  if (reaches_.contains(array)) NoteReach(array, b_.getInt32(0), b_.getInt32(LayoutOf(array).size));
  const bool is_shared = address.offsets == nullptr && !address.is_contiguous;
  if (is_shared && launch_ != nullptr && LayoutOf(array).size <= schedule::kMaxLaneSums)
    return AddToLaneSum(b_.CreateGEP(CpuVector(), LaneSumsOf(array), address.offset), FactorsOf(instruction));
  if (!is_shared || lanes_ == 1)
    return Store(address, AddProduct(Load(address, false), FactorsOf(instruction)));
  const V sum = SumOfLanes(b_.CreateSelect(mask_, Splat(term), Splat(llvm::ConstantFP::get(real_, 0))));
  Store(address, b_.CreateFAdd(Load(address, false), sum));
}

// Under a mask these meet only arrays that the other lanes no longer need.
void CpuEmitter::EmitWholeArray(const Instruction& instruction) {
  const V array = ArrayPointer(instruction.arrays[0]);
  const int64_t bytes = unit_.code.BytesOf(instruction.arrays[0]);
  if (std::ranges::any_of(instruction.arrays, [&](int id) { return function_.arrays[id].is_sparse(); })) {
    Call("pullback_copy_sparse",
         {kernel_->getArg(1), b_.getInt32(instruction.arrays[0]), b_.getInt32(instruction.arrays.back())});
  } else if (instruction.op == Op::kZero) {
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
      b_.CreateAlignedStore(Splat(Convert(Get(value).value, stored_type(value))), top, llvm::Align(4));
    top = b_.CreateGEP(b_.getInt8Ty(), top, b_.getInt64(pushes ? bytes_of(value) : -bytes_of(value)));
    if (!pushes)
      values_[value] = {Convert(
          b_.CreateAlignedLoad(mask_->getType()->getWithNewType(stored_type(value)), top, llvm::Align(4)),
          TypeOf(value))};
  }
  b_.CreateStore(top, top_register);
}

}  // namespace pullback::codegen
