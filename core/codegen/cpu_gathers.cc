// Gathers and scatters in a parallel loop. The elements that one iteration touches often lie side by side, as
// a particle's nodes do. Each lane then moves four at once, and a transpose sorts them into vectors.

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <map>

#include "core/codegen/cpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int kWindow = runtime::kWindow;
using Four = std::array<llvm::Value*, kWindow>;

// Transposes each 4 × 4 block of four vectors.
Four Transpose(llvm::IRBuilder<>& b, const Four& rows, int lanes) {
  const auto shuffle = [&](llvm::Value* x, llvm::Value* y, std::array<int, kWindow> pattern) {
    llvm::SmallVector<int> mask;
    for (int lane = 0; lane < lanes; ++lane) {
      const int choice = pattern[lane % kWindow];
      mask.push_back(lane / kWindow * kWindow + choice % kWindow + choice / kWindow * lanes);
    }
    return b.CreateShuffleVector(x, y, mask);
  };
  Four columns;
  for (int half = 0; half < kWindow; half += 2) {
    llvm::Value* const upper = shuffle(rows[0], rows[1], {half, half + 4, half + 1, half + 5});
    llvm::Value* const lower = shuffle(rows[2], rows[3], {half, half + 4, half + 1, half + 5});
    columns[half] = shuffle(upper, lower, {0, 1, 4, 5});
    columns[half + 1] = shuffle(upper, lower, {2, 3, 6, 7});
  }
  return columns;
}

// Calls visit(first, last) for each run of constants that fits in a window.
template <class Map, class Visit>
void ForEachWindow(const Map& by_constant, int lanes, Visit visit) {
  for (auto first = by_constant.begin(); first != by_constant.end();) {
    const auto last = by_constant.lower_bound(first->first + (lanes < kWindow ? 1 : kWindow));
    visit(first, last);
    first = last;
  }
}

}  // namespace

// An index that fails its check fails the run, so any element will do for it.
std::pair<CpuEmitter::Neighbourhood, int64_t> CpuEmitter::Locate(const Instruction& access) const {
  Neighbourhood around{access.arrays[0], access.indices()};
  int64_t constant = 0;
  for (size_t axis = 0; axis < around.second.size(); ++axis) {
    ir::Value& root = around.second[axis];
    const auto add = [&](ir::Value term) {
      constant += function_.IntOf(term) * LayoutOf(around.first).strides[axis];
    };
    if (function_.IsConstant(root)) {
      add(std::exchange(root, ir::kNoValue));
      continue;
    }
    const auto is_here = [&](ir::Value value) {
      return !function_.IsConstant(value) && !free_.contains(root);
    };
    if (function_[root].op == Op::kIndex && is_here(function_[root].operands[0]))
      root = function_[root].operands[0];
    const auto [base, shift, none] = function_[root].operands;
    if (function_[root].op == Op::kAdd && is_here(base) && function_.IsConstant(shift) &&
        function_[shift].bounds.Within(-kWindow, kWindow)) {
      add(shift);
      root = base;
    }
  }
  return {std::move(around), constant};
}

// Each lane's offset of the element at `least`, on the stack. It is clamped so that all up to `most` are in
// the array, whatever a lane holds that is masked or has failed. Null if they can never all be.
CpuEmitter::V CpuEmitter::SpillOffsets(const Neighbourhood& around, int64_t least, int64_t most) {
  const schedule::Layout& layout = LayoutOf(around.first);
  if (most - least >= layout.size) return nullptr;
  V offsets = Spread(b_.getInt32(least));
  for (size_t axis = 0; axis < around.second.size(); ++axis) {
    if (around.second[axis] == ir::kNoValue) continue;
    offsets = b_.CreateAdd(b_.CreateMul(Spread(Convert(Get(around.second[axis]).value, b_.getInt32Ty())),
                                        Spread(b_.getInt32(layout.strides[axis]))),
                           offsets);
  }
  return Spill(b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, offsets,
                                        Spread(b_.getInt32(layout.size - 1 - (most - least)))));
}

CpuEmitter::V CpuEmitter::Spill(V vector) {
  const V local = NewLocal(b_, vector->getType());
  b_.CreateStore(vector, local);
  return local;
}

// Loads from the stack are faster than taking a vector apart, so these are volatile to stay loads.
CpuEmitter::V CpuEmitter::LanePointer(llvm::Type* type, int array, V offsets, V lane) {
  const V offset = b_.CreateLoad(b_.getInt32Ty(), b_.CreateGEP(b_.getInt32Ty(), offsets, lane), true);
  return b_.CreateGEP(type, ArrayPointer(array), b_.CreateZExt(offset, b_.getInt64Ty()));
}

