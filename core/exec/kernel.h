#ifndef PULLBACK_CORE_EXEC_KERNEL_H_
#define PULLBACK_CORE_EXEC_KERNEL_H_

// What kernels and the code that launches them agree on. Units built for one instruction set and for CUDA
// include this, so it holds plain data and inlined arithmetic only.

#include <cstddef>
#include <cstdint>

// These mark code for the host and the device. A routine is compiled once and not inlined, which saves
// compile time and gives every caller the same rounding. It must be a template on its target.
#ifdef __CUDACC__
#define PULLBACK_KERNEL __host__ __device__ __forceinline__
#define PULLBACK_ROUTINE __host__ __device__ __noinline__
#define PULLBACK_UNROLL
#define PULLBACK_LAMBDA
#else
#define PULLBACK_KERNEL inline __attribute__((always_inline))
#define PULLBACK_ROUTINE __attribute__((noinline))
// For a short loop of fixed length, which nvcc unrolls by itself.
#define PULLBACK_UNROLL _Pragma("GCC unroll 16")
// After the parameters of a lambda that is a hot loop's body.
#define PULLBACK_LAMBDA __attribute__((always_inline))
#endif

namespace pullback {

enum class Mode { kValue, kJvp, kVjp };

// What a kernel runs over.
enum class Domain {
  kScalar,  // Plain indices, one at a time.
  kCells,   // Strips of a regular grid: a chunk of rows on the CPU, and one cell on a GPU.
};

inline constexpr int kMaxPorts = 20;
inline constexpr int kMaxConstants = 8;

// In numbers. No SIMD batch has more lanes.
inline constexpr int kBlock = 16;

// Device memory with a part for each member of a batch. A stride of 0 shares one part among them.
struct Span {
  std::byte* data;
  int64_t member_stride;

  template <class T>
  PULLBACK_KERNEL T* Of(int member) const {
    return reinterpret_cast<T*>(data + member * member_stride);
  }
};

// A fault is a 64-bit word, so that one atomic maximum keeps a member's first whatever the threads' order.
// It is the complement of (time, check, element), and 0 for none.
inline constexpr int kFaultElementBits = 28;
inline constexpr int kFaultCheckBits = 12;

// Everything that a launch passes. It has no padding, so that launches can be compared as bytes.
struct KernelArgs {
  Span values[kMaxPorts];
  Span derivatives[kMaxPorts];  // Tangents or adjoints. In a VJP, null where none is wanted.
  double constants[kMaxConstants];
  Span faults;           // A fault word.
  uint64_t first_fault;  // (time, check, 0) of this launch's check 0.
  int32_t members;
  int32_t elements;  // For each member.
  int32_t chunks;    // The CPU's tasks for each member. It depends on the scene alone, never on the threads.

  PULLBACK_KERNEL uint64_t Fault(int check, int element) const {
    return ~(first_fault + (static_cast<uint64_t>(check) << kFaultElementBits) +
             static_cast<uint64_t>(element));
  }
};

// A kernel compiled for one target, mode and precision. Only that target's executor knows its type.
using KernelEntry = void (*)();

struct CompiledKernel {
  const char* name;
  KernelEntry entries[2][3];  // For float and for double, by Mode.
};

// A target's build of one simulator's kernels.
struct KernelTable {
  const CompiledKernel* kernels;
  int size;
};

template <class... Kernels>
struct KernelList {};

template <Mode kMode, class Kernel, class Lanes>
PULLBACK_KERNEL void RunMode(Lanes& lanes) {
  if constexpr (kMode == Mode::kValue) Kernel::Value(lanes);
  if constexpr (kMode == Mode::kJvp) Kernel::Jvp(lanes);
  if constexpr (kMode == Mode::kVjp) Kernel::Vjp(lanes);
}

template <class Target, class Kernel, class T>
void CompileModes(KernelEntry (&entries)[3]) {
  entries[0] = Target::template Entry<Kernel, T, Mode::kValue>();
  entries[1] = Target::template Entry<Kernel, T, Mode::kJvp>();
  entries[2] = Target::template Entry<Kernel, T, Mode::kVjp>();
}

template <class Target, class Kernel>
CompiledKernel Compile() {
  CompiledKernel compiled{Kernel::kName, {}};
  if constexpr (!requires { Kernel::kOnlyFloat64; }) CompileModes<Target, Kernel, float>(compiled.entries[0]);
  CompileModes<Target, Kernel, double>(compiled.entries[1]);
  return compiled;
}

template <class Target, class... Kernels>
KernelTable CompileAll(KernelList<Kernels...> /*list*/) {
  static const CompiledKernel kKernels[] = {Compile<Target, Kernels>()...};
  return {kKernels, sizeof...(Kernels)};
}

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_KERNEL_H_
