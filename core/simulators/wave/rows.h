#ifndef PULLBACK_CORE_SIMULATORS_WAVE_ROWS_H_
#define PULLBACK_CORE_SIMULATORS_WAVE_ROWS_H_

// The steps of a row, forwards and back, which kernels.h runs a step or many steps at a time.

#include "core/cells/kernel.h"
#include "core/simulators/wave/layout.h"
#include "wave/functions.h"

namespace pullback::wave {

template <class T>
struct ThreeRows {
  const T* above;
  const T* middle;
  const T* below;
};

// Rows of a whole field, with zeros outside it.
template <class T>
PULLBACK_KERNEL ThreeRows<T> RowsAround(const Pool& pool, const T* field, const T* zeros, int row) {
  const T* const middle = field + int64_t{row} * pool.stride();
  return {row > 0 ? middle - pool.stride() : zeros, middle,
          row + 1 < pool.rows ? middle + pool.stride() : zeros};
}

// Calls `visit(offset, value, laplacian)` for some batches of a row.
template <class L, class Visit>
PULLBACK_KERNEL void ForLaplacians(const Pool& pool, const ThreeRows<typename L::Real>& rows,
                                   cells::Stretch batches, const Visit& visit) {
  using Number = typename L::Number;
  const int64_t last = int64_t{pool.batches - 1} * L::kLanes;
  const int64_t end = int64_t{batches.end - 1} * L::kLanes;
  int64_t at = int64_t{batches.begin} * L::kLanes;
  Number left =
      at > 0 ? L::Load(rows.middle + at - L::kLanes) : L::FromLowerLane(L::Load(rows.middle + last));
  Number centre = L::Load(rows.middle + at);
  Number beyond =
      end < last ? L::Load(rows.middle + end + L::kLanes) : L::FromHigherLane(L::Load(rows.middle));
  const auto take = [&](Number right) PULLBACK_LAMBDA {
    Number in[] = {centre, L::Load(rows.above + at), L::Load(rows.below + at), left, right};
    Number laplacian;
    Laplacian<0>::Value<L>(in, &laplacian);
    visit(at, centre, laplacian);
    left = centre;
    centre = right;
  };
#ifndef __CUDACC__
#pragma GCC unroll 4
#endif
  for (; at < end; at += L::kLanes) take(L::Load(rows.middle + at + L::kLanes));
  take(beyond);
}

// One member's medium along a row.
template <class L>
struct Medium {
  using T = typename L::Real;
  using Number = typename L::Number;

  struct Advanced {
    Number height;
    Number carried;
  };

  PULLBACK_KERNEL Advanced Advance(int64_t at, Number height, Number carried, Number laplacian) const {
    Number in[] = {height, carried, laplacian, L::Load(courant + at), drag};
    Number out[2];
    wave::Advance<0>::Value<L>(in, out);
    return {out[0], out[1]};
  }

  PULLBACK_KERNEL Number Share(int64_t at, Number adjoint, Number later_adjoint) const {
    Number in[] = {adjoint, later_adjoint, L::Load(courant + at), -drag};
    Number share;
    wave::Share<0>::Value<L>(in, &share);
    return share;
  }

  static PULLBACK_KERNEL Number StepBack(Number adjoint, Number later_adjoint, Number shares_laplacian) {
    return (L::Constant(2) * adjoint - later_adjoint) + shares_laplacian;
  }

  const T* courant;
  Number drag;
};

template <class L>
PULLBACK_KERNEL Medium<L> MediumAt(const KernelArgs& args, int member, const Pool& pool, int row) {
  using T = typename L::Real;
  return {args.values[kCourant].Of<T>(member) + int64_t{row} * pool.stride(),
          typename L::Number(*args.values[kDrag].Of<T>(member))};
}

}  // namespace pullback::wave

#endif  // PULLBACK_CORE_SIMULATORS_WAVE_ROWS_H_
