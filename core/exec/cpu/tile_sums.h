#ifndef PULLBACK_CORE_EXEC_CPU_TILE_SUMS_H_
#define PULLBACK_CORE_EXEC_CPU_TILE_SUMS_H_

// Into tiles and out of them. Here a register holds the numbers of one node or two, not one number of each
// lane.

#include <utility>
#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/lane_transfer.h"
#include "core/exec/cpu/tiles.h"

namespace pullback {

template <class T, class Arch>
class TileSums {
 public:
  using Batch = xsimd::batch<T, Arch>;
  static constexpr int kLanes = Batch::size;

  // Adds the stencils of the first `lanes` to their tiles. `numbers` is the weights of each axis, a value of
  // C numbers and its slope along each axis. `find(lane)` gives where the slot of the stencil's first row
  // holds its first node and its third.
  template <int D, int C, class Find>
  static PULLBACK_KERNEL void Scatter(const Batch* numbers, int lanes, const Find& find) {
    // The weights but the last axis's, then for each lane the value, its slopes and that axis's weights.
    alignas(Batch) T weights[(D - 1) * kStencilWidth][kLanes];
    alignas(Batch) T quads[D + 2][kLanes * kNodeComponents];
    PULLBACK_UNROLL
    for (int n = 0; n < (D - 1) * kStencilWidth; ++n) numbers[n].store_aligned(weights[n]);
    PULLBACK_UNROLL
    for (int part = 0; part <= D; ++part) {
      const Batch* const node = numbers + D * kStencilWidth + part * C;
      Batch quad[] = {node[0], node[1], node[2 % C], C == 3 ? Batch(T{0}) : node[3 % C]};
      Transfer::StoreQuads(quads[part], quad);
    }
    const Batch* const along = numbers + (D - 1) * kStencilWidth;
    Batch quad[] = {along[0], along[1], along[2], Batch(T{0})};
    Transfer::StoreQuads(quads[D + 1], quad);
    asm("" : "+m"(weights), "+m"(quads));  // Loads are cheaper than extracting the lanes.

    const auto add = [&](int lane) PULLBACK_LAMBDA {
      const auto [first, third] = find(lane);
      const T* const own = quads[0] + Transfer::QuadOffset(lane);
      const T* const weight = weights[0] + lane;
      if constexpr (C == 2 && kLanes >= 8) {
        AddNodes<D, 0, 0, 1, 1, 2, 2, 3, 3>(first, own, weight);
      } else if constexpr (C == 2) {
        AddNodes<D, 0, 0, 1, 1>(first, own, weight);
        AddNodes<D, 2, 2, 3, 3>(first + kNodeComponents, own, weight);
      } else if constexpr (kLanes >= 8) {
        AddNodes<D, 0, 0, 0, 0, 1, 1, 1, 1>(first, own, weight);
      } else {
        AddNodes<D, 0, 0, 0, 0>(first, own, weight);
        AddNodes<D, 1, 1, 1, 1>(first + kNodeComponents, own, weight);
      }
      if constexpr (C > 2) AddNodes<D, 2, 2, 2, 2>(third, own, weight);
    };
    // In a plane a lane is so little work that finding its numbers would be a third of it.
    if (D == 2 && lanes == kLanes) {
      PULLBACK_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) add(lane);
    } else {
      for (int lane = 0; lane < lanes; ++lane) add(lane);
    }
  }

  // Sums what the tiles hold for one segment of a block, into the first elements of the field `nodes`.
  template <int C>
  static PULLBACK_KERNEL void Collect(const TilePart* parts, int count, int row, int tile_row, T* nodes) {
    Quad sums[kSegment] = {};
    for (const TilePart* part = parts; part < parts + count; ++part) {
      if ((part->rows >> row & 1) == 0) continue;
      const T* const slots = reinterpret_cast<const T*>(part->slots) + int64_t{tile_row} * kTileRowNumbers;
      const auto at = [slots](int slot, int node) {
        return reinterpret_cast<const Quad*>(slots + SlotOffset(C, slot, node));
      };
      if (part->spills) {
        sums[0] += *at(kSegment - 1, 1) + *at(kSegment - 2, 2);
        sums[1] += *at(kSegment - 1, 2);
        continue;
      }
      PULLBACK_UNROLL
      for (int k = 0; k < kSegment; ++k) {
        sums[k] += *at(k, 0);
        if (k >= 1) sums[k] += *at(k - 1, 1);
        if (k >= 2) sums[k] += *at(k - 2, 2);
      }
    }
    PULLBACK_UNROLL
    for (int first = 0; first < kSegment; first += kLanes) {
      auto numbers =
          Transfer::Load([&](int lane) { return reinterpret_cast<const T*>(sums + first + lane); });
      PULLBACK_UNROLL
      for (int c = 0; c < C; ++c) numbers.at[c].store_aligned(nodes + FieldOffset(first, C, c));
    }
  }

 private:
  using Transfer = LaneTransfer<T, Arch, kNodeComponents>;
  using Quad = typename Vector<T, kNodeComponents>::Type;

  // For one element, adds a register to each row of its stencil. `kNode` is the node of each of its numbers.
  template <int D, int... kNode>
  static PULLBACK_KERNEL void AddNodes(T* to, const T* quads, const T* weights) {
    AddNodes<D, kNode...>(to, quads, weights, std::make_integer_sequence<int, sizeof...(kNode)>{});
  }

  template <int D, int... kNode, int... kPlace>
  static PULLBACK_KERNEL void AddNodes(T* to, const T* quads, const T* weights,
                                       std::integer_sequence<int, kPlace...> /*places*/) {
    using Nodes = typename Vector<T, sizeof...(kNode)>::Type;
    const auto weight = [weights](int axis, int node) PULLBACK_LAMBDA {
      return weights + int64_t{axis * kStencilWidth + node} * kLanes;
    };
    Nodes parts[D + 2];
    PULLBACK_UNROLL
    for (int64_t part = 0; part < D + 2; ++part)
      Transfer::template RepeatQuad<sizeof...(kNode)>(quads + part * kLanes * kNodeComponents, parts[part]);
    // A shuffle is quickest within halves of a register, and both hold the weights.
    Nodes along = __builtin_shufflevector(parts[D + 1], parts[D + 1],
                                          (kNode + (sizeof(T) == 4 ? kPlace / 4 * 4 : 0))...);
    parts[0] += Nodes{static_cast<T>(kNode - 1)...} * parts[D];
    PULLBACK_UNROLL
    for (int part = 0; part < D; ++part) parts[part] *= along;
    PULLBACK_UNROLL
    for (int i = 0; i < (D == 3 ? kStencilWidth : 1); ++i) {
      Nodes middle = parts[0];
      Nodes slope = parts[D - 1];
      if constexpr (D == 3) {
        if (i != 1) middle = i == 0 ? middle - parts[1] : middle + parts[1];
        middle *= *weight(0, i);
        slope *= *weight(0, i);
      }
      T* const plane = to + int64_t{BlockShape{D}.TileRow(i, 0)} * kTileRowNumbers;
      *reinterpret_cast<Nodes*>(plane) += *weight(D - 2, 0) * (middle - slope);
      *reinterpret_cast<Nodes*>(plane + kTileRowNumbers) += *weight(D - 2, 1) * middle;
      *reinterpret_cast<Nodes*>(plane + int64_t{2} * kTileRowNumbers) += *weight(D - 2, 2) * (middle + slope);
    }
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_TILE_SUMS_H_
