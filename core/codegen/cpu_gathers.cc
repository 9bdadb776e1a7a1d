// Gathers and scatters in a parallel loop. The elements that one iteration touches often lie side by side, as
// a particle's nodes do. Each lane then moves up to eight at once, and a transpose sorts them into vectors.

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <bit>
#include <map>

#include "core/codegen/cpu_emitter.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int kQuad = 4;
constexpr size_t kNumbersAtOnce = 16;  // Of each lane, in a gather.
constexpr int64_t kBacklogBytes = int64_t{12} << 10;
constexpr int64_t kMaxBacklog = 32;  // In batches.
constexpr int64_t kMaxUnrolledAdds = 256;
constexpr int64_t kCachedBytes = int64_t{1} << 20;
constexpr int kPrefetchesForABatch = 24;

// Transposes each square block of 2, 4 or 8 vectors.
std::vector<llvm::Value*> Transpose(llvm::IRBuilder<>& b, std::vector<llvm::Value*> rows, int lanes) {
  const auto shuffle = [&](llvm::Value* x, llvm::Value* y, std::initializer_list<int> pattern) {
    const int width = static_cast<int>(pattern.size());
    llvm::SmallVector<int> mask;
    for (int lane = 0; lane < lanes; ++lane) {
      const int choice = pattern.begin()[lane % width];
      mask.push_back(lane / width * width + choice % width + choice / width * lanes);
    }
    return b.CreateShuffleVector(x, y, mask);
  };
  if (rows.size() == 2) return {shuffle(rows[0], rows[1], {0, 2}), shuffle(rows[0], rows[1], {1, 3})};
  std::vector<llvm::Value*> columns;
  for (size_t first = 0; first + kQuad <= rows.size(); first += kQuad) {
    for (const int half : {0, 2}) {
      llvm::Value* const upper = shuffle(rows[first], rows[first + 1], {half, half + 4, half + 1, half + 5});
      llvm::Value* const lower =
          shuffle(rows[first + 2], rows[first + 3], {half, half + 4, half + 1, half + 5});
      columns.insert(columns.end(),
                     {shuffle(upper, lower, {0, 1, 4, 5}), shuffle(upper, lower, {2, 3, 6, 7})});
    }
  }
  if (rows.size() <= kQuad) return columns.empty() ? rows : columns;
  for (int i = 0; i < kQuad; ++i) {
    rows[i] = shuffle(columns[i], columns[i + kQuad], {0, 1, 2, 3, 8, 9, 10, 11});
    rows[i + kQuad] = shuffle(columns[i], columns[i + kQuad], {4, 5, 6, 7, 12, 13, 14, 15});
  }
  return rows;
}

// Puts the builder right after the last of the values that its basic block defines, if any. They may be null.
void MoveAfter(llvm::IRBuilder<>& b, const std::vector<llvm::Value*>& values) {
  llvm::Instruction* last = nullptr;
  for (llvm::Value* const value : values) {
    auto* const own = llvm::dyn_cast_or_null<llvm::Instruction>(value);
    if (own != nullptr && own->getParent() == b.GetInsertBlock() &&
        (last == nullptr || last->comesBefore(own)))
      last = own;
  }
  if (last != nullptr && !llvm::isa<llvm::PHINode>(last))
    b.SetInsertPoint(last->getParent(), std::next(last->getIterator()));
}

// Calls visit(first, last, width) for each run of constants that fits in a window, which is a power of two.
template <class Map, class Visit>
void ForEachWindow(const Map& by_constant, int lanes, Visit visit) {
  for (auto first = by_constant.begin(); first != by_constant.end();) {
    auto last = by_constant.lower_bound(first->first + std::min(runtime::kWindow, lanes));
    if (std::distance(first, last) <= kQuad)
      last = by_constant.lower_bound(first->first + std::min(kQuad, lanes));
    visit(first, last, static_cast<int>(std::bit_ceil<uint64_t>(std::prev(last)->first - first->first + 1)));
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
        function_[shift].bounds.Within(-kQuad, kQuad)) {
      add(shift);
      root = base;
    }
  }
  return {std::move(around), constant};
}

