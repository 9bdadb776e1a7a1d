#include <map>
#include <utility>

#include "core/ir/accesses.h"
#include "core/ir/rewriter.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Block;
using ir::Instruction;
using ir::Op;
using ir::Value;
using ir::Values;

// More would be spilled, so each is better added to memory at once.
constexpr size_t kMaxHeldSums = 24;

class Promoter : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  struct Element {
    int array;
    Values indices;
    Value start;
  };

  void Visit(const Instruction& instruction) override {
    if (in_parallel_) return VisitInside(instruction);
    const ir::Effects effects(instruction);
    const auto forget = [&] {
      std::erase_if(zeros_, [&](int array) { return effects.writes.contains(array); });
    };
    if (instruction.op == Op::kParallel) {
      VisitParallel(instruction, effects);
    } else {
      forget();
      Clone(instruction);
    }
    forget();
    if (instruction.op == Op::kZero) zeros_.insert(instruction.arrays[0]);
  }

  // What one block of a branch or a solve has zeroed, the next cannot count on.
  Values Inline(const Block& block) override {
    const std::set<int> before = zeros_;
    Values yields = Rewriter::Inline(block);
    zeros_ = before;
    return yields;
  }

  Value IndexOf(const ir::Affine& index, const Values& loop_indices) {
    Value value = index.base == ir::kNoValue ? builder_.Int(0) : Map(index.base);
    if (index.axis >= 0)
      value = builder_.Pure(
          Op::kAdd, value, builder_.Pure(Op::kMultiply, loop_indices[index.axis], builder_.Int(index.scale)));
    return builder_.Pure(Op::kAdd, value, builder_.Int(index.offset));
  }

  void VisitParallel(const Instruction& loop, const ir::Effects& effects) {
    const ir::LoopAccesses accesses(function_, loop);
    builder_.Parallel(
        function_.ExtentsOf(loop),
        [&](const Values& indices) {
          Bind(loop.blocks[0].parameters, indices);
          std::vector<Element> elements;
          for (const int array : effects.writes) {
            if (!accesses.HasFixedElements(array)) continue;
            const auto adds = [](const ir::Access& access) {
              return access.instruction->op == Op::kAccumulate && !access.is_nested;
            };
            const std::vector<ir::Access>& all = accesses.by_array().at(array);
            if (all.size() > kMaxHeldSums && !zeros_.contains(array) && std::ranges::all_of(all, adds))
              continue;
            std::map<ir::Access::Indices, size_t> numbers;
            for (const ir::Access& access : all) {
              const auto [entry, is_new] = numbers.try_emplace(access.indices, elements.size());
              element_of_[access.instruction] = entry->second;
              if (!is_new) continue;
              Element& element = elements.emplace_back(Element{array});
              for (const std::optional<ir::Affine>& index : access.indices)
                element.indices.push_back(IndexOf(*index, indices));
              element.start =
                  zeros_.contains(array) ? builder_.Real(0) : builder_.Load(array, element.indices);
              held_.push_back(element.start);
            }
          }
          std::erase_if(zeros_, [&](int array) { return effects.writes.contains(array); });
          in_parallel_ = true;
          Inline(loop.blocks[0]);
          in_parallel_ = false;
          for (size_t i = 0; i < elements.size(); ++i) {
            if (held_[i] != elements[i].start)
              builder_.Write(Op::kStore, elements[i].array, elements[i].indices, held_[i]);
          }
          held_.clear();
        },
        loop.site);
  }

  void VisitInside(const Instruction& instruction) {
    if (instruction.op == Op::kIf) {
      const Values before = held_;
      held_ = CloneIf(instruction, [&](const Block& block) { return Through(block, before); });
    } else if (instruction.op == Op::kLoop) {
      const Values before = held_;
      held_ = CloneLoop(instruction, before,
                        [&](const Block& body, const Values& start) { return Through(body, start); });
    } else if (const auto element = element_of_.find(&instruction); element != element_of_.end()) {
      Value& held = held_[element->second];
      if (instruction.op == Op::kLoad) return Bind(instruction.results[0], held);
      const Value value = Map(instruction.operands.back());
      held = instruction.op == Op::kStore ? value : builder_.Pure(Op::kAdd, held, value);
    } else if (instruction.op == Op::kLoad && zeros_.contains(instruction.arrays[0])) {
      Bind(instruction.results[0], builder_.Real(0));
    } else {
      Clone(instruction);
    }
  }

  Values Through(const Block& block, const Values& start) {
    held_ = start;
    Inline(block);
    return held_;
  }

  bool in_parallel_ = false;
  std::set<int> zeros_;
  absl::flat_hash_map<const Instruction*, size_t> element_of_;
  Values held_;  // By element.
};

}  // namespace

void PromoteElements(ir::Function& function) {
  ir::Builder builder(function);
  Promoter(builder).Run();
}

}  // namespace pullback::schedule
