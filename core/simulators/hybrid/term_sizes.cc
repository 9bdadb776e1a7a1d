#include "core/simulators/hybrid/term_sizes.h"

#include <algorithm>
#include <cmath>

namespace pullback::hybrid {
namespace {

using autodiff::Op;
using autodiff::Sym;

// At a singular point or past an overflow, the bound says nothing.
Sym OrZero(Sym size) { return Select(size < HUGE_VAL, size, 0); }

// From the sizes of the term's operands.
Sym SizeOf(Sym y, Sym a, Sym b, Sym c) {
  // clang-format off
  switch (y.op()) {
    case Op::kAdd: case Op::kSubtract: return a + b;
    case Op::kNegate: case Op::kAbs: return a;
    case Op::kSelect: return Select({y.operand(0)}, b, c);
    case Op::kMultiply: return a * Abs(y.operand(1)) + Abs(y.operand(0)) * b;
    case Op::kDivide: return OrZero((a + Abs(y) * b) / Abs(y.operand(1)));
    case Op::kExp: return y + y * a;
    case Op::kSin: case Op::kCos: return Abs(y) + a;
    case Op::kTanh: return Abs(y) + (1 - y * y) * a;
    case Op::kLog: case Op::kLog10: return Abs(y) + OrZero(a / y.operand(0));
    case Op::kSqrt: return OrZero(a / y);
    case Op::kPow: return Abs(y) + OrZero(a * Abs(y * y.operand(1) / y.operand(0)));
    default: return Abs(y);
  }
  // clang-format on
}

}  // namespace

std::vector<Sym> TermSizes(autodiff::Graph& graph, const std::vector<Sym>& outputs,
                           const std::vector<Sym>& inputs, const std::vector<Sym>& input_sizes) {
  int count = 0;
  for (const Sym output : outputs) count = std::max(count, output.id() + 1);
  std::vector<Sym> sizes(graph.size());
  for (int id = 0; id < count; ++id) {
    if (Arity(graph.node(id).op) == 0) sizes[id] = Abs(graph.At(id));
  }
  for (size_t i = 0; i < inputs.size(); ++i) sizes[inputs[i].id()] = input_sizes[i];
  for (int id = 0; id < count; ++id) {
    const autodiff::Node node = graph.node(id);
    const auto operand = [&](int i) { return i < Arity(node.op) ? sizes[node.operands[i]] : 0; };
    if (Arity(node.op) > 0 && !IsCondition(node.op))
      sizes[id] = SizeOf(graph.At(id), operand(0), operand(1), operand(2));
  }
  std::vector<Sym> results;
  results.reserve(outputs.size());
  for (const Sym output : outputs)
    results.push_back(OrZero(output.is_constant() ? Abs(output) : sizes[output.id()]));
  return results;
}

}  // namespace pullback::hybrid