// Each lane's offset of the element at `least`. It is clamped so that all up to `most` are in
// the array, whatever a lane holds that is masked or has failed. Null if they can never all be.
CpuEmitter::V CpuEmitter::ClampedOffsets(const Neighbourhood& around, int64_t least, int64_t most) {
  const schedule::Layout& layout = LayoutOf(around.first);
  if (most - least >= layout.end) return nullptr;
  V offsets = Splat(b_.getInt32(least));
  for (size_t axis = 0; axis < around.second.size(); ++axis) {
    if (around.second[axis] == ir::kNoValue) continue;
    offsets = b_.CreateAdd(b_.CreateMul(Splat(Convert(Get(around.second[axis]).value, b_.getInt32Ty())),
                                        Splat(b_.getInt32(layout.strides[axis]))),
                           offsets);
  }
  offsets = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, offsets,
                                     Splat(b_.getInt32(layout.end - 1 - (most - least))));
  if (reaches_.contains(around.first))
    NoteReach(around.first, offsets,
              b_.CreateAdd(offsets, Splat(b_.getInt32(most - least + runtime::kWindow))));
  return offsets;
}

// Loads from the stack are faster than taking a vector apart, so these are volatile to stay loads.
CpuEmitter::V CpuEmitter::LanePointer(llvm::Type* type, int array, V offsets, V lane) {
  const V offset = b_.CreateLoad(b_.getInt32Ty(), b_.CreateGEP(b_.getInt32Ty(), offsets, lane), true);
  return b_.CreateGEP(type, ArrayPointer(array), b_.CreateZExt(offset, b_.getInt64Ty()));
}

// Whether the lanes' elements follow each other, as in a mesh that is numbered regularly. It is tested only
// where the index comes from a table.
CpuEmitter::V CpuEmitter::IsRun(const Neighbourhood& around, V offsets) {
  const bool is_listed = around.second[0] != ir::kNoValue && function_[around.second[0]].op == Op::kLoad;
  if (!is_listed || launch_->batches == 1 || IsSparseTarget(around.first)) return b_.getFalse();
  const V steps = b_.CreateMul(LaneNumbers(), Splat(b_.getInt32(LayoutOf(around.first).pitch)));
  return b_.CreateNot(Any(
      b_.CreateICmpNE(offsets, b_.CreateAdd(Splat(b_.CreateExtractElement(offsets, uint64_t{0})), steps))));
}

// Where such a run's elements start that hold the number `constant` past the first lane's offset.
CpuEmitter::V CpuEmitter::RunPointer(llvm::Type* type, int array, V offsets, int64_t constant) {
  const V first = b_.CreateZExt(b_.CreateExtractElement(offsets, uint64_t{0}), b_.getInt64Ty());
  return b_.CreateGEP(type, ArrayPointer(array), b_.CreateAdd(first, b_.getInt64(constant)));
}

