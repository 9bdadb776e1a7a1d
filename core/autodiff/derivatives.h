#ifndef PULLBACK_CORE_AUTODIFF_DERIVATIVES_H_
#define PULLBACK_CORE_AUTODIFF_DERIVATIVES_H_

// Derivatives as further nodes of the same graph, so they can be differentiated again.

#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::autodiff {

// With kAllowed, an exponential or a power may overflow on the way to a finite value, as in 1 / (1 + exp(x)).
// A factor of 0 in the chain rule then wins over an infinite one, which costs a test.
enum class Overflow { kUnexpected, kAllowed };

// The tangent of each output, given that of each input. `inputs` are input nodes of `graph`.
std::vector<Sym> Jvp(Graph& graph, const std::vector<Sym>& inputs, const std::vector<Sym>& outputs,
                     const std::vector<Sym>& input_tangents, Overflow overflow = Overflow::kUnexpected);

// The cotangent of each input, given that of each output.
std::vector<Sym> Vjp(Graph& graph, const std::vector<Sym>& inputs, const std::vector<Sym>& outputs,
                     const std::vector<Sym>& output_cotangents, Overflow overflow = Overflow::kUnexpected);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_DERIVATIVES_H_
