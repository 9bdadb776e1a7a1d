#ifndef PULLBACK_CORE_SIMULATORS_SMOKE_STEP_H_
#define PULLBACK_CORE_SIMULATORS_SMOKE_STEP_H_

#include "core/simulators/smoke/advection.h"

namespace pullback::smoke {

// The work on one member's rows. A step is Open, the projection's stages and Close, in every mode:
//
//            value and JVP            VJP
//   Open     advects the velocity     reverses the density's advection
//   Close    advects the density      reverses the velocity's
template <class L, Mode kMode>
class StepRows {
 public:
  using T = typename L::Real;
  using Number = typename L::Number;
  using Stretch = cells::Stretch;

  struct Around {
    const T* above;
    const T* middle;
    const T* below;

    PULLBACK_KERNEL void Load(int column, Number* to) const {
      to[0] = L::Load(above + column);
      to[1] = L::Load(below + column);
      to[2] = L::Load(middle + column - 1);
      to[3] = L::Load(middle + column + 1);
    }
  };

  PULLBACK_KERNEL StepRows(const KernelArgs& args, int member, int task)
      : args_(args),
        member_(member),
        copy_(L::Machine::kOnHost ? task : 0),
        torus_(cells::ParametersOf<Torus>(args)) {}

  PULLBACK_KERNEL const Torus& torus() const { return torus_; }
  PULLBACK_KERNEL T* value(int port) const { return args_.values[port].Of<T>(member_); }
  PULLBACK_KERNEL T* derivative(int port) const { return args_.derivatives[port].Of<T>(member_); }

  // A row of one of a port's fields of one number, wherever on the torus `row` is.
  PULLBACK_KERNEL T* Row(int port, int field, int row) const {
    while (row < 0) row += torus_.rows;
    while (row >= torus_.rows) row -= torus_.rows;
    return value(port) + field * torus_.cells() + torus_.Cell(row);
  }

  PULLBACK_KERNEL void ForgetReach(int check) const {
    if constexpr (L::Machine::kOnHost && kMode == Mode::kVjp) {
      Reach(check, copy_)[0] = 0x1p100;
      Reach(check, copy_)[1] = -0x1p100;
    }
  }
  PULLBACK_KERNEL T* Reach(int check, int copy) const { return value(kReach) + (copy * 2 + check) * kBlock; }

  PULLBACK_KERNEL void Open(int row, Stretch columns) const {
    constexpr int C = kMode == Mode::kVjp ? 1 : 2;
    const int first = torus_.Cell(row);
    const T* const velocity = value(kMode == Mode::kVjp ? kNewVelocity : kVelocity) + 2 * first;
    const T* const of_field = derivative(kMode == Mode::kVjp ? kDensity : kVelocity);
    const T* const of_velocity = derivative(kVelocity);
    T* const sums = Sums<1>(kDensitySums);
    T* const out[] = {Row(kUnprojected, 0, row), Row(kUnprojected, 1, row)};
    Advection<L, C> advection(torus_, value(kMode == Mode::kVjp ? kDensity : kVelocity), row);
    const auto read_velocity = [&](int column, Number* u)
                                   PULLBACK_LAMBDA { LoadVelocity(velocity, column, u); };
    // What lies in the tape, and is read or written next.
    const T* const later_velocity = value(kMode == Mode::kVjp ? kVelocity : kNewVelocity) + 2 * first;
    const T* const later_density =
        kMode == Mode::kVjp ? value(kDensity) + torus_.Cell(row + 4) : value(kNewDensity) + first;
    cells::FiniteCheck<L> finite[2];
    advection.template Along<kMode == Mode::kVjp>(columns, read_velocity, [&](int column) PULLBACK_LAMBDA {
      L::Prefetch(later_velocity + 2 * column);
      L::Prefetch(later_density + column);
      Number result[2];
      if constexpr (kMode == Mode::kValue) {
        advection.Value(result);
      } else if constexpr (kMode == Mode::kJvp) {
        advection.Jvp(of_field, L::LoadPairs(of_velocity + 2 * (first + column)).at, result);
      } else {
        Number adjoint = L::Load(of_field + first + column);
        advection.Vjp(&adjoint, sums, result);
        auto direct = L::LoadPairs(of_velocity + 2 * (first + column));
        result[0] = result[0] + direct.at[0];
        result[1] = result[1] + direct.at[1];
        finite[kDensityCheck].Add(advection.Live(adjoint));
        finite[kVelocityCheck].Add(advection.Live(direct.at[0] + direct.at[1]));
      }
      L::Store(out[0] + column, result[0]);
      L::Store(out[1] + column, result[1]);
    });
    WrapColumns<1>(torus_, out[1], columns);
    if constexpr (kMode == Mode::kVjp) {
      advection.AddReach(Reach(kDensityCheck, copy_));
      for (int check = 0; check < 2; ++check) finite[check].Report(args_, member_, check);
    }
  }