// Defines the results of `load` and of its neighbours in the block.
void CpuEmitter::EmitGathers(const Instruction& load, llvm::Type* type) {
  const Neighbourhood around = Locate(load).first;
  const std::map<int64_t, ir::Values>& results = gathers_.at(around);
  const int64_t least = results.begin()->first;
  const V offsets = ClampedOffsets(around, least, results.rbegin()->first);
  Vs columns(results.size(), Splat(llvm::Constant::getNullValue(type)));
  const V is_run = offsets != nullptr ? IsRun(around, offsets) : nullptr;
  if (is_run == b_.getFalse()) {
    columns = GatherByLane(around, type, offsets);
  } else if (is_run != nullptr) {
    columns = EmitIf(b_, is_run, false, [&] {
      const auto pitch = static_cast<int>(LayoutOf(around.first).pitch);
      Vs parts;
      for (const auto& [constant, values] : results) {
        const V run = b_.CreateAlignedLoad(
            llvm::FixedVectorType::get(type, lanes_ * pitch),
            RunPointer(type, around.first, offsets, (constant - least) / pitch * pitch), AlignmentOf(type));
        parts.push_back(
            b_.CreateShuffleVector(run, llvm::createStrideMask((constant - least) % pitch, pitch, lanes_)));
      }
      return parts;
    });
    columns =
        EmitIf(b_, b_.CreateNot(is_run), false, [&] { return GatherByLane(around, type, offsets); }, columns);
  }
  auto column = columns.begin();
  for (const auto& [constant, values] : results) {
    for (const ir::Value result : values) values_[result] = {*column};
    ++column;
  }
}

// A vector for each constant of the neighbourhood.
CpuEmitter::Vs CpuEmitter::GatherByLane(const Neighbourhood& around, llvm::Type* type, V offsets) {
  const std::map<int64_t, ir::Values>& results = gathers_.at(around);
  const int64_t least = results.begin()->first;
  offsets = NewVariable(offsets);
  Vs gathered;
  // A few windows at a time share the loads of their lanes' offsets.
  Vs pointers;
  size_t numbers = 0;
  ForEachWindow(results, lanes_, [&](auto first, auto last, int width) {
    if (width == 2) width = std::min(kQuad, lanes_);
    numbers += width;
    if (numbers > kNumbersAtOnce) {
      numbers = width;
      pointers.clear();
    }
    pointers.resize(lanes_);
    const auto fetch = [&](llvm::Type* piece, int lane) -> V {
      if (IsIdle(lane)) return llvm::Constant::getNullValue(piece);
      if (pointers[lane] == nullptr)
        pointers[lane] = LanePointer(type, around.first, offsets, b_.getInt64(lane));
      return b_.CreateAlignedLoad(piece, b_.CreateConstGEP1_64(type, pointers[lane], first->first - least),
                                  AlignmentOf(type));
    };
    Vs rows(width, Splat(llvm::Constant::getNullValue(type)));
    for (int lane = 0; width == 1 && lane < lanes_; ++lane)
      rows[0] = b_.CreateInsertElement(rows[0], fetch(type, lane), lane);
    for (int row = 0; width > 1 && row < width; ++row) {
      Vs pieces;
      for (int lane = row; lane < lanes_; lane += width)
        pieces.push_back(fetch(llvm::FixedVectorType::get(type, width), lane));
      rows[row] = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b_, pieces);
    }
    const Vs columns = Transpose(b_, rows, lanes_);
    for (auto at = first; at != last; ++at) gathered.push_back(columns[at->first - first->first]);
  });
  return gathered;
}

void CpuEmitter::NoteReach(int array, V first, V end) {
  const auto widen = [&](V variable, llvm::Intrinsic::ID choice, V offset) {
    const V old = Read(variable);
    b_.CreateStore(b_.CreateSelect(mask_, b_.CreateBinaryIntrinsic(choice, old, Splat(offset)), old),
                   variable);
  };
  widen(reaches_.at(array).first, llvm::Intrinsic::umin, first);
  widen(reaches_.at(array).second, llvm::Intrinsic::umax, end);
}

void CpuEmitter::FlushScatters() {
  std::map<Neighbourhood, V> places;
  V are_runs = b_.getTrue();
  for (const auto& [around, terms] : scatters_) {
    const V offsets = ClampedOffsets(around, terms.begin()->first, terms.rbegin()->first);
    if (offsets == nullptr) continue;
    places[around] = offsets;
    const V is_run = IsRun(around, offsets);
    are_runs =
        are_runs == b_.getFalse() || is_run == b_.getFalse() ? b_.getFalse() : b_.CreateAnd(are_runs, is_run);
  }
  if (places.empty()) return;
  if (are_runs == b_.getFalse()) return ScatterByLane(places);
  EmitIf(b_, are_runs, false, [&] {
    for (const auto& [around, offsets] : places) AddToRun(around, offsets);
    return Vs{};
  });
  EmitIf(b_, b_.CreateNot(are_runs), false, [&] {
    ScatterByLane(places);
    return Vs{};
  });
}

