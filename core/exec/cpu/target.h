#ifndef PULLBACK_CORE_EXEC_CPU_TARGET_H_
#define PULLBACK_CORE_EXEC_CPU_TARGET_H_

// Compiles kernels into CPU tasks for the instruction set of the unit that includes this. Everything here is
// a template on that set, so the linker cannot hand one set's code to a caller built for another.

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/simd_cells.h"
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

  template <class T>
  static PULLBACK_KERNEL void Add(T* sum, T term) {
    *sum += term;
  }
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
    } else if constexpr (Kernel::kDomain == Domain::kCells) {
      return reinterpret_cast<KernelEntry>(&RunCells<Kernel, T, kMode>);
    } else if constexpr (Kernel::kDomain == Domain::kNodes && xsimd::batch<T, Arch>::size > kSegment) {
      return nullptr;  // A narrower set's kernel serves.
    } else if constexpr (Kernel::kDomain == Domain::kNodes) {
      return reinterpret_cast<KernelEntry>(&RunNodes<Kernel, T, kMode>);
    } else {
      return reinterpret_cast<KernelEntry>(&RunElements<Kernel, T, kMode>);
    }
  }

 private:
  static PULLBACK_KERNEL int Min(int a, int b) { return a < b ? a : b; }

  // Chunks are whole blocks of a field, so threads share no cache line.
  static PULLBACK_KERNEL int ChunkStart(const KernelArgs& args, int chunk) {
    const int64_t blocks = (args.elements + kFieldBlock - 1) / kFieldBlock;
    return Min(args.elements, static_cast<int>(blocks * chunk / args.chunks) * kFieldBlock);
  }

  template <class Kernel, class T, Mode kMode>
  [[gnu::flatten]] static void RunCells(const KernelArgs& args, int member, int chunk) {
    Kernel::template Run<SimdCells<T, Arch, CpuMachine<Arch>>, kMode>(args, member, chunk);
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

  // The chunks share out the occupied blocks. Scattered derivatives are needed only here, and are not kept.
  template <class Kernel, class T, Mode kMode>
  [[gnu::flatten]] static void RunNodes(const KernelArgs& args, int member, int chunk) {
    constexpr int kCollected = kMode == Mode::kVjp ? Kernel::kSetNodeComponents : Kernel::kNodeComponents;
    SimdLanes<T, kMode, Kernel::kPorts, Arch> lanes(args, member, chunk);
    const GridWork work = *args.scatter.Of<GridWork>(member);
    const BlockShape shape{args.grid.dimensions};
    alignas(64) T derivatives[kFieldBlock * kCollected];
    if (kMode != Mode::kValue)
      lanes.SetDerivative(kMode == Mode::kVjp ? Kernel::kSetNodePort : Kernel::kNodePort, derivatives);
    const int64_t blocks = work.block_count;
    for (int64_t b = blocks * chunk / args.chunks; b < blocks * (chunk + 1) / args.chunks; ++b) {
      const NodeBlock block = work.blocks[b];
      const auto origin = [&](int axis) {
        return (block.key >> (2 - axis) * kBlockKeyBits & ((1 << kBlockKeyBits) - 1)) << shape.Shift(axis);
      };
      int64_t node = int64_t{block.first_segment} * kSegment;
      for (unsigned rows = block.rows; rows != 0; rows &= rows - 1, node += kSegment) {
        const int row = __builtin_ctz(rows);
        const int i = row >> shape.Shift(1);
        const int j = row & (shape.Extent(1) - 1);
        T* const values =
            reinterpret_cast<T*>(work.collected) + FieldOffset(node, Kernel::kNodeComponents, 0);
        // They lie in the tape.
        PULLBACK_UNROLL
        for (int c = 0; c < Kernel::kNodeComponents; ++c)
          __builtin_prefetch(values + (4 * Kernel::kNodeComponents + c) * kFieldBlock);
        if (work.parts != nullptr) {
          TileSums<T, Arch>::template Collect<kCollected>(work.parts + block.first_part, block.parts, row,
                                                          shape.TileRow(i, j),
                                                          kMode == Mode::kValue ? values : derivatives);
        }
        lanes.SetValue(Kernel::kNodePort, values);
        for (int within = 0; within < kSegment; within += lanes.kLanes) {
          lanes.SeekNode(origin(0) + i, origin(1) + j, origin(2), within);
          RunMode<kMode, Kernel>(lanes);
        }
      }
    }
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_TARGET_H_
