#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_LAYOUT_H_

#include <cstdint>

#include "core/bulk/scene.h"
#include "core/simulators/springs/choices.h"

namespace pullback::springs {

// Those that have more than one row say so. The functions of the same names say what the computed ones are.
enum Array {
  // Of each node.
  kMass = bulk::kOwnArrays,
  kPinned,
  kGravity,  // [D]
  kDamping,
  kGroundHeight,
  kGroundStiffness,
  kFriction,
  kRestitution,
  kMobility,  // [2]
  kLoad,      // [D]
  kNodeEnergy,
  // Of each spring.
  kEdges,
  kRestLength,
  kStiffness,
  kGain,
  kSpan,  // [D]
  kPull,  // [D]
  kSpringEnergy,
  // For implicit steps, of each spring.
  kChange,     // [D]: of its span.
  kBlock,      // [D, D]
  kBlockWork,  // [D]
  // And of each node, all [D].
  kDamped,
  kUnknown,
  kShift,
  kResidual,
  kDiagonal,
  kUpdate,  // Newton's.
  kBase,    // Where a line search starts.
  kKrylov,  // The first of kKrylovVectors.
};

inline constexpr int kKrylovVectors = 6;

// J solution = right, or the same with Jᵀ, for one member. Pinned nodes have no part in it.
struct LinearSystem {
  int member;
  int64_t node_row;  // The numbers in a row.
  int64_t spring_row;
  const double* pinned;
  const double* diagonal;
  const double* blocks;
  const double* right;
  double* solution;
  bool transposed;
};

// Solves by factorising, on the host. Safe to share between threads.
class DirectSolver {
 public:
  static constexpr int kNever = INT32_MAX;

  virtual ~DirectSolver() = default;
  // The matrix-free iterations to try first, because they cost less. kNever if the factor would be too large.
  virtual int IterationsBefore(int member) = 0;
  // False if the matrix is singular.
  virtual bool Solve(const LinearSystem& system) = 0;
};

struct Settings {
  Potential potential;
  Integrator integrator;
  Ground ground;
  int max_iterations;
  double tolerance;
  bool rounds_state;     // To float32.
  DirectSolver* direct;  // Null if all solves are matrix-free.
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_LAYOUT_H_
