#ifndef PULLBACK_CORE_EXEC_CPU_TARGET_H_
#define PULLBACK_CORE_EXEC_CPU_TARGET_H_

// Compiles kernels into CPU tasks for the instruction set of the unit that includes this. Everything here is
// a template on that set, so the linker cannot hand one set's code to a caller built for another.

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/crew.h"
#include "core/exec/cpu/simd_lanes.h"
#include "core/exec/kernel.h"
#include "core/exec/scalar_math.h"
#include "core/exec/scalar_thread.h"

namespace pullback {

// What a hand-written kernel may use on the CPU; see ScalarThread.
template <class Arch>
struct CpuMachine {
  static constexpr bool kOnHost = true;
  using Scalar = ScalarMath<double, Arch>;
  using Wide = BatchMath<double, Arch>;

  static PULLBACK_KERNEL void Add(double* sum, double term) { *sum += term; }
  static PULLBACK_KERNEL void AddLanes(double* sums, typename Wide::Number terms) {
    (Wide::LoadLanes(sums) + terms).store_aligned(sums);
  }
  static PULLBACK_KERNEL void Max(uint64_t* most, uint64_t value) {
    uint64_t seen = 0;
    while (seen < value &&
           !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
  }
};

template <class Arch>
class CpuTarget {
 public:
  template <class Kernel, class T, Mode kMode>
  static KernelEntry Entry() {
    if constexpr (Kernel::kDomain == Domain::kScalar) {
      return reinterpret_cast<KernelEntry>(&RunScalars<Kernel, T, kMode>);
    } else if constexpr (Kernel::kDomain == Domain::kGroups) {
      return reinterpret_cast<KernelEntry>(&RunGroup<Kernel, T, kMode>);
    } else if constexpr (Kernel::kDomain == Domain::kNodes) {
      return reinterpret_cast<KernelEntry>(&RunNodes<Kernel, T, kMode>);
    } else {
      return reinterpret_cast<KernelEntry>(&RunElements<Kernel, T, kMode>);
    }
  }

 private:
  static PULLBACK_KERNEL int Min(int a, int b) { return a < b ? a : b; }
  static PULLBACK_KERNEL int Max(int a, int b) { return a > b ? a : b; }

  // Chunks are whole blocks of a field, so threads share no cache line.
  static PULLBACK_KERNEL int ChunkStart(const KernelArgs& args, int chunk) {
    const int64_t blocks = (args.elements + kFieldBlock - 1) / kFieldBlock;
    return Min(args.elements, static_cast<int>(blocks * chunk / args.chunks) * kFieldBlock);
  }

  template <class Kernel, class T, Mode kMode>
  static void RunGroup(const KernelArgs& args, int group, int /*chunk*/) {
    Kernel::template Run<CpuCrew<T, Arch>, kMode>(args, group);
  }

  template <class Kernel, class T, Mode kMode>
  [[gnu::flatten]] static void RunScalars(const KernelArgs& args, int member, int chunk) {
    const int end = ChunkStart(args, chunk + 1);
    for (int index = ChunkStart(args, chunk); index < end; ++index) {
      ScalarThread<T, kMode, CpuMachine<Arch>> thread{args, member, index, chunk};
      RunMode<kMode, Kernel>(thread);
    }
  }

  template <class Kernel, class T, Mode kMode>
  [[gnu::flatten]] static void RunElements(const KernelArgs& args, int member, int chunk) {
    SimdLanes<T, kMode, Kernel::kPorts, Arch> lanes(args, member, chunk);
    const int end = ChunkStart(args, chunk + 1);
    for (int element = ChunkStart(args, chunk); element < end; element += lanes.kLanes) {
      lanes.Seek(element);
      RunMode<kMode, Kernel>(lanes);
    }
    lanes.Finish();
  }

