#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_LAYOUT_H_

#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback::volume {

// Voxels of zeros on each side. Samples reach the inner ones, and the outer ones take their rounding errors.
inline constexpr int kGhosts = 2;

// A band of rows of one view.
//
// The density is held as [x][z][y][2]: each voxel with the next along z. A sample's eight corners are then
// two runs of four numbers, and the rays of a column of pixels, which fan out along y, share cache lines.
struct Band {
  double ray_step;
  int32_t voxels[3];
  int32_t resolution;
  int32_t view;
  int32_t first_row;
  int32_t rows;
  int32_t absorbs;
  int32_t parity;  // In a VJP on the CPU: whether the even or the odd strips of columns run.
  int32_t unused;

  PULLBACK_KERNEL int32_t z_stride() const { return 2 * (voxels[1] + 2 * kGhosts); }
  // An odd number of rows, so that neighbours along x fall into different sets of the cache.
  PULLBACK_KERNEL int32_t x_stride() const { return ((voxels[2] + 2 * kGhosts - 1) | 1) * z_stride(); }
  // Lanes that have no sample go to a cell of their chunk's from here on, which is zero in the density.
  PULLBACK_KERNEL int32_t spare() const { return (voxels[0] + 2 * kGhosts) * x_stride(); }
};

inline constexpr int kMostStrips = 64;

// A VJP sums the three camera inputs' adjoints for each view and column.
enum Port {
  kDensity,
  kAngle,
  kDistance,
  kFieldOfView,
  kDepth,
  kImage,   // Or its tangent or cotangent.
  kStrips,  // How many the columns are cut into in a VJP.
};

}  // namespace pullback::volume

#endif  // PULLBACK_CORE_SIMULATORS_VOLUME_LAYOUT_H_
