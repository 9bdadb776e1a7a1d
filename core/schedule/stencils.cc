#include <algorithm>
#include <map>
#include <utility>

#include "core/ir/accesses.h"
#include "core/ir/rewriter.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Access;
using ir::Affine;
using ir::Instruction;
using ir::Op;
using ir::Value;
using ir::Values;

// Past this many arrays of terms for one array, private copies take less memory.
constexpr size_t kMaxTerms = 24;
constexpr int kMaxGuardDepth = 8;

// Conditions, and whether each must hold.
using Guards = std::vector<std::pair<Value, bool>>;

bool IsShifted(const Access& access) {
  return std::ranges::any_of(access.indices, [](const auto& index) {
    return index->axis >= 0 && (index->offset != 0 || index->period != 0);
  });
}

class StencilTransposer : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void Visit(const Instruction& instruction) override {
    if (instruction.op == Op::kParallel) return VisitParallel(instruction);
    const auto term = terms_.find(&instruction);
    if (term == terms_.end()) return Clone(instruction);
    if (!guards_.contains(&instruction))
      builder_.Write(Op::kAccumulate, term->second, indices_, Map(instruction.operands.back()));
  }

  // Whether a value can be worked out from the loop's indices and what is outside it.
  bool FollowsFromIndices(Value value, int depth = 0) const {
    if (!inside_.contains(value)) return true;
    const ir::Definition& definition = function_[value];
    return depth < kMaxGuardDepth && IsPure(definition.op) &&
           std::ranges::all_of(
               definition.operands,
               [&](Value operand) {
                 return operand == ir::kNoValue || FollowsFromIndices(operand, depth + 1);
               });
  }

  // Such a value, as it is in the iteration `source` of `loop`.
  Value InIteration(Value value, const Instruction& loop, const Values& source) {
    const Values& indices = loop.blocks[0].parameters;
    if (const auto own = std::ranges::find(indices, value); own != indices.end())
      return source[own - indices.begin()];
    if (!inside_.contains(value)) return value == ir::kNoValue ? value : Map(value);
    const ir::Definition definition = function_[value];
    Values operands;
    for (const Value operand : definition.operands) operands.push_back(InIteration(operand, loop, source));
    return builder_.Pure(definition.op, operands[0], operands[1], operands[2]);
  }

  // Finds the sums whose term every iteration has, under conditions such as a border's.
  void FindGuards(const ir::Block& block, const Guards& guards, const absl::flat_hash_set<Value>& outermost) {
    for (const Instruction& instruction : block.body) {
      if (instruction.op == Op::kAccumulate &&
          (outermost.contains(instruction.operands.back()) || !inside_.contains(instruction.operands.back())))
        guards_[&instruction] = guards;
      if (instruction.op != Op::kIf || !FollowsFromIndices(instruction.operands[0])) continue;
      for (int side = 0; side < 2; ++side) {
        Guards more = guards;
        more.emplace_back(instruction.operands[0], side == 0);
        FindGuards(instruction.blocks[side], more, outermost);
      }
    }
  }

  // Whether each index is a shift of one of the loop's, or is the same in all iterations and in range.
  bool IsStencil(const std::vector<Access>& accesses, const Shape& shape, const Shape& extents) const {
    for (const Access& access : accesses) {
      std::multiset<int> axes;
      for (size_t place = 0; place < shape.size(); ++place) {
        const std::optional<Affine>& index = access.indices[place];
        if (access.instruction->op != Op::kAccumulate || !index ||
            index->axis != accesses[0].indices[place]->axis)
          return false;
        if (index->axis < 0) {
          const ir::Bounds base =
              index->base == ir::kNoValue ? ir::Bounds{0, 0} : function_[index->base].bounds;
          if (!base.Within(static_cast<double>(-index->offset),
                           static_cast<double>(shape[place] - 1 - index->offset)))
            return false;
          continue;
        }
        const int64_t extent = extents[index->axis];
        if (index->scale != 1 || index->base != ir::kNoValue || shape[place] > 2 * extent + 8 ||
            axes.contains(index->axis))
          return false;
        if (index->period != 0 && (index->period != extent || extent != shape[place])) return false;
        axes.insert(index->axis);
      }
      if (axes.size() != extents.size()) return false;
    }
    return true;
  }

  void VisitParallel(const Instruction& loop) {
    const Shape extents = function_.ExtentsOf(loop);
    const ir::LoopAccesses accesses(function_, loop);
    const ir::Block& body = loop.blocks[0];
    inside_.clear();
    Walk(body, [&](const Instruction& inner) {
      inside_.insert(inner.results.begin(), inner.results.end());
      for (const ir::Block& block : inner.blocks)
        inside_.insert(block.parameters.begin(), block.parameters.end());
    });
    absl::flat_hash_set<Value> outermost;
    for (const Instruction& inner : body.body) outermost.insert(inner.results.begin(), inner.results.end());
    FindGuards(body, {}, outermost);

    // The points of a symmetric stencil add the same value, which is stored once.
    using Key = std::pair<Value, const Instruction*>;
    const auto key_of = [&](const Instruction* sum) {
      return Key(sum->operands.back(), guards_.contains(sum) ? nullptr : sum);
    };
    std::map<Key, int> arrays;
    std::vector<int> transposed;
    for (const auto& [array, all] : accesses.by_array()) {
      if (accesses.IsPrivate(array) || function_.arrays[array].is_sparse() ||
          !IsStencil(all, function_.arrays[array].shape, extents))
        continue;
      std::set<Key> keys;
      for (const Access& access : all) {
        if (IsShifted(access)) keys.insert(key_of(access.instruction));
      }
      if (keys.size() > kMaxTerms) continue;
      for (const Access& access : all) {
        if (!IsShifted(access)) continue;
        const auto [entry, is_new] = arrays.try_emplace(key_of(access.instruction));
        if (is_new) {
          entry->second = function_.AddArray({.name = "terms", .shape = extents, .has_padded_rows = true});
          builder_.Append({.op = Op::kZero, .arrays = {entry->second}});
        }
        terms_[access.instruction] = entry->second;
      }
      transposed.push_back(array);
    }
    builder_.Parallel(
        extents,
        [&](const Values& indices) {
          Bind(body.parameters, indices_ = indices);
          Inline(body);
          for (const auto& [key, terms] : arrays) {
            if (key.second == nullptr) builder_.Write(Op::kStore, terms, indices, Map(key.first));
          }
        },
        loop.site);
    for (const int array : transposed) Gather(array, accesses.by_array().at(array), loop);
  }

  void Gather(int array, const std::vector<Access>& accesses, const Instruction& loop) {
    const Shape extents = function_.ExtentsOf(loop);
    Shape reach(extents.size());
    for (size_t place = 0; place < accesses[0].indices.size(); ++place) {
      if (const int axis = accesses[0].indices[place]->axis; axis >= 0)
        reach[axis] = function_.arrays[array].shape[place];
    }
    builder_.Parallel(
        reach,
        [&](const Values& own) {
          for (const Access& access : accesses) {
            if (!IsShifted(access)) continue;
            Values target;
            Values source(own.size());
            Value exists = builder_.Bool(true);
            for (const std::optional<Affine>& index : access.indices) {
              if (index->axis < 0) {
                target.push_back(
                    builder_.Pure(Op::kAdd, index->base == ir::kNoValue ? builder_.Int(0) : Map(index->base),
                                  builder_.Int(index->offset)));
                continue;
              }
              target.push_back(own[index->axis]);
              Value& from = source[index->axis] =
                  builder_.Pure(Op::kSubtract, target.back(), builder_.Int(index->offset));
              const Value extent = builder_.Int(extents[index->axis]);
              if (index->period != 0) from = builder_.Pure(Op::kModulo, from, extent);
              exists =
                  builder_.Pure(Op::kAnd, exists,
                                builder_.Pure(Op::kAnd, builder_.Pure(Op::kLessEqual, builder_.Int(0), from),
                                              builder_.Pure(Op::kLess, from, extent)));
            }
            for (const auto& [condition, truth] :
                 guards_.contains(access.instruction) ? guards_.at(access.instruction) : Guards()) {
              const Value holds = InIteration(condition, loop, source);
              exists = builder_.Pure(Op::kAnd, exists, truth ? holds : builder_.Pure(Op::kNot, holds));
            }
            Value term = ir::kNoValue;
            ir::Block load = builder_.Branch(
                exists, true, [&] { term = builder_.Load(terms_.at(access.instruction), source); });
            load.yields = {term};
            builder_.Write(Op::kAccumulate, array, target,
                           builder_.If(exists, std::move(load), {.yields = {builder_.Real(0)}})[0]);
          }
        },
        loop.site);
  }

  absl::flat_hash_map<const Instruction*, int> terms_;  // The array that takes an instruction's value.
  absl::flat_hash_map<const Instruction*, Guards> guards_;
  absl::flat_hash_set<Value> inside_;  // What the loop's body defines.
  Values indices_;
};

}  // namespace

void TransposeStencils(ir::Function& function) {
  ir::Builder builder(function);
  StencilTransposer(builder).Run();
}

}  // namespace pullback::schedule
