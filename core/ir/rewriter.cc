#include "core/ir/rewriter.h"

#include <cmath>
#include <utility>

namespace pullback::ir {
namespace {

void Extend(Values& values, const Values& more) { values.insert(values.end(), more.begin(), more.end()); }

class LateFolder : public Rewriter {
 public:
  LateFolder(Builder& builder, bool has_routines) : Rewriter(builder), has_routines_(has_routines) {}

 private:
  void Visit(const Instruction& instruction) override {
    if (instruction.op == Op::kSparseSolve && !has_routines_)
      return Bind(instruction.results[0], builder_.Real(INFINITY));
    if (instruction.op == Op::kLoad) {
      const Array& array = function_.arrays[instruction.arrays[0]];
      if (array.constant) return Bind(instruction.results[0], builder_.Constant(array.type, *array.constant));
    }
    if (instruction.op != Op::kDetach && instruction.op != Op::kVariation) return Clone(instruction);
    Bind(instruction.results[0],
         instruction.op == Op::kDetach ? Map(instruction.operands[0]) : builder_.Real(0));
  }

  const bool has_routines_;
};

}  // namespace

void Rewriter::Run() {
  const Block old = std::move(function_.body);
  function_.body = builder_.Build([&] { Inline(old); });
  function_.body.parameters = old.parameters;
}

Values Rewriter::Inline(const Block& block) {
  for (const Instruction& instruction : block.body) Visit(instruction);
  return Map(block.yields);
}

Value Rewriter::Map(Value value) const {
  if (function_.IsConstant(value)) return builder_.Constant(function_[value].type, function_[value].constant);
  if (const auto found = values_.find(value); found != values_.end()) return builder_.Known(found->second);
  return outer_ != nullptr ? outer_->Map(value) : value;
}

Values Rewriter::Map(const Values& values) const {
  Values mapped;
  mapped.reserve(values.size());
  for (const Value value : values) mapped.push_back(Map(value));
  return mapped;
}

void Rewriter::Bind(const Values& old_values, const Values& new_values) {
  for (size_t i = 0; i < old_values.size(); ++i) Bind(old_values[i], new_values[i]);
}

Block Rewriter::CloneBlock(const Block& block) {
  Values yields;
  Block copy = builder_.Build([&] { yields = Inline(block); });
  copy.yields = std::move(yields);
  return copy;
}

Values Rewriter::CloneIf(const Instruction& branch, absl::FunctionRef<Values(const Block&)> inside) {
  const Value condition = Map(branch.operands[0]);
  std::array<Block, 2> blocks;
  for (int side = 0; side < 2; ++side) {
    Values yields;
    blocks[side] = builder_.Branch(condition, side == 0, [&] {
      const Values further = inside(branch.blocks[side]);
      yields = Map(branch.blocks[side].yields);
      Extend(yields, further);
    });
    blocks[side].yields = std::move(yields);
  }
  const Values results = builder_.If(condition, std::move(blocks[0]), std::move(blocks[1]), branch.backward);
  Bind(branch.results, results);
  return {results.begin() + std::ssize(branch.results), results.end()};
}

Values Rewriter::CloneLoop(const Instruction& loop, const Values& further,
                           absl::FunctionRef<Values(const Block&, const Values&)> inside) {
  const Block& old = loop.blocks[0];
  Values first = Map(loop.operands);
  Extend(first, further);
  Values parameters = {builder_.Counter(first[0])};
  for (size_t i = 1; i < first.size(); ++i)
    parameters.push_back(builder_.Parameter(function_[first[i]].type));
  Bind(old.parameters, parameters);
  for (size_t i = 1; i < old.parameters.size(); ++i) {
    if (old.yields[i] == old.parameters[i] || old.yields[i] == loop.operands[i])
      Bind(old.parameters[i], first[i]);
  }
  Values yields;
  Block body = builder_.Build([&] {
    const Values next = inside(old, {parameters.begin() + std::ssize(old.parameters), parameters.end()});
    yields = Map(old.yields);
    Extend(yields, next);
  });
  body.parameters = std::move(parameters);
  body.yields = std::move(yields);
  const Values results =
      builder_.Loop(first[0], {first.begin() + 1, first.end()}, std::move(body), loop.site, loop.backward);
  Bind(loop.results, results);
  return {results.begin() + std::ssize(loop.results), results.end()};
}

void Rewriter::Clone(const Instruction& instruction) {
  Values operands = Map(instruction.operands);
  const auto result = [&](Value value) { Bind(instruction.results[0], value); };
  const auto unchanged = [&](const Block& block, const Values& /*further*/ = {}) {
    Inline(block);
    return Values{};
  };
  if (IsPure(instruction.op)) {
    operands.resize(3, kNoValue);
    return result(builder_.Pure(instruction.op, operands[0], operands[1], operands[2]));
  }
  switch (instruction.op) {
    case Op::kIndex:
      return result(builder_.Index(operands[0], function_.IntOf(operands[1]), instruction.site));
    case Op::kCheck:
      return builder_.Check(operands[0], instruction.site, operands.size() > 1 ? operands[1] : kNoValue);
    case Op::kLoad:
      return result(builder_.Load(MapArray(instruction.arrays[0]), std::move(operands), instruction.site));
    case Op::kIf:
      return void(CloneIf(instruction, unchanged));
    case Op::kLoop:
      return void(CloneLoop(instruction, {}, unchanged));
    case Op::kParallel:
      return builder_.Parallel(
          function_.ExtentsOf(instruction),
          [&](const Values& indices) {
            Bind(instruction.blocks[0].parameters, indices);
            Inline(instruction.blocks[0]);
          },
          instruction.site);
    default:
      break;
  }
  if (instruction.op == Op::kAccumulate && function_.Is(operands.back(), 0)) return;
  Instruction copy{.op = instruction.op, .operands = std::move(operands), .site = instruction.site};
  for (const int array : instruction.arrays) copy.arrays.push_back(MapArray(array));
  for (const Block& block : instruction.blocks) copy.blocks.push_back(CloneBlock(block));
  for (const Value old : instruction.results)
    copy.results.push_back(builder_.Parameter(function_[old].type, function_[old].bounds));
  Bind(instruction.results, copy.results);
  builder_.Append(std::move(copy));
}

void Simplify(Function& function) {
  Builder builder(function);
  Rewriter(builder).Run();
}

void FoldAfterDerivatives(Function& function, bool has_routines) {
  Builder builder(function);
  LateFolder(builder, has_routines).Run();
}

}  // namespace pullback::ir
