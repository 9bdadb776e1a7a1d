#ifndef PULLBACK_CORE_SCHEDULE_LINEAR_SOLVERS_H_
#define PULLBACK_CORE_SCHEDULE_LINEAR_SOLVERS_H_

// Linear solvers that need only products with the matrix. Each writes that block once, since it is most of
// the code.

#include "core/schedule/solver_writer.h"

namespace pullback::schedule {

// A x + right = 0, where the solve's last block multiplies by A.
struct LinearSystem {
  int x;
  int right;
  Term norm;           // Of `right`.
  bool is_derivative;  // Nothing corrects its error, as the next step corrects that of Newton's.
};

// Returns the share of `norm` that is left, which is 1 or NaN if A is singular.
Term SolveLinear(ir::Builder& builder, ir::Rewriter& blocks, const ir::Instruction& solve, double epsilon,
                 const LinearSystem& system);

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_LINEAR_SOLVERS_H_
