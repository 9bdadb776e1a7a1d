#ifndef PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_
#define PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_

#include "core/exec/gpu_thread.h"

namespace pullback {

// Compiles the code of a CUDA thread for the host. Threads run one at a time, so plain arithmetic is atomic.
struct GpuLikeTarget {
  using Thread = void (*)(const KernelArgs& args, int member, int element);

  template <class T>
  static void Add(T* sum, T term) {
    *sum += term;
  }
  template <class T>
  static void AddFour(T* sums, const T* terms) {
    if (reinterpret_cast<uintptr_t>(sums) % (4 * sizeof(T)) != 0) __builtin_trap();
    for (int n = 0; n < 4; ++n) sums[n] += terms[n];
  }
  static void Max(uint64_t* most, uint64_t value) {
    if (value > *most) *most = value;
  }

  template <class Kernel, class T, Mode kMode>
  static KernelEntry Entry() {
    const Thread thread = RunThread<Kernel, T, kMode, GpuLikeTarget>;
    return reinterpret_cast<KernelEntry>(thread);
  }
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_
