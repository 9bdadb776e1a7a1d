#ifndef PULLBACK_CORE_RUNTIME_BAND_SOLVER_H_
#define PULLBACK_CORE_RUNTIME_BAND_SOLVER_H_

// A regular mesh has few distinct differences between the numbers of a link's nodes. Its matrix is then a few
// bands, which SIMD code multiplies with no gathers. This solves a symmetric one by conjugate gradients in
// float32, and refines the solution in float64. The system is scaled by the root of the weights on both
// sides, which preconditions it and leaves the fixed nodes out.

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/exec/cpu/thread_pool.h"
#include "core/runtime/sparse_system.h"

namespace pullback::runtime {

class BandSolver {
 public:
  // Is told of work, and returns whether to go on.
  using Pace = absl::FunctionRef<bool(int64_t work)>;

  // A vector of the CPU's has `lanes` floats. The mesh must outlive it.
  BandSolver(const Mesh& mesh, ThreadPool& thread_pool, int lanes);

  // Of the memory that Assemble needs, which starts as zeros. None if bands do not suit the mesh.
  int64_t bytes() const;
  // Returns whether float32 has the digits for this system.
  bool Assemble(const SparseSystem& system, std::byte* memory);
  // Leaves `tolerance` of the residual, in at most `budget` iterations.
  bool Solve(const SparseSystem& system, double tolerance, int budget, Pace pace);

 private:
  enum Vector { kSolution, kResidual, kDirection, kImage, kVectors };
  using Sums = std::array<float, 2>;

  // Links whose places in a band follow each other.
  struct Run {
    int64_t first;
    int64_t place;
    int64_t length;
    bool repeats;  // Earlier links have the same places.
  };

  int64_t entries() const { return mesh_.size * (mesh_.size + 1) / 2; }
  // The block between each node and the one that is the band's offset after it. The diagonal's comes last.
  float* Block(size_t band) const { return first_ + row_ * static_cast<int64_t>(band) * entries(); }
  float* Rows(Vector vector) const { return Block(offsets_.size() + 1) + row_ * vector * mesh_.size; }
  float* scales() const { return Rows(kVectors); }

  float AssembleEntry(const SparseSystem& system, int row, int column) const;
  template <class Body>
  Sums OverNodes(Body body) const;
  template <class L, int kSize>
  Sums Multiply(int64_t begin, int64_t end) const;
  template <class L, int kSize>
  Sums Advance(int64_t begin, int64_t end, float length, float kept) const;
  bool Iterate(float target, int& budget, Pace pace) const;
  void FindResidual(const SparseSystem& system, const Strided& residual) const;

  const Mesh& mesh_;
  ThreadPool& thread_pool_;
  const int lanes_;
  std::vector<int> offsets_;
  std::vector<Run> runs_;
  int64_t nodes_;       // Padded to whole vectors, as is the next.
  int64_t margin_ = 0;  // Zeros before each row and after the last, for the largest offset to reach into.
  int64_t row_ = 0;
  int chunks_;
  float* first_ = nullptr;
  double unit_ = 1;      // The largest weight.
  double rounding_ = 1;  // The least share of a residual that float32 can leave.
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_BAND_SOLVER_H_
