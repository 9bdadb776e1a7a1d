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

// Calls action.operator()<K>(offset) on runs of K batches that cover a row. A run's sums fill the processor's
// pipelines, and one factor serves all of them.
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

// matrix[r] += factors[r] · row, for each r.
template <class Crew, class T>
PULLBACK_STAGE void AddOuterProduct(const Group<Crew>& group, const Rows<T> matrix, const Rows<T> factors,
                                    const T* row) {
  using Wide = typename Crew::Wide;
  group.WithLanes([&](auto lanes) {
    ForRuns<Crew>(matrix.row, [&](auto run, int64_t at) {
      constexpr int kRun = decltype(run)::value;
      typename Wide::Number terms[kRun];
      PULLBACK_UNROLL
      for (int i = 0; i < kRun; ++i) terms[i] = Wide::LoadLanes(row + at + i * Wide::kLanes);
      T* sums = matrix.value + at;
      for (int r = 0; r < factors.elements; ++r, sums += matrix.row) {
        const auto factor = Broadcast<Wide, decltype(lanes)>(factors.value, r);
        PULLBACK_UNROLL
        for (int i = 0; i < kRun; ++i) {
          T* const sum = sums + i * Wide::kLanes;
          Wide::StoreLanes(sum, Wide::Fma(terms[i], factor, Wide::LoadLanes(sum)));
        }
      }
    });
  });
}

// out = tanh(W in + b). `arrays` is the layer's first array.
template <class Crew, Mode kMode, class T>
PULLBACK_STAGE void DenseLayer(const Group<Crew>& group, int arrays, const Rows<T> in, const Rows<T> out) {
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
    if (weights.derivative != nullptr) AddOuterProduct(group, weights.Derivatives(), in, out.derivative);
    AddRows<Crew, T>(group, group.Get(arrays + kWeightsByOutput), out.Derivatives(), nullptr, in.derivative);
  }
}

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_DENSE_H_
