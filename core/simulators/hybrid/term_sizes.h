#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_TERM_SIZES_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_TERM_SIZES_H_

#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::hybrid {

// The size of what cancels in each of `outputs`, which sets its rounding error: a running error bound, in
// units of the precision. `inputs` have `input_sizes`, and any other input its own size.
std::vector<autodiff::Sym> TermSizes(autodiff::Graph& graph, const std::vector<autodiff::Sym>& outputs,
                                     const std::vector<autodiff::Sym>& inputs = {},
                                     const std::vector<autodiff::Sym>& input_sizes = {});

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_TERM_SIZES_H_
