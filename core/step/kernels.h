#ifndef PULLBACK_CORE_STEP_KERNELS_H_
#define PULLBACK_CORE_STEP_KERNELS_H_

// The kernels that staged simulators share. Their sizes are known only at run time, so they cannot be traced,
// and they are linear or nearly so, so their derivatives are short.

#include <cmath>

#include "core/exec/add_kernel.h"
#include "core/exec/kernel.h"

namespace pullback::step {

// out = P in, for a sparse matrix P of ones. It copies, gathers and sums, each sum in a fixed order and with
// no atomics. Its VJP is the same loop over the rows of Pᵀ.
struct SumRows {
  static constexpr const char* kName = "step.sum_rows";
  static constexpr Domain kDomain = Domain::kScalar;
  enum Port { kIn, kOut, kStarts, kColumns, kTransposeStarts, kTransposeColumns };
  // A GPU waits for memory once for each run of terms.
  static constexpr int kRun = 16;

  template <class Thread>
  static PULLBACK_KERNEL void Value(const Thread& t) {
    Row(t, kStarts, kColumns, t.value(kIn), kOut);
  }
  template <class Thread>
  static PULLBACK_KERNEL void Jvp(const Thread& t) {
    Row(t, kStarts, kColumns, t.derivative(kIn), kOut);
  }
  template <class Thread>
  static PULLBACK_KERNEL void Vjp(const Thread& t) {
    Row(t, kTransposeStarts, kTransposeColumns, t.derivative(kOut), kIn);
  }

  template <class Thread, class T>
  static PULLBACK_KERNEL void Row(const Thread& t, int starts, int columns, const T* from, int to) {
    const int32_t* const start = t.template value<int32_t>(starts) + t.index;
    const int32_t* const column = t.template value<int32_t>(columns);
    T sum = 0;
    int32_t entry = start[0];
    for (; entry + kRun <= start[1]; entry += kRun) {
      T terms[kRun];
      for (int i = 0; i < kRun; ++i) terms[i] = from[column[entry + i]];
      for (const T term : terms) sum += term;
    }
    for (; entry < start[1]; ++entry) sum += from[column[entry]];
    t.Store(to, t.index, sum);
  }
};

// out = tanh(W in + b).
struct DenseLayer {
  static constexpr const char* kName = "step.dense_layer";
  static constexpr Domain kDomain = Domain::kScalar;
  enum Port { kWeights, kBias, kIn, kOut };
  enum Constant { kRows, kColumns };

  template <class Thread>
  static PULLBACK_KERNEL void Value(const Thread& t) {
    t.Store(kOut, t.index, std::tanh(t.value(kBias)[t.index] + RowTimes(t, t.value(kWeights), t.value(kIn))));
  }

  template <class Thread>
  static PULLBACK_KERNEL void Jvp(const Thread& t) {
    const auto sum = t.derivative(kBias)[t.index] + RowTimes(t, t.derivative(kWeights), t.value(kIn)) +
                     RowTimes(t, t.value(kWeights), t.derivative(kIn));
    t.Store(kOut, t.index, Slope(t, t.index) * sum);
  }

  // Thread i does row i of the weights and bias, and element i of the input.
  template <class Thread>
  static PULLBACK_KERNEL void Vjp(const Thread& t) {
    const int64_t rows = t.Count(kRows);
    const int64_t columns = t.Count(kColumns);
    if (t.index < rows) {
      const auto before_tanh = Slope(t, t.index) * t.derivative(kOut)[t.index];
      if (t.Wants(kBias)) t.Store(kBias, t.index, before_tanh);
      for (int64_t j = 0; t.Wants(kWeights) && j < columns; ++j) {
        t.Store(kWeights, t.index * columns + j, before_tanh * t.value(kIn)[j]);
      }
    }
    if (t.index < columns && t.Wants(kIn)) {
      typename Thread::Real sum = 0;
      for (int64_t i = 0; i < rows; ++i) {
        sum += Slope(t, i) * t.derivative(kOut)[i] * t.value(kWeights)[i * columns + t.index];
      }
      t.Store(kIn, t.index, sum);
    }
  }

  template <class Thread, class T>
  static PULLBACK_KERNEL T RowTimes(const Thread& t, const T* matrix, const T* vector) {
    const int64_t columns = t.Count(kColumns);
    T sum = 0;
    for (int64_t j = 0; j < columns; ++j) sum += matrix[t.index * columns + j] * vector[j];
    return sum;
  }

  template <class Thread>
  static PULLBACK_KERNEL typename Thread::Real Slope(const Thread& t, int64_t row) {
    const auto out = t.value(kOut)[row];
    return 1 - out * out;
  }
};

// Copies whole numbers, which have no derivatives.
struct CopyWords {
  static constexpr const char* kName = "step.copy_words";
  static constexpr Domain kDomain = Domain::kScalar;
  enum Port { kIn, kOut };

  template <class Thread>
  static PULLBACK_KERNEL void Value(const Thread& t) {
    t.args.values[kOut].template Of<int32_t>(t.member)[t.index] = t.template value<int32_t>(kIn)[t.index];
  }
  template <class Thread>
  static PULLBACK_KERNEL void Jvp(const Thread& /*t*/) {}
  template <class Thread>
  static PULLBACK_KERNEL void Vjp(const Thread& /*t*/) {}
};

using Kernels = KernelList<SumRows, DenseLayer, CopyWords, AddNumbers>;

}  // namespace pullback::step

#endif  // PULLBACK_CORE_STEP_KERNELS_H_
