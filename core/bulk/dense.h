#ifndef PULLBACK_CORE_BULK_DENSE_H_
#define PULLBACK_CORE_BULK_DENSE_H_

// A policy's dense layer. Its sizes are known only at run time, so its derivatives are written by hand.

#include "core/bulk/pass.h"

namespace pullback::bulk {

// Element `index` of a row, in every place of a batch that belongs to the same member.
template <class Wide, class L, class T>
PULLBACK_KERNEL typename Wide::Number Broadcast(const T* row, int64_t index) {
  return typename Wide::Number(L::LoadLanes(row + index * L::kLanes));
}

// Calls action(K, offset), with K as a constant, on runs of K batches that cover a row. A run's sums fill the
// processor's pipelines, and one factor serves all of them.
template <class Crew, class Action>
PULLBACK_KERNEL void ForRuns(int64_t row, const Action& action) {
  if constexpr (Crew::kOnHost) {
    constexpr int64_t kLanes = Crew::Wide::kLanes;
    int64_t at = 0;
    const auto take = [&](auto run) {
      for (; row - at >= run() * kLanes; at += run() * kLanes) action(run, at);
    };
    take(std::integral_constant<int, 8>{});
    take(std::integral_constant<int, 6>{});
    take(std::integral_constant<int, 4>{});
    take(std::integral_constant<int, 1>{});
  } else {
    Crew::For(static_cast<int>(row), [&](int at) { action(std::integral_constant<int, 1>{}, at); });
  }
}

// out = start + Σ factors[r] · matrix[r], over the rows r in order. A null `start` is zero.
template <class Crew, class T>
PULLBACK_STAGE void AddRows(const Group<Crew>& group, const Rows<T> matrix, const Rows<T> factors,
                            const T* start, T* out) {
  using Wide = typename Crew::Wide;
  group.WithLanes([&](auto lanes) {
    ForRuns<Crew>(matrix.row, [&](auto run, int64_t at) {
      constexpr int kRun = decltype(run)::value;
      typename Wide::Number sums[kRun];
      PULLBACK_UNROLL
      for (int i = 0; i < kRun; ++i)
        sums[i] = start == nullptr ? Wide::Constant(0) : Wide::LoadLanes(start + at + i * Wide::kLanes);
      const T* row = matrix.value + at;
      PULLBACK_UNROLL_LOADS
      for (int r = 0; r < factors.elements; ++r, row += matrix.row) {
        const auto factor = Broadcast<Wide, decltype(lanes)>(factors.value, r);
        PULLBACK_UNROLL
        for (int i = 0; i < kRun; ++i)
          sums[i] = Wide::Fma(Wide::LoadLanes(row + i * Wide::kLanes), factor, sums[i]);
      }
      PULLBACK_UNROLL
      for (int i = 0; i < kRun; ++i) Wide::StoreLanes(out + at + i * Wide::kLanes, sums[i]);
    });
  });
}

// kRows rows of kRun batches of AddOuterProducts, which stay in registers through all of the steps.
template <class Wide, class L, int kRows, int kRun, class T>
PULLBACK_KERNEL void AddTile(const Rows<T>& matrix, const Rows<T>& factors, const Rows<T>& terms, int steps,
                             int64_t first, int64_t at) {
  const auto place = [&](int i) {
    return matrix.value + (first + i / kRun) * matrix.row + at + i % kRun * Wide::kLanes;
  };
  typename Wide::Number sums[kRows * kRun];
  PULLBACK_UNROLL
  for (int i = 0; i < kRows * kRun; ++i) sums[i] = Wide::LoadLanes(place(i));
  PULLBACK_UNROLL_LOADS
  for (int step = 0; step < steps; ++step) {
    PULLBACK_UNROLL
    for (int i = 0; i < kRows * kRun; ++i) {
      sums[i] = Wide::Fma(Wide::LoadLanes(terms.value + step * terms.row + at + i % kRun * Wide::kLanes),
                          Broadcast<Wide, L>(factors.value + step * factors.row, first + i / kRun), sums[i]);
    }
  }
  PULLBACK_UNROLL
  for (int i = 0; i < kRows * kRun; ++i) Wide::StoreLanes(place(i), sums[i]);
}

// matrix[r] += factors[step][r] · terms[step], for each r and over the steps in order.
template <class Crew, class T>
PULLBACK_STAGE void AddOuterProducts(const Group<Crew>& group, const Rows<T> matrix, const Rows<T> factors,
                                     const Rows<T> terms, int steps) {
  using Wide = typename Crew::Wide;
  group.WithLanes([&](auto lanes) {
    using L = decltype(lanes);
    constexpr int kRows = 4;
    constexpr int64_t kPair = 2 * Wide::kLanes;
    const int64_t tiled_rows = Crew::kOnHost ? factors.elements / kRows * kRows : 0;
    const int64_t tiled = matrix.row / kPair * kPair;
    for (int64_t r = 0; r < tiled_rows; r += kRows) {
      for (int64_t at = 0; at < tiled; at += kPair)
        AddTile<Wide, L, kRows, 2>(matrix, factors, terms, steps, r, at);
      if (tiled < matrix.row) AddTile<Wide, L, kRows, 1>(matrix, factors, terms, steps, r, tiled);
    }
    ForBatches<Crew>((factors.elements - tiled_rows) * matrix.row, [&](int64_t at) {
      AddTile<Wide, L, 1, 1>(matrix, factors, terms, steps, tiled_rows + at / matrix.row, at % matrix.row);
    });
  });
}

// For the first `steps` of each layer's history.
template <class Crew>
PULLBACK_KERNEL void AddWeightGradients(const Group<Crew>& group, int steps) {
  for (int layer = 0; layer < group.scene().layers; ++layer) {
    const int arrays = kFirstLayer + layer * kLayerArrays;
    const auto sums = group.Get(arrays + kWeights).Derivatives();
    if (sums.value != nullptr)
      AddOuterProducts(group, sums, group.Get(arrays + kPastInputs), group.Get(arrays + kPastAdjoints),
                       steps);
  }
}

// out = tanh(W in + b). `arrays` is the layer's first array. A VJP leaves the weights' gradient to
// AddWeightGradients, and what that needs in `slot` of the history.
template <class Crew, Mode kMode, class T>
PULLBACK_KERNEL void DenseLayer(const Group<Crew>& group, int arrays, const Rows<T> in, const Rows<T> out,
                                int slot) {
  using L = typename Crew::Wide;
  const Rows<T> weights = group.Get(arrays + kWeights);
  const Rows<T> biases = group.Get(arrays + kBiases);
  const auto pass_tanh = [&] {
    ForBatches<Crew>(out.row, [&](int64_t at) {
      const auto y = L::LoadLanes(out.value + at);
      L::StoreLanes(out.derivative + at, L::LoadLanes(out.derivative + at) * (L::Constant(1) - y * y));
    });
  };
  if constexpr (kMode == Mode::kValue) {
    AddRows(group, weights, in, biases.value, out.value);
    ForBatches<Crew>(
        out.row, [&](int64_t at) { L::StoreLanes(out.value + at, L::Tanh(L::LoadLanes(out.value + at))); });
  } else if constexpr (kMode == Mode::kJvp) {
    AddRows(group, weights, in.Derivatives(), biases.derivative, out.derivative);
    if (weights.derivative != nullptr)
      AddRows(group, weights.Derivatives(), in, out.derivative, out.derivative);
    pass_tanh();
  } else {
    // Nothing else reads a layer's input, so its adjoint is written and not added to.
    pass_tanh();
    if (biases.derivative != nullptr) {
      ForBatches<Crew>(out.row, [&](int64_t at) {
        L::StoreLanes(biases.derivative + at,
                      L::LoadLanes(biases.derivative + at) + L::LoadLanes(out.derivative + at));
      });
    }
    if (weights.derivative != nullptr) {
      AddPair<Crew, T>(in.value, nullptr, group.Get(arrays + kPastInputs).Part(slot).value, in.row);
      AddPair<Crew, T>(out.derivative, nullptr, group.Get(arrays + kPastAdjoints).Part(slot).value, out.row);
    }
    AddRows<Crew, T>(group, group.Get(arrays + kWeightsByOutput), out.Derivatives(), nullptr, in.derivative);
  }
}

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_DENSE_H_
