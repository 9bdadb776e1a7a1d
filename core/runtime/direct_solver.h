#ifndef PULLBACK_CORE_RUNTIME_DIRECT_SOLVER_H_
#define PULLBACK_CORE_RUNTIME_DIRECT_SOLVER_H_

#include <memory>

#include "core/runtime/sparse_system.h"

namespace pullback::runtime {

// Solves by factorising, and keeps the ordering and analysis of its mesh.
class DirectSolver {
 public:
  // Null if the factor would be too large. The mesh must outlive it.
  static std::unique_ptr<DirectSolver> Make(const Mesh& mesh);

  virtual ~DirectSolver() = default;
  // How many of conjugate gradients' iterations take as long.
  virtual double cost() const = 0;
  // False if the matrix is singular.
  virtual bool Solve(const SparseSystem& system, double tolerance) = 0;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_DIRECT_SOLVER_H_
