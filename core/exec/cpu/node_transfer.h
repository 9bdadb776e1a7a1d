#ifndef PULLBACK_CORE_EXEC_CPU_NODE_TRANSFER_H_
#define PULLBACK_CORE_EXEC_CPU_NODE_TRANSFER_H_

#include <xsimd/xsimd.hpp>

#include "core/exec/kernel.h"

namespace pullback {

// A compiler vector, for the shuffles and integer conversions that xsimd lacks. GCC keeps the attribute of a
// dependent type only in a typedef.
template <class T, int kSize>
struct Vector {
  typedef T Type __attribute__((vector_size(kSize * sizeof(T)), may_alias));  // NOLINT(modernize-use-using)
};

// Moves grid nodes between memory, where a node's four numbers lie together, and registers, where a batch
// holds one number of each lane's node. `address(lane)` is that lane's node.
template <class T, class Arch>
struct NodeTransfer {
  using Batch = xsimd::batch<T, Arch>;
  static constexpr int kLanes = Batch::size;
  struct Nodes {
    Batch at[kNodeComponents];
  };

  template <class Address>
  static PULLBACK_KERNEL Nodes Load(const Address& address) {
    Nodes nodes;
    if constexpr (kLanes < 4) {
      for (int c = 0; c < kNodeComponents; ++c) nodes.at[c].data = Register{address(0)[c], address(1)[c]};
    } else {
#pragma GCC unroll 4
      for (int lane = 0; lane < 4; ++lane) nodes.at[lane] = LoadRow(address, lane);
      Transpose(nodes);
    }
    return nodes;
  }

  // Lanes go one after another, so they may share a node.
  template <bool kAdd, class Address>
  static PULLBACK_KERNEL void Store(const Address& address, Nodes nodes) {
    if constexpr (kLanes < 4) {
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int c = 0; c < kNodeComponents; ++c) {
          address(lane)[c] = nodes.at[c].data[lane] + (kAdd ? address(lane)[c] : 0);
        }
      }
    } else {
      Transpose(nodes);
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        const Register row = nodes.at[lane % 4];
        Quad& to = *reinterpret_cast<Quad*>(address(lane));
        Quad quad;
        if constexpr (kLanes == 4) {
          quad = row;
        } else {
#ifdef __AVX__
          quad = lane < 4 ? _mm256_castps256_ps128(row) : _mm256_extractf128_ps(row, 1);
#endif
        }
        to = kAdd ? to + quad : quad;
      }
    }
  }

 private:
  using Register = typename Vector<T, kLanes>::Type;
  using Quad = typename Vector<T, kNodeComponents>::Type;

  template <class Address>
  static PULLBACK_KERNEL Batch LoadRow(const Address& address, int lane) {
#ifdef __AVX__
    if constexpr (kLanes == 8) return _mm256_loadu2_m128(address(lane + 4), address(lane));
#endif
    return Batch::load_aligned(address(lane));
  }

  // Transposes each 4 × 4 block. Eight lanes are two blocks side by side.
  static PULLBACK_KERNEL void Transpose(Nodes& nodes) {
    const Register a = Shuffle<0, 4, 1, 5>(nodes.at[0], nodes.at[1]);
    const Register b = Shuffle<0, 4, 1, 5>(nodes.at[2], nodes.at[3]);
    const Register c = Shuffle<2, 6, 3, 7>(nodes.at[0], nodes.at[1]);
    const Register d = Shuffle<2, 6, 3, 7>(nodes.at[2], nodes.at[3]);
    nodes = {{Shuffle<0, 1, 4, 5>(a, b), Shuffle<2, 3, 6, 7>(a, b), Shuffle<0, 1, 4, 5>(c, d),
              Shuffle<2, 3, 6, 7>(c, d)}};
  }

  // Picks from a block of `a`, numbered 0 to 3, and the same block of `b`, numbered 4 to 7.
  template <int... kPicks>
  static PULLBACK_KERNEL Register Shuffle(Register a, Register b) {
    if constexpr (kLanes == 4) {
      return __builtin_shufflevector(a, b, kPicks...);
    } else {
      return __builtin_shufflevector(a, b, (kPicks + kPicks / 4 * 4)..., (kPicks + kPicks / 4 * 4 + 4)...);
    }
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_NODE_TRANSFER_H_