void CpuEmitter::AddToRun(const Neighbourhood& around, V offsets) {
  const std::map<int64_t, V>& terms = scatters_.at(around);
  const int64_t pitch = LayoutOf(around.first).pitch;
  const V zeros = Splat(llvm::ConstantFP::get(real_, 0));
  std::map<int64_t, Vs> runs;
  for (const auto& [constant, term] : terms) {
    const int64_t at = constant - terms.begin()->first;
    runs.try_emplace(at / pitch * pitch, pitch, zeros).first->second[at % pitch] =
        b_.CreateSelect(mask_, term, zeros);
  }
  for (const auto& [constant, components] : runs) {
    const V place = RunPointer(real_, around.first, offsets, constant);
    const V added = Interleave(components);
    b_.CreateAlignedStore(
        b_.CreateFAdd(b_.CreateAlignedLoad(added->getType(), place, AlignmentOf(real_)), added), place,
        AlignmentOf(real_));
  }
}

bool CpuEmitter::IsSparseTarget(int array) const {
  return launch_->sparse.contains(array) && launch_->sparse.at(array) == schedule::Launch::kScatters;
}

// A term lies some whole segments from a lane's offset, and a few numbers more or less.
CpuEmitter::V CpuEmitter::KeysOf(const Neighbourhood& around, V offsets, std::vector<int32_t>& rows) {
  const std::map<int64_t, V>& terms = scatters_.at(around);
  const int64_t segment = schedule::kSegment * LayoutOf(around.first).pitch;
  std::set<int32_t> wholes;
  int64_t least = 0;
  int64_t most = 0;
  for (const auto& [constant, term] : terms) {
    const int64_t distance = constant - terms.begin()->first;
    const int64_t whole = (distance + segment / 2) / segment;
    wholes.insert(static_cast<int32_t>(whole));
    least = std::min(least, distance - whole * segment);
    most = std::max(most, distance - whole * segment);
  }
  rows.assign(wholes.begin(), wholes.end());
  const auto segment_at = [&](int64_t rest) {
    return b_.CreateAShr(b_.CreateAdd(offsets, Splat(b_.getInt32(rest))),
                         std::countr_zero<uint64_t>(segment));
  };
  // So that none is negative.
  return b_.CreateAdd(b_.CreateAdd(segment_at(least), segment_at(most)), Splat(b_.getInt32(2)));
}

// A mark says which of the function's scatters has reached there last, since their rows may differ.
void CpuEmitter::Mark(const Backlog::Key& key, V place) {
  const V number = b_.CreateLoad(b_.getInt32Ty(), place, true);
  const V marks =
      b_.CreateConstGEP1_64(b_.getInt8Ty(), ArrayPointer(key.array), unit_.code.BytesOf(key.array));
  const V mark = b_.CreateGEP(b_.getInt8Ty(), marks, b_.CreateZExt(number, b_.getInt64Ty()));
  const int pattern = patterns_.try_emplace(key.rows, patterns_.size() + 1).first->second;
  const V own = b_.getInt8(pattern <= UINT8_MAX ? pattern : 0);
  EmitIf(b_, pattern <= UINT8_MAX ? b_.CreateICmpNE(b_.CreateLoad(b_.getInt8Ty(), mark), own) : b_.getTrue(),
         true, [&] {
           b_.CreateStore(own, mark);
           llvm::Constant* const rows = llvm::ConstantDataArray::get(b_.getContext(), key.rows);
           auto* const table = new llvm::GlobalVariable(unit_.module, rows->getType(), true,
                                                        llvm::GlobalValue::PrivateLinkage, rows);
           Call("pullback_reach", {b_.getInt32(key.array), number, table, b_.getInt32(key.rows.size())});
           return Vs{};
         });
}

