#ifndef PULLBACK_CORE_SIMULATORS_WAVE_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_WAVE_LAYOUT_H_

#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback::wave {

// A row is cut into one stretch for each SIMD lane, and batch b holds cell b of every stretch. A cell's four
// neighbours are then in the same lane of other batches. Cells past the row's end have no speed, and stay 0.
struct Pool {
  int32_t rows;
  int32_t columns;
  int32_t lanes;
  int32_t batches;  // In a row.
  int32_t steps;    // Of this launch.

  PULLBACK_KERNEL int32_t stride() const { return lanes * batches; }
  PULLBACK_KERNEL int32_t ColumnOffset(int32_t column) const {
    return column % batches * lanes + column / batches;
  }
};

// An adjoint is that of the height, and in place of previous_height's that of the height a step later.
enum Port {
  kHeight,
  kPrevious,
  kNewHeight,
  kNewPrevious,
  kCourant,
  kDrag,
  kZeros,  // A row.
  kScratch,
};

enum ViewPort { kSurface, kRefraction, kBottom, kImage };

inline constexpr int kMostFusedSteps = 17;

// A chunk's scratch for fused steps: planes of its rows, and of one more on each side for each step.
struct Windows {
  static constexpr int kPlanes = 4;

  // Rows are a cache line further apart than they need be, or those of a power of two would share few sets.
  PULLBACK_KERNEL Windows(const Pool& pool, int chunks)
      : rows(chunks == 1 ? pool.rows : pool.rows / chunks + 1 + 2 * kMostFusedSteps),
        pitch(pool.stride() + 16) {}
  PULLBACK_KERNEL int64_t numbers() const { return kPlanes * rows * pitch; }

  int64_t rows;
  int64_t pitch;
};

}  // namespace pullback::wave

#endif  // PULLBACK_CORE_SIMULATORS_WAVE_LAYOUT_H_
