#ifndef PULLBACK_CORE_SIMULATORS_WAVE_FUSED_STEPS_H_
#define PULLBACK_CORE_SIMULATORS_WAVE_FUSED_STEPS_H_

#include "core/simulators/wave/rows.h"

namespace pullback::wave {

// Several steps in one pass over the memory, forwards or back, on the CPU. Level 0 prepares from the two
// fields that it is given, and each later level is a step.
template <class L, Mode kMode>
class FusedStepsTask {
 public:
  using T = typename L::Real;
  using Number = typename L::Number;

  PULLBACK_KERNEL FusedStepsTask(const KernelArgs& args, int member, int chunk)
      : args_(args),
        member_(member),
        pool_(cells::ParametersOf<Pool>(args)),
        own_(cells::RowsOfChunk(args, chunk, pool_.rows)),
        windows_(pool_, args.chunks),
        first_row_(own_.begin > kMostFusedSteps ? own_.begin - kMostFusedSteps : 0),
        scratch_(args.values[kScratch].Of<T>(member) + chunk * windows_.numbers()),
        zeros_(args.values[kZeros].Of<T>(member)) {}

  PULLBACK_KERNEL void Run() {
    for (int first = 0; first <= pool_.steps; first += kPassLevels) {
      const int levels = pool_.steps + 1 - first < kPassLevels ? pool_.steps + 1 - first : kPassLevels;
      const int later = pool_.steps + 1 - first - levels;
      cells::ForWavefront({own_.begin - later, own_.end + later}, levels,
                          [&](int level, int row) PULLBACK_LAMBDA {
                            if (row < 0 || row >= pool_.rows) return;
                            if constexpr (kMode == Mode::kValue) {
                              Forward(first + level, row);
                            } else {
                              Back(first + level, row);
                            }
                          });
    }
    finite_.Report(args_, member_, 0);
  }

 private:
  // The rows that this many levels work on fit the fastest cache.
  static constexpr int kPassLevels = 6;
  // Even and odd levels alternate between two planes.
  enum Plane { kFields = 0, kOthers = 2 };

  PULLBACK_KERNEL T* Window(int plane, int row) const {
    return scratch_ + (int64_t{row - first_row_} * Windows::kPlanes + plane) * windows_.pitch;
  }

  PULLBACK_KERNEL T* Given(int port, int row) const {
    const Span& span = kMode == Mode::kValue ? args_.values[port] : args_.derivatives[port];
    return span.Of<T>(member_) + int64_t{row} * pool_.stride();
  }

  // The height or its adjoint at a level.
  PULLBACK_KERNEL T* Field(int level, int row) const {
    if (level <= 0) return Given(level == 0 ? kHeight : kPrevious, row);
    return Window(kFields + level % 2, row);
  }

  template <class Row>
  PULLBACK_KERNEL ThreeRows<T> Around(int row, const Row& at) const {
    return {row > 0 ? at(row - 1) : zeros_, at(row), row + 1 < pool_.rows ? at(row + 1) : zeros_};
  }

  template <class Visit>
  PULLBACK_KERNEL void Sweep(const ThreeRows<T>& rows, const Visit& visit) const {
    ForLaplacians<L>(pool_, rows, {0, pool_.batches}, visit);
  }

  // The last level's rows are the results.
  template <class Next>
  PULLBACK_KERNEL void Finish(int row, const ThreeRows<T>& rows, const Next& next) {
    const T* const field = Field(pool_.steps - 1, row);
    T* const height = Given(kNewHeight, row);
    T* const previous = Given(kNewPrevious, row);
    cells::FiniteCheck<L> finite = finite_;
    Sweep(rows, [&](int64_t at, Number value, Number laplacian) PULLBACK_LAMBDA {
      Number result = next(at, value, laplacian);
      L::Store(previous + at, L::Load(field + at));
      L::Store(height + at, result);
      finite.Add(result);
    });
    finite_ = finite;
  }

  PULLBACK_KERNEL void Forward(int level, int row) {
    Medium<L> medium = MediumAt<L>(args_, member_, pool_, row);
    const ThreeRows<T> rows = Around(row, [&](int r) PULLBACK_LAMBDA { return Field(level - 1, r); });
    T* const carried = Window(kOthers, row);
    const auto advance = [=](int64_t at, Number height, Number laplacian) PULLBACK_LAMBDA {
      return medium.Advance(at, height, L::Load(carried + at), laplacian);
    };
    if (level == 0) {
      Sweep(rows, [=](int64_t at, Number height, Number laplacian)
                      PULLBACK_LAMBDA { L::Store(carried + at, advance(at, height, laplacian).carried); });
    } else if (level < pool_.steps) {
      T* const next = Field(level, row);
      Sweep(rows, [=](int64_t at, Number height, Number laplacian) PULLBACK_LAMBDA {
        auto advanced = advance(at, height, laplacian);
        L::Store(next + at, advanced.height);
        L::Store(carried + at, advanced.carried);
      });
    } else {
      Finish(row, rows, [=](int64_t at, Number height, Number laplacian) PULLBACK_LAMBDA {
        return advance(at, height, laplacian).height;
      });
    }
  }

  PULLBACK_KERNEL void Back(int level, int row) {
    Medium<L> medium = MediumAt<L>(args_, member_, pool_, row);
    T* const shares = Window(kOthers + level % 2, row);
    const T* const adjoint = Field(level - 1, row);
    if (level == 0) {
      const T* const earlier = Field(0, row);
      const int64_t end = pool_.stride();
      for (int64_t at = 0; at < end; at += L::kLanes)
        L::Store(shares + at, medium.Share(at, L::Load(earlier + at), L::Load(adjoint + at)));
      return;
    }
    const T* const later = Field(level - 2, row);
    const ThreeRows<T> rows =
        Around(row, [&](int r) PULLBACK_LAMBDA { return Window(kOthers + (level - 1) % 2, r); });
    const auto step_back = [=](int64_t at, Number /*share*/, Number laplacian) PULLBACK_LAMBDA {
      return Medium<L>::StepBack(L::Load(adjoint + at), L::Load(later + at), laplacian);
    };
    if (level == pool_.steps) return Finish(row, rows, step_back);
    T* const next = Field(level, row);
    Sweep(rows, [=](int64_t at, Number share, Number laplacian) PULLBACK_LAMBDA {
      Number earlier = step_back(at, share, laplacian);
      Number earlier_share = medium.Share(at, earlier, L::Load(adjoint + at));
      L::Store(next + at, earlier);
      L::Store(shares + at, earlier_share);
    });
  }

  const KernelArgs& args_;
  const int member_;
  const Pool pool_;
  const cells::Stretch own_;
  const Windows windows_;
  const int first_row_;
  T* const scratch_;
  const T* const zeros_;
  cells::FiniteCheck<L> finite_;
};

}  // namespace pullback::wave

#endif  // PULLBACK_CORE_SIMULATORS_WAVE_FUSED_STEPS_H_
