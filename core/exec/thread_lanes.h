#ifndef PULLBACK_CORE_EXEC_THREAD_LANES_H_
#define PULLBACK_CORE_EXEC_THREAD_LANES_H_

// Runs kernels as a GPU does: one scalar thread for each element, and atomics for scatters. CUDA and the
// GPU-like test executor share all of this, and differ only in `Atomics`.

#include <bit>
#include <cmath>
#include <type_traits>

#include "core/exec/kernel.h"
#include "core/exec/scalar_cells.h"
#include "core/exec/scalar_math.h"
#include "core/exec/scalar_thread.h"
#include "core/exec/stencil_terms.h"

namespace pullback {

PULLBACK_KERNEL double InverseOfPowerOfTwo(double power) {
  return std::bit_cast<double>((int64_t{2046} << 52) - std::bit_cast<int64_t>(power));
}

// A small scene's kernel is a chain of waits for memory, and a compiler moves no load past a store. So a
// thread loads all of its fields first, never reads what it adds to, and reports its first fault last.
template <class T, Mode kMode, class Atomics>
class ThreadLanes : public ScalarMath<T, Atomics> {
 public:
  template <int kNumbers>
  struct Row {
    T at[kNumbers];
  };

  // A thread past the last element repeats it and writes nothing, since its warp scatters together.
  PULLBACK_KERNEL ThreadLanes(const KernelArgs& args, int member, int element)
      : args_(args),
        member_(member),
        live_(element < args.elements),
        element_(live_ ? element : args.elements - 1) {}

  // A warp whose threads took different versions would run both.
  static constexpr bool kTriesPlain = false;

  template <int kPort, Access kAccess, int kComponents>
  PULLBACK_KERNEL void Preload() {
    static_assert(kComponents <= kMostComponents);
    if constexpr (!IsStencil(kAccess)) {
      PULLBACK_UNROLL_FULLY
      for (int c = 0; c < kComponents; ++c) {
        const int64_t at = kAccess == Access::kShared ? c : FieldOffset(element_, kComponents, c);
        if (!IsWrite(kAccess) && (kAccess != Access::kNode || kMode != Mode::kValue))
          values_[kPort][c] = args_.values[kPort].template Of<T>(member_)[at];
        if (kMode != Mode::kValue && IsWrite(kAccess) == (kMode == Mode::kVjp) && !IsGrid(kAccess) &&
            !LoadsLate(kComponents))
          derivatives_[kPort][c] = args_.derivatives[kPort].template Of<T>(member_)[at];
      }
    }
  }

  PULLBACK_KERNEL const T* value(int port) const { return values_[port]; }
  PULLBACK_KERNEL int derivative(int port) const { return port; }
  PULLBACK_KERNEL bool Wants(int port) const { return args_.derivatives[port].data != nullptr; }
  PULLBACK_KERNEL T Parameter(int index) const { return static_cast<T>(args_.constants[index]); }
  PULLBACK_KERNEL T LoadShared(const T* held, int component) const { return held[component]; }
  PULLBACK_KERNEL T Load(const T* held, int /*components*/, int component) const { return held[component]; }
  PULLBACK_KERNEL T LoadShared(int port, int component) const { return derivatives_[port][component]; }
  PULLBACK_KERNEL T Load(int port, int components, int component) const {
    if (!LoadsLate(components)) return derivatives_[port][component];
    return args_.derivatives[port].template Of<T>(member_)[FieldOffset(element_, components, component)];
  }

  template <class... Values>
  PULLBACK_KERNEL void Store(int port, Values... values) {
    constexpr int kComponents = sizeof...(Values);
    const T numbers[] = {values...};
    T poison = 0;
    PULLBACK_UNROLL_FULLY
    for (int i = 0; i < kComponents; ++i) {
      T* const to = written(port) + FieldOffset(element_, kComponents, i);
      if (live_ && args_.Accumulates(port)) Atomics::Add(to, numbers[i]);
      if (live_ && !args_.Accumulates(port)) *to = numbers[i];
      poison += numbers[i] * 0;
    }
    Require(kMaxRequirements + port, poison == 0);
  }

