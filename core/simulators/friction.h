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

// The velocity after an impact on a surface with unit normal n.
template <int N>
Vec<N> Rebound(const Vec<N>& v, const Vec<N>& n, Sym restitution, Sym tangential_loss, Sym friction) {
  const Sym normal = Dot(v, n);
  const Vec<N> t = (1 - tangential_loss) * (v - normal * n);
  // In a head-on impact t is rounding, which must not give the first bit of friction a direction.
  const Condition head_on = Norm(t) <= 1e-12 * Abs(normal) && friction <= 0;
  return Slow(t, Select(head_on, 0, friction) * (1 + restitution) * Abs(normal)) - (restitution * normal) * n;
}

// The velocity of a body that a surface takes up, given its tangential part and a small normal part of either
// sign. Friction takes its share of the normal impulse, so the slide goes on as the dying hops would have.
// Under `creep` the tangential part has no direction to speak of.
template <int N>
Vec<N> TakeUp(const Vec<N>& t, Sym normal, Sym friction, Sym creep) {
  const Sym speed = Norm(t);
  return Select(speed > creep + friction * Abs(normal), 1 + friction * normal / speed, 1) * t;
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_SIMULATORS_FRICTION_H_
