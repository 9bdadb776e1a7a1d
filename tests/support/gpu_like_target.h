#ifndef PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_
#define PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_

#include "core/exec/thread_lanes.h"

namespace pullback {

// Compiles the code of a CUDA thread for the host. Threads run one at a time, so plain arithmetic is atomic.
struct GpuLikeTarget {
  using Thread = void (*)(const KernelArgs& args, int member, int element);

  template <class T>
  static void Add(T* sum, T term) {
    *sum += term;
  }
  static void Max(uint64_t* most, uint64_t value) {
    if (value > *most) *most = value;
  }

  template <class Kernel, class T, Mode kMode>
  static KernelEntry Entry() {
    const Thread thread = [](const KernelArgs& args, int member, int element) {
      RunThread<Kernel, T, kMode, GpuLikeTarget>(args, member, element);
    };
    return reinterpret_cast<KernelEntry>(thread);
  }
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_
