#include "core/derivatives/jvp.h"

#include <utility>

namespace pullback::derivatives {
namespace {

using ir::Block;
using ir::Instruction;
using ir::Op;
using ir::Value;
using ir::Values;

// Appends to `solve` a direction, its product with the Jacobian of `root`, and the block that computes that.
void AddProduct(ir::Builder& builder, const ir::Rewriter& outer, const Instruction& root,
                Instruction& solve) {
  Activity activity(builder.function(), root.blocks[0], {root.arrays[0], root.arrays[1]});
  solve.arrays.push_back(activity.DerivativeOf(root.arrays[0]));
  solve.arrays.push_back(activity.DerivativeOf(root.arrays[1]));
  solve.blocks.push_back(
      builder.Build([&] { JvpRewriter(builder, activity, &outer).Inline(root.blocks[0]); }));
}

class NewtonRewriter : public ir::Rewriter {
  using Rewriter::Rewriter;

  void Visit(const Instruction& instruction) override {
    if (instruction.op != Op::kFindRoot) return Clone(instruction);
    if (instruction.has_method()) return void(Inline(instruction.blocks[ir::kMethod]));
    Instruction root{.op = Op::kFindRoot, .arrays = instruction.arrays, .site = instruction.site};
    root.blocks.push_back(builder_.Build([&] { Inline(instruction.blocks[0]); }));
    AddProduct(builder_, *this, instruction, root);
    builder_.Append(std::move(root));
  }
};

}  // namespace

void JvpRewriter::SetTangents(const Values& values, const Values& tangents) {
  for (size_t i = 0; i < values.size(); ++i) tangents_[values[i]] = tangents[i];
}

Value JvpRewriter::TangentOf(Value value) const {
  const auto found = tangents_.find(value);
  return found == tangents_.end() ? builder_.Real(0) : found->second;
}

Values JvpRewriter::TangentsOf(const Values& values) const {
  Values tangents;
  for (const Value value : values) tangents.push_back(TangentOf(value));
  return tangents;
}

Values JvpRewriter::Active(const Values& values, const Values& guide) const {
  Values active;
  for (size_t i = 0; i < values.size(); ++i) {
    if (activity_.Has(guide[i])) active.push_back(values[i]);
  }
  return active;
}

Value JvpRewriter::PureTangent(const Instruction& instruction) {
  const Values operands = Map(instruction.operands);
  const Values tangents = TangentsOf(instruction.operands);
  if (instruction.op == Op::kSelect) return builder_.Pure(Op::kSelect, operands[0], tangents[1], tangents[2]);
  Value sum = builder_.Real(0);
  for (size_t i = 0; i < operands.size(); ++i)
    sum = builder_.FusedAdd(sum, TimesPartial(builder_, tangents[i], instruction.op, operands, i));
  return sum;
}

void JvpRewriter::VisitWrite(const Instruction& instruction) {
  const int derivative = activity_.DerivativeOf(instruction.arrays[0]);
  if (IsAccess(instruction.op))
    return builder_.Write(instruction.op, derivative, Map(instruction.indices()),
                          TangentOf(instruction.operands.back()));
  if (instruction.op == Op::kZero || !activity_.HasArray(instruction.arrays[1]))
    return builder_.Append({.op = Op::kZero, .arrays = {derivative}});
  const int source = activity_.DerivativeOf(instruction.arrays[1]);
  if (source != derivative) builder_.Append({.op = Op::kCopy, .arrays = {derivative, source}});
}

// The residual r(u, p) stays zero, so ∂r/∂u du + ∂r/∂p dp = 0.
void JvpRewriter::VisitRoot(const Instruction& root) {
  Rewriter(builder_, this).Inline({.body = {root}});
  if (!activity_.HasArray(root.arrays[0])) return;
  Instruction solve{
      .op = Op::kLinearSolve,
      .arrays = {activity_.DerivativeOf(root.arrays[0]), activity_.DerivativeOf(root.arrays[1])},
      .site = root.site};
  for (const int derivative : solve.arrays) builder_.Append({.op = Op::kZero, .arrays = {derivative}});
  Inline(root.blocks[0]);
  if (root.has_method()) {
    solve.arrays.insert(solve.arrays.end(), {root.arrays[2], root.arrays[3]});
    solve.blocks.push_back(Rewriter(builder_, this).CloneBlock(root.blocks[ir::kInverse]));
  } else {
    AddProduct(builder_, *this, root, solve);
  }
  builder_.Append(std::move(solve));
}

void JvpRewriter::Visit(const Instruction& instruction) {
  const Values& results = instruction.results;
  if (instruction.op == Op::kFindRoot) return VisitRoot(instruction);
  if (instruction.op == Op::kIf) {
    return SetTangents(Active(results, results), CloneIf(instruction, [&](const Block& block) {
                         Inline(block);
                         return TangentsOf(Active(block.yields, results));
                       }));
  }
  if (instruction.op == Op::kLoop) {
    const Values first = TangentsOf(Active(instruction.operands, results));
    return SetTangents(Active(results, results),
                       CloneLoop(instruction, first, [&](const Block& body, const Values& tangents) {
                         SetTangents(Active(body.parameters, results), tangents);
                         Inline(body);
                         return TangentsOf(Active(body.yields, results));
                       }));
  }
  Clone(instruction);
  if (results.empty()) {
    if (!instruction.arrays.empty() && activity_.HasArray(instruction.arrays[0])) VisitWrite(instruction);
  } else if (activity_.Has(results[0])) {
    const Value tangent =
        instruction.op == Op::kLoad
            ? builder_.Load(activity_.DerivativeOf(instruction.arrays[0]), Map(instruction.operands))
            : PureTangent(instruction);
    tangents_[results[0]] = tangent;
  }
}

void AddTangents(ir::Function& function, const std::set<int>& arrays) {
  Activity activity(function, function.body, arrays);
  activity.KeepDeclared();
  ir::Builder builder(function);
  JvpRewriter(builder, activity).Run();
}

void AddNewtonProducts(ir::Function& function) {
  if (!Contains(function.body, Op::kFindRoot)) return;
  ir::Builder builder(function);
  NewtonRewriter(builder).Run();
}

}  // namespace pullback::derivatives
