#ifndef PULLBACK_CORE_EXEC_THREAD_LANES_H_
#define PULLBACK_CORE_EXEC_THREAD_LANES_H_

// Runs kernels as a GPU does: one scalar thread for each element, and atomics for scatters. CUDA and the
// GPU-like test executor share all of this, and differ only in `Atomics`.

#include <cmath>

#include "core/exec/kernel.h"
#include "core/exec/scalar_cells.h"
#include "core/exec/scalar_math.h"
#include "core/exec/scalar_thread.h"

namespace pullback {

template <class T, Mode kMode, class Atomics>
class ThreadLanes : public ScalarMath<T, Atomics> {
 public:
  template <int kNumbers>
  struct Row {
    T at[kNumbers];
  };

  PULLBACK_KERNEL ThreadLanes(const KernelArgs& args, int member, int element)
      : args_(args), member_(member), element_(element) {}

  // A warp whose threads took different versions would run both.
  static constexpr bool kTriesPlain = false;

  PULLBACK_KERNEL T* value(int port) const { return args_.values[port].template Of<T>(member_); }
  PULLBACK_KERNEL T* derivative(int port) const { return args_.derivatives[port].template Of<T>(member_); }
  PULLBACK_KERNEL bool Wants(int port) const { return args_.derivatives[port].data != nullptr; }
  PULLBACK_KERNEL T Parameter(int index) const { return static_cast<T>(args_.constants[index]); }
  PULLBACK_KERNEL T LoadShared(const T* data, int component) const { return data[component]; }
  PULLBACK_KERNEL T Load(const T* data, int components, int component) const {
    return data[FieldOffset(element_, components, component)];
  }

  template <class... Values>
  PULLBACK_KERNEL void Store(int port, Values... values) const {
    constexpr int kComponents = sizeof...(Values);
    const T numbers[] = {values...};
    T poison = 0;
    for (int i = 0; i < kComponents; ++i) {
      T& to = written(port)[FieldOffset(element_, kComponents, i)];
      const T number = args_.Accumulates(port) ? to + numbers[i] : numbers[i];
      to = number;
      poison += number * 0;
    }
    if (poison != 0) Report(kMaxRequirements + port);
  }

  PULLBACK_KERNEL void Require(int requirement, bool holds) const {
    if (!holds) Report(requirement);
  }

  // Clamps to the grid, so that an element that has failed still touches only its own member's memory.
  template <class... Lowest>
  PULLBACK_KERNEL void Anchor(Lowest... lowest) {
    constexpr int kDimensions = sizeof...(Lowest);
    const T given[] = {lowest...};
    const T last = static_cast<T>(args_.grid.side - kStencilWidth);
    int32_t index[3] = {};
    for (int axis = 0; axis < kDimensions; ++axis) {
      const T x = given[axis];
      index[3 - kDimensions + axis] = static_cast<int32_t>(x > 0 ? (x < last ? x : last) : 0);
    }
    anchor_ = args_.grid.Index(index[0], index[1], index[2]);
  }

  // Row (i, j) of the stencil: its nodes' numbers, node after node.
  template <int kNumbers, bool kDerivative>
  PULLBACK_KERNEL Row<kNumbers> Gather(int port, int i, int j) const {
    const T* const grid = kDerivative ? derivative(port) : value(port);
    Row<kNumbers> row;
    for (int n = 0; n < kNumbers; ++n) row.at[n] = grid[RowStart(i, j) * (kNumbers / kStencilWidth) + n];
    return row;
  }

  // The weights of each axis, a value of C numbers, and its slope along each axis.
  template <int D, int C, class... Values>
  PULLBACK_KERNEL void Scatter(int port, Values... values) const {
    const T numbers[] = {values...};
    const T* const weights = numbers + (D - 2) * kStencilWidth;  // Of the last two axes.
    const T* const value = numbers + D * kStencilWidth;
    const T* const slopes = value + (D - 1) * C;
    uint8_t* const marks = args_.marks.template Of<uint8_t>(member_);
    PULLBACK_UNROLL_FULLY
    for (int row = 0; row < (D == 3 ? kStencilWidth : 1) * kStencilWidth; ++row) {
      const int i = row / kStencilWidth;
      const int j = row % kStencilWidth;
      const int64_t first = RowStart(i, j);
      marks[first / kSegment] = 1;
      marks[(first + kStencilWidth - 1) / kSegment] = 1;
      PULLBACK_UNROLL_FULLY
      for (int n = 0; n < kStencilWidth * C; ++n) {
        const int k = n / C;
        const int c = n % C;
        const T in_plane = D == 3 ? value[c] + static_cast<T>(i - 1) * value[C + c] : value[c];
        const T weight = (D == 3 ? numbers[i] : 1) * weights[j] * weights[kStencilWidth + k];
        const T term =
            weight * (in_plane + static_cast<T>(j - 1) * slopes[c] + static_cast<T>(k - 1) * slopes[C + c]);
        if constexpr (kMode == Mode::kValue) {
          AddFixedPoint(port, args_.scatter.template Of<FixedPointSum>(member_)[first * C + n],
                        term * Scale(c));
        } else {
          Atomics::Add(args_.scatter.template Of<T>(member_) + first * C + n, term);
        }
      }
    }
  }

