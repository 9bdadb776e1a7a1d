#ifndef PULLBACK_CORE_SIMULATORS_ELECTRIC_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_ELECTRIC_KERNELS_H_

#include "core/bulk/kernel.h"
#include "core/simulators/electric/layout.h"
#include "electric/functions.h"

namespace pullback::electric {

template <int D>
struct Program {
  template <class Pass>
  static PULLBACK_KERNEL void Prepare(const Pass& p) {
    p.Map(Decay<0>{}, p.Get(kDecay), p.Get(kDamping), p.scene().dt);
  }

  template <class Pass, class States>
  static PULLBACK_KERNEL void Step(const Pass& p, const States& states) {
    const bulk::Links<1> links{p.Table(kLinks)};
    const auto charge = p.template Get<D>(kCharge);
    const auto push = p.template Get<D>(kPush);
    const auto acceleration = p.template Get<D>(kAcceleration);
    p.InOrder([&] { p.Spread(links, states.from.template Part<D>(0), charge); },
              [&] {
                p.Map(Push<D>{}, push, charge, p.template Get<D>(kPosition), p.Get(kStrength),
                      p.Get(kMinDistance), p.Get(bulk::kControl));
              },
              [&] { p.Collect(links, push, acceleration); },
              [&] {
                p.Map(Move<D>{}, states.to.template Part<2 * D>(0), states.from.template Part<2 * D>(0),
                      acceleration, p.Get(kDecay), p.scene().dt);
              });
  }
};

struct Step2d : bulk::Kernel<Program<2>> {
  static constexpr char kName[] = "electric.Step2d";
};
struct Step3d : bulk::Kernel<Program<3>> {
  static constexpr char kName[] = "electric.Step3d";
};

using Kernels = KernelList<Step2d, Step3d>;

}  // namespace pullback::electric

#endif  // PULLBACK_CORE_SIMULATORS_ELECTRIC_KERNELS_H_
