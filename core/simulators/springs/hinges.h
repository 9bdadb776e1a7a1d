#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_HINGES_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_HINGES_H_

#include "absl/status/status.h"
#include "core/scene/problem.h"

namespace pullback::springs {

// Each must have four different nodes.
absl::Status CheckHinges(Problem& problem);

// Fills the input `hinge_pairs` with the edges, and then each hinge's six pairs of nodes. sparse_solve takes
// its pairs only from an input.
absl::Status ListHingePairs(Problem& problem);

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_HINGES_H_