  PULLBACK_KERNEL void Require(int check, bool holds) {
    first_failed_ = holds || first_failed_ < check ? first_failed_ : check;
  }
  PULLBACK_KERNEL void ReportFault() const {
    if (first_failed_ == kNoCheck) return;
    Atomics::Max(args_.faults.template Of<uint64_t>(member_), args_.Fault(first_failed_, element_));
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
    const T* const grid = (kDerivative ? args_.derivatives : args_.values)[port].template Of<T>(member_);
    const int64_t first = int64_t{anchor_ + args_.grid.Index(i, j, 0)} * (kNumbers / kStencilWidth);
    Row<kNumbers> row;
    for (int n = 0; n < kNumbers; ++n) row.at[n] = grid[first + n];
    return row;
  }

  // The weights of each axis, a value of C numbers, and its slope along each axis.
  template <int D, int C, class... Values>
  PULLBACK_KERNEL void Scatter(int port, Values... values) {
    using Terms = StencilTerms<T, D, C>;
    const T numbers[] = {values...};
    const T* const affine = numbers + D * kStencilWidth;
    bool fits = true;
    PULLBACK_UNROLL_FULLY
    for (int c = 0; kMode == Mode::kValue && c < C; ++c) {
      T most = 0;
      PULLBACK_UNROLL_FULLY
      for (int part = 0; part <= D; ++part) most += std::fabs(affine[part * C + c]);
      fits = fits && most * scales_[c] * args_.elements <= MostFixedPointUnits(1);
    }
    Require(kMaxRequirements + port, fits);
    PULLBACK_UNROLL_FULLY
    for (int c = 0; kMode == Mode::kValue && c < C; ++c) {
      // Both are powers of two. A scale may be past the range of T.
      const double shift = scales_[c] > 0x1p100 ? 0x1p-100 : 1;
      scale_factors_[c][0] = static_cast<T>(scales_[c] * shift);
      scale_factors_[c][1] = shift == 1 ? 1 : static_cast<T>(0x1p100);
    }
    Terms terms;
    terms.anchor = anchor_;
    PULLBACK_UNROLL_FULLY
    for (int n = 0; n < D * kStencilWidth; ++n)
      terms.weights[n / kStencilWidth][n % kStencilWidth] = live_ && fits ? numbers[n] : 0;
    PULLBACK_UNROLL_FULLY
    for (int n = 0; n < (D + 1) * C; ++n) terms.affine[n / C][n % C] = live_ && fits ? affine[n] : 0;
    Atomics::SumByCell(terms, [&](int32_t anchor, int node, const T* sums) {
      const int32_t i = D == 3 ? Terms::Place(node, 0) : 0;
      AddToNode<C>(anchor + args_.grid.Index(i, Terms::Place(node, D - 2), Terms::Place(node, D - 1)), sums);
    });
  }

  PULLBACK_KERNEL void PreloadScales() {
    if (args_.scatter_scales.data == nullptr) return;
    PULLBACK_UNROLL_FULLY
    for (int c = 0; c < kNodeComponents; ++c)
      scales_[c] = args_.scatter_scales.template Of<double>(member_)[c];
  }

