#ifndef PULLBACK_CORE_EXEC_GPU_THREAD_H_
#define PULLBACK_CORE_EXEC_GPU_THREAD_H_

// Runs kernels as a GPU does: one scalar thread for each element. CUDA and the GPU-like test executor share
// all of this, and differ only in `Atomics`.

#include "core/exec/kernel.h"
#include "core/exec/scalar_cells.h"
#include "core/exec/scalar_math.h"
#include "core/exec/scalar_thread.h"

namespace pullback {

// What a hand-written kernel may use on a GPU; see ScalarThread.
template <class Atomics>
struct GpuMachine {
  static constexpr bool kOnHost = false;
  using Scalar = ScalarMath<double, Atomics>;
  using Wide = Scalar;

  template <class T>
  static PULLBACK_KERNEL void Add(T* sum, T term) {
    Atomics::Add(sum, term);
  }
  template <class T>
  static PULLBACK_KERNEL void AddFour(T* sums, const T* terms) {
    Atomics::AddFour(sums, terms);
  }
  static PULLBACK_KERNEL void AddLanes(double* sums, double terms) { Atomics::Add(sums, terms); }
  static PULLBACK_KERNEL void Max(uint64_t* most, uint64_t value) { Atomics::Max(most, value); }
};

template <class Kernel, class T, Mode kMode, class Atomics>
PULLBACK_KERNEL void RunThread(const KernelArgs& args, int member, int element) {
  if constexpr (Kernel::kDomain == Domain::kCells) {
    Kernel::template Run<ScalarCells<T, GpuMachine<Atomics>>, kMode>(args, member, element);
  } else {
    ScalarThread<T, kMode, GpuMachine<Atomics>> thread{args, member, element, 0};
    RunMode<kMode, Kernel>(thread);
  }
}

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_GPU_THREAD_H_
