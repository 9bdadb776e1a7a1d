#ifndef PULLBACK_CORE_RUNTIME_NEWTON_H_
#define PULLBACK_CORE_RUNTIME_NEWTON_H_

// Newton's method, with GMRES for its linear systems. It needs only residuals and products with the Jacobian.

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"

namespace pullback::runtime {

// Writes y for x, and returns false to stop the solver.
using VectorFunction = absl::FunctionRef<bool(std::span<const double> x, std::span<double> y)>;

// The numbers of working memory for so many unknowns.
int64_t SolverNumbers(int64_t unknowns);

class Solver {
 public:
  // `epsilon` is that of the precision that the functions compute in.
  Solver(int64_t unknowns, double epsilon, double* memory)
      : unknowns_(unknowns), epsilon_(epsilon), memory_(memory) {}

  // For the caller: a solve's start and result, and the b of a linear one.
  std::span<double> x() const { return Vector(0); }
  std::span<double> b() const { return Vector(1); }

  // Both return null, or why they have failed. The Jacobian is that at the last point given to `residual`.
  const char* FindRoot(VectorFunction residual, VectorFunction jacobian_times) const;
  const char* SolveLinear(VectorFunction matrix_times) const;  // A x + b = 0.

 private:
  std::span<double> Vector(int64_t index) const {
    return {memory_ + index * unknowns_, static_cast<size_t>(unknowns_)};
  }
  // Returns |A x + b| / |b|.
  double Gmres(VectorFunction times, std::span<const double> b, std::span<double> x, double tolerance) const;

  const int64_t unknowns_;
  const double epsilon_;
  double* const memory_;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_NEWTON_H_
