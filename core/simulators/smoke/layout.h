#ifndef PULLBACK_CORE_SIMULATORS_SMOKE_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_SMOKE_LAYOUT_H_

#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback::smoke {

// A field has C numbers for each cell. A ghost of the first column follows the last, and a ghost of the first
// row likewise, so that no cell's corners wrap. Fields that stencils read have a ghost before each row too.
struct Torus {
  static constexpr int kMargin = 8;  // The cells before a row.

  double dt;
  int32_t rows;
  int32_t columns;
  int32_t stride;       // In cells.
  int32_t sweeps;       // The projection's last stage. Stage s gives the pressure after s + 1 sweeps.
  int32_t first_stage;  // Of this launch.
  int32_t stages;
  int32_t copies;    // Of the sums that a VJP scatters to: one for each chunk, or one with atomics.
  int32_t parities;  // 2 if odd columns scatter to sums of their own, so that no two runs partly overlap.

  PULLBACK_KERNEL int32_t Cell(int32_t row) const { return row * stride + kMargin; }
  PULLBACK_KERNEL int32_t cells() const { return (rows + 1) * stride + 2 * kMargin; }
  // They start a cell later, which aligns their runs.
  PULLBACK_KERNEL int32_t odd_sums() const { return parities == 2 ? cells() + 1 : 0; }
  PULLBACK_KERNEL int64_t copy_cells() const { return int64_t{parities} * cells() + kMargin; }
};

// Derivatives are those of the state, and in a VJP those of the new state are the same memory.
enum Port {
  kDensity,
  kVelocity,
  kNewDensity,
  kNewVelocity,
  kUnprojected,  // The velocity, as two fields of one number.
  kPressure,
  kNewPressure,
  kSource,
  kScratch,
  kDensitySums,
  kVelocitySums,
  kReach,  // For each of the two sums and each copy, the least and the most row that it has, before wrapping.
};

inline constexpr int kRings = 3;

enum Check { kVelocityCheck, kDensityCheck };

}  // namespace pullback::smoke

#endif  // PULLBACK_CORE_SIMULATORS_SMOKE_LAYOUT_H_
