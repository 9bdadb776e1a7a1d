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

  // The place of an element, from its row-major offset.
  int64_t PlaceOf(int64_t offset) const { return offset % components * plane + offset / components; }

  int64_t components;
  int64_t count;  // The elements of each plane.
  int64_t plane;  // With padding.
  int64_t size;   // Never 0, so that the index 0 is always safe.
  Shape strides;
};

// A loop runs in chunks whose number depends on the scene alone, and their sums are added in order. So its
// bytes do not depend on the threads.
struct Launch {
  Launch(const ir::Function& function, const ir::Instruction& parallel, int lanes);

  int lane_axis;
  int64_t batches;  // Of SIMD lanes. Those of a row are neighbours.
  int chunks;
  // The arrays that iterations may add to in the same place. Each chunk but the first has a copy.
  std::vector<int> scattered;
  // The elements that all iterations add to, each with its number. A chunk sums them in registers.
  std::map<std::pair<int, ir::Values>, int> sums;
};

// Roughly the machine instructions of one pass, with each serial loop's body once.
int64_t CostOf(const ir::Block& block);
// Likewise for a whole function, with each parallel loop's body for every `lanes` iterations.
int64_t PassCost(const ir::Function& function, int lanes);

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_LAUNCHES_H_
