#ifndef PULLBACK_CORE_STUDY_CLOUDS_GRID_MASS_H_
#define PULLBACK_CORE_STUDY_CLOUDS_GRID_MASS_H_

// Σ (m − m*)² over the nodes of an endless grid, which lie at whole multiples of a cell size. Each cloud has
// a mass of 1, which its points share equally and spread by quadratic B-splines, so the gradient is
// continuous.

#include <cstdint>
#include <memory>

#include "core/study/clouds/target.h"

namespace pullback::clouds {

// No coordinate of either cloud may be more cells than this from 0.
inline constexpr double kMaxCells = 1e9;

absl::StatusOr<std::unique_ptr<Target>> NewGridMassTarget(Cloud cloud, double cell_size,
                                                          const TaskRunner& runner);

// The most that one cloud's grid takes, if its points lie in a cube with this many cells along a side.
double BytesOfGrid(int64_t points, int dimensions, double cells = 2 * kMaxCells);

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_GRID_MASS_H_
