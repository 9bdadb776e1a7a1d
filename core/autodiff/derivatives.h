#ifndef PULLBACK_CORE_AUTODIFF_DERIVATIVES_H_
#define PULLBACK_CORE_AUTODIFF_DERIVATIVES_H_

// Derivatives as further nodes of the same graph, so they can be differentiated again.

#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::autodiff {

// The tangent of each output, given that of each input. `inputs` are input nodes of `graph`.
std::vector<Sym> Jvp(Graph& graph, const std::vector<Sym>& inputs, const std::vector<Sym>& outputs,
                     const std::vector<Sym>& input_tangents);

// The cotangent of each input, given that of each output.
std::vector<Sym> Vjp(Graph& graph, const std::vector<Sym>& inputs, const std::vector<Sym>& outputs,
                     const std::vector<Sym>& output_cotangents);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_DERIVATIVES_H_
