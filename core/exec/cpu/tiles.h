#ifndef PULLBACK_CORE_EXEC_CPU_TILES_H_
#define PULLBACK_CORE_EXEC_CPU_TILES_H_

// The CPU's sparse grid, as kernels see it; BlockGrid owns the memory.
//
// Space is cut into blocks of 16 segments. A chunk of elements takes a private tile for each block in which a
// stencil of theirs starts. A tile has the rows of that block and the two beyond it along each axis, and a
// row has a slot for each node: the sum of the stencil rows that start there. Overlapping stencil rows that
// were added in place would each wait for the one before to reach the cache.

#include <cstddef>
#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback {

// A slot has four numbers for each of its three nodes. A row holds the first two nodes of all its slots and
// then the third, which keeps both parts aligned. Nodes of two numbers all fit in the first part.
inline constexpr int kTileRowNumbers = kSegment * kStencilWidth * kNodeComponents;
PULLBACK_KERNEL constexpr int64_t SlotOffset(int components, int64_t slot, int64_t node) {
  if (components == 2) return slot * 2 * kNodeComponents + node * 2;
  return (node < 2 ? 2 * slot + node : int64_t{2} * kSegment + slot) * kNodeComponents;
}

// A block's rows are 4 × 4 in space and 1 × 16 in a plane.
struct BlockShape {
  int dimensions;

  PULLBACK_KERNEL constexpr int Shift(int axis) const {
    if (axis == 2) return 3;
    return dimensions == 3 ? 2 : 4 * axis;
  }
  PULLBACK_KERNEL constexpr int Extent(int axis) const { return 1 << Shift(axis); }
  template <class Index>
  PULLBACK_KERNEL constexpr Index TileRow(Index i, Index j) const {
    return dimensions == 3 ? i * (Extent(1) + kStencilWidth - 1) + j : j;
  }
  PULLBACK_KERNEL constexpr int TileRows() const {
    return TileRow(Extent(0) + kStencilWidth - 2, Extent(1) + kStencilWidth - 1);
  }
};

// A block's key holds its three coordinates, with this many bits each.
inline constexpr int kBlockKeyBits = 9;

// A tile starts with a byte for each slot, which is set where a stencil starts. Its slots follow.
inline constexpr int kTileMarkBytes = 256;

// One chunk's tiles, through a direct-mapped cache.
struct ChunkTiles {
  static constexpr int kEntries = 512;

  template <class Key>
  static PULLBACK_KERNEL Key Entry(Key key) {
    return (key & 7) | (key >> (kBlockKeyBits - 3) & 0x38) | (key >> (2 * kBlockKeyBits - 6) & 0x1C0);
  }

  // A task calls these before and after it scatters.
  void Begin();
  void End();
  // Brings a block's tile into the cache.
  void Fetch(int32_t key);

  int32_t keys[kEntries];
  std::byte* tiles[kEntries];
};

// What one tile adds to one block's nodes.
struct TilePart {
  const std::byte* slots;  // Of the block's first row.
  uint16_t rows;           // A bit for each row of the block.
  bool spills;  // The tile lies before the block on the last axis, and only its last two slots count.
};

struct NodeBlock {
  int32_t key;
  int32_t first_segment;
  int32_t first_part;
  int32_t parts;
  uint16_t rows;  // Its occupied segments.
};

// One member's share of a launch.
struct GridWork {
  ChunkTiles* const* chunks;
  const NodeBlock* blocks;
  const TilePart* parts;  // Null if `collected` is filled already.
  std::byte* collected;   // The values that were scattered, as a field over the occupied segments.
  int32_t block_count;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_TILES_H_
