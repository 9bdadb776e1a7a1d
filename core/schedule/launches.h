#ifndef PULLBACK_CORE_SCHEDULE_LAUNCHES_H_
#define PULLBACK_CORE_SCHEDULE_LAUNCHES_H_

// How the CPU shares out a parallel loop, and how arrays lie in memory.

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "core/ir/ir.h"

namespace pullback::schedule {

// Each component of a vector or matrix has a plane of its own, so that SIMD lanes load neighbouring elements.
struct Layout {
  explicit Layout(const ir::Array& array);
  // The other way round, for a gather or scatter: an element's components side by side, padded to a power of
  // two.
  static Layout Interleaved(const ir::Array& array);

  int64_t components;
  int64_t count;      // The elements of each plane.
  int64_t plane;      // From one component to the next, with padding.
  int64_t pitch = 1;  // From one element to the next.
  int64_t size;       // Never 0, so that the index 0 is always safe.
  Shape strides;
};

// The last axis is the one whose elements are neighbours, unless it is a vector's.
int LaneAxis(const Shape& extents);
// The indices on that axis of the batches that a stencil's reach keeps clear of both ends.
ir::Bounds InteriorOf(int64_t extent, int lanes);

// A loop runs in chunks whose number depends on the scene alone, and their sums are added in order. So its
// bytes do not depend on the threads.
struct Launch {
  Launch(const ir::Function& function, const ir::Instruction& parallel, int lanes);

  int lane_axis;
  int64_t batches;  // Of SIMD lanes. Those of a row are neighbours.
  int chunks;
  // The arrays that iterations may add to in the same place. Each chunk but the first has a copy.
  std::vector<int> scattered;
  // Arrays of vectors that it gathers from or scatters to so often that it works on interleaved copies.
  std::map<int, Layout> interleaved;
  // The elements that all iterations add to, each with its number. A chunk sums them in registers.
  std::map<std::pair<int, ir::Values>, int> sums;
};

// Roughly the machine instructions of one pass, with each serial loop's body once.
int64_t CostOf(const ir::Block& block);
// Likewise for a whole function, with each parallel loop's body for every `lanes` iterations.
int64_t PassCost(const ir::Function& function, int lanes);

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_LAUNCHES_H_