// Lanes may meet, so they add in turn, and a load that overlaps a recent store waits for it. So the terms of
// some batches are gathered on the stack, and a lane adds all of its own before its neighbour's turn.
void CpuEmitter::ScatterByLane(const std::map<Neighbourhood, V>& places) {
  Backlog backlog;
  // What goes to the slots from each one on, once it is transposed.
  std::map<int, Vs> columns;
  const auto take_slots = [&](Vs values) {
    const auto first = static_cast<int>(std::exchange(backlog.slots, backlog.slots + std::ssize(values)));
    return columns[first] = std::move(values), first;
  };
  for (auto [around, offsets] : places) {
    const std::map<int64_t, V>& terms = scatters_.at(around);
    const int array = around.first;
    if (IsSparseTarget(array)) {
      // What an idle lane holds must not decide the support.
      offsets = b_.CreateSelect(mask_, offsets, Splat(b_.getInt32(0)));
      Backlog::Key& key = backlog.keys.emplace_back(Backlog::Key{array});
      key.slot = take_slots({KeysOf(around, offsets, key.rows)});
    }
    const int offset_slot = take_slots({offsets});
    ForEachWindow(terms, lanes_, [&](auto first, auto last, int width) {
      Vs window(width);
      for (auto at = first; at != last; ++at) window[at->first - first->first] = at->second;
      backlog.windows.push_back(
          {array, offset_slot, first->first - terms.begin()->first, take_slots(window), width});
    });
  }

  const int64_t room =
      std::clamp<int64_t>(kBacklogBytes / (backlog.slots * lanes_ * BytesOf(unit_.code.dtype)), 1,
                          std::min(kMaxBacklog, launch_->batches));
  const V zeros = Splat(llvm::ConstantFP::get(real_, 0));
  backlog.memory = NewLocal(b_, zeros->getType(), room * backlog.slots);
  backlog.count = NewLocal(b_, b_.getInt64Ty());
  llvm::IRBuilder<>(llvm::cast<llvm::Instruction>(backlog.count)->getNextNode())
      .CreateStore(b_.getInt64(0), backlog.count);
  const auto next_entry = [&] {
    return room == 1 ? backlog.memory
                     : b_.CreateGEP(zeros->getType(), backlog.memory,
                                    b_.CreateMul(Read(backlog.count), b_.getInt64(backlog.slots)));
  };
  for (auto& [first, values] : columns) {
    // Terms that waited for the block's end would be spilled.
    const llvm::IRBuilderBase::InsertPointGuard guard(b_);
    Vs needed = values;
    needed.push_back(mask_);
    MoveAfter(b_, needed);
    for (V& value : values) {
      if (value == nullptr) value = zeros;
      if (value->getType() == zeros->getType()) value = b_.CreateSelect(mask_, value, zeros);
    }
    const V entry = next_entry();
    int slot = first;
    for (const V row : Transpose(b_, values, lanes_))
      b_.CreateStore(row, b_.CreateConstGEP1_64(zeros->getType(), entry, slot++));
  }
  const V count = Read(backlog.count);
  const V entry = next_entry();
  if (room > 1) Prefetch(backlog, entry);
  const V next = b_.CreateAdd(count, b_.getInt64(1));
  b_.CreateStore(next, backlog.count);
  EmitIf(b_, b_.CreateICmpEQ(next, b_.getInt64(room)), room > 1, [&] {
    AddBacklog(backlog, b_.getInt64(room));
    return Vs{};
  });
  if (room > 1) backlogs_.push_back(std::move(backlog));
}

