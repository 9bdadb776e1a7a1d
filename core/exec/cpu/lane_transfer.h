#ifndef PULLBACK_CORE_EXEC_CPU_LANE_TRANSFER_H_
#define PULLBACK_CORE_EXEC_CPU_LANE_TRANSFER_H_

#include <utility>
#include <xsimd/xsimd.hpp>

#include "core/exec/kernel.h"

namespace pullback {

// A compiler vector, for the shuffles and integer conversions that xsimd lacks. GCC keeps the attribute of a
// dependent type only in a typedef.
template <class T, int kSize>
struct Vector {
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T Type __attribute__((vector_size(kSize * sizeof(T)), aligned(sizeof(T)), may_alias));
};

// Moves N numbers for each lane between memory, where a lane's numbers lie together, and registers, where a
// batch holds one number of every lane. `address(lane)` is where that lane's numbers start.
//
// They move in blocks of whole registers, so up to a register's worth of numbers past the N are touched too.
template <class T, class Arch, int N>
class LaneTransfer {
 public:
  using Batch = xsimd::batch<T, Arch>;
  static constexpr int kLanes = Batch::size;
  struct Numbers {
    Batch at[(N + kLanes - 1) / kLanes * kLanes];
  };

  template <class Address>
  static PULLBACK_KERNEL Numbers Load(const Address& address) {
    Numbers numbers;
#pragma GCC unroll 8
    for (int first = 0; first < N; first += kLanes) {
      Batch* const block = numbers.at + first;
      if constexpr (kLanes == 8) {
        if (N - first <= 4) {
#pragma GCC unroll 4
          for (int lane = 0; lane < 4; ++lane)
            block[lane] = Join(address(lane) + first, address(lane + 4) + first);
          TransposeQuads(block);
          continue;
        }
      }
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) block[lane] = Batch::load_unaligned(address(lane) + first);
      Transpose(block, /*halves_first=*/true);
    }
    return numbers;
  }

  // Lanes go one after another, so they may share an address. What lands past the N numbers is zero.
  template <class Address>
  static PULLBACK_KERNEL void Add(const Address& address, Numbers numbers) {
#pragma GCC unroll 8
    for (int first = 0; first < N; first += kLanes) {
      Batch* const block = numbers.at + first;
      if constexpr (kLanes == 8) {
        if (N - first == 1) {
          alignas(Batch) T last[kLanes];
          block[0].store_aligned(last);
          asm("" : "+m"(last));  // Loads are cheaper than extracting the lanes.
#pragma GCC unroll 8
          for (int lane = 0; lane < kLanes; ++lane) address(lane)[first] += last[lane];
          continue;
        }
        if (N - first <= 4) {
          TransposeQuads(block);
#pragma GCC unroll 8
          for (int lane = 0; lane < kLanes; ++lane)
            *reinterpret_cast<Quad*>(address(lane) + first) += Half(block[lane % 4], lane / 4);
          continue;
        }
      }
      Transpose(block, /*halves_first=*/false);
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane)
        *reinterpret_cast<Register*>(address(lane) + first) += block[lane].data;
    }
  }

  // Writes exactly N numbers for each lane, one lane after another from `to` on.
  static PULLBACK_KERNEL void StorePacked(T* to, const Numbers& numbers) {
    alignas(Batch) T planes[N][kLanes];
#pragma GCC unroll 4
    for (int c = 0; c < N; ++c) numbers.at[c].store_aligned(planes[c]);
    if constexpr (N == 2) {
      Batch(Interleave<0>(numbers.at[0], numbers.at[1], std::make_integer_sequence<int, kLanes>{}))
          .store_unaligned(to);
      Batch(Interleave<kLanes / 2>(numbers.at[0], numbers.at[1], std::make_integer_sequence<int, kLanes>{}))
          .store_unaligned(to + kLanes);
    } else if constexpr (kLanes == 8) {
      Numbers quads = numbers;
      TransposeQuads(quads.at);
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < kLanes - 1; ++lane)
        *reinterpret_cast<Quad*>(to + lane * N) = Half(quads.at[lane % 4], lane / 4);
#pragma GCC unroll 4
      for (int c = 0; c < N; ++c) to[(kLanes - 1) * N + c] = planes[c][kLanes - 1];
    } else {
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int c = 0; c < N; ++c) to[lane * N + c] = planes[c][lane];
      }
    }
  }

  // The last `kShift` lanes of `before`, and then the first of `batch`.
  template <int kShift>
  static PULLBACK_KERNEL Batch ShiftIn(Batch before, Batch batch) {
    return Slide<kLanes - kShift>(before, batch, std::make_integer_sequence<int, kLanes>{});
  }

 private:
  using Register = typename Vector<T, kLanes>::Type;
  using Quad = typename Vector<T, 4>::Type;

  template <int kFirst, int... kLane>
  static PULLBACK_KERNEL Register Slide(Register a, Register b,
                                        std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane)...);
  }

  template <int kFirst, int... kLane>
  static PULLBACK_KERNEL Register Interleave(Register a, Register b,
                                             std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kLanes)...);
  }

