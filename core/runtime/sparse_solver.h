#ifndef PULLBACK_CORE_RUNTIME_SPARSE_SOLVER_H_
#define PULLBACK_CORE_RUNTIME_SPARSE_SOLVER_H_

#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "core/exec/memory_pool.h"
#include "core/runtime/band_solver.h"
#include "core/runtime/direct_solver.h"

namespace pullback::runtime {

// What compiled code knows of one sparse_solve.
struct SparseCall {
  int32_t solution, right, diagonal, blocks, pairs, weights;  // Arrays.
  int32_t is_symmetric, nodes, size, links, shares_pairs;
};

// What a thread keeps of one mesh from one sparse_solve to the next. No result depends on an earlier one.
struct SparseSolver {
  const int32_t* pairs = nullptr;  // That the mesh was read from.
  Mesh mesh;
  std::optional<BandSolver> bands;  // None if an end is out of range.
  Buffer band_memory;
  std::unique_ptr<DirectSolver> direct;
  bool has_asked_for_direct = false;
};

// By the array of pairs, the lane where that differs between members, and the rest of the mesh.
using SparseSolvers = std::map<std::tuple<int, int, int, int, bool>, SparseSolver>;

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_SPARSE_SOLVER_H_
