#ifndef PULLBACK_CORE_SIMULATORS_FRICTION_H_
#define PULLBACK_CORE_SIMULATORS_FRICTION_H_

#include "core/autodiff/linalg.h"

namespace pullback::autodiff {

// Coulomb friction on a tangential velocity: t · max(0, 1 − loss / |t|). With no loss it is the identity,
// also at t = 0, where the derivative must still pass through.
template <int N>
Vec<N> Slow(const Vec<N>& t, Sym loss) {
  const Sym speed = Norm(t);
  return Select(speed > loss, 1 - loss / speed, Select(loss > 0, 0, 1)) * t;
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_FRICTION_H_