#ifdef __AVX__
  static PULLBACK_KERNEL __m256 Join(const float* low, const float* high) {
    return _mm256_loadu2_m128(high, low);
  }
  static PULLBACK_KERNEL __m128 Half(__m256 batch, int64_t half) {
    return half == 0 ? _mm256_castps256_ps128(batch) : _mm256_extractf128_ps(batch, 1);
  }
#endif

  // Picks from four lanes of `a`, numbered 0 to 3, and the same four of `b`, numbered 4 to 7.
  template <int... kPicks>
  static PULLBACK_KERNEL Register Shuffle(Register a, Register b) {
    if constexpr (kLanes == 4) {
      return __builtin_shufflevector(a, b, kPicks...);
    } else {
      return __builtin_shufflevector(a, b, (kPicks + kPicks / 4 * 4)..., (kPicks + kPicks / 4 * 4 + 4)...);
    }
  }

  // Transposes the 4 × 4 blocks of four batches. Eight lanes are two blocks side by side.
  static PULLBACK_KERNEL void TransposeQuads(Batch* rows) {
    const Register a = Shuffle<0, 4, 1, 5>(rows[0], rows[1]);
    const Register b = Shuffle<0, 4, 1, 5>(rows[2], rows[3]);
    const Register c = Shuffle<2, 6, 3, 7>(rows[0], rows[1]);
    const Register d = Shuffle<2, 6, 3, 7>(rows[2], rows[3]);
    rows[0] = Shuffle<0, 1, 4, 5>(a, b);
    rows[1] = Shuffle<2, 3, 6, 7>(a, b);
    rows[2] = Shuffle<0, 1, 4, 5>(c, d);
    rows[3] = Shuffle<2, 3, 6, 7>(c, d);
  }

  static PULLBACK_KERNEL void SwapHalves(Batch* rows) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const Register a = rows[i];
      const Register b = rows[i + 4];
      rows[i] = __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
      rows[i + 4] = __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15);
    }
  }

  // Swapping halves beside the loads or stores lets the compiler drop the shuffles of unused numbers.
  static PULLBACK_KERNEL void Transpose(Batch* rows, bool halves_first) {
    if constexpr (kLanes == 2) {
      const Register a = rows[0];
      const Register b = rows[1];
      rows[0] = __builtin_shufflevector(a, b, 0, 2);
      rows[1] = __builtin_shufflevector(a, b, 1, 3);
    } else if constexpr (kLanes == 4) {
      TransposeQuads(rows);
    } else {
      if (halves_first) SwapHalves(rows);
      TransposeQuads(rows);
      TransposeQuads(rows + 4);
      if (!halves_first) SwapHalves(rows);
    }
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_LANE_TRANSFER_H_
