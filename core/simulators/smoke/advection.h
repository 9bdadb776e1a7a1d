#ifndef PULLBACK_CORE_SIMULATORS_SMOKE_ADVECTION_H_
#define PULLBACK_CORE_SIMULATORS_SMOKE_ADVECTION_H_

#include "core/cells/kernel.h"
#include "core/simulators/smoke/layout.h"
#include "smoke/functions.h"

namespace pullback::smoke {

// Fills in the ghosts of the part of a row that has just been written.
template <int C, class T>
PULLBACK_KERNEL void WrapColumns(const Torus& torus, T* row, cells::Stretch columns) {
  for (int c = 0; c < C; ++c) {
    if (columns.begin == 0) row[torus.columns * C + c] = row[c];
    if (columns.end == torus.columns) row[c - C] = row[(torus.columns - 1) * C + c];
  }
}

template <int C, class T>
PULLBACK_KERNEL void WrapField(const Torus& torus, T* field, int row, cells::Stretch columns) {
  WrapColumns<C>(torus, field + torus.Cell(row) * C, columns);
  if (row != 0) return;
  T* const ghost = field + torus.Cell(torus.rows) * C;
  for (int n = columns.begin * C; n < columns.end * C; ++n) ghost[n] = field[torus.Cell(0) * C + n];
  WrapColumns<C>(torus, ghost, columns);
}

// Advects a field of C numbers along one row.
template <class L, int C>
class Advection {
 public:
  using T = typename L::Real;
  using Number = typename L::Number;

  PULLBACK_KERNEL Advection(const Torus& torus, const T* field, int row) : torus_(torus), field_(field) {
    cell_[0] = Number(static_cast<T>(row));
    departure_[4] = Number(static_cast<T>(torus.dt));
  }

  // Calls `velocity(column, u)` for each batch, and then `visit(column)`, in which the functions below serve
  // that batch. A run of batches finds its cells first: that is a long chain of operations, and the processor
  // can overlap only a few of them with the gathers that wait for it. Lanes past the row's end stand still.
  template <bool kScatters, class Velocity, class Visit>
  PULLBACK_KERNEL void Along(cells::Stretch columns, const Velocity& velocity, const Visit& visit) {
    constexpr int kRun = L::Machine::kOnHost ? 16 : 1;
    Origin origins[kRun];
    for (int first = columns.begin; first < columns.end; first += kRun * L::kLanes) {
      const int end = columns.end < first + kRun * L::kLanes ? columns.end : first + kRun * L::kLanes;
      Origin* origin = origins;
      for (int column = first; column < end; column += L::kLanes) {
        Seek(column);
        velocity(column, departure_);
        Find<kScatters>(*origin++);
      }
      origin_ = origins;
      for (int column = first; column < end; column += L::kLanes, ++origin_) {
        Seek(column);
        Gather(field_, corners_);
        corners_[4 * C] = origin_->within[0];
        corners_[4 * C + 1] = origin_->within[1];
        visit(column);
      }
    }
    origin_ = nullptr;
  }

  PULLBACK_KERNEL Number Live(Number x) const {
    return L::Select(cell_[1] < Number(static_cast<T>(torus_.columns)), x, L::Constant(0));
  }

  PULLBACK_KERNEL void Value(Number* value) const { Sample<C>::template Value<L>(corners_, value); }

  PULLBACK_KERNEL void Jvp(const T* field_tangent, const Number* velocity_tangent, Number* tangent) const {
    Number zero = L::Constant(0);
    Number seeds[] = {Live(velocity_tangent[0]), Live(velocity_tangent[1]), zero, zero, zero};
    Number of_corners[4 * C + 2];
    Depart<0>::Jvp<L>(departure_, seeds, of_corners + 4 * C - 2);
    Gather(field_tangent, of_corners);
    Sample<C>::template Jvp<L>(corners_, of_corners, tangent);
  }

