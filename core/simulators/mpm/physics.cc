// MLS-MPM with quadratic B-splines in the unit box; docs/mpm.md states the equations. These functions run
// at build time, and the generator derives each kernel's value, JVP and VJP code from their traces.

#include <vector>

#include "core/autodiff/polar.h"
#include "core/autodiff/tracer.h"
#include "core/simulators/friction.h"
#include "core/simulators/mpm/material.h"

namespace pullback::autodiff {
namespace {

constexpr int kWallCells = 3;

// Places the stencil of 3^D nodes, and returns the particle's position in cells from the middle one.
template <int D>
Vec<D> PlaceStencil(Tracer& k, const Vec<D>& x) {
  const Sym n = k.Constant("grid");
  const Vec<D> shifted = Vec<D>::Of([&](int axis) { return Fma(n, x[axis], -0.5); });
  const Vec<D> lowest = Vec<D>::Of([&](int axis) { return Floor(shifted[axis]); });
  const Vec<D> above = shifted - lowest;
  k.Anchor(lowest, Mat<D, kStencilWidth>::Of([&](int i) {
             const Sym t = above[i / kStencilWidth];
             const Vec<kStencilWidth> spline{0.5 * ((1 - t) * (1 - t)), 0.75 - (t - 0.5) * (t - 0.5),
                                             0.5 * (t * t)};
             return spline[i % kStencilWidth];
           }));
  return Vec<D>::Of([&](int axis) { return above[axis] - 0.5; });
}

// Whether a stencil at `x` reaches past the grid. False for NaN, which has an error of its own.
template <int D>
Condition IsOutside(Tracer& k, const Vec<D>& x) {
  const Sym n = k.Constant("grid");
  Condition outside;
  for (int axis = 0; axis < D; ++axis) {
    const Sym shifted = Fma(n, x[axis], -0.5);
    outside = outside || shifted < 0 || shifted >= n - 1;
  }
  return outside;
}

Sym Root(Sym value, int degree) { return degree == 2 ? Sqrt(value) : Exp((1.0 / degree) * Log(value)); }

// Advances F, and returns the Kirchhoff stress.
template <int D>
Mat<D> Deform(Tracer& k, const Mat<D>& C) {
  const Mat<D> I = Mat<D>::Identity();
  const Sym material = k.Field("material");
  const Condition liquid = Skippable(Equal(material, mpm::kLiquid));
  // The CPU has a plain version for one solid. In space it is the one that needs no rotation, which costs far
  // more than the general version's jumps.
  const Condition neo_hookean = D == 2 ? Skippable(Equal(material, mpm::kNeoHookean))
                                       : !Skippable(Equal(material, mpm::kFixedCorotated));

  const Mat<D> strained = (I + k.Constant("dt") * C) * k.State<Mat<D>>("F");
  const Sym J = Determinant(strained);
  k.Require(J > 0 || !(liquid || neo_hookean),
            "has turned inside out (det F <= 0); check F, or try a smaller dt");
  const Mat<D> F = Select(liquid, Root(J, D) * I, strained);
  k.SetState("F", F);

  const Sym mu = k.Field("lame_mu");
  const Sym lambda = k.Field("lame_lambda");
  const Mat<D> pressure = lambda * (J - 1) * I;
  const Mat<D> corotated = 2 * mu * ((F - PolarRotation(F)) * Transpose(F)) + J * pressure;
  const Mat<D> hookean = mu * (F * Transpose(F)) + (lambda * Log(J) - mu) * I;
  const Mat<D> passive = Select(liquid, pressure, Select(neo_hookean, hookean, corotated));

  const Vec<D> fibre = F * k.Field<Vec<D>>("muscle_direction");
  const Mat<D> muscle = k.Field("activation") * k.Shared("muscle_strength") * Outer(fibre, fibre);
  const Condition actuated = k.Field("actuator") >= 0;
  return passive + Select(D == 2 ? Skippable(actuated) : actuated, muscle, Mat<D>{});
}

template <int D>
void ParticleToGrid(Tracer& k) {
  const Vec<D> x = k.State<Vec<D>>("x");
  k.Require(!IsOutside(k, x), "is outside the grid: x must be half a cell inside the unit box");
  const Vec<D> particle = PlaceStencil(k, x);
  const Sym n = k.Constant("grid");
  const Sym mass = k.Field("mass");
  const Mat<D> C = k.State<Mat<D>>("C");
  const Mat<D> stress = Deform(k, C);

  const Mat<D> per_cell = mass * k.Constant("dx") * C - 4 * n * k.Constant("dt") * k.Field("volume") * stress;
  const Vec<D> at_middle = mass * k.State<Vec<D>>("v") - per_cell * particle;
  const auto slope = Mat<D + 1, D>::Of([&](int i) { return i < D * D ? per_cell[i] : Sym(0); });
  k.Scatter("momentum", Join(at_middle, Vec<1>{mass}), slope);
}

template <int D>
void UpdateGrid(Tracer& k) {
  const Vec<D + 1> momentum = k.Node<Vec<D + 1>>("momentum");
  const Sym mass = momentum[D];
  Vec<D> u = (1 / mass) * Head<D>(momentum) + k.Constant("dt") * k.Shared<Vec<D>>("gravity");

  const Vec<D> index = k.NodeIndex<D>();
  const Sym friction = k.Shared("friction");
  const Condition sticky = k.Constant("sticky") > 0;
  for (int axis = 0; axis < D; ++axis) {
    const Condition at_low_wall = index[axis] < kWallCells && u[axis] < 0;
    const Condition at_high_wall = index[axis] > k.Constant("grid") - kWallCells && u[axis] > 0;
    const auto tangential = Vec<D - 1>::Of([&](int i) { return u[i < axis ? i : i + 1]; });
    const auto slowed = Slow(tangential, friction * Abs(u[axis]));
    const auto sliding = Vec<D>::Of([&](int i) { return i == axis ? Sym(0) : slowed[i < axis ? i : i - 1]; });
    u = Select(Skippable(at_low_wall || at_high_wall), Select(sticky, Vec<D>{}, sliding), u);
  }
  k.SetNode("velocity", Select(mass <= k.Shared("empty_mass"), Vec<D>{}, u));
}

template <int D>
void GridToParticle(Tracer& k) {
  const Vec<D> x = k.State<Vec<D>>("x");
  const Vec<D> particle = PlaceStencil(k, x);
  const auto [v, about_middle] = k.Gather<D, D>("velocity");
  k.SetState("v", v);
  k.SetState("C", 4 * k.Constant("grid") * (about_middle - Outer(v, particle)));
  const Vec<D> moved = x + k.Constant("dt") * v;
  k.Require(!IsOutside(k, moved), "has left the grid; try a smaller dt");
  k.SetState("x", moved);
}

// The sensors are the mass-weighted means of x and v: these moments, summed over particles, over the last.
template <int D>
void Moments(Tracer& k) {
  const Vec<D> x = k.State<Vec<D>>("x");
  const Vec<D> v = k.State<Vec<D>>("v");
  k.SetField("moments", k.Field("mass") * Join(Join(x, v), Vec<1>{1}));
}

template <int D>
void Sensors(Tracer& k) {
  const auto total = k.Field<Vec<2 * D + 1>>("total_moments");
  k.SetField("sensors", (1 / total[2 * D]) * Head<2 * D>(total));
}

}  // namespace

std::vector<TracedKernel> TracedKernels() {
  return {
      {"particle_to_grid_2d", ParticleToGrid<2>},
      {"update_grid_2d", UpdateGrid<2>},
      {"grid_to_particle_2d", GridToParticle<2>},
      {"moments_2d", Moments<2>},
      {"sensors_2d", Sensors<2>},
      {"particle_to_grid_3d", ParticleToGrid<3>},
      {"update_grid_3d", UpdateGrid<3>},
      {"grid_to_particle_3d", GridToParticle<3>},
      {"moments_3d", Moments<3>},
      {"sensors_3d", Sensors<3>},
  };
}

}  // namespace pullback::autodiff
