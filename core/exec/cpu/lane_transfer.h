#ifndef PULLBACK_CORE_EXEC_CPU_LANE_TRANSFER_H_
#define PULLBACK_CORE_EXEC_CPU_LANE_TRANSFER_H_

#include <utility>
#include <xsimd/xsimd.hpp>

#include "core/exec/kernel.h"
#include "core/exec/vector.h"

namespace pullback {

// Moves N numbers for each lane between memory, where a lane's numbers lie together, and registers, where a
// batch holds one number of every lane. `address(lane)` is where that lane's numbers start.
//
// They are read in blocks of four, so up to three numbers past the N are read too.
template <class T, class Arch, int N>
class LaneTransfer {
 public:
  using Batch = xsimd::batch<T, Arch>;
  static constexpr int kLanes = Batch::size;
  struct Numbers {
    Batch at[(N + 3) / 4 * 4];
  };

  template <class Address>
  static PULLBACK_KERNEL Numbers Load(const Address& address) {
    constexpr int kBlock = kLanes < 4 ? kLanes : 4;
    Numbers numbers;
#pragma GCC unroll 8
    for (int first = 0; first < N; first += kBlock) {
      Batch* const block = numbers.at + first;
#pragma GCC unroll 4
      for (int lane = 0; lane < kBlock; ++lane) {
        if constexpr (kLanes > 4) {
          block[lane] = Join([&](int quad) PULLBACK_LAMBDA { return address(lane + 4 * quad) + first; });
        } else {
          block[lane] = Batch::load_unaligned(address(lane) + first);
        }
      }
      if constexpr (kLanes == 2) {
        TransposePairs(block);
      } else {
        TransposeQuads(block);
      }
    }
    return numbers;
  }

  // Adds four batches. Lanes go one after another, so they may share an address.
  template <class Address>
  static PULLBACK_KERNEL void AddQuads(const Address& address, const Batch* numbers) {
    Batch rows[] = {numbers[0], numbers[1], numbers[2], numbers[3]};
    ToQuads(rows);
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) {
      if constexpr (kLanes > 4) {
        *reinterpret_cast<Quad*>(address(lane)) += QuadOf(rows[lane % 4], lane / 4);
      } else {
#pragma GCC unroll 2
        for (int part = 0; part < 4 / kLanes; ++part)
          *reinterpret_cast<Register*>(address(lane) + part * kLanes) += rows[lane * 4 / kLanes + part].data;
      }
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
    } else if constexpr (kLanes > 4) {
      Numbers quads = numbers;
      TransposeQuads(quads.at);
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < kLanes - 1; ++lane)
        *reinterpret_cast<Quad*>(to + lane * N) = QuadOf(quads.at[lane % 4], lane / 4);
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

  // For more than four lanes: a batch from the quads at place(0), place(1) and so on, and one quad of a
  // batch.
#ifdef __AVX__
  template <class Place>
  static PULLBACK_KERNEL Batch Join(const Place& place) {
    if constexpr (kLanes == 16) {
      Batch batch = _mm512_castps128_ps512(_mm_loadu_ps(place(0)));
      batch = _mm512_mask_broadcast_f32x4(batch, 0x00F0, _mm_loadu_ps(place(1)));
      batch = _mm512_mask_broadcast_f32x4(batch, 0x0F00, _mm_loadu_ps(place(2)));
      return _mm512_mask_broadcast_f32x4(batch, 0xF000, _mm_loadu_ps(place(3)));
    } else if constexpr (sizeof(T) == 8) {
      return _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd(place(0))), _mm256_loadu_pd(place(1)),
                                1);
    } else {
      return _mm256_loadu2_m128(place(1), place(0));
    }
  }
#endif
  static PULLBACK_KERNEL auto QuadOf(Register batch, int64_t quad) {
    if constexpr (kLanes == 16) {
      if (quad == 2) return __builtin_shufflevector(batch, batch, 8, 9, 10, 11);
      if (quad == 3) return __builtin_shufflevector(batch, batch, 12, 13, 14, 15);
    }
    return quad == 0 ? __builtin_shufflevector(batch, batch, 0, 1, 2, 3)
                     : __builtin_shufflevector(batch, batch, 4, 5, 6, 7);
  }

  // In each block of four lanes, picks from those of `a`, numbered 0 to 3, and of `b`, numbered 4 to 7.
  template <int... kPicks>
  static PULLBACK_KERNEL Register Shuffle(Register a, Register b) {
    constexpr auto kAt = [](int pick, int block) { return pick / 4 * kLanes + 4 * block + pick % 4; };
    if constexpr (kLanes == 4) {
      return __builtin_shufflevector(a, b, kPicks...);
    } else if constexpr (kLanes == 8) {
      return __builtin_shufflevector(a, b, kAt(kPicks, 0)..., kAt(kPicks, 1)...);
    } else {
      return __builtin_shufflevector(a, b, kAt(kPicks, 0)..., kAt(kPicks, 1)..., kAt(kPicks, 2)...,
                                     kAt(kPicks, 3)...);
    }
  }

  // Transposes the 4 × 4 blocks of four batches, which lie side by side.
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

  static PULLBACK_KERNEL void TransposePairs(Batch* rows) {
    const Register a = rows[0];
    const Register b = rows[1];
    rows[0] = __builtin_shufflevector(a, b, 0, 2);
    rows[1] = __builtin_shufflevector(a, b, 1, 3);
  }

  // Turns four batches into each lane's four numbers, in the order of QuadOffset.
  static PULLBACK_KERNEL void ToQuads(Batch* rows) {
    if constexpr (kLanes == 2) {
      Batch pairs[] = {rows[0], rows[1], rows[2], rows[3]};
      TransposePairs(pairs);
      TransposePairs(pairs + 2);
      for (int i = 0; i < 4; ++i) rows[i] = pairs[i / 2 + i % 2 * 2];
    } else {
      TransposeQuads(rows);
    }
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_LANE_TRANSFER_H_
