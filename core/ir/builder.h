#ifndef PULLBACK_CORE_IR_BUILDER_H_
#define PULLBACK_CORE_IR_BUILDER_H_

// Writes IR. It folds constants, shares what is computed twice, and follows the bounds of integers, so that
// an index which is sure to be in range needs no check.

#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/autodiff/graph.h"
#include "core/ir/ir.h"

namespace pullback::ir {

class Builder {
 public:
  using Body = absl::FunctionRef<void()>;

  explicit Builder(Function& function) : function_(function) {}

  Function& function() const { return function_; }

  Value Constant(Type type, double constant);
  Value Real(double constant) { return Constant(Type::kReal, constant); }
  Value Int(int64_t constant) { return Constant(Type::kInt, static_cast<double>(constant)); }
  Value Bool(bool constant) { return Constant(Type::kBool, constant ? 1 : 0); }
  Value ZeroLike(Value value) { return Constant(function_[value].type, 0); }
  Value Parameter(Type type, Bounds bounds = {});
  // The parameter that runs from 0 to under `count`.
  Value Counter(Value count);

  Value Pure(Op op, Value a, Value b = kNoValue, Value c = kNoValue);
  // a + b, rounded once if one of them is a product.
  Value FusedAdd(Value a, Value b);
  // What `output` of an expression graph is, given its inputs.
  Value Import(autodiff::Sym output, std::span<const Value> inputs);

  // What holds here, given the conditions of the branches around.
  Bounds BoundsOf(Value value) const;
  Value Known(Value value);

  Value Index(Value index, int64_t size, int site);
  void Check(Value condition, int site, Value shown = kNoValue);
  Value Load(int array, Values indices, int site = -1);
  // `op` is kStore or kAccumulate.
  void Write(Op op, int array, Values indices, Value value, int site = -1);
  // For an instruction that has no method of its own.
  void Append(Instruction instruction);

  // The block of the instructions that `body` writes. It may run many times.
  Block Build(Body body);
  // Likewise, for one that runs once if `condition` is `truth`. It goes on from `start`.
  Block Branch(Value condition, bool truth, Body body, Block start = {});
  // Appends the instructions of a branch that is sure to run.
  void Splice(Block block);

  Values If(Value condition, Block if_true, Block if_false, bool backward = false);
  // `first` are the carried values' starts.
  Values Loop(Value count, Values first, Block body, int site, bool backward = false);
  void Parallel(const Shape& extents, absl::FunctionRef<void(const Values& indices)> body, int site = -1);
  // In parallel, for the indices of each element.
  void ForEachElement(int array, absl::FunctionRef<void(const Values& indices)> body);

 private:
  using Key = std::tuple<Op, int, int, Values>;  // With a load's array, and the writes to it so far.

  struct Scope {
    enum Kind { kBranch, kRepeated, kParallel };

    Kind kind;
    Block block;
    Value first_own;  // Earlier values are defined outside.
    absl::flat_hash_map<Key, Value> computed;
    absl::flat_hash_map<Value, Bounds> facts;
  };

  Block Within(Scope::Kind kind, Block start, Body body);
  void Assume(Value condition, bool truth);
  Value Simplified(Op op, Value a, Value b, Value c);
  Value SimplifiedComparison(Op op, Value a, Value b);
  Bounds ResultBounds(Op op, Value a, Value b, Value c) const;
  Value Intern(const Key& key, Definition definition, int site = -1);
  Value Define(const Definition& definition);
  Values Speculate(const Block& block);

  Function& function_;
  std::vector<Scope> scopes_;
  absl::flat_hash_map<std::pair<Type, uint64_t>, Value> constants_;
  absl::flat_hash_map<int, int> writes_;  // By array.
};

// The indices of the element at `offset` of a row-major array.
Shape Unravel(const Shape& shape, int64_t offset);

}  // namespace pullback::ir

#endif  // PULLBACK_CORE_IR_BUILDER_H_