  // From no pressure, the first sweep gives the source itself.
  PULLBACK_KERNEL void FirstSweep(int row, Stretch columns, T* source) const {
    const Around around{Row(kUnprojected, 0, row - 1), Row(kUnprojected, 1, row),
                        Row(kUnprojected, 0, row + 1)};
    for (int column = columns.begin; column < columns.end; column += L::kLanes) {
      Number in[4];
      Number out;
      around.Load(column, in);
      Source<0>::Value<L>(in, &out);
      L::Store(source + column, out);
    }
    WrapColumns<1>(torus_, source, columns);
  }

  PULLBACK_KERNEL void Sweep(Stretch columns, const Around& around, const T* source, T* pressure) const {
    for (int column = columns.begin; column < columns.end; column += L::kLanes) {
      Number in[5];
      Number out;
      around.Load(column, in);
      in[4] = L::Load(source + column);
      Relax<0>::Value<L>(in, &out);
      L::Store(pressure + column, out);
    }
    WrapColumns<1>(torus_, pressure, columns);
  }

  PULLBACK_KERNEL void Close(int row, Stretch columns, const Around& pressure) const {
    constexpr int C = kMode == Mode::kVjp ? 2 : 1;
    const int first = torus_.Cell(row);
    const T* const unprojected[] = {Row(kUnprojected, 0, row), Row(kUnprojected, 1, row)};
    T* const new_velocity = kMode == Mode::kValue ? value(kNewVelocity) : derivative(kNewVelocity);
    T* const new_density = kMode == Mode::kValue ? value(kNewDensity) : derivative(kNewDensity);
    const T* const velocity = value(kMode == Mode::kVjp ? kVelocity : kNewVelocity) + 2 * first;
    const T* const of_density = derivative(kDensity);
    T* const sums = Sums<2>(kVelocitySums);
    Advection<L, C> advection(torus_, value(kMode == Mode::kVjp ? kVelocity : kDensity), row);
    cells::FiniteCheck<L> finite[2];
    const auto project = [&](int column, Number* projected) PULLBACK_LAMBDA {
      Number in[6];
      pressure.Load(column, in);
      in[4] = L::Load(unprojected[0] + column);
      in[5] = L::Load(unprojected[1] + column);
      Project<0>::Value<L>(in, projected);
      if constexpr (kMode != Mode::kVjp) {
        L::StorePairs(new_velocity + 2 * (first + column), projected[0], projected[1]);
        finite[kVelocityCheck].Add(advection.Live(projected[0] + projected[1]));
      }
    };
    const auto read_velocity = [&](int column, Number* u) PULLBACK_LAMBDA {
      if constexpr (kMode == Mode::kValue) return project(column, u);
      LoadVelocity(velocity, column, u);
    };
    advection.template Along<kMode == Mode::kVjp>(columns, read_velocity, [&](int column) PULLBACK_LAMBDA {
      Number projected[2];
      if constexpr (kMode != Mode::kValue) project(column, projected);
      if constexpr (kMode == Mode::kVjp) {
        advection.Vjp(projected, sums, projected);
        L::StorePairs(new_velocity + 2 * (first + column), projected[0], projected[1]);
      } else {
        Number density;
        if constexpr (kMode == Mode::kValue) advection.Value(&density);
        if constexpr (kMode == Mode::kJvp) advection.Jvp(of_density, projected, &density);
        L::Store(new_density + first + column, density);
        finite[kDensityCheck].Add(density);
      }
    });
    if constexpr (kMode == Mode::kVjp) {
      advection.AddReach(Reach(kVelocityCheck, copy_));
    } else {
      WrapField<1>(torus_, new_density, row, columns);
      WrapField<2>(torus_, new_velocity, row, columns);
      for (int check = 0; check < 2; ++check) finite[check].Report(args_, member_, check);
    }
  }

 private:
  static PULLBACK_KERNEL void LoadVelocity(const T* row, int column, Number* u) {
    auto pairs = L::LoadPairs(row + 2 * column);
    u[0] = pairs.at[0];
    u[1] = pairs.at[1];
  }

  template <int C>
  PULLBACK_KERNEL T* Sums(int port) const {
    return kMode == Mode::kVjp ? value(port) + copy_ * torus_.copy_cells() * C : nullptr;
  }

  const KernelArgs& args_;
  const int member_;
  const int copy_;
  const Torus torus_;
};

}  // namespace pullback::smoke

#endif  // PULLBACK_CORE_SIMULATORS_SMOKE_STEP_H_
