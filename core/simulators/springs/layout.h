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
  kMobility,  // [2]
  kLoad,      // [D]
  kNodeEnergy,
  // Of each spring.
  kEdges,
  kEdgeRuns,  // A table.
  kRestLength,
  kStiffness,
  kGain,
  kSpan,  // [D]
  kPull,  // [D]
  kSpringEnergy,
  kBands,  // A table: Bands, and then where in its rows each spring's block starts.
  kBandRows,
  // Of each spring.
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

// The most GPU threads for one member, which leaves each 128 registers.
inline constexpr int kLargestCrew = 512;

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

// A regular mesh has few distinct differences between the numbers of a spring's nodes. Its Jacobian is then a
// few bands, which SIMD code multiplies with no gathers. They lie in kBandRows as rows of floats.
struct Bands {
  static constexpr int kMost = 16;
  static constexpr int kVectors = 4;

  static PULLBACK_KERNEL constexpr int BlockRows(int dimensions) { return dimensions * (dimensions + 1) / 2; }
  // The bands' and the diagonal's symmetric blocks, the vectors, and each node's scale.
  PULLBACK_KERNEL int Rows(int dimensions) const {
    return (count + 1) * BlockRows(dimensions) + kVectors * dimensions + 1;
  }

  int count;  // 0 for a mesh that has none.
  int offsets[kMost];
  int nodes;   // Padded to whole batches, as is the next.
  int margin;  // Zeros before each row and after the last, for the largest offset to reach into.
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
