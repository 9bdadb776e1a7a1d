#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_KERNELS_H_

#include "core/bulk/kernel.h"
#include "core/simulators/springs/newton.h"

namespace pullback::springs {

template <int D>
struct Explicit : Network<D> {
  template <class Pass, class States>
  static PULLBACK_KERNEL void Step(const Pass& p, const States& states) {
    const auto span = p.template Get<D>(kSpan);
    const auto pull = p.template Get<D>(kPull);
    const auto load = p.template Get<D>(kLoad);
    const Settings& settings = SettingsOf(p);
    const auto pull_by = [&](auto potential) {
      p.Map(Pull<D, decltype(potential)::value>{}, pull, span, SpringOf(p));
    };
    const auto move_on = [&](auto ground) {
      p.Map(Move<D, decltype(ground)::value>{}, states.to.template Part<2 * D>(0),
            states.from.template Part<2 * D>(0), load, p.template Get<2>(kMobility),
            p.template Get<D>(kGravity), GroundOf(p), p.Get(kFriction), p.Get(kRestitution), p.scene().dt);
    };
    p.InOrder([&] { p.Spread(EdgesOf(p), states.from.template Part<D>(0), span); },
              [&] { bulk::Switch<kHookean, kStvk>(settings.potential, pull_by); },
              [&] { p.Collect(EdgesOf(p), pull, load); },
              [&] { bulk::Switch<kNoGround, kSoft, kSticky, kCoulomb>(settings.ground, move_on); });
    if (settings.watches_ground && states.to.value != nullptr) RequireStableGround(p, states);
  }

 private:
  // A node that such a ground throws back is in it for one step alone, so no later check would see the cause.
  template <class Crew, class States>
  static PULLBACK_STAGE void RequireStableGround(const bulk::Group<Crew>& group, const States& states) {
    const auto y = states.from.Part(1);
    const auto mobility = group.template Get<2>(kMobility);
    const int lanes = group.scene().lanes;
    const double dt = group.scene().dt;
    Crew::For(lanes, [&](int lane) {
      for (int64_t node = 0; node < y.elements; ++node) {
        const int64_t at = node * lanes + lane;
        const double rate_squared = group.Get(kGroundStiffness).value[at] * mobility.Part(1).value[at];
        if (y.value[at] < group.Get(kGroundHeight).value[at] &&
            rate_squared * dt * dt > 2 * (1 + mobility.value[at]))
          return group.Report(lane, {bulk::FaultKind::kStep, 0, node, states.step, rate_squared});
      }
    });
  }
};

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

struct Explicit2d : Kernel<Explicit<2>> {
  static constexpr char kName[] = "springs.Explicit2d";
};
struct Explicit3d : Kernel<Explicit<3>> {
  static constexpr char kName[] = "springs.Explicit3d";
};
struct Implicit2d : Kernel<Implicit<2>> {
  static constexpr char kName[] = "springs.Implicit2d";
  static constexpr bool kOnlyFloat64 = true;
};
struct Implicit3d : Kernel<Implicit<3>> {
  static constexpr char kName[] = "springs.Implicit3d";
  static constexpr bool kOnlyFloat64 = true;
};

using Kernels = KernelList<Explicit2d, Explicit3d, Implicit2d, Implicit3d>;

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_KERNELS_H_