  // The chunks share out the rows of the box around all of their boxes.
  template <class Kernel, class T, Mode kMode>
  [[gnu::flatten]] static void RunNodes(const KernelArgs& args, int member, int chunk) {
    SimdLanes<T, kMode, Kernel::kPorts, Arch> lanes(args, member, chunk);
    T* const collected = lanes.written(kMode == Mode::kVjp ? Kernel::kSetNodePort : Kernel::kNodePort);
    const NodeBox* const boxes = args.boxes.Of<NodeBox>(member);
    NodeBox all = boxes[0];
    for (int other = 1; other < args.chunks; ++other) {
      for (int axis = 0; axis < 2; ++axis) {
        all.low[axis] = Min(all.low[axis], boxes[other].low[axis]);
        all.high[axis] = Max(all.high[axis], boxes[other].high[axis]);
      }
    }
    const int columns = all.high[1] - all.low[1] + 1;
    const int rows = (all.high[0] - all.low[0] + 1) * columns;
    for (int row = rows * chunk / args.chunks; row < rows * (chunk + 1) / args.chunks; ++row) {
      const int i = all.low[0] + row / columns;
      const int j = all.low[1] + row % columns;
      const Run run = CollectRow < kMode == Mode::kVjp
                          ? Kernel::kSetNodeComponents
                          : Kernel::kNodeComponents > (args, member, i, j, collected);
      for (int k = run.begin; k < run.end; k += lanes.kLanes) {
        // The grids are in the tape, and their rows are too short for the processor's own prefetcher.
        const int64_t ahead = args.grid.Index(i, j + 2, k);
        const T* const read = lanes.value(Kernel::kNodePort) + ahead * Kernel::kNodeComponents;
        __builtin_prefetch(read);
        __builtin_prefetch(read + 64 / sizeof(T));
        if (kMode == Mode::kValue)
          __builtin_prefetch(lanes.value(Kernel::kSetNodePort) + ahead * Kernel::kSetNodeComponents);
        lanes.SeekNode(i, j, k);
        RunMode<kMode, Kernel>(lanes);
      }
    }
  }

  struct Run {
    int begin;
    int end;
  };

  // The nodes of row (i, j) in `box`, widened to whole batches.
  static PULLBACK_KERNEL Run RunIn(const NodeBox& box, int i, int j, int lanes) {
    if (i < box.low[0] || i > box.high[0] || j < box.low[1] || j > box.high[1]) return {INT32_MAX, 0};
    return {box.low[2] / lanes * lanes, (box.high[2] / lanes + 1) * lanes};
  }

  // Sums row (i, j) of the tiles into the field `grid`, leaves zeros behind, and returns the nodes that it
  // covers.
  template <int kComponents, class T>
  static PULLBACK_KERNEL Run CollectRow(const KernelArgs& args, int member, int i, int j, T* grid) {
    using Transfer = LaneTransfer<T, Arch, kStencilWidth * kComponents>;
    using Batch = xsimd::batch<T, Arch>;
    constexpr int kLanes = Batch::size;
    constexpr int64_t kSlot = TileSlot(kComponents);
    const int64_t row = args.grid.Index(i, j, 0);
    T* sums = nullptr;  // The row in the first tile that has it, which the others are added to.
    Run whole{INT32_MAX, 0};
    for (int chunk = 0; chunk < args.chunks; ++chunk) {
      const Run run = RunIn(args.boxes.Of<NodeBox>(member)[chunk], i, j, kLanes);
      if (run.end == 0) continue;
      whole = {Min(whole.begin, run.begin), Max(whole.end, run.end)};
      T* const tile =
          reinterpret_cast<T*>(args.scatter.Of<std::byte>(member) + chunk * args.tile_bytes) + row * kSlot;
      if (sums == nullptr) {
        sums = tile;
        continue;
      }
#pragma GCC unroll 4
      for (int64_t at = run.begin * kSlot; at < run.end * kSlot; at += kLanes) {
        (Batch::load_aligned(sums + at) + Batch::load_aligned(tile + at)).store_aligned(sums + at);
        Batch(T{0}).store_aligned(tile + at);
      }
    }
    // A node takes its part of the rows that start on it and on the two nodes before it.
    typename Transfer::Numbers before;
    for (Batch& number : before.at) number = Batch(T{0});
    for (int64_t node = whole.begin; node < whole.end; node += kLanes) {
      T* const slots = sums + node * kSlot;
      typename Transfer::Numbers rows =
          Transfer::Load([slots](int64_t lane) { return slots + lane * kSlot; });
#pragma GCC unroll 16
      for (int64_t at = 0; at < kLanes * kSlot; at += kLanes) Batch(T{0}).store_aligned(slots + at);
#pragma GCC unroll 4
      for (int c = 0; c < kComponents; ++c) {
        const int second = kComponents + c;
        const int third = 2 * kComponents + c;
        const Batch sum = rows.at[c] + Transfer::template ShiftIn<1>(before.at[second], rows.at[second]) +
                          Transfer::template ShiftIn<2>(before.at[third], rows.at[third]);
        sum.store_aligned(grid + FieldOffset(row + node, kComponents, c));
        before.at[second] = rows.at[second];
        before.at[third] = rows.at[third];
      }
    }
    return whole;
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_TARGET_H_
