#include "core/schedule/launches.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/exec/sizes.h"
#include "core/ir/accesses.h"

namespace pullback::schedule {
namespace {

using ir::Op;

constexpr int64_t kCacheLine = 16;  // In numbers, at most.
// Planes that are a multiple of this apart would fall in the same sets of the cache.
constexpr int64_t kAliasing = 256;
constexpr double kChunkCost = 12'000;  // A few microseconds.
// Its copy, and much of what it gathers, moves between the cores' caches.
constexpr double kScatterChunkCost = 5 * kChunkCost;
// In an iterative solver, all that it touches then moves back for the short loops in between.
constexpr double kSolverChunkCost = 4 * kScatterChunkCost;
constexpr double kMaxChunks = 64;
// To clear a batch of a private copy and to add it, and the share of the loop's work that this may be.
constexpr double kCopyCost = 4 * 16;
constexpr double kUsualTrips = 16;
constexpr int kMaxDepthOfACount = 4;
constexpr int64_t kReach = 4;
constexpr double kCostOfALoop = 40;
constexpr double kCostOfABarrier = 300;
constexpr int64_t kMaxSumsInRegisters = 12;  // Of one array.
constexpr int64_t kMaxVectorsInABatch = 8;
constexpr int64_t kMaxLanesInABatch = 64;  // A mask fits in a word.
constexpr int64_t kMaxWideSize = 1000;
constexpr int kLeastRows = 16;
constexpr int64_t kCachedNumbers = int64_t{1} << 20;
constexpr int64_t kCostOfMemory = 8;  // Over that of a cache.

constexpr int64_t kLeastStreams = 8;
constexpr int64_t kLeastStreamed = int64_t{1} << 14;
// A small body has more surface.
constexpr int64_t kSpareSegments = 16;
constexpr int64_t kParticlesForANode = 2;

Launch::Use UseOf(const ir::LoopAccesses& accesses, int array, bool is_own) {
  if (!accesses.Has(array, Op::kStore) && !accesses.Has(array, Op::kAccumulate))
    return is_own ? Launch::kReadsOwn : Launch::kReadsAnywhere;
  if (!is_own) return accesses.IsScattered(array) ? Launch::kScatters : Launch::kWritesAnywhere;
  return accesses.Covers(array) && !accesses.Has(array, Op::kLoad) && !accesses.Has(array, Op::kAccumulate)
             ? Launch::kOverwritesOwn
             : Launch::kChangesOwn;
}

int64_t CostOf(Op op) {
  if (op >= Op::kExp && op <= Op::kTanh) return 30;
  if (op == Op::kPow || op == Op::kAtan2) return 100;
  if (op == Op::kSqrt || op == Op::kDivide || op == Op::kFloorDivide || op == Op::kModulo) return 10;
  return IsAccess(op) ? 4 : 1;
}

std::optional<int64_t> ReachOf(const ir::Function& function, const ir::LoopAccesses& accesses, int64_t rows) {
  int64_t reach = 0;
  for (const auto& [id, all] : accesses.by_array()) {
    const ir::Array& array = function.arrays[id];
    for (const ir::Access& access : all) {
      const bool loads = access.instruction->op == Op::kLoad;
      // No stencil writes these.
      if (loads && (array.role == ir::Role::kInput || array.shape.empty())) continue;
      const std::optional<ir::Affine> row = access.indices.empty() ? std::nullopt : access.indices[0];
      if (!row || row->axis != 0 || row->scale != 1 || row->base != ir::kNoValue ||
          (row->period != 0 && row->period != rows) || std::abs(row->offset) > (loads ? kReach : 0))
        return std::nullopt;
      reach = std::max(reach, std::abs(row->offset));
    }
  }
  return reach;
}

// What an integer is when a table gives the mean of its distinct values, and anything else is in the middle
// of its bounds.
double LikelyValue(const ir::Function& function, ir::Value value, int depth, bool& has_table) {
  const ir::Definition& definition = function[value];
  if (definition.table != nullptr) {
    has_table = true;
    return std::accumulate(definition.table->begin(), definition.table->end(), 0.0) /
           static_cast<double>(definition.table->size());
  }
  if (depth == 0 ||
      (definition.op != Op::kAdd && definition.op != Op::kSubtract && definition.op != Op::kMax))
    return (definition.bounds.low + definition.bounds.high) / 2;
  return ir::Apply(definition.op, {LikelyValue(function, definition.operands[0], depth - 1, has_table),
                                   LikelyValue(function, definition.operands[1], depth - 1, has_table)});
}

}  // namespace

Layout::Layout(const ir::Array& array) : strides(array.shape.size()) {
  const size_t leading = array.shape.size() - array.component_axes;
  components = ElementCount(std::span(array.shape).subspan(leading));
  Shape room = array.shape;
  if (array.is_sparse() || (array.has_padded_rows && leading > 1 && room[leading - 1] > 4 * kCacheLine))
    room[leading - 1] = RoundUp(room[leading - 1], kCacheLine);
  count = ElementCount(std::span(room).first(leading));
  size = end = plane = 1;
  // All of an empty array's indices lead to one spare element.
  if (count * components == 0) return;
  const auto lay_out = [&](size_t begin, size_t end) {
    for (size_t axis = end; axis-- > begin; size *= room[axis]) strides[axis] = size;
  };
  if (array.interleaves) {
    lay_out(leading, array.shape.size());
    size = pitch = static_cast<int64_t>(std::bit_ceil<uint64_t>(components));
  }
  lay_out(0, leading);
  const int64_t used = size;
  if (size > kCacheLine) size = DivideUp(size, kCacheLine) * kCacheLine;
  if (size % kAliasing == 0) size += kCacheLine;
  const int64_t padding = size - used;
  plane = array.interleaves ? 1 : size;
  if (!array.interleaves) lay_out(leading, array.shape.size());
  end = size - padding;
}

int64_t PackedSegments(const ir::Array& sparse) {
  return std::min(DivideUp(sparse.support, kSegment) + kSpareSegments, Layout(sparse).count / kSegment);
}

ir::Array PackedLike(const ir::Array& sparse) {
  const Layout layout(sparse);
  const int64_t each = 1 + kSegment * std::max(layout.pitch, layout.components);
  return {.name = "packed " + sparse.name,
          .shape = {2 * kCacheLine + PackedSegments(sparse) * each},
          .role = ir::Role::kResiduals,
          .declared = sparse.declared};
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

Launch::Launch(const ir::Function& function, const ir::Instruction& parallel, int cpu_lanes, bool repeats)
    : lanes(cpu_lanes), is_sparse(parallel.support > 0) {
  const Shape extents = function.ExtentsOf(parallel);
  lane_axis = LaneAxis(extents);
  if (extents.size() == 1 && parallel.blocks.size() == 1 &&
      extents[0] <= std::min(kMaxVectorsInABatch * lanes, kMaxLanesInABatch) &&
      SizeOf(parallel.blocks[0]) <= kMaxWideSize && !Contains(parallel.blocks[0], Op::kLoop) &&
      !Contains(parallel.blocks[0], Op::kPush) && !Contains(parallel.blocks[0], Op::kPop))
    lanes = std::max(lanes, static_cast<int>(std::bit_ceil<uint64_t>(extents[0])));
  width = extents[lane_axis];
  const int64_t in_row = DivideUp(width, lanes);
  batches = ElementCount(extents) / width * in_row;

  const ir::LoopAccesses accesses(function, parallel);
  double copied = 0;
  double scatters = 0;
  for (const auto& [array, all] : accesses.by_array()) {
    if (const ir::Array& field = function.arrays[array]; field.is_sparse()) {
      sparse[array] = UseOf(accesses, array, is_sparse && accesses.IsPointwise(array));
      if (!accesses.IsScattered(array)) continue;
      scatters += static_cast<double>(all.size());
      copied += static_cast<double>(ElementCount(PackedLike(field).shape)) / lanes;
      continue;
    }
    if (!accesses.IsScattered(array)) continue;
    const int64_t size = Layout(function.arrays[array]).size;
    const auto is_uniform = [&](const ir::Access& access) { return accesses.IsUniform(access); };
    const int64_t uniform = std::ranges::count_if(all, is_uniform);
    const int64_t moving = std::ssize(all) - uniform;
    const bool has_registers = uniform <= kMaxSumsInRegisters || size > kMaxLaneSums;
    for (const ir::Access& access : all) {
      if (has_registers && is_uniform(access))
        sums.try_emplace({array, access.instruction->indices()}, sums.size());
    }
    if (moving == 0 && has_registers) continue;
    scattered.push_back(array);
    scatters += static_cast<double>(moving);
    copied += static_cast<double>(DivideUp(size, lanes) * (size > kCachedNumbers ? kCostOfMemory : 1));
  }
  const int64_t likely_batches = is_sparse ? DivideUp(parallel.support, kParticlesForANode * lanes) : batches;
  const double cost =
      static_cast<double>(likely_batches) * (LikelyCost(function, parallel.blocks[0]) + 4 * lanes * scatters);
  // A second thread is worth a copy that costs more than that share.
  double affordable = copied == 0
                          ? kMaxChunks
                          : std::max(cost / (kCopyCost * copied), cost > kCopyCost / 4 * copied ? 2.0 : 1.0);
  // Chunks that follow each other in space share only their faces, but have more of those the more they are.
  if (std::ranges::any_of(sparse, [](const auto& entry) { return entry.second == kScatters; }))
    affordable = std::min({affordable, std::sqrt(cost / (2 * kScatterChunkCost)), kMaxChunks / 2});
  const double most =
      std::min({cost / (copied == 0 ? kChunkCost : (repeats ? kSolverChunkCost : kScatterChunkCost)),
                affordable, kMaxChunks, static_cast<double>(batches)});
  chunks = static_cast<int>(std::bit_floor(static_cast<uint32_t>(std::max(most, 1.0))));
  if (!is_sparse && batches / in_row >= 4 * int64_t{chunks}) grain = in_row;
  work = likely_batches * CostOf(parallel.blocks[0]);
  free_values = std::ssize(FreeValues(function, parallel));

  int64_t planes = 0;
  for (const auto& [array, all] : accesses.by_array())
    planes += accesses.IsPointwise(array) ? Layout(function.arrays[array]).components : 0;
  streams = extents.size() == 1 && planes >= kLeastStreams && planes * width >= kLeastStreamed;
  rows = extents[0];
  if (lane_axis == 0 || rows < std::max(chunks, kLeastRows) || !scattered.empty() || !sums.empty() ||
      !sparse.empty() || Contains(parallel.blocks[0], Op::kLoop))
    return;
  reach = ReachOf(function, accesses, rows);
  for (const auto& [array, all] : accesses.by_array()) {
    row_numbers += Layout(function.arrays[array]).size / rows;
    for (const ir::Access& access : all)
      wraps = wraps || (!access.indices.empty() && access.indices[0] && access.indices[0]->period != 0);
  }
}

double LikelyTrips(const ir::Function& function, const ir::Instruction& loop) {
  if (loop.op == Op::kParallel)
    return static_cast<double>(loop.support > 0 ? loop.support : ElementCount(function.ExtentsOf(loop)));
  const double most = loop.op == Op::kLoop ? function.MostTrips(loop) : 1;
  if (loop.op == Op::kLoop && !function.IsConstant(loop.operands[0])) {
    bool has_table = false;
    const double mean = LikelyValue(function, loop.operands[0], kMaxDepthOfACount, has_table);
    if (has_table && std::isfinite(mean)) return std::min(std::max(mean, 1.0), most);
  }
  return loop.op == Op::kLoop && function.IsConstant(loop.operands[0]) && std::isfinite(most)
             ? most
             : std::min(most, kUsualTrips);
}

double LikelyCost(const ir::Function& function, const ir::Block& block, int lanes) {
  double cost = 0;
  for (const ir::Instruction& instruction : block.body) {
    double trips = LikelyTrips(function, instruction);
    cost += static_cast<double>(CostOf(instruction.op));
    if (instruction.op == Op::kParallel && lanes > 1) {
      trips = std::ceil(trips / lanes);
      cost += kCostOfALoop;
      const ir::LoopAccesses accesses(function, instruction);
      for (const auto& [array, all] : accesses.by_array()) {
        const auto is_gathered = [](const ir::Access& access) {
          return !access.is_nested && !access.indices.empty() && !access.indices[access.first_axis];
        };
        cost += trips * 2 * lanes * static_cast<double>(std::ranges::count_if(all, is_gathered));
      }
    }
    for (const ir::Block& inner : instruction.blocks) cost += trips * LikelyCost(function, inner, lanes);
  }
  return std::min(cost, 1e18);
}

double DepthOf(const ir::Block& block, absl::FunctionRef<double(const ir::Instruction&)> trips) {
  double depth = 0;
  for (const ir::Instruction& instruction : block.body) {
    depth += instruction.op == Op::kParallel ? kCostOfABarrier : 1;
    const double times = instruction.op == Op::kLoop ? std::max(trips(instruction), 1.0) : 1;
    for (const ir::Block& inner : instruction.blocks) depth += times * std::max(DepthOf(inner, trips), 1.0);
  }
  return depth;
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
