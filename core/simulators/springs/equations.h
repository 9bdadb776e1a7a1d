#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_EQUATIONS_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_EQUATIONS_H_

#include "core/simulators/springs/network.h"

namespace pullback::springs {

// An implicit step's residual and its Jacobian, at the array kUnknown. They read kDamped and kSpan.
template <int D>
struct Equations {
  template <class Pass>
  static PULLBACK_STAGE void Evaluate(const Pass& p, const bulk::Rows<double, D> x) {
    const auto shift = p.template Get<D>(kShift);
    const auto pull = p.template Get<D>(kPull);
    p.InOrder([&] { p.Map(Shift<D>{}, shift, Velocities(p), Method(p)); },
              [&] { p.Spread(EdgesOf(p), shift, p.template Get<D>(kChange)); },
              [&] { MapSprings<StepPull>(p, pull); },
              [&] { p.Collect(EdgesOf(p), pull, p.template Get<D>(kLoad)); },
              [&] { p.Map(Residual<D>{}, p.template Get<D>(kResidual), Nodes(p, x)); });
  }

  // After Evaluate. `inertia` adds that many times the masses.
  template <class Crew>
  static PULLBACK_STAGE void Linearize(const bulk::Group<Crew>& group, const bulk::Rows<double, D> x,
                                       double inertia) {
    const bulk::Pass<Crew, Mode::kValue> p{group};
    MapSprings<Block>(p, p.template Get<D * D>(kBlock), p.scene().dt);
    p.Map(Diagonal<D>{}, p.template Get<D>(kDiagonal), Nodes(p, x), inertia);
  }

  template <class Group>
  static PULLBACK_KERNEL auto Method(const Group& g) {
    return bulk::Join(bulk::Choice(SettingsOf(g).integrator), g.scene().dt);
  }

 private:
  template <class Group>
  static PULLBACK_KERNEL auto Velocities(const Group& g) {
    return bulk::Join(g.template Get<D>(kUnknown).Fixed(), g.template Get<D>(kDamped));
  }
  template <template <int...> class Function, class Pass, class Out, class... Rest>
  static PULLBACK_KERNEL void MapSprings(const Pass& p, Out out, Rest... rest) {
    const auto in = bulk::Join(p.template Get<D>(kChange), p.template Get<D>(kSpan), SpringOf(p), rest...);
    bulk::Switch<kHookean, kStvk>(SettingsOf(p).potential, [&](auto potential) {
      bulk::Switch<kBackwardEuler, kAvf, kDiscreteGradient>(SettingsOf(p).integrator, [&](auto integrator) {
        p.Map(Function<D, decltype(potential)::value, decltype(integrator)::value>{}, out, in);
      });
    });
  }
  template <class Group>
  static PULLBACK_KERNEL auto Nodes(const Group& g, const bulk::Rows<double, D> x) {
    return bulk::Join(Velocities(g), x, g.template Get<D>(kLoad), g.Get(kMass), g.Get(kPinned),
                      g.template Get<D>(kGravity), GroundOf(g), g.Get(kFriction), Method(g));
  }
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_EQUATIONS_H_
