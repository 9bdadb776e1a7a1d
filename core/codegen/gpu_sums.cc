// Additions that the iterations of a parallel loop may make to the same element. A term becomes parts that
// can be combined in any order: itself for an adjoint, and otherwise its exponent and then its words in fixed
// point. See runtime::FixedPointArray.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <cmath>
#include <utility>

#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

int FractionBits(llvm::Type* real) { return real->getFPMantissaWidth() - 1; }
// The biased exponent of infinities and NaN.
int TopExponent(llvm::Type* real) { return real->isDoubleTy() ? 2047 : 255; }

}  // namespace

void GpuEmitter::StartSums() {
  for (const auto& element : loop_->sums) {
    const auto sums = loop_->fixed_point.find(element.first);
    const bool is_adjoint = sums == loop_->fixed_point.end();
    if (is_adjoint && run_ == kMeasure) continue;
    llvm::Type* const type = is_adjoint ? real_ : b_.getIntNTy(run_ == kMeasure ? 32 : 64);
    for (int part = 0; part < (is_adjoint || run_ == kMeasure ? 1 : sums->second.words); ++part)
      sums_[element].push_back(NewVariable(llvm::Constant::getNullValue(type)));
  }
}

void GpuEmitter::EmitScatter(int array, const ir::Values& indices, V term) {
  if (run_ == kMeasure && !loop_->fixed_point.contains(array)) return;
  const V offset = OffsetOf(array, indices);
  const Vs parts = PartsOf(array, offset, term);
  const auto own = sums_.find({array, indices});
  for (size_t word = 0; word < parts.size(); ++word) {
    if (own == sums_.end()) {
      AddAtomically(array, offset, word, parts[word]);
    } else {
      b_.CreateStore(Combine(Read(own->second[word]), parts[word]), own->second[word]);
    }
  }
}

GpuEmitter::V GpuEmitter::PowerOfTwo(V biased_exponent) {
  return b_.CreateBitCast(
      b_.CreateShl(Convert(biased_exponent, b_.getIntNTy(real_->getScalarSizeInBits())), FractionBits(real_)),
      real_);
}

GpuEmitter::Vs GpuEmitter::PartsOf(int array, V offset, V term) {
  if (!loop_->fixed_point.contains(array)) return {term};
  const runtime::FixedPointArray& sums = loop_->fixed_point.at(array);
  const V top = b_.getInt32(TopExponent(real_));
  const V bits = b_.CreateBitCast(term, b_.getIntNTy(real_->getScalarSizeInBits()));
  const V exponent = b_.CreateAnd(Convert(b_.CreateLShr(bits, FractionBits(real_)), b_.getInt32Ty()), top);
  if (run_ == kMeasure) return {exponent};
  // What is not finite swallows any other term, in any order.
  const V is_finite = b_.CreateICmpNE(exponent, top);
  When(b_.CreateNot(is_finite), true, [&] {
    b_.CreateAtomicRMW(llvm::AtomicRMWInst::FAdd, Element(array, offset), term, {},
                       llvm::AtomicOrdering::Monotonic);
  });
  const V largest =
      b_.CreateLoad(b_.getInt32Ty(), b_.CreateGEP(b_.getInt32Ty(), Offset(control_, sums.exponents), offset));
  // Subnormal terms are dropped, as on the CPU. So is one that was not measured, which only a fault can
  // cause.
  const V counts =
      b_.CreateAnd({is_finite, b_.CreateIsNotNull(exponent), b_.CreateICmpULE(exponent, largest)});
  // This is under 4.
  V rest = b_.CreateSelect(counts, b_.CreateFMul(term, PowerOfTwo(b_.CreateSub(top, largest))),
                           llvm::ConstantFP::get(real_, 0));
  Vs words;
  for (int word = 0; word < sums.words; ++word) {
    rest = b_.CreateFMul(rest, llvm::ConstantFP::get(real_, std::ldexp(1, sums.bits - (word == 0 ? 2 : 0))));
    const V whole = b_.CreateUnaryIntrinsic(llvm::Intrinsic::rint, rest);
    words.push_back(b_.CreateFPToSI(whole, b_.getInt64Ty()));
    rest = b_.CreateFSub(rest, whole);
  }
  return words;
}

GpuEmitter::V GpuEmitter::Combine(V a, V b) {
  if (run_ == kMeasure) return b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, a, b);
  return a->getType() == real_ ? b_.CreateFAdd(a, b) : b_.CreateAdd(a, b);
}

void GpuEmitter::AddAtomically(int array, V offset, size_t word, V part) {
  using Atomic = llvm::AtomicRMWInst;
  const auto apply = [&](Atomic::BinOp op, V pointer) {
    b_.CreateAtomicRMW(op, pointer, part, {}, llvm::AtomicOrdering::Monotonic);
  };
  if (!loop_->fixed_point.contains(array)) return apply(Atomic::FAdd, Element(array, offset));
  const runtime::FixedPointArray& sums = loop_->fixed_point.at(array);
  const int64_t start = run_ == kMeasure
                            ? sums.exponents
                            : sums.sums + 8 * code_.layouts[array].size * static_cast<int64_t>(word);
  apply(run_ == kMeasure ? Atomic::UMax : Atomic::Add,
        b_.CreateGEP(part->getType(), Offset(control_, start), offset));
}

