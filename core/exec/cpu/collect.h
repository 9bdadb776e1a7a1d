#ifndef PULLBACK_CORE_EXEC_CPU_COLLECT_H_
#define PULLBACK_CORE_EXEC_CPU_COLLECT_H_

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/batch_math.h"
#include "core/exec/cpu/lane_transfer.h"
#include "core/exec/cpu/tiles.h"

namespace pullback {

// Sums what the tiles hold for one segment of a block, into the first elements of the field `nodes`.
template <class T, class Arch, int kComponents>
PULLBACK_KERNEL void CollectSegment(const TilePart* parts, int count, int row, int tile_row, T* nodes) {
  using Transfer = LaneTransfer<T, Arch, kStencilWidth * kComponents>;
  using Batch = xsimd::batch<T, Arch>;
  constexpr int64_t kLanes = Batch::size;
  constexpr int64_t kSlot = TileSlot(kComponents);
  constexpr int64_t kOwn = kSegment * kSlot / kLanes;
  constexpr int64_t kSpilled = (kStencilWidth - 1) * kSlot / kLanes;

  Batch own[kOwn + 1];  // A transfer reads on past the last slot.
  Batch spilled[kSpilled];
#pragma GCC unroll 64
  for (Batch& sum : own) sum = Batch(T{0});
  PULLBACK_UNROLL
  for (Batch& sum : spilled) sum = Batch(T{0});
  for (const TilePart* part = parts; part < parts + count; ++part) {
    if ((part->rows >> row & 1) == 0) continue;
    const T* const slots = reinterpret_cast<const T*>(part->slots) + tile_row * kOwn * kLanes;
    if (part->spills) {
      PULLBACK_UNROLL
      for (int64_t n = 0; n < kSpilled; ++n)
        spilled[n] += Batch::load_aligned(slots + (kOwn - kSpilled + n) * kLanes);
    } else {
#pragma GCC unroll 64
      for (int64_t n = 0; n < kOwn; ++n) own[n] += Batch::load_aligned(slots + n * kLanes);
    }
  }

  alignas(Batch) T slots[(kOwn + 1 + kSpilled) * kLanes];
  PULLBACK_UNROLL
  for (int64_t n = 0; n < kSpilled; ++n) spilled[n].store_aligned(slots + n * kLanes);
#pragma GCC unroll 64
  for (int64_t n = 0; n <= kOwn; ++n) own[n].store_aligned(slots + (kSpilled + n) * kLanes);

  // A node takes its part of the stencil rows that start on it and on the two nodes before it.
  const auto last_lane = BatchMath<T, Arch>::LaneNumbers() == Batch(T{kLanes - 1});
  Batch second[kComponents];
  Batch third[kComponents];
  PULLBACK_UNROLL
  for (int c = 0; c < kComponents; ++c) {
    second[c] = Batch(slots[kSlot + kComponents + c]);
    third[c] = xsimd::select(last_lane, Batch(slots[kSlot + 2 * kComponents + c]),
                             Batch(slots[2 * kComponents + c]));
  }
  for (int64_t node = 0; node < kSegment; node += kLanes) {
    const auto rows =
        Transfer::Load([&](int64_t lane) { return slots + (kStencilWidth - 1 + node + lane) * kSlot; });
    PULLBACK_UNROLL
    for (int c = 0; c < kComponents; ++c) {
      const Batch sum = rows.at[c] + Transfer::template ShiftIn<1>(second[c], rows.at[kComponents + c]) +
                        Transfer::template ShiftIn<2>(third[c], rows.at[2 * kComponents + c]);
      sum.store_aligned(nodes + FieldOffset(node, kComponents, c));
      second[c] = rows.at[kComponents + c];
      third[c] = rows.at[2 * kComponents + c];
    }
  }
}

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_COLLECT_H_
