#ifndef PULLBACK_CORE_DERIVATIVES_VJP_H_
#define PULLBACK_CORE_DERIVATIVES_VJP_H_

// Reverse mode. A forward sweep runs the code again and keeps its residuals, and a backward sweep takes the
// instructions in reverse. Arithmetic is recomputed, so the residuals are only what cannot be: loads of what
// is later overwritten, the results of branches and loops, and arrays that a parallel loop read. Dead-code
// elimination then drops those that no adjoint uses.

#include <set>

#include "core/ir/builder.h"

namespace pullback::derivatives {

// Makes the function take the adjoints of the declared arrays from its end to its start. `arrays` are those
// that have one at the start. What it stored before is now of no use.
void Reverse(ir::Function& function, const std::set<int>& arrays);

// Writes the derivative of the one yield of `code` by its parameters, at `point`. The code writes no array.
// The result needs no stack, so it can be differentiated again. `paced` is called as it grows.
ir::Values Gradient(ir::Builder& builder, const ir::Block& code, const ir::Values& point,
                    absl::FunctionRef<void()> paced);

}  // namespace pullback::derivatives

#endif  // PULLBACK_CORE_DERIVATIVES_VJP_H_
