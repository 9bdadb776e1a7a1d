#ifndef PULLBACK_CORE_SIMULATORS_INTERPOLATION_H_
#define PULLBACK_CORE_SIMULATORS_INTERPOLATION_H_

#include "core/autodiff/linalg.h"

namespace pullback::autodiff {

// Linear interpolation along D axes between the corners of a cell, each of C numbers. The last axis runs
// fastest, and `within` is the position in the cell, from 0 to 1.
template <int D, int C>
Vec<C> Interpolate(const Vec<(C << D)>& corners, const Vec<D>& within) {
  const auto low = Head<(C << (D - 1))>(corners);
  const auto between = low + within[0] * (Tail<(C << (D - 1))>(corners) - low);
  if constexpr (D == 1) {
    return between;
  } else {
    return Interpolate<D - 1, C>(between, Tail<D - 1>(within));
  }
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_INTERPOLATION_H_
