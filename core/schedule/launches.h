#ifndef PULLBACK_CORE_SCHEDULE_LAUNCHES_H_
#define PULLBACK_CORE_SCHEDULE_LAUNCHES_H_

// How the CPU shares out a parallel loop, and how arrays lie in memory.

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/ir/ir.h"

namespace pullback::schedule {

// Each component of a vector or matrix has a plane of its own, so that SIMD lanes load neighbouring elements.
// In an array that interleaves, an element's components lie side by side, padded to a power of two.
struct Layout {
  explicit Layout(const ir::Array& array);

  int64_t components;
  int64_t count;      // The elements of each plane.
  int64_t plane;      // From one component to the next, with padding.
  int64_t pitch = 1;  // From one element to the next.
  int64_t size;       // Never 0, so that the index 0 is always safe.
  int64_t end;        // The offset after the last element's, and at least 1.
  Shape strides;
};

// The neighbouring elements of a sparse array that are kept, and visited, together.
inline constexpr int kSegment = 16;
// What the residuals keep of one has room for so many of those, with their numbers.
int64_t PackedSegments(const ir::Array& sparse);
ir::Array PackedLike(const ir::Array& sparse);

// A loop's body is written again for the ends of a row. A larger one gains little, and would compile slowly.
inline constexpr int64_t kMaxRepeatedSize = 300;

// The numbers of an array for which each lane may keep sums of its own.
inline constexpr int64_t kMaxLaneSums = 512;

// The last axis is the one whose elements are neighbours, unless it is a vector's.
int LaneAxis(const Shape& extents);
// The indices on that axis of the batches that a stencil's reach keeps clear of both ends.
ir::Bounds InteriorOf(int64_t extent, int lanes);

// A loop runs in chunks whose number depends on the scene alone, and their sums are added in order. So its
// bytes do not depend on the threads.
struct Launch {
  // It `repeats` if it stands in a serial loop.
  Launch(const ir::Function& function, const ir::Instruction& parallel, int cpu_lanes, bool repeats);

  // Compiled code then calls it itself.
  bool is_plain() const { return chunks == 1 && !reach && !is_sparse && sparse.empty(); }
  int64_t FirstBatch(int chunk) const { return batches / grain * chunk / chunks * grain; }

  // A short loop is one batch of several vectors. They share what all lanes load, and overlap their
  // latencies.
  int lanes;
  int lane_axis;
  int64_t width;    // The extent of that axis.
  int64_t batches;  // Of SIMD lanes. Those of a row are neighbours.
  int chunks;
  int64_t grain = 1;    // The batches of a row, if a chunk takes whole rows.
  int64_t work;         // Of all its batches, with each serial loop's body once.
  bool streams;         // Through many planes of a long list.
  int64_t free_values;  // That it takes from outside.
  // A stencil has these. It writes only the row of its first index, and reads rows at most `reach` away.
  std::optional<int64_t> reach;
  bool wraps = false;  // From the last rows to the first.
  int64_t rows;
  int64_t row_numbers = 0;  // Of all its arrays.
  // It visits only the supports of its own elements' arrays.
  bool is_sparse;
  enum Use { kReadsOwn, kChangesOwn, kOverwritesOwn, kReadsAnywhere, kScatters, kWritesAnywhere };
  std::map<int, Use> sparse;  // By array.

  // The other arrays that iterations may add to in the same place. Each chunk but the first has a copy.
  std::vector<int> scattered;
  // The elements that all iterations add to, each with its number. A chunk sums them in registers.
  std::map<std::pair<int, ir::Values>, int> sums;
};

// How often a loop's body is likely to run.
double LikelyTrips(const ir::Function& function, const ir::Instruction& loop);
// The likely machine instructions of a block, if its parallel loops have so many lanes.
double LikelyCost(const ir::Function& function, const ir::Block& block, int lanes = 1);
// The operations that one of a GPU's threads takes in turn, if each iteration of a parallel loop has its own.
// Each serial loop runs `trips` times.
double DepthOf(const ir::Block& block, absl::FunctionRef<double(const ir::Instruction&)> trips);
// Roughly the machine instructions of one pass, with each serial loop's body once.
int64_t CostOf(const ir::Block& block);
// Likewise for a whole function, with each parallel loop's body for every `lanes` iterations.
int64_t PassCost(const ir::Function& function, int lanes);

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_LAUNCHES_H_
