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
    const auto terms = terms_.find(&instruction);
    if (terms == terms_.end()) return Clone(instruction);
    if (filled_.insert(terms->second).second)
      builder_.Write(Op::kAccumulate, terms->second, indices_, Map(instruction.operands.back()));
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
    std::vector<int> transposed;
    for (const auto& [array, all] : accesses.by_array()) {
      if (accesses.IsPrivate(array) || !IsStencil(all, function_.arrays[array].shape, extents)) continue;
      // The points of a symmetric stencil add the same value, which is stored once.
      std::map<std::pair<Value, const Instruction*>, std::vector<const Instruction*>> alike;
      for (const Access& access : all) {
        if (IsShifted(access))
          alike[{access.instruction->operands.back(), access.is_nested ? access.instruction : nullptr}]
              .push_back(access.instruction);
      }
      if (alike.size() > kMaxTerms) continue;
      for (const Access& access : all) {
        if (!IsShifted(access) || terms_.contains(access.instruction)) continue;
        const int terms = function_.AddArray({.name = "terms", .shape = extents});
        builder_.Append({.op = Op::kZero, .arrays = {terms}});
        for (const Instruction* same :
             alike[{access.instruction->operands.back(), access.is_nested ? access.instruction : nullptr}])
          terms_[same] = terms;
      }
      transposed.push_back(array);
    }
    builder_.Parallel(
        extents,
        [&](const Values& indices) {
          Bind(loop.blocks[0].parameters, indices_ = indices);
          Inline(loop.blocks[0]);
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
  std::set<int> filled_;
  Values indices_;
};

}  // namespace

void TransposeStencils(ir::Function& function) {
  ir::Builder builder(function);
  StencilTransposer(builder).Run();
}

}  // namespace pullback::schedule
