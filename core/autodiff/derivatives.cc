#include "core/autodiff/derivatives.h"

#include <algorithm>
#include <cstddef>
#include <numbers>

namespace pullback::autodiff {
namespace {

// Both are finite wherever a^b is. One that is NaN would spoil the other, even if its tangent were 0.
Sym PowPartial(Sym y, int index) {
  const Sym a = y.operand(0);
  const Sym b = y.operand(1);
  if (index == 0) return Select(Equal(a, 0) && b < 1, 0, b * Pow(a, b - 1));
  return Select(Equal(a, 0), 0, y * Log(Abs(a)));
}

Sym Atan2Partial(Sym angle, int index) {
  const Sym y = angle.operand(0);
  const Sym x = angle.operand(1);
  const Sym square = x * x + y * y;
  return (index == 0 ? x : -y) * Select(Equal(square, 0), 0, 1 / square);
}

// d * ∂y/∂(operand `index` of y). Scalars commute, so one rule serves both directions. Dividing is
// slow, so the rules multiply by a reciprocal, which waits for no derivative and is often there already.
Sym TimesPartial(Sym d, Sym y, int index) {
  if (d.Is(0)) return 0;
  const Sym a = y.operand(0);
  // clang-format off
  switch (y.op()) {
    case Op::kNegate: return -d;
    case Op::kAbs: return Select(a > 0, d, Select(a < 0, -d, 0));
    case Op::kSqrt: return 0.5 * d * Select(y > 0, 1 / y, 0);
    case Op::kExp: return d * y;
    case Op::kLog: return d * (1 / a);
    case Op::kLog10: return d * (std::numbers::log10e / a);
    case Op::kSin: return d * Cos(a);
    case Op::kCos: return -(d * Sin(a));
    case Op::kTanh: return d * (1 - y * y);
    case Op::kAdd: return d;
    case Op::kSubtract: return index == 0 ? d : -d;
    case Op::kMultiply: return !a.SameAs(y.operand(1)) ? d * y.operand(1 - index) : (index == 0 ? 2 * d * a : 0);
    case Op::kDivide: return d * (1 / y.operand(1)) * (index == 0 ? 1 : -y);
    case Op::kPow: return d * PowPartial(y, index);
    case Op::kAtan2: return d * Atan2Partial(y, index);
    case Op::kFma: return index == 2 ? d : d * y.operand(1 - index);
    default: return 0;
  }
  // clang-format on
}

class ChainRule {
 public:
  ChainRule(const Graph& graph, Overflow overflow) : meets_overflow_(graph.size()) {
    std::vector<bool> overflows(graph.size());
    for (int id = 0; overflow == Overflow::kAllowed && id < graph.size(); ++id) {
      const Node& node = graph.node(id);
      bool meets = node.op == Op::kExp || node.op == Op::kPow;
      for (int i = 0; i < Arity(node.op); ++i) meets = meets || overflows[node.operands[i]];
      overflows[id] = meets && node.op != Op::kTanh && !IsCondition(node.op);
      meets_overflow_[id] = meets;
    }
  }

  Sym Apply(Sym d, Sym y, int index) const {
    if (d.Is(0) || !meets_overflow_[y.id()]) return TimesPartial(d, y, index);
    const Sym partial = TimesPartial(1, y, index);
    return partial.is_constant() ? d * partial : Select(Equal(d, 0) || Equal(partial, 0), 0, d * partial);
  }

 private:
  std::vector<bool> meets_overflow_;  // By node.
};

// A cotangent that counts only where its guard holds, and may be NaN elsewhere.
//
// Passing a zero into the branch that is not taken would not do: 0 * NaN is NaN. So the guard travels down
// the branch with the cotangent, and masks it where it meets the cotangents of other paths.
struct Guarded {
  Condition guard;
  Sym value;

  Sym Masked() const { return Select(guard, value, 0); }
};

class GuardedSum {
 public:
  void Add(const Guarded& term) {
    if (term.value.Is(0)) return;
    for (Guarded& sum : sums_) {
      if (sum.guard.sym.SameAs(term.guard.sym)) {
        sum.value += term.value;
        return;
      }
    }
    sums_.push_back(term);
  }

  Guarded Total() const {
    if (sums_.size() == 1) return sums_[0];
    Guarded total;
    for (const Guarded& sum : sums_) total = {total.guard || sum.guard, total.value + sum.Masked()};
    return total;
  }

 private:
  std::vector<Guarded> sums_;  // One for each guard.
};

}  // namespace

std::vector<Sym> Jvp(Graph& graph, const std::vector<Sym>& inputs, const std::vector<Sym>& outputs,
                     const std::vector<Sym>& input_tangents, Overflow overflow) {
  const ChainRule chain(graph, overflow);
  // Later nodes may be earlier derivatives, which are many.
  int size = 0;
  for (const Sym output : outputs) size = std::max(size, output.id() + 1);
  std::vector<Sym> tangents(graph.size());
  const auto tangent = [&](Sym x) { return x.is_constant() ? Sym(0) : tangents[x.id()]; };
  for (size_t i = 0; i < inputs.size(); ++i) tangents[inputs[i].id()] = input_tangents[i];
  for (int id = 0; id < size; ++id) {
    const Sym y = graph.At(id);
    if (y.op() == Op::kSelect) {
      tangents[id] = Select({y.operand(0)}, tangent(y.operand(1)), tangent(y.operand(2)));
      continue;
    }
    for (int i = 0; i < Arity(y.op()); ++i) tangents[id] += chain.Apply(tangent(y.operand(i)), y, i);
  }
  std::vector<Sym> result;
  result.reserve(outputs.size());
  for (const Sym output : outputs) result.push_back(tangent(output));
  return result;
}

std::vector<Sym> Vjp(Graph& graph, const std::vector<Sym>& inputs, const std::vector<Sym>& outputs,
                     const std::vector<Sym>& output_cotangents, Overflow overflow) {
  const ChainRule chain(graph, overflow);
  const int size = graph.size();
  std::vector<GuardedSum> cotangents(size);
  const auto add = [&](Sym x, const Guarded& term) {
    if (!x.is_constant()) cotangents[x.id()].Add(term);
  };
  for (size_t i = 0; i < outputs.size(); ++i) add(outputs[i], {{1}, output_cotangents[i]});
  for (int id = size - 1; id >= 0; --id) {
    const Sym y = graph.At(id);
    if (Arity(y.op()) == 0) continue;
    const auto [guard, d] = cotangents[id].Total();
    if (y.op() == Op::kSelect) {
      const Condition taken{y.operand(0)};
      add(y.operand(1), {guard && taken, d});
      add(y.operand(2), {guard && !taken, d});
      continue;
    }
    for (int i = 0; i < Arity(y.op()); ++i) add(y.operand(i), {guard, chain.Apply(d, y, i)});
  }
  std::vector<Sym> result;
  result.reserve(inputs.size());
  for (const Sym input : inputs) result.push_back(cotangents[input.id()].Total().Masked());
  return result;
}

}  // namespace pullback::autodiff
