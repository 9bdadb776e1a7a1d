// A charge among electrodes: v ← v · exp(−dt · damping) + dt Σ strength · control · r / max(|r|,
// min_distance)³, and then x ← x + dt v.

#include "core/autodiff/functions.h"

namespace pullback::autodiff {
namespace {

Vec<1> Decay(Sym damping, Sym dt) { return {Exp(-dt * damping)}; }

template <int D>
Vec<D> Push(Vec<D> charge, Vec<D> electrode, Sym strength, Sym min_distance, Sym control) {
  const Vec<D> r = charge - electrode;
  const Sym length = Norm(r);
  const Sym reach = Select(length > min_distance, length, min_distance);
  return (strength * control / (reach * reach * reach)) * r;
}

template <int D>
Vec<2 * D> Move(Vec<D> x, Vec<D> v, Vec<D> acceleration, Sym decay, Sym dt) {
  const Vec<D> next = decay * v + dt * acceleration;
  return Join(x + dt * next, next);
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  return {Function("Decay", 0, Decay), Function("Push", 2, Push<2>), Function("Push", 3, Push<3>),
          Function("Move", 2, Move<2>), Function("Move", 3, Move<3>)};
}

}  // namespace pullback::autodiff
