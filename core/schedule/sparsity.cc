// Fields that are zero but for where a scatter has reached. See runtime/sparse_field.h.

#include <algorithm>
#include <map>
#include <optional>

#include "core/ir/accesses.h"
#include "core/ir/rewriter.h"
#include "core/schedule/launches.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int64_t kLeastElements = 1024;

// Writes an iteration as it runs where the loop's own elements of sparse arrays are zero.
class EmptyIteration : public ir::Rewriter {
 public:
  // If `is_strict`, 0 times an unknown number may be NaN.
  EmptyIteration(ir::Builder& builder, const Instruction& loop, bool is_strict)
      : Rewriter(builder), loop_(loop), is_strict_(is_strict) {}

  // The largest support of those arrays if the iteration then does nothing, and otherwise 0.
  int64_t Support() {
    const ir::LoopAccesses accesses(function_, loop_);
    int64_t support = 0;
    for (const auto& [array, all] : accesses.by_array()) {
      if (!function_.arrays[array].is_sparse() || !accesses.IsPointwise(array)) continue;
      own_.insert(array);
      support = std::max(support, function_.arrays[array].support);
    }
    if (support == 0) return 0;
    Walk(CloneBlock(loop_.blocks[0]), [&](const Instruction& inner) {
      const bool keeps_zero =
          inner.op == Op::kStore && own_.contains(inner.arrays[0]) && function_.Is(inner.operands.back(), 0);
      const bool may_fail = inner.op == Op::kCheck || (inner.op == Op::kIndex && inner.site >= 0);
      if (may_fail || (IsAccess(inner.op) && inner.op != Op::kLoad && !keeps_zero)) support = 0;
    });
    return support;
  }

 private:
  void Visit(const Instruction& instruction) override {
    if (is_strict_ && (instruction.op == Op::kMultiply || instruction.op == Op::kFma)) {
      const ir::Values factors = Map(instruction.operands);
      const ir::Type type = function_[factors[0]].type;
      if (type == ir::Type::kReal && function_.IsConstant(factors[0]) != function_.IsConstant(factors[1]))
        return Bind(instruction.results[0], builder_.Parameter(type));
    }
    if (instruction.op != Op::kLoad || !own_.contains(instruction.arrays[0])) return Clone(instruction);
    Bind(instruction.results[0], builder_.Real(0));
  }

  const Instruction& loop_;
  const bool is_strict_;
  std::set<int> own_;
};

bool IsGrid(const ir::Array& array) {
  const auto leading = std::ssize(array.shape) - array.component_axes;
  return array.role == ir::Role::kScratch && leading > 1 && array.shape[leading - 1] >= kSegment &&
         Layout(array).count >= kLeastElements;
}

bool FollowsData(const std::vector<ir::Access>& accesses) {
  return std::ranges::all_of(accesses, [](const ir::Access& access) {
    return std::ranges::any_of(access.indices, [](const auto& index) { return !index; });
  });
}

void MarkLoops(ir::Builder& builder, ir::Block& block, bool is_strict) {
  for (Instruction& instruction : block.body) {
    if (instruction.op == Op::kParallel) {
      instruction.support = EmptyIteration(builder, instruction, is_strict).Support();
    } else {
      for (ir::Block& inner : instruction.blocks) MarkLoops(builder, inner, is_strict);
    }
  }
}

}  // namespace

void MarkSparseLoops(ir::Function& function) {
  if (std::ranges::none_of(function.arrays, &ir::Array::is_sparse)) return;
  ir::Builder builder(function);
  MarkLoops(builder, function.body, false);
}

void ChooseSparseFields(ir::Function& function) {
  std::vector<ir::Array>& arrays = function.arrays;
  // What is scattered to a grid of each shape.
  const auto grid_of = [&](const ir::Array& array) {
    return Shape(array.shape.begin(), array.shape.end() - array.component_axes);
  };
  std::map<Shape, int64_t> sources;
  for (const Instruction& loop : function.body.body) {
    if (loop.op != Op::kParallel) continue;
    const ir::LoopAccesses accesses(function, loop);
    for (const auto& [array, all] : accesses.by_array()) {
      if (accesses.IsScattered(array) && FollowsData(all))
        sources[grid_of(arrays[array])] += ElementCount(function.ExtentsOf(loop));
    }
  }
  for (ir::Array& array : arrays) {
    if (IsGrid(array) && IsGrid(arrays[array.family]))
      array.support = std::min(sources[grid_of(array)], Layout(array).count);
  }

  if (std::ranges::none_of(arrays, &ir::Array::is_sparse)) return;
  ir::Builder builder(function);
  const std::set<int> settled = SettledArrays(function);
  for (bool dropped = true; dropped;) {
    dropped = false;
    const auto drop = [&](int array) {
      if (!arrays[array].is_sparse()) return;
      dropped = true;
      for (ir::Array& version : arrays) {
        if (version.family == arrays[array].family) version.support = 0;
      }
    };
    MarkLoops(builder, function.body, true);
    for (const Instruction& instruction : function.body.body) {
      if (instruction.op == Op::kParallel) {
        const ir::LoopAccesses accesses(function, instruction);
        for (const auto& [array, all] : accesses.by_array()) {
          const bool is_gathered = !accesses.Has(array, Op::kStore) && FollowsData(all);
          if (!settled.contains(array) || !(is_gathered || instruction.support > 0)) drop(array);
        }
      } else if (instruction.op != Op::kZero) {
        Walk(instruction, [&](const Instruction& inner) { std::ranges::for_each(inner.arrays, drop); });
      }
    }
  }
}

}  // namespace pullback::schedule