// The value of the lane whose number differs in the bits of `reach`.
GpuEmitter::V GpuEmitter::Shuffle(V value, V reach) {
  const unsigned bits = value->getType()->getScalarSizeInBits();
  const V whole = b_.CreateBitCast(value, b_.getIntNTy(bits));
  V result = b_.getIntN(bits, 0);
  for (unsigned shift = 0; shift < bits; shift += 32) {
    const V half =
        b_.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_bfly_i32, {},
                           {b_.getInt32(-1), b_.CreateTrunc(b_.CreateLShr(whole, shift), b_.getInt32Ty()),
                            reach, b_.getInt32(runtime::kWarpThreads - 1)});
    result = b_.CreateOr(b_.CreateShl(b_.CreateZExt(half, whole->getType()), shift), result);
  }
  return b_.CreateBitCast(result, value->getType());
}

// In each round a lane hands half of its parts to another lane, and takes that one's other half. So 32 sums
// cost 31 shuffles, and end in a lane each, for one atomic.
void GpuEmitter::AddOverWarp(int array, size_t word, Vs offsets, Vs parts) {
  const V zero = llvm::Constant::getNullValue(parts[0]->getType());
  V adds = b_.getTrue();
  for (int reach = runtime::kWarpThreads / 2; reach > 0; reach /= 2) {
    const V is_upper = b_.CreateIsNotNull(b_.CreateAnd(rank_, reach));
    if (parts.size() == 1) {
      parts[0] = Combine(parts[0], Shuffle(parts[0], b_.getInt32(reach)));
      adds = b_.CreateAnd(adds, b_.CreateNot(is_upper));
      continue;
    }
    const size_t half = (parts.size() + 1) / 2;
    parts.resize(2 * half, zero);
    offsets.resize(2 * half, offsets[0]);
    for (size_t i = 0; i < half; ++i) {
      const V given = b_.CreateSelect(is_upper, parts[i], parts[half + i]);
      parts[i] =
          Combine(b_.CreateSelect(is_upper, parts[half + i], parts[i]), Shuffle(given, b_.getInt32(reach)));
      offsets[i] = b_.CreateSelect(is_upper, offsets[half + i], offsets[i]);
    }
    parts.resize(half);
    offsets.resize(half);
  }
  // Its indices are sure to be valid only if an iteration has added to it.
  const V is_reached =
      zero->getType() == real_ ? b_.CreateFCmpUNE(parts[0], zero) : b_.CreateIsNotNull(parts[0]);
  When(b_.CreateAnd(adds, is_reached), false, [&] { AddAtomically(array, offsets[0], word, parts[0]); });
}

void GpuEmitter::FinishSums(int64_t iterations) {
  if (sums_.empty()) return;
  When(b_.CreateICmpSLT(rank_, Int(RoundUp(iterations, runtime::kWarpThreads))), false, [&] {
    std::map<std::pair<int, size_t>, std::pair<Vs, Vs>> waiting;
    for (const auto& [element, variables] : sums_) {
      for (size_t word = 0; word < variables.size(); ++word) {
        auto& [offsets, parts] = waiting[{element.first, word}];
        if (parts.size() == runtime::kWarpThreads)
          AddOverWarp(element.first, word, std::exchange(offsets, {}), std::exchange(parts, {}));
        offsets.push_back(OffsetOf(element.first, element.second));
        parts.push_back(Read(variables[word]));
      }
    }
    for (const auto& [key, rest] : waiting) AddOverWarp(key.first, key.second, rest.first, rest.second);
  });
  sums_.clear();
}

// Adds the sums to their array, and leaves zeros.
void GpuEmitter::Resolve(int array, const runtime::FixedPointArray& sums) {
  const int64_t size = code_.layouts[array].size;
  Sweep(size, [&](V index) {
    const auto take = [&](llvm::Type* type, int64_t start) {
      const V pointer = b_.CreateGEP(type, Offset(control_, start), index);
      const V value = b_.CreateLoad(type, pointer);
      // The test makes the store wait for the load. Otherwise all of the multiprocessor's accesses would.
      When(b_.CreateIsNotNull(value), false,
           [&] { b_.CreateStore(llvm::Constant::getNullValue(type), pointer); });
      return value;
    };
    const V largest = take(b_.getInt32Ty(), sums.exponents);
    When(b_.CreateIsNotNull(largest), false, [&] {
      V sum = llvm::ConstantFP::get(real_, 0);
      for (int word = sums.words - 1; word >= 0; --word) {
        sum = b_.CreateFAdd(sum, b_.CreateSIToFP(take(b_.getInt64Ty(), sums.sums + 8 * size * word), real_));
        sum =
            b_.CreateFMul(sum, llvm::ConstantFP::get(real_, std::ldexp(1, (word == 0 ? 1 : 0) - sums.bits)));
      }
      sum = b_.CreateFMul(sum, PowerOfTwo(b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, largest,
                                                                   b_.getInt32(TopExponent(real_) - 1))));
      const V element = Element(array, index);
      b_.CreateStore(b_.CreateFAdd(b_.CreateLoad(real_, element), sum), element);
    });
  });
}

}  // namespace pullback::codegen
