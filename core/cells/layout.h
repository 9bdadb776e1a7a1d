#ifndef PULLBACK_CORE_CELLS_LAYOUT_H_
#define PULLBACK_CORE_CELLS_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/base/tensor.h"
#include "core/exec/stream.h"
#include "core/scene/problem.h"

namespace pullback::cells {

// How one member's numbers lie in device memory. They are taken as a matrix, and each lies at the sum of a
// place for its row and one for its column. A row or column may have several places, such as a ghost's.
struct Layout {
  struct Place {
    int32_t index;
    int32_t offset;
  };

  // Row-major with no gaps.
  static Layout Plain(int64_t count);

  // Writes one member's numbers that have a place, and zeros in the rest of the first `cleared_bytes`. They
  // repeat to fill the matrix.
  void Pack(const BoundInput& input, int64_t member, DType dtype, std::byte* memory,
            int64_t cleared_bytes) const;
  // The transpose of Pack, for each run of `memory`: a number is the sum over its places.
  Tensor Unpack(const Runs& memory, DType dtype, const Shape& shape) const;

  bool has_gaps() const { return numbers > rows * columns; }

  int64_t rows = 1;
  int64_t columns = 1;
  std::vector<Place> row_places;
  std::vector<Place> column_places;  // None if they are side by side.
  std::vector<Place> ghost_columns;  // Besides those.
  int64_t terms = 1;                 // For one number: how many places it has side by side.
  int64_t numbers = 0;               // The memory that it takes, gaps included.
  double scale = 1;                  // Memory holds the numbers times this.
};

}  // namespace pullback::cells

#endif  // PULLBACK_CORE_CELLS_LAYOUT_H_
