#ifndef PULLBACK_CORE_EXEC_SCALAR_CELLS_H_
#define PULLBACK_CORE_EXEC_SCALAR_CELLS_H_

#include <cstdint>

#include "core/exec/kernel.h"
#include "core/exec/scalar_math.h"

namespace pullback {

// What a kernel over cells runs on, one cell at a time: a GPU thread, or a CPU task that has no use for
// lanes. SimdCells does the same for a batch of cells.
template <class T, class TargetMachine>
struct ScalarCells : ScalarMath<T, TargetMachine> {
  using Real = T;
  using Machine = TargetMachine;
  using Scalar = ScalarCells;
  using Ints = int32_t;

  template <int N>
  struct Numbers {
    T at[N];
  };

  static PULLBACK_KERNEL T Load(const T* data) { return *data; }
  static PULLBACK_KERNEL void Store(T* data, T x) { *data = x; }
  static PULLBACK_KERNEL void Prefetch(const T* /*data*/) {}
  // Two numbers for each lane, lane after lane.
  static PULLBACK_KERNEL Numbers<2> LoadPairs(const T* data) { return {{data[0], data[1]}}; }
  static PULLBACK_KERNEL void StorePairs(T* data, T first, T second) {
    data[0] = first;
    data[1] = second;
  }

  static PULLBACK_KERNEL T Min(T a, T b) { return b < a ? b : a; }
  static PULLBACK_KERNEL T Max(T a, T b) { return b > a ? b : a; }
  // Each lane takes its neighbour's number, and the one that has no such neighbour 0.
  static PULLBACK_KERNEL T FromLowerLane(T /*x*/) { return 0; }
  static PULLBACK_KERNEL T FromHigherLane(T /*x*/) { return 0; }

  // Some index from 0 to `last`, whatever `whole` is.
  static PULLBACK_KERNEL Ints Index(T whole, int32_t last) {
    return whole > 0 ? (whole < static_cast<T>(last) ? static_cast<int32_t>(whole) : last) : 0;
  }

  // For each lane, the place of a run of numbers. SimdCells may read up to three more.
  struct Places {
    PULLBACK_KERNEL void Set(Ints first) { offset = first; }
    PULLBACK_KERNEL int32_t Of(int /*lane*/) const { return offset; }

    template <int N>
    PULLBACK_KERNEL Numbers<N> Gather(const T* data) const {
      Numbers<N> run;
      for (int n = 0; n < N; ++n) run.at[n] = data[offset + n];
      return run;
    }
    template <int N>
    PULLBACK_KERNEL void Scatter(T* data, const T* run) const {
      for (int n = 0; n < N; ++n) Machine::Add(data + offset + n, run[n]);
    }

    int32_t offset;
  };
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_SCALAR_CELLS_H_
