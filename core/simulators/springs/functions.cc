// Masses and springs; docs/springs.md has the equations. A spring's span d runs from its first node to its
// second, and its pull is its energy's gradient by d. A node's load is the gradient of all springs' energy.

#include "core/autodiff/functions.h"

#include "core/autodiff/derivatives.h"
#include "core/simulators/springs/choices.h"

namespace pullback::autodiff {
namespace {

using enum springs::Potential;
using enum springs::Integrator;
using enum springs::Ground;

// A spring's rest length, stiffness, actuation gain and control value.
struct Spring {
  explicit Spring(const Vec<4>& numbers)
      : target(numbers[0] * (1 + numbers[2] * numbers[3])), stiffness(numbers[1]) {}

  template <int D>
  Vec<D> Pull(springs::Potential potential, const Vec<D>& d) const {
    if (potential == kStvk) return (2 * stiffness * (Dot(d, d) - target * target)) * d;
    return (stiffness * (1 - Share(Norm(d)))) * d;
  }

  // Over a step from d to e. The discrete gradient's work is exactly the change of energy.
  template <int D>
  Vec<D> Pull(springs::Potential potential, springs::Integrator integrator, const Vec<D>& d,
              const Vec<D>& e) const {
    if (integrator == kBackwardEuler) return Pull(potential, e);
    if (integrator == kAvf)
      return (1.0 / 6) * (Pull(potential, d) + 4 * Pull(potential, 0.5 * (d + e)) + Pull(potential, e));
    if (potential == kStvk)
      return (0.5 * stiffness * (Dot(d, d) + Dot(e, e) - 2 * target * target)) * (d + e);
    return (stiffness * (0.5 - Share(Norm(d) + Norm(e)))) * (d + e);
  }

  // A spring of no length has no direction to push in.
  Sym Share(Sym length) const { return target * Select(length > 0, 1 / length, 0); }

