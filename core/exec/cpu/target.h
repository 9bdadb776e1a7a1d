#ifndef PULLBACK_CORE_EXEC_CPU_TARGET_H_
#define PULLBACK_CORE_EXEC_CPU_TARGET_H_

// Compiles kernels into CPU tasks for the instruction set of the unit that includes this. Everything here is
// a template on that set, so the linker cannot hand one set's code to a caller built for another.

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/simd_cells.h"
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
    } else {
      return reinterpret_cast<KernelEntry>(&RunCells<Kernel, T, kMode>);
    }
  }

 private:
  static PULLBACK_KERNEL int Min(int a, int b) { return a < b ? a : b; }

  // Chunks are whole blocks of a field, so threads share no cache line.
  static PULLBACK_KERNEL int ChunkStart(const KernelArgs& args, int chunk) {
    const int64_t blocks = (args.elements + kBlock - 1) / kBlock;
    return Min(args.elements, static_cast<int>(blocks * chunk / args.chunks) * kBlock);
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
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_TARGET_H_
