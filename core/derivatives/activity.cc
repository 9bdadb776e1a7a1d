#include "core/derivatives/activity.h"

#include <algorithm>

#include "core/autodiff/derivatives.h"

namespace pullback::derivatives {

using ir::Op;
using ir::Value;

Activity::Activity(ir::Function& function, const ir::Block& code, const std::set<int>& arrays,
                   const ir::Values& values)
    : function_(function), values_(values.begin(), values.end()) {
  for (const int array : arrays) families_.insert(function.arrays[array].family);
  const auto propagate = [this](const auto& self, const ir::Block& block) -> void {
    for (const ir::Instruction& instruction : block.body) {
      if (instruction.op == Op::kLoop) Propagate(instruction);
      for (const ir::Block& inner : instruction.blocks) self(self, inner);
      Propagate(instruction);
    }
  };
  for (size_t known = 0; known != values_.size() + families_.size();) {
    known = values_.size() + families_.size();
    propagate(propagate, code);
  }
}

void Activity::Propagate(const ir::Instruction& instruction) {
  const ir::Values& results = instruction.results;
  function_.Spend(std::ssize(results) + 1);
  const auto has = [this](Value value) { return Has(value); };
  const auto mark_array = [&] { families_.insert(function_.arrays[instruction.arrays[0]].family); };
  switch (instruction.op) {
    case Op::kDetach:
    case Op::kFloor:
      return;
    case Op::kLoad:
      if (HasArray(instruction.arrays[0])) values_.insert(results[0]);
      return;
    case Op::kStore:
    case Op::kAccumulate:
      if (Has(instruction.operands.back())) mark_array();
      return;
    case Op::kCopy:
    case Op::kFindRoot:
      if (HasArray(instruction.arrays[1])) mark_array();
      return;
    case Op::kIf:
      for (size_t i = 0; i < results.size(); ++i) {
        if (Has(instruction.blocks[0].yields[i]) || Has(instruction.blocks[1].yields[i]))
          values_.insert(results[i]);
      }
      return;
    case Op::kLoop:
      for (size_t i = 1; i < results.size(); ++i) {
        if (Has(instruction.operands[i]) || Has(instruction.blocks[0].yields[i]))
          values_.insert({results[i], instruction.blocks[0].parameters[i]});
      }
      return;
    default:
      if (IsPure(instruction.op) && function_[results[0]].type == ir::Type::kReal &&
          std::ranges::any_of(instruction.operands, has))
        values_.insert(results[0]);
  }
}

int Activity::DerivativeOf(int array) {
  const int family = function_.arrays[array].family;
  if (!derivatives_.contains(family)) {
    ir::Array& derivative = function_.arrays[derivatives_[family] = function_.AddScratchLike(family, "d ")];
    derivative.is_derivative = true;
    if (keeps_declared_ && !function_.arrays[family].is_field()) {
      derivative.role = ir::Role::kDerivative;
      derivative.declared = family;
    }
  }
  return derivatives_[family];
}

Value TimesPartial(ir::Builder& builder, Value d, Op op, const ir::Values& operands, size_t index) {
  if (op == Op::kVariation || builder.function().Is(d, 0)) return d;
  // The partial itself, -a / b², leaves float32's range long before the product does.
  if (op == Op::kDivide && index == 1)
    return builder.Pure(Op::kMultiply, TimesPartial(builder, d, op, operands, 0),
                        builder.Pure(Op::kNegate, builder.Pure(op, operands[0], operands[1])));
  autodiff::Graph graph;
  std::vector<autodiff::Sym> inputs(operands.size());
  std::array<autodiff::Sym, 3> arguments;
  std::vector<autodiff::Sym> direction(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) arguments[i] = inputs[i] = graph.NewInput();
  direction[index] = 1;
  const autodiff::Sym result = graph.Intern(static_cast<autodiff::Op>(op), arguments);
  autodiff::Sym partial = autodiff::Jvp(graph, inputs, {result}, direction)[0];
  // An exponential may overflow on the way to a finite value, as in a logistic function.
  if (op == Op::kExp) partial = Select(partial < INFINITY, partial, 0);
  return builder.Pure(Op::kMultiply, d, builder.Import(partial, operands));
}

}  // namespace pullback::derivatives
