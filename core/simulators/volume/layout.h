#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_LAYOUT_H_

#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback::volume {

// Voxels of zeros on each side. Samples reach the inner ones, and the outer ones take their rounding errors.
inline constexpr int kGhosts = 2;

// A band of rows in the upper half of one view. Cameras are level with the middle of the cube, so the rays of
// the lower half are their mirror images, and each pair shares its cells and weights.
//
// The density's upper half is held as [x][z][y][4]: a voxel, its mirror image, and the same two of the next
// along z. The corners of a pair of samples are then two runs of eight numbers, and the rays of a column of
// pixels, which fan out along y, share cache lines.
struct Band {
  double ray_step;
  int32_t voxels[3];
  int32_t resolution;
  int32_t view;
  int32_t first_row;
  int32_t rows;
  int32_t absorbs;
  int32_t parity;  // In a VJP on the CPU: whether the even or the odd strips of columns run.
  int32_t unused;  // Launches are compared as bytes.

  // Counting ghosts: the first voxel along y that is held, and how many are.
  PULLBACK_KERNEL int32_t first_y() const { return (voxels[1] + 2 * kGhosts - 1) / 2 - 1; }
  PULLBACK_KERNEL int32_t held_y() const { return voxels[1] + 2 * kGhosts - first_y(); }
  PULLBACK_KERNEL int32_t z_stride() const { return 4 * held_y(); }
  // An odd number of rows, so that neighbours along x fall into different sets of the cache.
  PULLBACK_KERNEL int32_t x_stride() const { return ((voxels[2] + 2 * kGhosts - 1) | 1) * z_stride(); }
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
