#ifndef PULLBACK_CORE_GEOMETRY_LATTICE_H_
#define PULLBACK_CORE_GEOMETRY_LATTICE_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "core/geometry/point.h"

namespace pullback::geometry {

// A box cut into equal cells, with a point at the centre of each. The last axis runs fastest, and a column is
// the points along it.
struct Lattice {
  // round(size / spacing), and at least 1.
  static int64_t CellsAlong(double size, double spacing) {
    return std::llround(std::clamp(size / spacing, 1.0, 1e15));
  }

  int last_axis() const { return dimensions - 1; }

  double Coordinate(int axis, int64_t cell) const {
    return corner[axis] + (static_cast<double>(cell) + 0.5) / static_cast<double>(count[axis]) * size[axis];
  }

  // The number of cells along `axis` whose centres are below `coordinate`.
  int64_t CellsBelow(int axis, double coordinate) const {
    const auto cells = static_cast<double>(count[axis]);
    const double below = std::ceil((coordinate - corner[axis]) / size[axis] * cells - 0.5);
    return below > 0 ? static_cast<int64_t>(std::min(below, cells)) : 0;
  }

  Point At(int64_t column, int64_t cell) const {
    if (dimensions == 2) return {{Coordinate(0, column), Coordinate(1, cell), 0}};
    return {{Coordinate(0, column / count[1]), Coordinate(1, column % count[1]), Coordinate(2, cell)}};
  }

  // The caller has bounded the counts.
  int64_t Columns() const { return dimensions == 2 ? count[0] : count[0] * count[1]; }

  int dimensions = 3;
  Point corner{};
  Point size{};
  std::array<int64_t, 3> count = {1, 1, 1};
};

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_LATTICE_H_
