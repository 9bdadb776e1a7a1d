#include "core/schedule/launches.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/exec/sizes.h"
#include "core/ir/accesses.h"

namespace pullback::schedule {
namespace {

using ir::Op;

constexpr int64_t kCacheLine = 16;  // In numbers, at most.
// Planes that are a multiple of this apart would fall in the same sets of the cache.
constexpr int64_t kAliasing = 256;
constexpr double kChunkCost = 12'000;  // A few microseconds.
constexpr double kMaxChunks = 64;
// To clear a batch of a private copy and to add it, and the share of the loop's work that this may be.
constexpr double kCopyCost = 4 * 16;
constexpr double kUsualTrips = 16;
constexpr int64_t kReach = 4;
constexpr int64_t kVisitsForACopy = 8;  // Of each number.

int64_t CostOf(Op op) {
  if (op >= Op::kExp && op <= Op::kTanh) return 30;
  if (op == Op::kPow || op == Op::kAtan2) return 100;
  if (op == Op::kSqrt || op == Op::kDivide || op == Op::kFloorDivide || op == Op::kModulo) return 10;
  return IsAccess(op) ? 4 : 1;
}

double LikelyCost(const ir::Function& function, const ir::Block& block) {
  double cost = 0;
  for (const ir::Instruction& instruction : block.body) {
    double trips = 1;
    if (instruction.op == Op::kLoop) {
      const double most = function.MostTrips(instruction);
      trips = std::isfinite(most) ? most : kUsualTrips;
    }
    cost += static_cast<double>(CostOf(instruction.op));
    for (const ir::Block& inner : instruction.blocks) cost += trips * LikelyCost(function, inner);
  }
  return std::min(cost, 1e18);
}

}  // namespace

Layout::Layout(const ir::Array& array) : strides(array.shape.size()) {
  const size_t leading = array.shape.size() - array.component_axes;
  components = ElementCount(std::span(array.shape).subspan(leading));
  count = ElementCount(std::span(array.shape).first(leading));
  size = 1;
  const auto lay_out = [&](size_t begin, size_t end) {
    for (size_t axis = end; axis-- > begin; size *= std::max<int64_t>(array.shape[axis], 1))
      strides[axis] = size;
  };
  lay_out(0, leading);
  if (size > 4 * kCacheLine) size = DivideUp(size, kCacheLine) * kCacheLine;
  if (size % kAliasing == 0) size += kCacheLine;
  plane = size;
  lay_out(leading, array.shape.size());
}

Layout Layout::Interleaved(const ir::Array& array) {
  Layout layout(array);
  layout.pitch = static_cast<int64_t>(std::bit_ceil<uint64_t>(layout.components));
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    int64_t& stride = layout.strides[axis];
    stride = axis + array.component_axes < array.shape.size() ? stride * layout.pitch : stride / layout.plane;
  }
  layout.plane = 1;
  layout.size = layout.count * layout.pitch;
  return layout;
}

int LaneAxis(const Shape& extents) {
  int axis = static_cast<int>(extents.size()) - 1;
  while (axis > 0 && extents[axis] <= 4) --axis;
  return axis;
}

ir::Bounds InteriorOf(int64_t extent, int lanes) {
  const int64_t end = (extent - kReach) / lanes * lanes;
  return {static_cast<double>(lanes), static_cast<double>(end - 1)};
}

Launch::Launch(const ir::Function& function, const ir::Instruction& parallel, int lanes) {
  const Shape extents = function.ExtentsOf(parallel);
  lane_axis = LaneAxis(extents);
  batches = ElementCount(extents) / extents[lane_axis] * DivideUp(extents[lane_axis], lanes);

  const ir::LoopAccesses accesses(function, parallel);
  double copied = 0;
  double scatters = 0;
  for (const auto& [array, all] : accesses.by_array()) {
    const bool is_written = accesses.Has(array, Op::kStore) || accesses.Has(array, Op::kAccumulate);
    if (is_written ? !accesses.IsScattered(array) : accesses.IsPrivate(array)) continue;
    const Layout layout(function.arrays[array]);
    const bool is_irregular = std::ranges::all_of(
        all, [](const ir::Access& access) { return !access.indices.empty() && !access.indices[0]; });
    if (is_irregular && function.arrays[array].type == ir::Type::kReal && layout.components >= 2 &&
        layout.components <= 4 && layout.count > 0 &&
        ElementCount(extents) * std::ssize(all) >= kVisitsForACopy * layout.size)
      interleaved.emplace(array, Layout::Interleaved(function.arrays[array]));
    if (!is_written) continue;
    int moving = 0;
    for (const ir::Access& access : all) {
      if (accesses.IsUniform(access)) {
        sums.try_emplace({array, access.instruction->indices()}, sums.size());
      } else {
        ++moving;
      }
    }
    if (moving == 0) continue;
    scattered.push_back(array);
    scatters += moving;
    copied += static_cast<double>(DivideUp(layout.size, lanes));
  }
  const double cost =
      static_cast<double>(batches) * (LikelyCost(function, parallel.blocks[0]) + 4 * lanes * scatters);
  // A second thread is worth a copy that costs more than that share.
  const double affordable =
      copied == 0 ? kMaxChunks
                  : std::max(cost / (kCopyCost * copied), cost > kCopyCost / 4 * copied ? 2.0 : 1.0);
  const double most = std::min({cost / kChunkCost, affordable, kMaxChunks, static_cast<double>(batches)});
  chunks = static_cast<int>(std::bit_floor(static_cast<uint32_t>(std::max(most, 1.0))));
}

int64_t CostOf(const ir::Block& block) {
  int64_t cost = 8;
  Walk(block, [&](const ir::Instruction& instruction) { cost += CostOf(instruction.op); });
  return cost;
}

int64_t PassCost(const ir::Function& function, int lanes) {
  int64_t cost = CostOf(function.body);
  Walk(function.body, [&](const ir::Instruction& instruction) {
    if (instruction.op == Op::kParallel)
      cost += DivideUp(ElementCount(function.ExtentsOf(instruction)), lanes) * CostOf(instruction.blocks[0]);
  });
  return cost;
}

}  // namespace pullback::schedule
