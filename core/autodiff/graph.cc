#include "core/autodiff/graph.h"

#include <cmath>
#include <utility>

namespace pullback::autodiff {
namespace {

Sym Make(Op op, Sym a, Sym b = {}, Sym c = {}) {
  for (const Sym operand : {a, b, c}) {
    if (!operand.is_constant()) return operand.graph()->Intern(op, {a, b, c});
  }
  return Apply(op, {a.constant(), b.constant(), c.constant()});
}

// One order for both spellings, so that they share a node.
Sym MakeCommutative(Op op, Sym a, Sym b) { return a.id() <= b.id() ? Make(op, a, b) : Make(op, b, a); }

bool IsNegated(Sym a) { return a.op() == Op::kNegate || (a.is_constant() && a.constant() < 0); }

bool AreOpposite(Condition a, Condition b) {
  const auto negates = [](Sym x, Sym y) { return x.op() == Op::kNot && x.operand(0).SameAs(y); };
  return negates(a.sym, b.sym) || negates(b.sym, a.sym);
}

}  // namespace

int Arity(Op op) {
  if (op == Op::kConstant || op == Op::kInput) return 0;
  if (op <= Op::kTanh || op == Op::kNot || op == Op::kSkippable) return 1;
  return op == Op::kFma || op == Op::kSelect ? 3 : 2;
}

double Apply(Op op, const std::array<double, 3>& operands) {
  const auto [a, b, c] = operands;
  // clang-format off
  switch (op) {
    case Op::kConstant: case Op::kInput: case Op::kDetach: case Op::kSkippable: return a;
    case Op::kNegate: return -a;
    case Op::kAbs: return std::abs(a);
    case Op::kFloor: return std::floor(a);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kExp: return std::exp(a);
    case Op::kLog: return std::log(a);
    case Op::kLog10: return std::log10(a);
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kAdd: return a + b;
    case Op::kSubtract: return a - b;
    case Op::kMultiply: return a * b;
    case Op::kDivide: return a / b;
    case Op::kPow: return std::pow(a, b);
    case Op::kAtan2: return std::atan2(a, b);
    case Op::kFma: return std::fma(a, b, c);
    case Op::kSelect: return a != 0 ? b : c;
    case Op::kLess: return a < b;
    case Op::kLessEqual: return a <= b;
    case Op::kEqual: return a == b;
    case Op::kNot: return a == 0;
    case Op::kAnd: return a != 0 && b != 0;
    case Op::kOr: return a != 0 || b != 0;
  }
  // clang-format on
  return NAN;
}

bool Sym::SameAs(Sym other) const {
  return graph_ == other.graph_ && id_ == other.id_ && constant_ == other.constant_;
}

Op Sym::op() const { return is_constant() ? Op::kConstant : graph_->node(id_).op; }

Sym Sym::operand(int index) const { return graph_->At(graph_->node(id_).operands[index]); }

int Graph::Find(const Node& node) {
  // A NaN constant has no place in an ordering, so it is never shared.
  if (!std::isnan(node.value)) {
    const auto [entry, added] = ids_.emplace(node, size());
    if (!added) return entry->second;
  }
  nodes_.push_back(node);
  return size() - 1;
}

Sym Graph::NewInput() { return At(Find({Op::kInput, {-1, -1, -1}, static_cast<double>(inputs_++)})); }

Sym Graph::Intern(Op op, const std::array<Sym, 3>& operands) {
  Node node{op, {-1, -1, -1}, 0};
  for (int i = 0; i < Arity(op); ++i) {
    const Sym operand = operands[i];
    node.operands[i] =
        operand.is_constant() ? Find({Op::kConstant, {-1, -1, -1}, operand.constant()}) : operand.id();
  }
  return At(Find(node));
}

Sym Graph::At(int id) { return nodes_[id].op == Op::kConstant ? Sym(nodes_[id].value) : Sym(this, id); }

Condition Graph::MarkSkippable(Condition condition) {
  if (!assumes_plain_) return {Intern(Op::kSkippable, {condition.sym})};
  not_plain_ = not_plain_ || condition;
  return {0};
}

// Signs move outwards until a sum absorbs them, so few negations are left in the emitted code.
Sym operator-(Sym a) { return a.op() == Op::kNegate ? a.operand(0) : Make(Op::kNegate, a); }

Sym operator+(Sym a, Sym b) {
  if (a.Is(0)) return b;
  if (b.Is(0)) return a;
  if (IsNegated(b)) return a - (-b);
  if (IsNegated(a)) return b - (-a);
  return MakeCommutative(Op::kAdd, a, b);
}

Sym operator-(Sym a, Sym b) {
  if (b.Is(0)) return a;
  if (a.Is(0)) return -b;
  if (IsNegated(b)) return a + (-b);
  if (IsNegated(a)) return -((-a) + b);
  return Make(Op::kSubtract, a, b);
}

Sym operator*(Sym a, Sym b) {
  if (a.Is(0) || b.Is(0)) return 0;
  if (a.Is(1)) return b;
  if (b.Is(1)) return a;
  if (IsNegated(a)) return -((-a) * b);
  if (IsNegated(b)) return -(a * (-b));
  if (b.is_constant()) std::swap(a, b);
  if (a.is_constant() && b.op() == Op::kMultiply && b.operand(0).is_constant())
    return a * b.operand(0) * b.operand(1);
  return MakeCommutative(Op::kMultiply, a, b);
}

Sym operator/(Sym a, Sym b) { return a.Is(0) || b.Is(1) ? a : Make(Op::kDivide, a, b); }

Sym Fma(Sym a, Sym b, Sym c) { return Make(Op::kFma, a, b, c); }
Sym Detach(Sym a) { return Make(Op::kDetach, a); }
Sym Abs(Sym a) { return Make(Op::kAbs, a); }
Sym Floor(Sym a) { return Make(Op::kFloor, a); }
Sym Sqrt(Sym a) { return Make(Op::kSqrt, a); }
Sym Exp(Sym a) { return Make(Op::kExp, a); }
Sym Log(Sym a) { return Make(Op::kLog, a); }
Sym Sin(Sym a) { return Make(Op::kSin, a); }
Sym Cos(Sym a) { return Make(Op::kCos, a); }
Sym Tanh(Sym a) { return Make(Op::kTanh, a); }
Sym Log10(Sym a) { return Make(Op::kLog10, a); }
Sym Pow(Sym a, Sym b) { return b.Is(1) ? a : Make(Op::kPow, a, b); }
Sym Atan2(Sym y, Sym x) { return Make(Op::kAtan2, y, x); }

Sym Select(Condition condition, Sym if_true, Sym if_false) {
  if (condition.sym.is_constant()) return condition.sym.Is(0) ? if_false : if_true;
  if (if_true.SameAs(if_false)) return if_true;
  if (condition.sym.op() == Op::kNot) return Make(Op::kSelect, condition.sym.operand(0), if_false, if_true);
  return Make(Op::kSelect, condition.sym, if_true, if_false);
}

Condition operator<(Sym a, Sym b) { return {Make(Op::kLess, a, b)}; }
Condition operator<=(Sym a, Sym b) { return {Make(Op::kLessEqual, a, b)}; }
Condition Equal(Sym a, Sym b) { return {MakeCommutative(Op::kEqual, a, b)}; }
Condition Skippable(Condition a) { return a.sym.is_constant() ? a : a.sym.graph()->MarkSkippable(a); }

Condition operator!(Condition a) {
  return {a.sym.op() == Op::kNot ? a.sym.operand(0) : Make(Op::kNot, a.sym)};
}

Condition operator&&(Condition a, Condition b) {
  if (a.sym.Is(0) || b.sym.Is(1) || a.sym.SameAs(b.sym)) return a;
  if (b.sym.Is(0) || a.sym.Is(1)) return b;
  return {AreOpposite(a, b) ? Sym(0) : MakeCommutative(Op::kAnd, a.sym, b.sym)};
}

Condition operator||(Condition a, Condition b) {
  if (a.sym.Is(1) || b.sym.Is(0) || a.sym.SameAs(b.sym)) return a;
  if (b.sym.Is(1) || a.sym.Is(0)) return b;
  return {AreOpposite(a, b) ? Sym(1) : MakeCommutative(Op::kOr, a.sym, b.sym)};
}

}  // namespace pullback::autodiff
