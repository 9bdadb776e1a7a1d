#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_NETWORK_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_NETWORK_H_

// What the explicit and the implicit step share.

#include "core/bulk/pass.h"
#include "core/simulators/springs/layout.h"
#include "springs/functions.h"

namespace pullback::springs {

template <class Group>
PULLBACK_KERNEL const Settings& SettingsOf(const Group& group) {
  return group.template settings<Settings>();
}

template <class Group>
PULLBACK_KERNEL bulk::Links<2> EdgesOf(const Group& group) {
  return {group.Table(kEdges), group.Table(kEdgeRuns)};
}

// These two are arguments of the traced functions.
template <class Group>
PULLBACK_KERNEL auto SpringOf(const Group& g) {
  return bulk::Join(g.Get(kRestLength), g.Get(kStiffness), g.Get(kGain), g.Get(bulk::kControl));
}

template <class Group>
PULLBACK_KERNEL auto GroundOf(const Group& g) {
  return bulk::Join(bulk::Choice(SettingsOf(g).ground), g.Get(kGroundHeight), g.Get(kGroundStiffness));
}

template <int D>
struct Network {
  template <class Pass>
  static PULLBACK_KERNEL void Prepare(const Pass& p) {
    p.Map(Mobility<0>{}, p.template Get<2>(kMobility), p.Get(kMass), p.Get(kPinned), p.Get(kDamping),
          p.scene().dt);
  }

  template <class Pass, class State>
  static PULLBACK_KERNEL void Observe(const Pass& p, const State& state) {
    const auto span = p.template Get<D>(kSpan);
    p.InOrder([&] { p.Spread(EdgesOf(p), state.template Part<D>(0), span); },
              [&] {
                p.Map(SpringEnergy<D>{}, p.Get(kSpringEnergy), span, p.Get(kRestLength), p.Get(kStiffness),
                      bulk::Choice(SettingsOf(p).potential));
              },
              [&] {
                p.Map(NodeEnergy<D>{}, p.Get(kNodeEnergy), state.template Part<2 * D>(0), p.Get(kMass),
                      p.template Get<D>(kGravity), GroundOf(p));
              });
  }
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_NETWORK_H_
