// Additions that the iterations of a parallel loop may make to the same element. A term becomes parts that
// can be combined in any order: itself for an adjoint, and otherwise its exponent and then its words in fixed
// point. See runtime::FixedPointArray.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/codegen/gpu_emitter.h"

namespace pullback::codegen {
namespace {

constexpr size_t kMaxWaitingTerms = 36;
// Of a sum that is not finite. NaN has both.
constexpr int kMayBePositive = 1;
constexpr int kMayBeNegative = 2;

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

// Terms wait, so that those of one vector take one atomic, and so that the loads of their scales overlap.
void GpuEmitter::AddTerm(int array, const ir::Values& indices, V term, Backlog& backlog) {
  if (run_ == kMeasure && !loop_->fixed_point.contains(array)) return;
  const bool is_lane = !sums_.contains({array, indices}) && LaneOf(array, indices);
  const int lane = is_lane ? LaneOf(array, indices).value_or(0) : 0;
  const ir::Values leading = is_lane ? LeadingOf(array, indices) : indices;
  auto terms = std::ranges::find_if(backlog.terms, [&](const Terms& waiting) {
    return waiting.array == array && waiting.indices == leading && waiting.lanes[lane] == nullptr;
  });
  if (terms == backlog.terms.end()) {
    size_t waiting = 0;
    for (const Terms& earlier : backlog.terms) waiting += earlier.lanes.size();
    if (waiting >= kMaxWaitingTerms) Scatter(backlog);
    terms = backlog.terms.insert(backlog.terms.end(), {array, leading, OffsetOf(array, leading),
                                                       Vs(is_lane ? code_.layouts[array].pitch : 1)});
  }
  terms->lanes[lane] = term;
}

void GpuEmitter::Scatter(Backlog& backlog) {
  const std::vector<Terms> all = std::exchange(backlog.terms, {});
  Vs largest(all.size());
  V has_infinity = nullptr;
  for (size_t i = 0; i < all.size() && run_ == kAdd; ++i) {
    const auto sums = loop_->fixed_point.find(all[i].array);
    if (sums == loop_->fixed_point.end()) continue;
    largest[i] = LoadVector(b_.getInt32Ty(), Offset(control_, sums->second.exponents),
                            {all[i].offset, static_cast<int>(all[i].lanes.size())});
    for (const V term : all[i].lanes) {
      if (term == nullptr) continue;
      const V is_top = b_.CreateICmpEQ(ExponentOf(term), b_.getInt32(TopExponent(real_)));
      has_infinity = has_infinity == nullptr ? is_top : b_.CreateOr(has_infinity, is_top);
    }
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const auto& [array, indices, offset, lanes] = all[i];
    std::vector<Vs> words;
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      if (lanes[lane] == nullptr) continue;
      const Vs parts = largest[i] != nullptr ? WordsOf(loop_->fixed_point.at(array), lanes[lane],
                                                       b_.CreateExtractElement(largest[i], lane))
                                             : Vs{run_ == kMeasure ? ExponentOf(lanes[lane]) : lanes[lane]};
      words.resize(parts.size(), Vs(lanes.size()));
      for (size_t word = 0; word < parts.size(); ++word) words[word][lane] = parts[word];
    }
    const auto own = sums_.find({array, indices});
    for (size_t word = 0; word < words.size(); ++word) {
      if (own == sums_.end()) {
        AddAtomically(array, offset, word, words[word]);
      } else {
        b_.CreateStore(Combine(Read(own->second[word]), words[word][0]), own->second[word]);
      }
    }
  }
  if (has_infinity == nullptr) return;
  When(has_infinity, true, [&] {
    for (size_t i = 0; i < all.size(); ++i) {
      if (largest[i] != nullptr) MarkInfinities(all[i]);
    }
  });
}

GpuEmitter::V GpuEmitter::ExponentOf(V term) {
  const V bits = b_.CreateBitCast(term, b_.getIntNTy(real_->getScalarSizeInBits()));
  return b_.CreateAnd(Convert(b_.CreateLShr(bits, FractionBits(real_)), b_.getInt32Ty()), TopExponent(real_));
}

// What is not finite swallows any other term. Those then add 0, which leaves the first word free for flags.
void GpuEmitter::MarkInfinities(const Terms& terms) {
  const auto mark = [&](const Vs& x) {
    const V top = b_.getInt32(TopExponent(real_));
    const V was_measured = b_.CreateICmpEQ(b_.CreateLoad(b_.getInt32Ty(), x[1]), top);
    When(b_.CreateAnd(b_.CreateICmpEQ(ExponentOf(x[2]), top), was_measured), false, [&] {
      const V zero = llvm::ConstantFP::get(real_, 0);
      const V flags = b_.CreateOr(b_.CreateSelect(b_.CreateFCmpUGT(x[2], zero), Int(kMayBePositive), Int(0)),
                                  b_.CreateSelect(b_.CreateFCmpULT(x[2], zero), Int(kMayBeNegative), Int(0)));
      b_.CreateAtomicRMW(llvm::AtomicRMWInst::Or, x[0], flags, {}, llvm::AtomicOrdering::Monotonic);
    });
  };
  const V exponents = Offset(control_, loop_->fixed_point.at(terms.array).exponents);
  for (size_t lane = 0; lane < terms.lanes.size(); ++lane) {
    if (terms.lanes[lane] == nullptr) continue;
    const V offset = b_.CreateAdd(terms.offset, Int(static_cast<int64_t>(lane)));
    const Vs arguments = {b_.CreateGEP(b_.getInt64Ty(), SumsOf(terms.array, 0), offset),
                          b_.CreateGEP(b_.getInt32Ty(), exponents, offset), terms.lanes[lane]};
    b_.CreateCall(Routine("mark_infinity", arguments, mark), arguments);
  }
}

GpuEmitter::V GpuEmitter::PowerOfTwo(V biased_exponent) {
  return b_.CreateBitCast(
      b_.CreateShl(Convert(biased_exponent, b_.getIntNTy(real_->getScalarSizeInBits())), FractionBits(real_)),
      real_);
}

GpuEmitter::Vs GpuEmitter::WordsOf(const runtime::FixedPointArray& sums, V term, V largest) {
  const V top = b_.getInt32(TopExponent(real_));
  const V exponent = ExponentOf(term);
  // Subnormal terms are dropped, as on the CPU. So is one that was not measured, which only a fault can
  // cause.
  const V counts = b_.CreateAnd(b_.CreateICmpNE(exponent, top),
                                b_.CreateICmpULT(b_.CreateSub(exponent, b_.getInt32(1)), largest));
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

// Where the parts of an array's terms meet.
GpuEmitter::V GpuEmitter::SumsOf(int array, size_t word) {
  if (!loop_->fixed_point.contains(array)) return arrays_.at(array);
  const runtime::FixedPointArray& sums = loop_->fixed_point.at(array);
  return Offset(control_, run_ == kMeasure
                              ? sums.exponents
                              : sums.sums + 8 * code_.layouts[array].size * static_cast<int64_t>(word));
}

// A `red` is an atomic that sends no answer back.
void GpuEmitter::AddAtomically(int array, V offset, size_t word, const Vs& lanes) {
  llvm::Type* const type = (*std::ranges::find_if(lanes, std::identity()))->getType();
  const V first = b_.CreateGEP(type, SumsOf(array, word), offset);
  const bool is_global = first->getType() == global_;
  if (is_global && architecture_ >= 90 && type->getScalarSizeInBits() == 32 && lanes.size() > 1) {
    Vs operands = {first};
    for (const V lane : lanes)
      operands.push_back(lane != nullptr ? lane : llvm::Constant::getNullValue(type));
    // No vector of integers has a maximum, but exponents have the same order as the halves with their bits.
    Ptx(absl::StrCat("red.global.", run_ == kMeasure ? "max.noftz" : "add", ".v", lanes.size(),
                     run_ == kMeasure ? ".bf16x2" : ".f32", " [$0], {$1, $2",
                     lanes.size() > 2 ? ", $3, $4};" : "};"),
        b_.getVoidTy(), operands);
    return;
  }
  const char* const operation = run_ == kMeasure      ? "max.u32"
                                : type->isIntegerTy() ? "add.u64"
                                : type->isFloatTy()   ? "add.f32"
                                                      : "add.f64";
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    if (lanes[lane] == nullptr) continue;
    Ptx(absl::StrCat("red.", is_global ? "global." : "shared.", operation, " [$0], $1;"), b_.getVoidTy(),
        {b_.CreateConstGEP1_64(type, first, lane), lanes[lane]});
  }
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
  When(b_.CreateAnd(adds, is_reached), false, [&] { AddAtomically(array, offsets[0], word, parts); });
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
  const bool overwrites = overwritten_.contains(array);
  const V exponents = Offset(control_, sums.exponents);
  SweepVectors(array, [&](const std::vector<Vector>& vectors) {
    Vs largest;
    V is_reached = b_.getFalse();
    for (const Vector& vector : vectors) {
      largest.push_back(LoadVector(b_.getInt32Ty(), exponents, vector));
      for (int lane = 0; lane < vector.width; ++lane)
        is_reached =
            b_.CreateOr(is_reached, b_.CreateIsNotNull(b_.CreateExtractElement(largest.back(), lane)));
    }
    const auto store = [&](const Vs& totals) {
      for (size_t i = 0; i < vectors.size(); ++i) StoreVector(totals[i], arrays_.at(array), vectors[i]);
    };
    const auto zeros = [&](llvm::Type* number) {
      return llvm::Constant::getNullValue(llvm::FixedVectorType::get(number, vectors[0].width));
    };
    if (overwrites) When(b_.CreateNot(is_reached), false, [&] { store(Vs(vectors.size(), zeros(real_))); });
    When(is_reached, false, [&] {
      Vs totals;
      for (size_t i = 0; i < vectors.size(); ++i) {
        const V total = TotalOf(array, vectors[i], largest[i]);
        totals.push_back(overwrites ? total
                                    : b_.CreateFAdd(LoadVector(real_, arrays_.at(array), vectors[i]), total));
      }
      store(totals);
      // These come last, since a store to a place that is being loaded holds up the whole multiprocessor.
      for (const Vector& vector : vectors) {
        StoreVector(zeros(b_.getInt32Ty()), exponents, vector);
        for (int word = 0; word < sums.words; ++word)
          StoreVector(zeros(b_.getInt64Ty()), SumsOf(array, word), vector);
      }
    });
  });
}

GpuEmitter::V GpuEmitter::TotalOf(int array, const Vector& vector, V largest) {
  const runtime::FixedPointArray& sums = loop_->fixed_point.at(array);
  Vs words;
  for (int word = 0; word < sums.words; ++word)
    words.push_back(LoadVector(b_.getInt64Ty(), SumsOf(array, word), vector));
  const auto constant = [&](double value) { return llvm::ConstantFP::get(real_, value); };
  V totals = llvm::PoisonValue::get(llvm::FixedVectorType::get(real_, vector.width));
  for (int lane = 0; lane < vector.width; ++lane) {
    V sum = constant(0);
    for (int word = sums.words - 1; word >= 0; --word) {
      sum = b_.CreateFAdd(sum, b_.CreateSIToFP(b_.CreateExtractElement(words[word], lane), real_));
      sum = b_.CreateFMul(sum, constant(std::ldexp(1, (word == 0 ? 1 : 0) - sums.bits)));
    }
    const V flags = b_.CreateExtractElement(words[0], lane);
    const auto if_flag = [&](int flag, double value) {
      return b_.CreateSelect(b_.CreateIsNotNull(b_.CreateAnd(flags, flag)), constant(value), constant(0));
    };
    const V exponent = b_.CreateExtractElement(largest, lane);
    sum =
        b_.CreateSelect(b_.CreateICmpEQ(exponent, b_.getInt32(TopExponent(real_))),
                        b_.CreateFAdd(if_flag(kMayBePositive, HUGE_VAL), if_flag(kMayBeNegative, -HUGE_VAL)),
                        b_.CreateFMul(sum, PowerOfTwo(exponent)));
    totals = b_.CreateInsertElement(totals, sum, lane);
  }
  return totals;
}

}  // namespace pullback::codegen
