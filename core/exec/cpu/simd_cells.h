#ifndef PULLBACK_CORE_EXEC_CPU_SIMD_CELLS_H_
#define PULLBACK_CORE_EXEC_CPU_SIMD_CELLS_H_

#include <cstdint>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/batch_math.h"
#include "core/exec/cpu/lane_transfer.h"
#include "core/exec/scalar_cells.h"

namespace pullback {

// What a kernel over cells runs on in a CPU task. ScalarCells says what each function does.
template <class T, class Arch, class TargetMachine>
struct SimdCells : BatchMath<T, Arch> {
  using Math = BatchMath<T, Arch>;
  using Real = T;
  using Machine = TargetMachine;
  using Scalar = ScalarCells<T, Machine>;
  using Math::kLanes;
  using typename Math::Mask;
  using typename Math::Number;
  using Ints = typename Vector<int32_t, kLanes>::Type;

  using Quads = LaneTransfer<T, Arch, 4>;
  template <int N>
  using Numbers = typename LaneTransfer<T, Arch, N>::Numbers;

  static PULLBACK_KERNEL Number Load(const T* data) { return Number::load_unaligned(data); }
  static PULLBACK_KERNEL void Store(T* data, Number x) { x.store_unaligned(data); }
  static PULLBACK_KERNEL void Prefetch(const T* data) { __builtin_prefetch(data, 0, 2); }
  static PULLBACK_KERNEL Numbers<2> LoadPairs(const T* data) {
    const Number low = Load(data);
    const Number high = Load(data + kLanes);
    Numbers<2> pairs;
    pairs.at[0] = EveryOther<0>(low, high, std::make_integer_sequence<int, kLanes>{});
    pairs.at[1] = EveryOther<1>(low, high, std::make_integer_sequence<int, kLanes>{});
    return pairs;
  }
  static PULLBACK_KERNEL void StorePairs(T* data, Number first, Number second) {
    Numbers<2> pairs;
    pairs.at[0] = first;
    pairs.at[1] = second;
    LaneTransfer<T, Arch, 2>::StorePacked(data, pairs);
  }

  static PULLBACK_KERNEL Number Min(Number a, Number b) { return xsimd::min(a, b); }
  static PULLBACK_KERNEL Number Max(Number a, Number b) { return xsimd::max(a, b); }
  static PULLBACK_KERNEL Number FromLowerLane(Number x) {
    return LaneTransfer<T, Arch, 1>::template ShiftIn<1>(Math::Constant(0), x);
  }
  static PULLBACK_KERNEL Number FromHigherLane(Number x) {
    return LaneTransfer<T, Arch, 1>::template ShiftIn<kLanes - 1>(x, Math::Constant(0));
  }

  static PULLBACK_KERNEL Ints Index(Number whole, int32_t last) {
    // Unsigned, so that negative numbers and NaN are too large.
    using Unsigned = typename Vector<uint32_t, kLanes>::Type;
    const auto raw = reinterpret_cast<Unsigned>(__builtin_convertvector(whole.data, Ints));
    const Unsigned most = Unsigned{} + static_cast<uint32_t>(last);
    return reinterpret_cast<Ints>(raw < most ? raw : most);
  }

  struct Places {
    PULLBACK_KERNEL void Set(Ints first) {
      *reinterpret_cast<Ints*>(offsets) = first;
      asm("" : "+m"(offsets));  // Loads are cheaper than extracting the lanes.
    }
    PULLBACK_KERNEL size_t Of(int lane) const { return offsets[lane]; }

    template <int N>
    PULLBACK_KERNEL Numbers<N> Gather(const T* data) const {
      return LaneTransfer<T, Arch, N>::Load([&](int lane) { return data + Of(lane); });
    }

    // It touches nothing but the runs.
    template <int N>
    PULLBACK_KERNEL void Scatter(T* data, const Number* run) const {
      static_assert(N == 2 || N == 4);
      if constexpr (N == 2) {
        using Pair = typename Vector<T, 2>::Type;
        alignas(Number) T pairs[2 * kLanes];
        StorePairs(pairs, run[0], run[1]);
        asm("" : "+m"(pairs));
        PULLBACK_UNROLL
        for (int lane = 0; lane < kLanes; ++lane)
          *reinterpret_cast<Pair*>(data + Of(lane)) += reinterpret_cast<const Pair*>(pairs)[lane];
      } else {
        LaneTransfer<T, Arch, N>::AddQuads([&](int lane) { return data + Of(lane); }, run);
      }
    }

    alignas(Ints) uint32_t offsets[kLanes];
  };

 private:
  using Register = typename Vector<T, kLanes>::Type;

  template <int kFirst, int... kLane>
  static PULLBACK_KERNEL Number EveryOther(Register a, Register b,
                                           std::integer_sequence<int, kLane...> /*lanes*/) {
    return Number(__builtin_shufflevector(a, b, (kFirst + 2 * kLane)...));
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_SIMD_CELLS_H_
