#ifndef PULLBACK_CUDA_TARGET_CUH_
#define PULLBACK_CUDA_TARGET_CUH_

// Compiles kernels for CUDA. This is all of the device code that the GPU-like test executor does not share.

#include <type_traits>

#include "core/exec/gpu_thread.h"
#include "cuda/launch_shape.h"

namespace pullback {

struct CudaAtomics {
  template <class T>
  static PULLBACK_KERNEL void Add([[maybe_unused]] T* sum, [[maybe_unused]] T term) {
#ifdef __CUDA_ARCH__
    atomicAdd(sum, term);
#endif
  }

  // `sums` is aligned to four numbers.
  template <class T>
  static PULLBACK_KERNEL void AddFour(T* sums, const T* terms) {
#if __CUDA_ARCH__ >= 900
    if constexpr (std::is_same_v<T, float>) {
      atomicAdd(reinterpret_cast<float4*>(sums), make_float4(terms[0], terms[1], terms[2], terms[3]));
    } else
#endif
    {
      for (int n = 0; n < 4; ++n) Add(sums + n, terms[n]);
    }
  }

  static PULLBACK_KERNEL void Max([[maybe_unused]] uint64_t* most, [[maybe_unused]] uint64_t value) {
#ifdef __CUDA_ARCH__
    atomicMax(reinterpret_cast<unsigned long long*>(most), static_cast<unsigned long long>(value));
#endif
  }
};

// __grid_constant__ lets the thread refer to the arguments without copying them to its stack.
template <class Kernel, class T, Mode kMode>
__global__ void __launch_bounds__(kThreadsPerBlock) RunKernel(const __grid_constant__ KernelArgs args) {
  const unsigned blocks = BlocksPerMember(args);
  const int element = static_cast<int>(blockIdx.x % blocks * kThreadsPerBlock + threadIdx.x);
#if __CUDA_ARCH__ >= 900
  // A kernel starts while the one before it runs, and waits for that one's results. Meanwhile its arguments
  // come into the cache.
  unsigned touched = 0;
#pragma unroll
  for (size_t line = 0; line < sizeof(KernelArgs); line += 64)
    touched |= reinterpret_cast<const unsigned*>(&args)[line / 4];
  if (touched == 1) __nanosleep(0);  // A use, so that the loads stay.
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  const auto member = static_cast<int>(blockIdx.x / blocks);
  if (element < args.elements) RunThread<Kernel, T, kMode, CudaAtomics>(args, member, element);
}

struct CudaTarget {
  template <class Kernel, class T, Mode kMode>
  static KernelEntry Entry() {
    return reinterpret_cast<KernelEntry>(&RunKernel<Kernel, T, kMode>);
  }
};

}  // namespace pullback

#endif  // PULLBACK_CUDA_TARGET_CUH_
