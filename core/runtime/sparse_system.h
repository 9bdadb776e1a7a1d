#ifndef PULLBACK_CORE_RUNTIME_SPARSE_SYSTEM_H_
#define PULLBACK_CORE_RUNTIME_SPARSE_SYSTEM_H_

#include <cstdint>
#include <vector>

namespace pullback::runtime {

// An array of numbers, vectors or matrices, in any layout.
struct Strided {
  double& operator()(int64_t i, int r = 0, int c = 0) const {
    return data[i * element + r * row + c * column];
  }

  double* data;
  int64_t element = 0;
  int64_t row = 0;
  int64_t column = 0;
};

// Nodes with `size` unknowns each, and links that have two `ends` each.
struct Mesh {
  int nodes;
  int size;
  bool is_symmetric;
  std::vector<int32_t> ends;
};

// That of sparse_solve, in docs/routines.md.
struct SparseSystem {
  Strided solution;
  Strided right;
  Strided diagonal;
  Strided blocks;
  Strided weights;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_SPARSE_SYSTEM_H_
