#ifndef PULLBACK_CORE_CELLS_KERNEL_H_
#define PULLBACK_CORE_CELLS_KERNEL_H_

// What kernels over cells share. Such a kernel has `Run<L, kMode>(args, member, task)`, where L is SimdCells
// and the task a chunk on the CPU, and L is ScalarCells and the task a cell on a GPU.

#include <cstdint>
#include <cstring>

#include "core/exec/kernel.h"

namespace pullback::cells {

// The launch's parameters, as CellStepper::Launch was given them.
template <class Parameters>
PULLBACK_KERNEL Parameters ParametersOf(const KernelArgs& args) {
  Parameters parameters;
  memcpy(&parameters, args.constants, sizeof(parameters));
  return parameters;
}

// From `begin` up to `end`.
struct Stretch {
  int begin;
  int end;

  PULLBACK_KERNEL bool Has(int index) const { return index >= begin && index < end; }
};

PULLBACK_KERNEL Stretch RowsOfChunk(const KernelArgs& args, int chunk, int rows) {
  return {rows * chunk / args.chunks, rows * (chunk + 1) / args.chunks};
}

// Calls `strip(row, columns)` for the task's part of a grid.
template <class L, class Strip>
PULLBACK_KERNEL void ForStrips(const KernelArgs& args, int task, int rows, int columns, const Strip& strip) {
  if constexpr (L::Machine::kOnHost) {
    const Stretch own = RowsOfChunk(args, task, rows);
    for (int row = own.begin; row < own.end; ++row) strip(row, Stretch{0, columns});
  } else {
    strip(task / columns, Stretch{task % columns, task % columns + 1});
  }
}

// Blocks a stencil in time. Each of `levels` reads three rows of the one before it, and the last must end up
// with the rows `own`. Calls `strip(level, row)` along a front that moves down the rows, so that all that is
// needed of the earlier levels is `levels` + 2 rows, which stay in the cache. The rows that they need beyond
// `own` are computed here too, so chunks never wait for each other.
template <class Strip>
PULLBACK_KERNEL void ForWavefront(Stretch own, int levels, const Strip& strip) {
  for (int front = own.begin - (levels - 1); front < own.end + levels - 1; ++front) {
    for (int level = 0; level < levels && front - level >= own.begin - (levels - 1 - level); ++level)
      strip(level, front - level);
  }
}

// A chunk's scratch rows for ForWavefront: `arrays` rings, one after another.
template <class T>
class Rings {
 public:
  static constexpr int kMostLevels = 14;

  static PULLBACK_KERNEL int64_t Numbers(int arrays, int stride) {
    return int64_t{arrays} * kLargest * stride;
  }

  PULLBACK_KERNEL Rings(T* scratch, int chunk, int arrays, int stride, int levels)
      : first_(scratch + chunk * Numbers(arrays, stride)),
        stride_(stride),
        size_(levels + 2 <= kLargest / 2 ? kLargest / 2 : kLargest) {}

  PULLBACK_KERNEL T* Row(int array, int row) const {
    return first_ + (array * size_ + (row & (size_ - 1))) * stride_;
  }

 private:
  static constexpr int kLargest = kMostLevels + 2;

  T* first_;
  int64_t stride_;
  int size_;  // A power of two.
};

// Finds out whether numbers are finite, at the cost of one operation each.
template <class L>
class FiniteCheck {
 public:
  PULLBACK_KERNEL void Add(typename L::Number x) { poison_ = L::Fma(x, L::Constant(0), poison_); }

  // `check` numbers the stepper's names for what may fail.
  PULLBACK_KERNEL void Report(const KernelArgs& args, int member, int check) const {
    if (L::SumLanes(poison_) != 0) L::Machine::Max(args.faults.Of<uint64_t>(member), args.Fault(check, 0));
  }

 private:
  typename L::Number poison_ = L::Constant(0);
};

}  // namespace pullback::cells

#endif  // PULLBACK_CORE_CELLS_KERNEL_H_
