#ifndef PULLBACK_CORE_AUTODIFF_INTERPRETER_H_
#define PULLBACK_CORE_AUTODIFF_INTERPRETER_H_

#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::autodiff {

// The values of `outputs` in float64, given the value of each of the graph's inputs by its number.
std::vector<double> Interpret(const Graph& graph, const std::vector<double>& inputs,
                              const std::vector<Sym>& outputs);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_INTERPRETER_H_