  // Scatters the field's adjoint to `sums`, and gives the velocity's.
  PULLBACK_KERNEL void Vjp(const Number* adjoint, T* sums, Number* of_velocity) {
    Number seeds[C];
    for (int c = 0; c < C; ++c) seeds[c] = Live(adjoint[c]);
    Number of_corners[4 * C + 2];
    Sample<C>::template Vjp<L>(corners_, seeds, of_corners);
    origin_->sums.template Scatter<2 * C>(sums, of_corners);
    origin_->sums.template Scatter<2 * C>(sums + torus_.stride * C, of_corners + 2 * C);
    Number of_departure[5];
    Depart<0>::Vjp<L>(departure_, of_corners + 4 * C - 2, of_departure);
    of_velocity[0] = of_departure[0];
    of_velocity[1] = of_departure[1];
  }

  // Widens `reach` to the rows that Vjp has started from.
  PULLBACK_KERNEL void AddReach(T* reach) const {
    if constexpr (L::Machine::kOnHost) {
      T lanes[2][L::kLanes];
      L::Store(lanes[0], lowest_);
      L::Store(lanes[1], highest_);
      for (int lane = 0; lane < L::kLanes; ++lane) {
        reach[0] = L::Scalar::Min(reach[0], lanes[0][lane]);
        reach[1] = L::Scalar::Max(reach[1], lanes[1][lane]);
      }
    }
  }

 private:
  struct Origin {
    Number within[2];
    typename L::Places field;
    typename L::Places sums;
  };

  PULLBACK_KERNEL void Seek(int column) { cell_[1] = L::LaneNumbers() + Number(static_cast<T>(column)); }

  template <bool kScatters>
  PULLBACK_KERNEL void Find(Origin& origin) {
    departure_[0] = Live(departure_[0]);
    departure_[1] = Live(departure_[1]);
    // In float32 a small shift would be lost beside a large index, so there the index is added afterwards.
    constexpr bool kRelative = sizeof(T) == 4;
    for (int axis = 0; axis < 2; ++axis) departure_[2 + axis] = kRelative ? L::Constant(0) : cell_[axis];
    Number from[4];
    Depart<0>::Value<L>(departure_, from);
    for (int axis = 0; kRelative && axis < 2; ++axis) from[axis] += cell_[axis];
    origin.within[0] = from[2];
    origin.within[1] = from[3];
    const auto column = Wrapped(from[1], torus_.columns);
    const auto cell = Wrapped(from[0], torus_.rows) * torus_.stride + column + Torus::kMargin;
    origin.field.Set(cell * C);
    if constexpr (kScatters) {
      origin.sums.Set((cell + (-(column & 1) & torus_.odd_sums())) * C);
      lowest_ = L::Min(lowest_, from[0]);
      highest_ = L::Max(highest_, from[0]);
    }
  }

  static PULLBACK_KERNEL typename L::Ints Wrapped(Number whole, int period) {
    Number in[] = {whole, Number(static_cast<T>(period)), Number(1 / static_cast<T>(period))};
    Number wrapped;
    Wrap<0>::Value<L>(in, &wrapped);
    return L::Index(wrapped, period - 1);
  }

  PULLBACK_KERNEL void Gather(const T* field, Number* corners) const {
    auto upper = origin_->field.template Gather<2 * C>(field);
    auto lower = origin_->field.template Gather<2 * C>(field + torus_.stride * C);
    PULLBACK_UNROLL
    for (int n = 0; n < 2 * C; ++n) {
      corners[n] = upper.at[n];
      corners[2 * C + n] = lower.at[n];
    }
  }

  const Torus torus_;
  const T* const field_;
  Number cell_[2];
  Number departure_[5];
  Number corners_[4 * C + 2];
  const Origin* origin_ = nullptr;
  Number lowest_ = L::Constant(0x1p100);
  Number highest_ = L::Constant(-0x1p100);
};

}  // namespace pullback::smoke

#endif  // PULLBACK_CORE_SIMULATORS_SMOKE_ADVECTION_H_
