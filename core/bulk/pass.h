#ifndef PULLBACK_CORE_BULK_PASS_H_
#define PULLBACK_CORE_BULK_PASS_H_

// Lets a step be written once, as a list of stages over rows, and run as its value, its JVP or its VJP:
//
//   pass.InOrder([&] { pass.Spread(links, x, span); },
//                [&] { pass.Map(Pull<2>{}, pull, span, stiffness); },
//                [&] { pass.Collect(links, pull, load); });
//
// The JVP mode computes values too. The VJP mode reads those that a pass in the value mode has left, so a row
// is written by one stage alone.

#include "core/bulk/group.h"
#include "core/bulk/links.h"

namespace pullback::bulk {

// Calls turn(offset) for each SIMD batch of `numbers` numbers.
template <class Crew, class Turn>
PULLBACK_KERNEL void ForBatches(int64_t numbers, const Turn& turn) {
  constexpr int64_t kLanes = Crew::Wide::kLanes;
  Crew::For(static_cast<int>(numbers / kLanes), [&](int batch) { turn(batch * kLanes); });
}

template <class Crew, class Turn>
PULLBACK_KERNEL typename Crew::Real SumBatches(int64_t numbers, const Turn& turn) {
  constexpr int64_t kLanes = Crew::Wide::kLanes;
  return Crew::Sum(static_cast<int>(numbers / kLanes), [&](int batch) { return turn(batch * kLanes); });
}

// out = a + b, where null stands for zeros.
template <class Crew, class T>
PULLBACK_KERNEL void AddPair(const T* a, const T* b, T* out, int64_t numbers) {
  using L = typename Crew::Wide;
  ForBatches<Crew>(numbers, [&](int64_t at) {
    const auto first = a == nullptr ? L::Constant(0) : L::LoadLanes(a + at);
    L::StoreLanes(out + at, b == nullptr ? first : first + L::LoadLanes(b + at));
  });
}

template <class Crew, Mode kMode, class Function, class Out, class In>
PULLBACK_KERNEL void MapStage(const Out& out, const In& in) {
  ForBatches<Crew>(out.row, [&](int64_t at) { Apply<kMode, typename Crew::Wide, Function>(at, out, in); });
}

// Calls action(choice) with the one of `kChoices` that `choice` is, as a constant.
template <auto... kChoices, class Choice, class Action>
PULLBACK_KERNEL void Switch(Choice choice, const Action& action) {
  ((choice == kChoices ? action(std::integral_constant<int, kChoices>{}) : void()), ...);
}

// Runs the stages in order, or backwards for a VJP.
template <Mode kMode, class First, class... Rest>
PULLBACK_KERNEL void RunInOrder(const First& first, const Rest&... rest) {
  if constexpr (kMode != Mode::kVjp) first();
  if constexpr (sizeof...(Rest) > 0) RunInOrder<kMode>(rest...);
  if constexpr (kMode == Mode::kVjp) first();
}

template <class Crew, Mode kMode>
struct Pass : Group<Crew> {
  using T = typename Crew::Real;

  template <class... Stages>
  PULLBACK_KERNEL void InOrder(const Stages&... stages) const {
    RunInOrder<kMode>(stages...);
  }

  // out = function(arguments), for each element.
  template <class Function, int N, class... Arguments>
  PULLBACK_KERNEL void Map(Function /*function*/, Rows<T, N> out, const Arguments&... arguments) const {
    const auto in = Join(arguments...);
    if constexpr (kMode != Mode::kValue) {
      if (out.derivative != nullptr) MapStage<Crew, kMode, Function>(out, in);
    }
    if (kMode != Mode::kVjp && out.value != nullptr) MapStage<Crew, Mode::kValue, Function>(out, in);
  }

  // Each link takes the numbers of its node, less those of its other node if it has two.
  template <int kEnds, int N>
  PULLBACK_KERNEL void Spread(Links<kEnds> links, Rows<T, N> nodes, Rows<T, N> out) const {
    if constexpr (kMode == Mode::kVjp) {
      CollectStage<true>(*this, links, out.Derivatives(), nodes.Derivatives());
      Clear(out.Derivatives());
    } else {
      SpreadStage<false>(*this, links, nodes.Fixed(), out.Fixed());
      if constexpr (kMode == Mode::kJvp)
        SpreadStage<false>(*this, links, nodes.Derivatives(), out.Derivatives());
    }
  }

  // The transpose of Spread: each node takes the sum over its links.
  template <int kEnds, int N>
  PULLBACK_KERNEL void Collect(Links<kEnds> links, Rows<T, N> parts, Rows<T, N> out) const {
    if constexpr (kMode == Mode::kVjp) {
      SpreadStage<true>(*this, links, out.Derivatives(), parts.Derivatives());
      Clear(out.Derivatives());
    } else {
      CollectStage<false>(*this, links, parts.Fixed(), out.Fixed());
      if constexpr (kMode == Mode::kJvp)
        CollectStage<false>(*this, links, parts.Derivatives(), out.Derivatives());
    }
  }

  template <int N>
  static PULLBACK_KERNEL void Clear(Rows<T, N> rows) {
    using L = typename Crew::Wide;
    ForBatches<Crew>(N * rows.row, [&](int64_t at) { L::StoreLanes(rows.value + at, L::Constant(0)); });
  }
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_PASS_H_
