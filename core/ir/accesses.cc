#include "core/ir/accesses.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace pullback::ir {
namespace {

constexpr int kMaxDepth = 8;

}  // namespace

LoopAccesses::LoopAccesses(const Function& function, const Instruction& parallel)
    : function_(function), indices_(parallel.blocks[0].parameters), extents_(function.ExtentsOf(parallel)) {
  Collect(parallel.blocks[0], false);
}

void LoopAccesses::Collect(const Block& block, bool is_nested) {
  inside_.insert(block.parameters.begin(), block.parameters.end());
  for (const Instruction& instruction : block.body) {
    for (const Block& inner : instruction.blocks) Collect(inner, true);
    inside_.insert(instruction.results.begin(), instruction.results.end());
    if (!IsAccess(instruction.op)) continue;
    Access& access = by_array_[instruction.arrays[0]].emplace_back(Access{&instruction, is_nested});
    for (const Value index : instruction.indices()) access.indices.push_back(AffineOf(index));
    const Shape& shape = function_.arrays[instruction.arrays[0]].shape;
    while (access.first_axis + 1 < shape.size() && shape[access.first_axis] == 1) ++access.first_axis;
  }
}

std::optional<Affine> LoopAccesses::AffineOf(Value value, int depth) const {
  const Definition& definition = function_[value];
  if (depth > kMaxDepth) return std::nullopt;
  if (definition.op == Op::kConstant)
    return std::abs(definition.constant) <= kMaxStoredInt
               ? std::optional(Affine{.offset = function_.IntOf(value)})
               : std::nullopt;
  if (!inside_.contains(value)) return Affine{.base = value};
  if (const auto own = std::ranges::find(indices_, value); own != indices_.end())
    return Affine{.axis = static_cast<int>(own - indices_.begin()), .scale = 1};
  const Op op = definition.op;
  if (op != Op::kIndex && op != Op::kNegate && op != Op::kAdd && op != Op::kSubtract && op != Op::kMultiply &&
      op != Op::kModulo)
    return std::nullopt;
  std::optional<Affine> a = AffineOf(definition.operands[0], depth + 1);
  // An index that fails its check fails the run.
  if (op == Op::kIndex || !a) return a;
  std::optional<Affine> b =
      op == Op::kNegate ? Affine{.offset = -1} : AffineOf(definition.operands[1], depth + 1);
  if (!b || a->period != 0 || b->period != 0) return std::nullopt;
  const auto scaled = [](Affine x, int64_t factor) -> std::optional<Affine> {
    const Affine product{x.axis, x.scale * factor, kNoValue, x.offset * factor};
    const bool fits =
        std::max(std::abs(product.scale), std::abs(product.offset)) <= static_cast<int64_t>(kMaxStoredInt);
    return x.base == kNoValue && fits ? std::optional(product) : std::nullopt;
  };
  const bool by_constant = b->axis < 0 && b->base == kNoValue;
  if (op == Op::kMultiply || op == Op::kNegate) return by_constant ? scaled(*a, b->offset) : std::nullopt;
  if (op == Op::kModulo) {
    a->period = b->offset;
    return by_constant && a->axis >= 0 && a->scale == 1 && a->period >= extents_[a->axis] ? a : std::nullopt;
  }
  if (op == Op::kSubtract) b = scaled(*b, -1);
  if (!b || (a->axis >= 0 && b->axis >= 0) || (a->base != kNoValue && b->base != kNoValue))
    return std::nullopt;
  return Affine{std::max(a->axis, b->axis), a->scale + b->scale, std::max(a->base, b->base),
                a->offset + b->offset};
}

bool LoopAccesses::Has(int array, Op op) const {
  return by_array_.contains(array) && std::ranges::any_of(by_array_.at(array), [&](const Access& access) {
           return access.instruction->op == op;
         });
}

bool LoopAccesses::IsPrivate(int array, const LoopAccesses* fused) const {
  const Access::Indices& first = by_array_.at(array)[0].indices;
  std::set<int> told_apart;
  for (size_t place = 0; place < first.size(); ++place) {
    const auto agrees = [&](const Access& access) { return access.indices[place] == first[place]; };
    if (first[place] && first[place]->axis >= 0 && std::ranges::all_of(by_array_.at(array), agrees) &&
        (fused == nullptr || std::ranges::all_of(fused->by_array_.at(array), agrees)))
      told_apart.insert(first[place]->axis);
  }
  return told_apart.size() == extents_.size();
}

bool LoopAccesses::IsScattered(int array) const {
  return !IsPrivate(array) && !Has(array, Op::kLoad) && !Has(array, Op::kStore);
}

bool LoopAccesses::IsPointwise(int array) const {
  const Array& whole = function_.arrays[array];
  return Shape(whole.shape.begin(), whole.shape.end() - whole.component_axes) == extents_ &&
         std::ranges::all_of(by_array_.at(array), [&](const Access& access) {
           return std::equal(indices_.begin(), indices_.end(), access.instruction->operands.begin());
         });
}

bool LoopAccesses::IsUniform(const Access& access) const {
  return std::ranges::all_of(access.instruction->indices(),
                             [&](Value index) { return !inside_.contains(index); });
}

bool LoopAccesses::HasFixedElements(int array) const {
  const std::vector<Access>& accesses = by_array_.at(array);
  for (const Access& access : accesses) {
    for (size_t place = 0; place < access.indices.size(); ++place) {
      const std::optional<Affine>& index = access.indices[place];
      const std::optional<Affine>& first = accesses[0].indices[place];
      // Elements then differ by constants alone, so they are the same or never meet.
      if (!index || index->period != 0 || index->base != first->base || index->axis != first->axis)
        return false;
      if (index->axis >= 0 && index != first) return false;
      const Bounds base = index->base == kNoValue ? Bounds{0, 0} : function_[index->base].bounds;
      const double reach = index->axis < 0 ? 0
                                           : static_cast<double>(index->scale) *
                                                 static_cast<double>(extents_[index->axis] - 1);
      const auto offset = static_cast<double>(index->offset);
      const Bounds bounds{base.low + offset + std::min(reach, 0.0),
                          base.high + offset + std::max(reach, 0.0)};
      if (!bounds.Within(0, static_cast<double>(function_.arrays[array].shape[place] - 1))) return false;
    }
  }
  return IsPrivate(array);
}

bool LoopAccesses::LoadsThenStores(int array) const {
  const std::vector<Access>& accesses = by_array_.at(array);
  return HasFixedElements(array) && !Has(array, Op::kAccumulate) &&
         std::ranges::none_of(accesses, &Access::is_nested) &&
         std::ranges::is_sorted(accesses, {}, [](const Access& access) { return access.instruction->op; });
}

bool LoopAccesses::Covers(int array) const {
  if (!Has(array, Op::kStore) || !HasFixedElements(array)) return false;
  std::set<Access::Indices> stored;
  for (const Access& access : by_array_.at(array)) {
    if (access.instruction->op == Op::kStore && !access.is_nested) stored.insert(access.indices);
  }
  return std::ssize(stored) * ElementCount(extents_) == ElementCount(function_.arrays[array].shape);
}

}  // namespace pullback::ir