// The lines of a large array arrive while the terms wait. Neighbouring lanes mostly share theirs.
void CpuEmitter::Prefetch(const Backlog& backlog, V entry) {
  const int count = std::clamp(kPrefetchesForABatch / static_cast<int>(backlog.windows.size()), 2, lanes_);
  for (const Backlog::Window& window : backlog.windows) {
    const V offsets = b_.CreateConstGEP1_64(real_, entry, int64_t{window.offset_slot} * lanes_);
    const ir::Array& array = function_.arrays[window.array];
    const bool is_large = array.is_sparse() ? array.support * LayoutOf(window.array).pitch > kCachedBytes
                                            : unit_.code.BytesOf(window.array) > kCachedBytes;
    for (int i = 0; i < count && is_large; ++i) {
      const V place = LanePointer(real_, window.array, offsets, b_.getInt64(i * (lanes_ - 1) / (count - 1)));
      b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                         {b_.CreateConstGEP1_64(real_, place, window.constant), /*writes=*/b_.getInt32(0),
                          /*locality=*/b_.getInt32(3), /*is_data=*/b_.getInt32(1)});
    }
  }
}

void CpuEmitter::AddBacklog(const Backlog& backlog, V count) {
  llvm::Type* const vector = Splat(llvm::ConstantFP::get(real_, 0))->getType();
  const llvm::Align alignment = AlignmentOf(real_);
  const auto add = [&](V lane, V batch) -> V {
    const V entry = b_.CreateGEP(vector, backlog.memory, b_.CreateMul(batch, b_.getInt64(backlog.slots)));
    const auto slot = [&](int index) { return b_.CreateConstGEP1_64(vector, entry, index); };
    for (const Backlog::Key& key : backlog.keys)
      Mark(key, b_.CreateGEP(b_.getInt32Ty(), slot(key.slot), lane));
    std::map<int, V> pointers;
    for (const Backlog::Window& window : backlog.windows) {
      V& pointer = pointers[window.offset_slot];
      if (pointer == nullptr) pointer = LanePointer(real_, window.array, slot(window.offset_slot), lane);
      llvm::Type* const type = window.width > 1 ? llvm::FixedVectorType::get(real_, window.width) : real_;
      const V place = b_.CreateConstGEP1_64(real_, pointer, window.constant);
      const V within = b_.CreateAdd(b_.CreateMul(b_.CreateAnd(lane, window.width - 1), b_.getInt64(lanes_)),
                                    b_.CreateAnd(lane, b_.getInt64(-window.width)));
      const V term =
          b_.CreateAlignedLoad(type, b_.CreateGEP(real_, slot(window.first_slot), within), alignment, true);
      b_.CreateAlignedStore(b_.CreateFAdd(b_.CreateAlignedLoad(type, place, alignment), term), place,
                            alignment);
    }
    return nullptr;
  };
  if (launch_->batches == 1 && launch_->width * std::ssize(backlog.windows) <= kMaxUnrolledAdds) {
    for (int first = 0; first < unit_.code.lanes; ++first) {
      for (int lane = first; lane < launch_->width; lane += unit_.code.lanes)
        add(b_.getInt64(lane), b_.getInt64(0));
    }
  } else {
    // In a serial loop a lane's terms often meet in one place, so two lanes that are far apart take turns.
    const int together = Contains(block_, Op::kLoop) ? 2 : 1;
    EmitCountedLoop(b_, b_.getInt64(0), b_.getInt64(lanes_ / together), [&](V lane) -> V {
      EmitCountedLoop(b_, b_.getInt64(0), count, [&](V batch) -> V {
        for (int first = 0; first < lanes_; first += lanes_ / together)
          add(b_.CreateAdd(lane, b_.getInt64(first)), batch);
        return nullptr;
      });
      return nullptr;
    });
  }
  b_.CreateStore(b_.getInt64(0), backlog.count);
}

}  // namespace pullback::codegen