  Sym target;
  Sym stiffness;
};

// How deep y is in a soft ground. `ground` is the setting, its height and its stiffness.
Sym Depth(Sym y, const Vec<3>& ground) {
  return Select(Equal(ground[0], kSoft) && y < ground[1], ground[1] - y, 0);
}

template <int D>
Vec<D> Up(Sym length) {
  return Vec<D>::Of([&](int axis) { return axis == 1 ? length : 0; });
}

// What a node keeps of its velocity in a step, and 1 / mass. Both are 0 if it is pinned.
Vec<2> Mobility(Sym mass, Sym pinned, Sym damping, Sym dt) {
  return Select(pinned > 0, Vec<2>{}, Vec<2>{Exp(-dt * damping), 1 / mass});
}

template <int D>
Vec<1> SpringEnergy(Vec<D> d, Sym rest_length, Sym stiffness, Sym potential) {
  const Sym strain =
      Select(Equal(potential, kStvk), Dot(d, d) - rest_length * rest_length, Norm(d) - rest_length);
  return {0.5 * stiffness * strain * strain};
}

template <int D>
Vec<1> NodeEnergy(Vec<D> x, Vec<D> v, Sym mass, Vec<D> gravity, Vec<3> ground) {
  const Sym depth = Depth(x[1], ground);
  return {mass * (0.5 * Dot(v, v) - Dot(gravity, x)) + 0.5 * ground[2] * depth * depth};
}

// Implicit steps, from the damped velocity w to the unknown one u.

template <int D>
Vec<D> Damp(Vec<D> v, Sym kept) {
  return kept * v;
}

// x′ − x. Spans take this apart from x, so that their rounding does not grow with the distance from the
// origin.
template <int D>
Vec<D> Shift(Vec<D> u, Vec<D> w, Sym integrator, Sym dt) {
  return dt * Select(Equal(integrator, kBackwardEuler), u, 0.5 * (w + u));
}

template <int D, springs::Potential kPotential, springs::Integrator kIntegrator>
Vec<D> StepPull(Vec<D> change, Vec<D> d, Vec<4> spring) {
  return Spring(spring).Pull(kPotential, kIntegrator, d, d + change);
}

// A soft ground's friction, as the momentum that it takes for each unit of u. Its push and the sliding speed
// are those of the step's start, so the drag is linear in u. A node that friction can hold creeps by a
// thousandth of the speed that it takes in a step.
template <int D>
Sym Drag(const Vec<D>& w, Sym y, Sym mass, const Vec<3>& ground, Sym friction, Sym dt) {
  const Sym impulse = friction * dt * ground[2] * Depth(y, ground);
  const Sym speed = Norm(w - Up<D>(w[1])) + 1e-3 * impulse / mass;
  return Select(Skippable(Depth(y, ground) > 0) && speed > 0, impulse / speed, 0);
}

// The momentum that a node lacks or has too much of.
template <int D>
Vec<D> Residual(Vec<D> u, Vec<D> w, Vec<D> x, Vec<D> load, Sym mass, Sym pinned, Vec<D> gravity,
                Vec<3> ground, Sym friction, Sym integrator, Sym dt) {
  const Sym rise = Shift(u, w, integrator, dt)[1];
  const auto depth = [&](double part) { return Depth(x[1] + part * rise, ground); };
  const Sym push = ground[2] * Select(Equal(integrator, kBackwardEuler), depth(1),
                                      (1.0 / 6) * (depth(0) + 4 * depth(0.5) + depth(1)));
  const Vec<D> rubbing = Drag(w, x[1], mass, ground, friction, dt) * (u - Up<D>(u[1]));
  return Select(pinned > 0, mass * u, mass * (u - w - dt * gravity) + dt * (load - Up<D>(push)) + rubbing);
}

template <int D>
Vec<2 * D> Finish(Vec<D> u, Vec<D> w, Vec<D> x, Sym pinned, Sym integrator, Sym dt) {
  const Vec<D> free = Select(pinned > 0, Vec<D>{}, u);
  return Join(x + Shift(free, w, integrator, dt), free);
}

// The derivative of `outputs` by an argument of the function that is being traced.
template <int D>
Mat<D> Derivative(const Vec<D>& outputs, const Vec<D>& argument) {
  Mat<D> derivative;
  for (int column = 0; column < D; ++column) {
    const std::vector<Sym> tangents = Jvp(*argument[0].graph(), {argument[column]},
                                          {outputs.elements.begin(), outputs.elements.end()}, {1});
    for (int row = 0; row < D; ++row) derivative[row * D + column] = tangents[row];
  }
  return derivative;
}

// The residual's Jacobian by u is a diagonal, plus each spring's block between its nodes.

template <int D, springs::Potential kPotential, springs::Integrator kIntegrator>
Vec<D * D> Block(Vec<D> change, Vec<D> d, Vec<4> spring, Sym dt) {
  const Sym scale = dt * Shift<1>({1}, {0}, kIntegrator, dt)[0];
  const Mat<D> block = scale * Derivative(StepPull<D, kPotential, kIntegrator>(change, d, spring), change);
  // A symmetric one takes half of the work.
  return Vec<D * D>::Of([&](int i) {
    return kIntegrator != kDiscreteGradient && i / D < i % D ? block(i % D, i / D) : block[i];
  });
}

// `inertia` adds that many times the mass.
template <int D>
Vec<D> Diagonal(Vec<D> u, Vec<D> w, Vec<D> x, Vec<D> load, Sym mass, Sym pinned, Vec<D> gravity,
                Vec<3> ground, Sym friction, Sym integrator, Sym dt, Sym inertia) {
  const Mat<D> derivative =
      Derivative(Residual(u, w, x, load, mass, pinned, gravity, ground, friction, integrator, dt), u);
  return Vec<D>::Of([&](int i) { return derivative(i, i) + inertia * mass; });
}

template <int D, springs::Potential kPotential, springs::Integrator... kIntegrators>
void AddSprings(std::vector<TracedFunction>& functions) {
  functions.insert(functions.end(),
                   {Function("StepPull", {D, kPotential, kIntegrators}, StepPull<D, kPotential, kIntegrators>)
                        .Inlined()...,
                    Function("Block", {D, kPotential, kIntegrators}, Block<D, kPotential, kIntegrators>)
                        .ValueOnly()
                        .Inlined()...});
}

template <int D>
void AddFunctions(std::vector<TracedFunction>& functions) {
  AddSprings<D, kHookean, kBackwardEuler, kAvf, kDiscreteGradient>(functions);
  AddSprings<D, kStvk, kBackwardEuler, kAvf, kDiscreteGradient>(functions);
  functions.insert(
      functions.end(),
      {Function("SpringEnergy", D, SpringEnergy<D>), Function("NodeEnergy", D, NodeEnergy<D>),
       Function("Damp", D, Damp<D>), Function("Shift", D, Shift<D>), Function("Residual", D, Residual<D>),
       Function("Finish", D, Finish<D>), Function("Diagonal", D, Diagonal<D>).ValueOnly()});
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  std::vector<TracedFunction> functions{Function("Mobility", 0, Mobility)};
  AddFunctions<2>(functions);
  AddFunctions<3>(functions);
  return functions;
}

}  // namespace pullback::autodiff