  // Takes what was scattered to this thread's node as the port's numbers, and leaves zeros for the next
  // scatter.
  template <int kPort, int C>
  PULLBACK_KERNEL void Collect() {
    constexpr int kPlanes = kMode == Mode::kValue ? 2 * C : C;
    using Sum = std::conditional_t<kMode == Mode::kValue, int64_t, T>;
    Sum sums[kPlanes];
    PULLBACK_UNROLL_FULLY
    for (int plane = 0; plane < kPlanes; ++plane) sums[plane] = *SumOf<Sum>(element_, plane);
    // The test makes the store wait for the load. Otherwise all of the multiprocessor's accesses would.
    PULLBACK_UNROLL_FULLY
    for (int plane = 0; plane < kPlanes; ++plane) {
      if (sums[plane] != 0) *SumOf<Sum>(element_, plane) = 0;
    }
    PULLBACK_UNROLL_FULLY
    for (int c = 0; c < C; ++c) {
      if constexpr (kMode == Mode::kValue) {
        const auto high = static_cast<double>(sums[c]);
        const auto low = static_cast<double>(sums[C + c]);
        values_[kPort][c] = static_cast<T>((high + low / kLowScale) * InverseOfPowerOfTwo(scales_[c]));
        written(kPort)[FieldOffset(element_, C, c)] = values_[kPort][c];
      } else {
        derivatives_[kPort][c] = sums[c];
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
  static constexpr int kMostComponents = 9;
  static constexpr int kNoCheck = kMaxRequirements + kMaxPorts;

  // A matrix's cotangent in space would only wait on the stack.
  static PULLBACK_KERNEL constexpr bool LoadsLate(int components) {
    return kMode == Mode::kVjp && components == kMostComponents;
  }

  PULLBACK_KERNEL T* written(int port) const {
    return (kMode == Mode::kValue ? args_.values : args_.derivatives)[port].template Of<T>(member_);
  }
  // Each component, or each of its two words, has a plane of its own, in which a row of a stencil is one run
  // of memory.
  template <class Sum>
  PULLBACK_KERNEL Sum* SumOf(int32_t node, int c) const {
    return args_.scatter.template Of<Sum>(member_) + int64_t{c} * args_.grid.nodes + node;
  }

  template <int C>
  PULLBACK_KERNEL void AddToNode(int32_t node, const T* terms) {
    const uint32_t segment = static_cast<uint32_t>(node) / kSegment;
    if (segment != marked_) args_.marks.template Of<uint8_t>(member_)[segment] = 1;
    marked_ = segment;
    PULLBACK_UNROLL_FULLY
    for (int c = 0; c < C; ++c) {
      if constexpr (kMode == Mode::kValue) {
        const T units = terms[c] * scale_factors_[c][0] * scale_factors_[c][1];
        const T high = std::rint(units);
        const int64_t low = std::llrint((units - high) * static_cast<T>(kLowScale));
        Atomics::Add(SumOf<uint64_t>(node, c), static_cast<uint64_t>(static_cast<int64_t>(high)));
        // Most float32 terms end above the high word's last bit.
        if (low != 0) Atomics::Add(SumOf<uint64_t>(node, C + c), static_cast<uint64_t>(low));
      } else {
        Atomics::Add(SumOf<T>(node, c), terms[c]);
      }
    }
  }

  const KernelArgs& args_;
  const int member_;
  const bool live_;
  const int element_;
  int32_t anchor_ = 0;
  uint32_t marked_ = UINT32_MAX;
  int first_failed_ = kNoCheck;
  // Every index is a constant, so what a kernel uses of these is in registers.
  T values_[kMaxPorts][kMostComponents];
  T derivatives_[kMaxPorts][kMostComponents];
  double scales_[kNodeComponents] = {};
  T scale_factors_[kNodeComponents][2];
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
  template <class T>
  static PULLBACK_KERNEL void AddFour(T* sums, const T* terms) {
    Atomics::AddFour(sums, terms);
  }
  static PULLBACK_KERNEL void AddLanes(double* sums, double terms) { Atomics::Add(sums, terms); }
  static PULLBACK_KERNEL void Max(uint64_t* most, uint64_t value) { Atomics::Max(most, value); }
};

// One thread's whole work.
template <class Kernel, class T, Mode kMode, class Atomics>
PULLBACK_KERNEL void RunThread(const KernelArgs& args, int member, int element) {
  if constexpr (Kernel::kDomain == Domain::kCells) {
    Kernel::template Run<ScalarCells<T, GpuMachine<Atomics>>, kMode>(args, member, element);
  } else if constexpr (Kernel::kDomain == Domain::kScalar) {
    ScalarThread<T, kMode, GpuMachine<Atomics>> thread{args, member, element, 0};
    RunMode<kMode, Kernel>(thread);
  } else {
    if constexpr (Kernel::kDomain == Domain::kNodes) {
      const uint8_t mark = args.marks.Of<uint8_t>(member)[element / kSegment];
      uint8_t& old_mark = args.old_marks.Of<uint8_t>(member)[element / kSegment];
      if (element % kSegment == 0 && old_mark != 0) old_mark = 0;
      if (mark == 0) return;
    }
    ThreadLanes<T, kMode, Atomics> lanes(args, member, element);
    Kernel::Preload(lanes);
    if constexpr (kMode == Mode::kValue) lanes.PreloadScales();
    if constexpr (Kernel::kDomain == Domain::kNodes && kMode == Mode::kVjp) {
      lanes.template Collect<Kernel::kSetNodePort, Kernel::kSetNodeComponents>();
    } else if constexpr (Kernel::kDomain == Domain::kNodes) {
      lanes.template Collect<Kernel::kNodePort, Kernel::kNodeComponents>();
    }
    RunMode<kMode, Kernel>(lanes);
    lanes.ReportFault();
  }
}

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_THREAD_LANES_H_
