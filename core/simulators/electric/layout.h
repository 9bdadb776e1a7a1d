#ifndef PULLBACK_CORE_SIMULATORS_ELECTRIC_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_ELECTRIC_LAYOUT_H_

#include "core/bulk/scene.h"

namespace pullback::electric {

enum Array {
  // Of the charge.
  kDamping = bulk::kOwnArrays,
  kDecay,
  kAcceleration,  // [D]
  // Of each electrode.
  kLinks,     // To the charge.
  kPosition,  // [D]
  kStrength,
  kMinDistance,
  kCharge,  // [D]: its x.
  kPush,    // [D]
};

}  // namespace pullback::electric

#endif  // PULLBACK_CORE_SIMULATORS_ELECTRIC_LAYOUT_H_
