#ifndef PULLBACK_CORE_EXEC_STENCIL_TERMS_H_
#define PULLBACK_CORE_EXEC_STENCIL_TERMS_H_

#include "core/exec/kernel.h"

namespace pullback {

// What one element scatters to the 3^D nodes of its stencil, C numbers to each. A GPU's threads pass it on
// through shared memory, which is quickest to read in aligned pieces.
template <class T, int D, int C>
struct alignas(16) StencilTerms {
  static constexpr int kNodes = (D == 3 ? kStencilWidth : 1) * kStencilWidth * kStencilWidth;

  // Where a node lies along an axis of the stencil.
  static PULLBACK_KERNEL int Place(int node, int axis) {
    for (int later = axis + 1; later < D; ++later) node /= kStencilWidth;
    return node % kStencilWidth;
  }

  PULLBACK_KERNEL void AddTo(int node, T* sums) const {
    T weight = 1;
    PULLBACK_UNROLL_FULLY
    for (int axis = 0; axis < D; ++axis) weight *= weights[axis][Place(node, axis)];
    PULLBACK_UNROLL_FULLY
    for (int c = 0; c < C; ++c) {
      T term = affine[0][c];
      PULLBACK_UNROLL_FULLY
      for (int axis = 0; axis < D; ++axis)
        term += static_cast<T>(Place(node, axis) - 1) * affine[1 + axis][c];
      sums[c] += weight * term;
    }
  }

  T affine[D + 1][C];  // The value at the middle node, and then its slope along each axis.
  T weights[D][kStencilWidth];
  int32_t anchor;  // The lowest node.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_STENCIL_TERMS_H_
