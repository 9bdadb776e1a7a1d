#include "core/autodiff/interpreter.h"

#include <cstddef>

namespace pullback::autodiff {

std::vector<double> Interpret(const Graph& graph, const std::vector<double>& inputs,
                              const std::vector<Sym>& outputs) {
  std::vector<double> values(graph.size());
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    std::array<double, 3> operands{node.value};
    if (node.op == Op::kInput) operands[0] = inputs.at(static_cast<size_t>(node.value));
    for (int i = 0; i < Arity(node.op); ++i) operands[i] = values[node.operands[i]];
    values[id] = Apply(node.op, operands);
  }
  std::vector<double> result;
  result.reserve(outputs.size());
  for (const Sym output : outputs) {
    result.push_back(output.is_constant() ? output.constant() : values[output.id()]);
  }
  return result;
}

}  // namespace pullback::autodiff
