#include <algorithm>
#include <deque>

#include "core/ir/accesses.h"
#include "core/ir/rewriter.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Block;
using ir::Effects;
using ir::Instruction;
using ir::Op;
using ir::Value;
using ir::Values;

// Larger bodies run out of registers, and compile slowly.
constexpr int64_t kMaxFusedSize = 2000;

class MultiplyAddFuser : public ir::Rewriter {
 public:
  explicit MultiplyAddFuser(ir::Builder& builder) : Rewriter(builder) {
    Walk(function_.body, [this](const Instruction& instruction) {
      for (const Value operand : instruction.operands) ++uses_[operand];
      for (const Block& block : instruction.blocks) {
        for (const Value yield : block.yields) ++uses_[yield];
      }
    });
  }

 private:
  void Visit(const Instruction& instruction) override {
    const bool sums = (instruction.op == Op::kAdd || instruction.op == Op::kSubtract) &&
                      function_[instruction.results[0]].type == ir::Type::kReal;
    for (int i = 1; sums && i >= 0; --i) {
      const ir::Definition product = function_[instruction.operands[i]];
      if (product.op != Op::kMultiply || uses_[instruction.operands[i]] > 1) continue;
      Value factor = Map(product.operands[1]);
      Value other = Map(instruction.operands[1 - i]);
      if (Value& negative = i == 1 ? factor : other; instruction.op == Op::kSubtract)
        negative = builder_.Pure(Op::kNegate, negative);
      return Bind(instruction.results[0], builder_.Pure(Op::kFma, Map(product.operands[0]), factor, other));
    }
    Clone(instruction);
  }

  absl::flat_hash_map<Value, int> uses_;
};

// The arrays that one writes and the other touches.
std::set<int> Conflicts(const Effects& a, const Effects& b) {
  std::set<int> arrays;
  std::ranges::copy_if(a.writes, std::inserter(arrays, arrays.end()),
                       [&](int array) { return b.Touches(array); });
  std::ranges::copy_if(b.writes, std::inserter(arrays, arrays.end()),
                       [&](int array) { return a.Touches(array); });
  return arrays;
}

class LoopFuser : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  struct Loop {
    const Instruction& instruction;
    Effects effects;
    ir::LoopAccesses accesses;
  };

  Values Inline(const Block& block) override {
    std::deque<Loop> waiting;
    for (const Instruction& instruction : block.body) {
      const Effects effects(instruction);
      if (instruction.op == Op::kParallel) {
        Loop loop{instruction, effects, {function_, instruction}};
        if (!CanJoin(waiting, loop)) Flush(waiting);
        waiting.push_back(std::move(loop));
        continue;
      }
      // What stands between the loops goes before them, unless that changes which fault comes first.
      const auto is_apart = [&](const Loop& loop) { return Conflicts(loop.effects, effects).empty(); };
      const bool is_plain =
          instruction.blocks.empty() && instruction.op != Op::kCheck && instruction.op != Op::kIndex;
      if (!is_plain || !std::ranges::all_of(waiting, is_apart)) Flush(waiting);
      Clone(instruction);
    }
    Flush(waiting);
    return Map(block.yields);
  }

  bool CanJoin(const std::deque<Loop>& waiting, const Loop& next) const {
    int64_t size = SizeOf(next.instruction.blocks[0]);
    for (const Loop& loop : waiting) {
      size += SizeOf(loop.instruction.blocks[0]);
      const auto is_private = [&](int array) { return loop.accesses.IsPrivate(array, &next.accesses); };
      if (size > kMaxFusedSize ||
          function_.ExtentsOf(loop.instruction) != function_.ExtentsOf(next.instruction) ||
          !std::ranges::all_of(Conflicts(loop.effects, next.effects), is_private))
        return false;
    }
    return true;
  }

  void Flush(std::deque<Loop>& waiting) {
    if (waiting.empty()) return;
    builder_.Parallel(
        function_.ExtentsOf(waiting[0].instruction),
        [&](const Values& indices) {
          for (const Loop& loop : waiting) {
            Bind(loop.instruction.blocks[0].parameters, indices);
            Inline(loop.instruction.blocks[0]);
          }
        },
        waiting[0].instruction.site);
    waiting.clear();
  }
};

}  // namespace

void FuseMultiplyAdds(ir::Function& function) {
  ir::Builder builder(function);
  MultiplyAddFuser(builder).Run();
}

void FuseLoops(ir::Function& function) {
  ir::Builder builder(function);
  LoopFuser(builder).Run();
}

}  // namespace pullback::schedule