  // Moves what was scattered to this thread's node into the port, and leaves zeros for the next scatter.
  PULLBACK_KERNEL void Collect(int port, int components) const {
    for (int c = 0; c < components; ++c) {
      const int64_t index = int64_t{element_} * components + c;
      T& collected = written(port)[FieldOffset(element_, components, c)];
      if constexpr (kMode == Mode::kValue) {
        FixedPointSum& sum = args_.scatter.template Of<FixedPointSum>(member_)[index];
        const auto high = static_cast<double>(static_cast<int64_t>(sum.high));
        const auto low = static_cast<double>(static_cast<int64_t>(sum.low));
        collected = static_cast<T>((high + low / FixedPointSum::kLowScale) / Scale(c));
        sum = {};
      } else {
        T& sum = args_.scatter.template Of<T>(member_)[index];
        collected = sum;
        sum = 0;
      }
    }
  }

  PULLBACK_KERNEL T NodeIndex(int axis) const {
    const int32_t row = element_ / args_.grid.row_stride;
    if (axis == 2) return static_cast<T>(element_ % args_.grid.row_stride);
    return static_cast<T>(axis == 1 ? row % args_.grid.side : row / args_.grid.side);
  }
  template <class... Values>
  PULLBACK_KERNEL void StoreNode(int port, Values... values) const {
    T* to = written(port) + int64_t{element_} * static_cast<int>(sizeof...(Values));
    ((*to++ = values), ...);
  }

 private:
  PULLBACK_KERNEL T* written(int port) const {
    return kMode == Mode::kValue ? value(port) : derivative(port);
  }
  PULLBACK_KERNEL int64_t RowStart(int i, int j) const { return anchor_ + args_.grid.Index(i, j, 0); }
  PULLBACK_KERNEL double Scale(int c) const { return args_.scatter_scales.template Of<double>(member_)[c]; }

  PULLBACK_KERNEL void Report(int check) const {
    Atomics::Max(args_.faults.template Of<uint64_t>(member_), args_.Fault(check, element_));
  }

  PULLBACK_KERNEL void AddFixedPoint(int port, FixedPointSum& sum, double units) const {
    if (!(std::fabs(units) <= MostFixedPointUnits(args_.elements))) {
      Report(kMaxRequirements + port);
      return;
    }
    const double high = std::rint(units);
    const double low = std::rint((units - high) * FixedPointSum::kLowScale);
    Atomics::Add(&sum.high, static_cast<uint64_t>(static_cast<int64_t>(high)));
    // Most float32 terms end above the high word's last bit.
    if (low != 0) Atomics::Add(&sum.low, static_cast<uint64_t>(static_cast<int64_t>(low)));
  }

  const KernelArgs& args_;
  int member_;
  int element_;
  int32_t anchor_ = 0;
};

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
  static PULLBACK_KERNEL void AddLanes(double* sums, double terms) { Atomics::Add(sums, terms); }
  static PULLBACK_KERNEL void Max(uint64_t* most, uint64_t value) { Atomics::Max(most, value); }
};

// What runs one member on a GPU; see CpuCrew. `Block` has For and Reduce.
template <class T, class Block>
struct GpuCrew : Block {
  static constexpr bool kOnHost = false;
  using Real = T;
  using Scalar = ScalarMath<T, Block>;
  using Wide = Scalar;
  using Number = T;

  template <class Turn>
  static PULLBACK_KERNEL T Sum(int count, const Turn& turn) {
    return Block::Reduce(count, turn, [](T a, T b) { return a + b; });
  }
  template <class Turn>
  static PULLBACK_KERNEL T Max(int count, const Turn& turn) {
    return Block::Reduce(count, turn, [](T a, T b) { return b > a ? b : a; });
  }
};

// One thread's whole work.
template <class Kernel, class T, Mode kMode, class Atomics>
PULLBACK_KERNEL void RunThread(const KernelArgs& args, int member, int element) {
  if constexpr (Kernel::kDomain == Domain::kGroups) {
    Kernel::template Run<GpuCrew<T, typename Atomics::Block>, kMode>(args, member);
  } else if constexpr (Kernel::kDomain == Domain::kCells) {
    Kernel::template Run<ScalarCells<T, GpuMachine<Atomics>>, kMode>(args, member, element);
  } else if constexpr (Kernel::kDomain == Domain::kScalar) {
    ScalarThread<T, kMode, GpuMachine<Atomics>> thread{args, member, element, 0};
    RunMode<kMode, Kernel>(thread);
  } else {
    ThreadLanes<T, kMode, Atomics> lanes(args, member, element);
    if constexpr (Kernel::kDomain == Domain::kNodes) {
      if (element % kSegment == 0) args.old_marks.Of<uint8_t>(member)[element / kSegment] = 0;
      if (args.marks.Of<uint8_t>(member)[element / kSegment] == 0) return;
      lanes.Collect(kMode == Mode::kVjp ? Kernel::kSetNodePort : Kernel::kNodePort,
                    kMode == Mode::kVjp ? Kernel::kSetNodeComponents : Kernel::kNodeComponents);
    }
    RunMode<kMode, Kernel>(lanes);
  }
}

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_THREAD_LANES_H_
