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
  template <class T>
  static void AddFour(T* sums, const T* terms) {
    if (reinterpret_cast<uintptr_t>(sums) % (4 * sizeof(T)) != 0) __builtin_trap();
    for (int n = 0; n < 4; ++n) sums[n] += terms[n];
  }
  static void Max(uint64_t* most, uint64_t value) {
    if (value > *most) *most = value;
  }

  // A warp of one thread.
  template <class T, int D, int C, class Add>
  static void SumByCell(const StencilTerms<T, D, C>& terms, const Add& add) {
    for (int node = 0; node < terms.kNodes; ++node) {
      T sums[C] = {};
      terms.AddTo(node, sums);
      add(terms.anchor, node, sums);
    }
  }

  template <class Kernel, class T, Mode kMode>
  static KernelEntry Entry() {
    const Thread thread = [](const KernelArgs& args, int member, int element) {
      // A warp's threads past the last element run too, and must change nothing.
      const bool pads = Kernel::kDomain == Domain::kElements && element + 1 == args.elements;
      for (int own = element; own <= element + (pads ? 1 : 0); ++own)
        RunThread<Kernel, T, kMode, GpuLikeTarget>(args, member, own);
    };
    return reinterpret_cast<KernelEntry>(thread);
  }
};

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_GPU_LIKE_TARGET_H_
