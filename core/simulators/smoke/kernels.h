#ifndef PULLBACK_CORE_SIMULATORS_SMOKE_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_SMOKE_KERNELS_H_

#include "core/simulators/smoke/step.h"

namespace pullback::smoke {

struct Open {
  static constexpr char kName[] = "smoke.Open";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    const StepRows<L, kMode> rows(args, member, task);
    rows.ForgetReach(kDensityCheck);
    rows.ForgetReach(kVelocityCheck);
    cells::ForStrips<L>(args, task, rows.torus().rows, rows.torus().columns,
                        [&](int row, cells::Stretch columns) PULLBACK_LAMBDA { rows.Open(row, columns); });
  }
};

// Some stages of the projection, of which the last is Close. The CPU blocks them in time, and a GPU takes
// one. The first stage is launched alone or with all of the others.
struct Stages {
  static constexpr char kName[] = "smoke.Stages";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    using T = typename L::Real;
    const StepRows<L, kMode> rows(args, member, task);
    const Torus& torus = rows.torus();
    const cells::Stretch own = cells::RowsOfChunk(args, L::Machine::kOnHost ? task : 0, torus.rows);
    const cells::Rings<T> rings(rows.value(kScratch), L::Machine::kOnHost ? task : 0, kRings, torus.stride,
                                torus.stages);
    // What passes between launches is a whole field. With no sweeps the pressure is the source, all zeros.
    const auto result = [&](int stage, int row) PULLBACK_LAMBDA {
      if (stage >= torus.first_stage && stage < torus.first_stage + torus.stages - 1)
        return rings.Row(stage == 0 ? 2 : stage % 2, row) + Torus::kMargin;
      if (stage <= 0) return rows.Row(kSource, 0, row);
      return rows.Row(stage < torus.first_stage ? kPressure : kNewPressure, 0, row);
    };
    const auto run = [&](int stage, int row, cells::Stretch columns) PULLBACK_LAMBDA {
      if (stage == 0 && torus.sweeps > 0) return rows.FirstSweep(row, columns, result(0, row));
      const typename StepRows<L, kMode>::Around before{result(stage - 1, row - 1), result(stage - 1, row),
                                                       result(stage - 1, row + 1)};
      if (stage == torus.sweeps) return rows.Close(row, columns, before);
      rows.Sweep(columns, before, result(0, row), result(stage, row));
    };
    if constexpr (L::Machine::kOnHost) {
      cells::ForWavefront(own, torus.stages, [&](int level, int row) PULLBACK_LAMBDA {
        run(torus.first_stage + level, row, {0, torus.columns});
      });
    } else {
      cells::ForStrips<L>(args, task, torus.rows, torus.columns,
                          [&](int row, cells::Stretch columns)
                              PULLBACK_LAMBDA { run(torus.first_stage, row, columns); });
    }
  }
};

// Ends a VJP's step: moves what was scattered into the adjoints, in the copies' order, and leaves zeros.
struct Collect {
  static constexpr char kName[] = "smoke.Collect";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    if constexpr (kMode == Mode::kVjp) {
      const StepRows<L, kMode> rows(args, member, task);
      cells::ForStrips<L>(args, task, rows.torus().rows, rows.torus().columns,
                          [&](int row, cells::Stretch columns) PULLBACK_LAMBDA {
                            Row<L, 1>(rows, kDensityCheck, row, columns);
                            Row<L, 2>(rows, kVelocityCheck, row, columns);
                          });
    }
  }

 private:
  // Whether a copy may hold anything for `row`. Where wrapping is not exact, it may.
  template <class T>
  static PULLBACK_KERNEL bool Reaches(const Torus& torus, const T* reach, int row) {
    if (!(reach[0] > -0x1p20 && reach[1] < 0x1p20 && reach[0] <= reach[1])) return true;
    const int lowest = static_cast<int>(reach[0]);
    return ((row - lowest) % torus.rows + torus.rows) % torus.rows <= static_cast<int>(reach[1]) - lowest + 1;
  }

  // The density's adjoint is all scattered, and the velocity's has its direct part already.
  template <class L, int C>
  static PULLBACK_KERNEL void Row(const StepRows<L, Mode::kVjp>& rows, int check, int row,
                                  cells::Stretch columns) {
    using T = typename L::Real;
    const Torus torus = rows.torus();
    T* const adjoint = rows.derivative(C == 1 ? kDensity : kVelocity) + torus.Cell(row) * C;
    const int begin = columns.begin * C;
    const int end = columns.end * C;
    for (int n = begin; C == 1 && n < end; n += L::kLanes) L::Store(adjoint + n, L::Constant(0));
    const auto take = [&](T* even) PULLBACK_LAMBDA {
      T* const odd = even + torus.odd_sums() * C;
      T ghost[C];
      for (int c = 0; c < C && begin == 0; ++c) {
        const int at = torus.columns * C + c;
        ghost[c] = L::Machine::kOnHost ? even[at] + odd[at] : even[at];
        even[at] = odd[at] = 0;
      }
      for (int n = begin; n < end; n += L::kLanes) {
        auto sum = L::Load(adjoint + n) + L::Load(even + n);
        if constexpr (L::Machine::kOnHost) sum += L::Load(odd + n);
        L::Store(adjoint + n, sum);
        L::Store(even + n, L::Constant(0));
        if constexpr (L::Machine::kOnHost) L::Store(odd + n, L::Constant(0));
      }
      for (int c = 0; c < C && begin == 0; ++c) adjoint[c] += ghost[c];
    };
    for (int copy = 0; copy < torus.copies; ++copy) {
      if (L::Machine::kOnHost && !Reaches(torus, rows.Reach(check, copy), row)) continue;
      T* const sums = rows.value(C == 1 ? kDensitySums : kVelocitySums) + copy * torus.copy_cells() * C;
      take(sums + torus.Cell(row) * C);
      if (row == 0) take(sums + torus.Cell(torus.rows) * C);
    }
  }
};

using Kernels = KernelList<Open, Stages, Collect>;

}  // namespace pullback::smoke

#endif  // PULLBACK_CORE_SIMULATORS_SMOKE_KERNELS_H_
