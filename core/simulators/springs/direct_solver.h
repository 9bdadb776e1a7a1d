#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_DIRECT_SOLVER_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_DIRECT_SOLVER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "core/simulators/springs/layout.h"

namespace pullback::springs {

struct Meshes {
  int nodes;
  int dimensions;
  std::vector<std::vector<int32_t>> ends;  // Each spring's two nodes in turn. For all members, or for each.
  bool symmetric;                          // The Jacobian is.
};

// Eigen's sparse factorisations, with each mesh's ordering and symbolic analysis kept for its next solve. If
// it is `eager`, it asks for no iterations before a factorisation that it can afford. Null if the matrix
// itself would be too large.
std::shared_ptr<DirectSolver> NewDirectSolver(Meshes meshes, bool eager, int threads);

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_DIRECT_SOLVER_H_
