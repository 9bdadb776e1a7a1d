#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_KERNELS_H_

#include "core/bulk/kernel.h"
#include "core/simulators/springs/newton.h"

namespace pullback::springs {

// By the implicit function theorem, the solution u has the derivative of u − J⁻¹ residual with u and J held
// fixed. So after the solve, the step is the residual's stages and one linear stage.
template <int D>
struct Implicit : Network<D> {
  template <class Crew, Mode kMode>
  static PULLBACK_KERNEL void Step(const bulk::Pass<Crew, kMode>& p, const bulk::StepStates<double>& states) {
    const auto x = states.from.Part<D>(0);
    const auto damped = p.template Get<D>(kDamped);
    const auto unknown = p.template Get<D>(kUnknown);
    const bool from_tape = states.to.value == nullptr;
    p.InOrder([&] { p.Map(Damp<D>{}, damped, states.from.Part<D>(D), p.Get(kMobility)); },
              [&] { p.Spread(EdgesOf(p), x, p.template Get<D>(kSpan)); },
              [&] {
                if constexpr (kMode == Mode::kVjp) return;
                if (from_tape)
                  return bulk::AddPair<Crew, double>(states.reached.Part(D).value, nullptr, unknown.value,
                                                     D * x.row);
                Newton<Crew, D>(p, x).Run(states.step);
              },
              [&] {
                if (kMode != Mode::kValue || from_tape) Equations<D>::Evaluate(p, x);
              },
              [&] {
                if constexpr (kMode != Mode::kValue)
                  PassThroughSolve<Crew>(p, x, kMode == Mode::kVjp, states.step);
              },
              [&] {
                p.Map(Finish<D>{}, states.to.Part<2 * D>(0), unknown, damped, x, p.Get(kPinned),
                      Equations<D>::Method(p));
              });
    if (from_tape || !SettingsOf(p).rounds_state) return;
    Crew::For(static_cast<int>(2 * D * x.row),
              [&](int i) { states.to.value[i] = static_cast<float>(states.to.value[i]); });
  }

 private:
  template <class Crew>
  static PULLBACK_STAGE void PassThroughSolve(const bulk::Group<Crew>& group, bulk::Rows<double, D> x,
                                              bool backwards, int64_t step) {
    using L = typename Crew::Wide;
    double* const given = group.Get(backwards ? kUnknown : kResidual).derivative;
    double* const found = group.Get(backwards ? kResidual : kUnknown).derivative;
    const int64_t numbers = D * x.row;
    // The solve's sums of squares must neither overflow nor vanish, whatever the derivative's size.
    const double largest = Crew::Max(static_cast<int>(numbers / L::kLanes),
                                     [&](int64_t i) { return L::Abs(L::LoadLanes(given + i * L::kLanes)); });
    const double scale = largest > 1e-300 ? largest : 1;
    bulk::ForBatches<Crew>(numbers, [&](int64_t at) {
      L::StoreLanes(given + at, L::LoadLanes(given + at) * L::Constant(-1 / scale));
    });
    Jacobian<Crew, D> jacobian(group);
    jacobian.Linearize(x, 0);
    const double size = jacobian.Size(given);
    const double share = std::fmin(std::fmax(SettingsOf(group).tolerance, 1e-14), 1e-8);
    const auto [solved, left] = jacobian.Solve(given, found, backwards, share * share * size);
    // Where a number was not finite already, the check of the state's derivative names it.
    if (!solved && size < HUGE_VAL) {
      const bulk::Fault fault{bulk::FaultKind::kStepDerivative, 0, 0, step, std::sqrt(left / size)};
      Crew::For(1, [&](int /*turn*/) { group.Report(0, fault); });
    }
    const auto factor = L::Constant(solved ? scale : NAN);
    bulk::ForBatches<Crew>(numbers, [&](int64_t at) {
      L::StoreLanes(found + at, factor * L::LoadLanes(found + at));
      L::StoreLanes(given + at, L::Constant(0));
    });
  }
};

template <class Program>
struct Kernel : bulk::Kernel<Program> {
  static constexpr int kMostCrewThreads = kLargestCrew;
};

struct Implicit2d : Kernel<Implicit<2>> {
  static constexpr char kName[] = "springs.Implicit2d";
  static constexpr bool kOnlyFloat64 = true;
};
struct Implicit3d : Kernel<Implicit<3>> {
  static constexpr char kName[] = "springs.Implicit3d";
  static constexpr bool kOnlyFloat64 = true;
};

using Kernels = KernelList<Implicit2d, Implicit3d>;

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_KERNELS_H_
