#ifndef PULLBACK_CORE_EXEC_CPU_TILE_SUMS_H_
#define PULLBACK_CORE_EXEC_CPU_TILE_SUMS_H_

// Into tiles and out of them. Here a register holds the numbers of one node or two, not one number of each
// lane.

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
  // C numbers and its slope along each axis. `find(lane)` gives the tile's row and the slot where the stencil
  // starts.
  template <int D, int C, class Find>
  static PULLBACK_KERNEL void Scatter(const Batch* numbers, int lanes, const Find& find) {
    alignas(Batch) T weights[D * kStencilWidth][kLanes];
    alignas(Batch) T nodes[D + 1][kLanes * kNodeComponents];
    PULLBACK_UNROLL
    for (int n = 0; n < D * kStencilWidth; ++n) numbers[n].store_aligned(weights[n]);
    PULLBACK_UNROLL
    for (int part = 0; part <= D; ++part) {
      Batch node[kNodeComponents];
      PULLBACK_UNROLL
      for (int c = 0; c < kNodeComponents; ++c)
        node[c] = c < C ? numbers[D * kStencilWidth + part * C + c] : Batch(T{0});
      Transfer::StoreQuads(nodes[part], node);
    }
    asm("" : "+m"(weights), "+m"(nodes));  // Loads are cheaper than extracting the lanes.
    for (int lane = 0; lane < lanes; ++lane) {
      const auto [row, slot] = find(lane);
      const auto weight = [&](int axis, int node)
                              PULLBACK_LAMBDA { return &weights[axis * kStencilWidth + node][lane]; };
      const T* const value = nodes[0] + Transfer::QuadOffset(lane);
      if constexpr (kLanes == 8) {
        AddNodes<D, 2>(row + SlotOffset(slot, 0), value, 0, weight);
      } else {
        AddNodes<D, 1>(row + SlotOffset(slot, 0), value, 0, weight);
        AddNodes<D, 1>(row + SlotOffset(slot, 1), value, 1, weight);
      }
      AddNodes<D, 1>(row + SlotOffset(slot, 2), value, 2, weight);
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
        return reinterpret_cast<const Quad*>(slots + SlotOffset(slot, node));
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

  // For one element, adds `kNodes` nodes from node k on, in each row of its stencil.
  template <int D, int kNodes, class Weight>
  static PULLBACK_KERNEL void AddNodes(T* to, const T* value, int k, const Weight& weight) {
    using Nodes = typename Vector<T, kNodes * kNodeComponents>::Type;
    Nodes parts[D + 1];
    Nodes along = *weight(D - 1, k) - Nodes{};
    PULLBACK_UNROLL
    for (int part = 0; part <= D; ++part) Transfer::RepeatQuad(value + part * kLanes * kNodeComponents, parts[part]);
    if constexpr (kNodes == 2) {
      along = __builtin_shufflevector(along, *weight(D - 1, 1) - Nodes{}, 0, 1, 2, 3, 12, 13, 14, 15);
      parts[0] += Nodes{-1, -1, -1, -1, 0, 0, 0, 0} * parts[D];
    } else if (k != 1) {
      parts[0] = k == 0 ? parts[0] - parts[D] : parts[0] + parts[D];
    }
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
