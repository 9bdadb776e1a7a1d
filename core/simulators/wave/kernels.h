#ifndef PULLBACK_CORE_SIMULATORS_WAVE_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_WAVE_KERNELS_H_

#include "core/simulators/wave/fused_steps.h"
#include "core/simulators/wave/rows.h"
#include "core/simulators/wave/view.h"

namespace pullback::wave {

struct FusedSteps {
  static constexpr char kName[] = "wave.FusedSteps";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    if constexpr (L::Machine::kOnHost && kMode != Mode::kJvp)
      FusedStepsTask<L, kMode>(args, member, task).Run();
  }
};

// A batch of cells, for the kernels that take one step.
template <class L>
struct Cells {
  using T = typename L::Real;
  using Number = typename L::Number;

  PULLBACK_KERNEL T* At(const Span& field) const {
    return field.Of<T>(member) + int64_t{row} * pool.stride() + batch * L::kLanes;
  }

  // The value, and then the Laplacian.
  PULLBACK_KERNEL void Read(const Span& field, Number* to) const {
    const ThreeRows<T> rows = RowsAround(pool, field.Of<T>(member), args.values[kZeros].Of<T>(member), row);
    ForLaplacians<L>(pool, rows, {batch, batch + 1},
                     [to](int64_t /*at*/, Number value, Number laplacian) PULLBACK_LAMBDA {
                       to[0] = value;
                       to[1] = laplacian;
                     });
  }

  // The arguments of Step, or their tangents.
  PULLBACK_KERNEL void ReadAll(const Span* ports, Number* to) const {
    Read(ports[kHeight], to);
    Read(ports[kPrevious], to + 2);
    to[4] = L::Load(At(ports[kCourant]));
    to[5] = Number(*ports[kDrag].Of<T>(member));
  }

  PULLBACK_KERNEL void Write(const Span* ports, Number height, Number previous,
                             cells::FiniteCheck<L>& finite) const {
    L::Store(At(ports[kNewHeight]), height);
    L::Store(At(ports[kNewPrevious]), previous);
    finite.Add(height);
  }

  const KernelArgs& args;
  int member;
  Pool pool;
  int row;
  int batch;
};

template <class L, class Visit>
PULLBACK_KERNEL void ForCells(const KernelArgs& args, int member, int task, const Visit& visit) {
  const auto pool = cells::ParametersOf<Pool>(args);
  cells::ForStrips<L>(args, task, pool.rows, pool.batches,
                      [&](int row, cells::Stretch batches) PULLBACK_LAMBDA {
                        for (int batch = batches.begin; batch < batches.end; ++batch)
                          visit(Cells<L>{args, member, pool, row, batch});
                      });
}

// One step, or its JVP. Its VJP is only that by the speed and the damping, which are summed for each cell.
struct Single {
  static constexpr char kName[] = "wave.Single";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    using Number = typename L::Number;
    cells::FiniteCheck<L> finite;
    ForCells<L>(args, member, task, [&](const Cells<L>& cells) PULLBACK_LAMBDA {
      Number in[6];
      Number derivatives[6];
      Number height;
      cells.ReadAll(args.values, in);
      if constexpr (kMode == Mode::kValue) {
        Step<0>::Value<L>(in, &height);
        cells.Write(args.values, height, in[0], finite);
      } else if constexpr (kMode == Mode::kJvp) {
        cells.ReadAll(args.derivatives, derivatives);
        Step<0>::Jvp<L>(in, derivatives, &height);
        cells.Write(args.derivatives, height, derivatives[0], finite);
      } else {
        height = L::Load(cells.At(args.derivatives[kHeight]));
        Step<0>::Vjp<L>(in, &height, derivatives);
        for (int n = 0; n < 2; ++n) {
          if (args.derivatives[kCourant + n].data == nullptr) continue;
          auto* const sum = cells.At(args.derivatives[kCourant + n]);
          L::Store(sum, L::Load(sum) + derivatives[4 + n]);
        }
      }
    });
    finite.Report(args, member, 0);
  }
};

// A step back is these two, where steps are not fused. The shares pass through the scratch field.
struct Shares {
  static constexpr char kName[] = "wave.Shares";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    if constexpr (kMode == Mode::kVjp) {
      ForCells<L>(args, member, task, [&](const Cells<L>& cells) PULLBACK_LAMBDA {
        L::Store(cells.At(args.derivatives[kScratch]),
                 MediumAt<L>(args, member, cells.pool, cells.row)
                     .Share(cells.batch * L::kLanes, L::Load(cells.At(args.derivatives[kHeight])),
                            L::Load(cells.At(args.derivatives[kPrevious]))));
      });
    }
  }
};

struct SingleBack {
  static constexpr char kName[] = "wave.SingleBack";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    if constexpr (kMode == Mode::kVjp) {
      cells::FiniteCheck<L> finite;
      ForCells<L>(args, member, task, [&](const Cells<L>& cells) PULLBACK_LAMBDA {
        typename L::Number shares[2];
        cells.Read(args.derivatives[kScratch], shares);
        const auto adjoint = L::Load(cells.At(args.derivatives[kHeight]));
        const auto later = L::Load(cells.At(args.derivatives[kPrevious]));
        cells.Write(args.derivatives, Medium<L>::StepBack(adjoint, later, shares[1]), adjoint, finite);
      });
      finite.Report(args, member, 0);
    }
  }
};

struct View {
  static constexpr char kName[] = "wave.View";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    const auto pool = cells::ParametersOf<Pool>(args);
    cells::ForStrips<L>(args, task, pool.rows, pool.columns,
                        [&](int row, cells::Stretch columns) PULLBACK_LAMBDA {
                          for (int column = columns.begin; column < columns.end; ++column)
                            ViewCell<typename L::Scalar, kMode>(args, member, pool, row, column);
                        });
  }
};

using Kernels = KernelList<FusedSteps, Single, Shares, SingleBack, View>;

}  // namespace pullback::wave

#endif  // PULLBACK_CORE_SIMULATORS_WAVE_KERNELS_H_