// Defines the results of `load` and of its neighbours in the block.
void CpuEmitter::EmitGathers(const Instruction& load, llvm::Type* type) {
  const Neighbourhood around = Locate(load).first;
  std::map<int64_t, ir::Values>& results = gathers_.at(around);
  const int64_t least = results.begin()->first;
  const V offsets = SpillOffsets(around, least, results.rbegin()->first);
  const llvm::Align alignment(type->getScalarSizeInBits() / 8);
  const V zeros = Spread(llvm::Constant::getNullValue(type));
  ForEachWindow(results, lanes_, [&](auto first, auto last) {
    const auto fetch = [&](llvm::Type* piece, int lane) {
      return b_.CreateAlignedLoad(
          piece,
          b_.CreateConstGEP1_64(type, LanePointer(type, around.first, offsets, b_.getInt64(lane)),
                                first->first - least),
          alignment);
    };
    Four columns;
    columns.fill(zeros);
    if (offsets != nullptr && std::next(first) == last) {
      for (int lane = 0; lane < lanes_; ++lane)
        columns[0] = b_.CreateInsertElement(columns[0], fetch(type, lane), lane);
    } else if (offsets != nullptr) {
      for (int row = 0; row < kWindow; ++row) {
        Vs pieces;
        for (int lane = row; lane < lanes_; lane += kWindow)
          pieces.push_back(fetch(llvm::FixedVectorType::get(type, kWindow), lane));
        columns[row] = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b_, pieces);
      }
      columns = Transpose(b_, columns, lanes_);
    }
    for (auto at = first; at != last; ++at) {
      for (const ir::Value result : at->second) values_[result] = {columns[at->first - first->first]};
    }
  });
}

// Lanes may meet, so they add in turn. Each takes all of a block's terms, which leaves time for one sum to
// land before the next lane needs it.
void CpuEmitter::FlushScatters() {
  struct Window {
    int array;
    V offsets;
    int64_t constant;
    V terms;
    bool is_wide;
  };
  std::vector<Window> windows;
  const V zeros = Spread(llvm::ConstantFP::get(real_, 0));
  for (const auto& [around, terms] : scatters_) {
    const int64_t least = terms.begin()->first;
    const V offsets = SpillOffsets(around, least, terms.rbegin()->first);
    if (offsets == nullptr) continue;
    ForEachWindow(terms, lanes_, [&, array = around.first](auto first, auto last) {
      Four columns;
      columns.fill(zeros);
      for (auto at = first; at != last; ++at)
        columns[at->first - first->first] = b_.CreateSelect(mask_, at->second, zeros);
      const bool is_wide = std::next(first) != last;
      windows.push_back({array, offsets, first->first - least,
                         is_wide ? NewLocal(b_, zeros->getType(), kWindow) : Spill(columns[0]), is_wide});
      if (!is_wide) return;
      const Four rows = Transpose(b_, columns, lanes_);
      for (int row = 0; row < kWindow; ++row)
        b_.CreateStore(rows[row], b_.CreateConstGEP1_64(zeros->getType(), windows.back().terms, row));
    });
  }
  if (windows.empty()) return;
  const llvm::Align alignment(real_->getScalarSizeInBits() / 8);
  EmitCountedLoop(b_, b_.getInt64(0), b_.getInt64(lanes_), [&](V lane) -> V {
    const V in_rows = b_.CreateAdd(b_.CreateMul(b_.CreateAnd(lane, kWindow - 1), b_.getInt64(lanes_)),
                                   b_.CreateAnd(lane, b_.getInt64(-kWindow)));
    V pointer = nullptr;
    V offsets = nullptr;
    for (const Window& window : windows) {
      if (window.offsets != offsets)
        pointer = LanePointer(real_, window.array, offsets = window.offsets, lane);
      llvm::Type* const type = window.is_wide ? llvm::FixedVectorType::get(real_, kWindow) : real_;
      const V place = b_.CreateConstGEP1_64(real_, pointer, window.constant);
      const V term = b_.CreateAlignedLoad(
          type, b_.CreateGEP(real_, window.terms, window.is_wide ? in_rows : lane), alignment);
      b_.CreateAlignedStore(b_.CreateFAdd(b_.CreateAlignedLoad(type, place, alignment), term), place,
                            alignment);
    }
    return nullptr;
  });
}

}  // namespace pullback::codegen
