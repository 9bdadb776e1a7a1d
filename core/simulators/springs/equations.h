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
              [&] { p.Map(StepPull<D>{}, pull, Springs(p), bulk::Choice(SettingsOf(p).integrator)); },
              [&] { p.Collect(EdgesOf(p), pull, p.template Get<D>(kLoad)); },
              [&] { p.Map(Residual<D>{}, p.template Get<D>(kResidual), Nodes(p, x)); });
  }

  // After Evaluate. `inertia` adds that many times the masses.
  template <class Crew>
  static PULLBACK_KERNEL void Linearize(const bulk::Group<Crew>& group, const bulk::Rows<double, D> x,
                                        double inertia) {
    const bulk::Pass<Crew, Mode::kValue> p{group};
    p.Map(Block<D>{}, p.template Get<D * D>(kBlock), Springs(p), Method(p));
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
  template <class Group>
  static PULLBACK_KERNEL auto Springs(const Group& g) {
    return bulk::Join(g.template Get<D>(kChange), g.template Get<D>(kSpan), SpringOf(g));
  }
  template <class Group>
  static PULLBACK_KERNEL auto Nodes(const Group& g, const bulk::Rows<double, D> x) {
    return bulk::Join(Velocities(g), x, g.template Get<D>(kLoad), g.Get(kMass), g.Get(kPinned),
                      g.template Get<D>(kGravity), GroundOf(g), Method(g));
  }
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_EQUATIONS_H_
