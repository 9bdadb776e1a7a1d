// A periodic fluid: semi-Lagrangian advection, and a projection by Jacobi sweeps. Lengths are in cells.

#include "core/autodiff/functions.h"

#include "core/simulators/interpolation.h"

namespace pullback::autodiff {
namespace {

// Where what reaches `cell` comes from: a cell, and then the position within it.
Vec<4> Depart(Vec<2> velocity, Vec<2> cell, Sym dt) {
  // Fused by hand, so that every kernel picks the same cell.
  const auto point = Vec<2>::Of([&](int axis) { return cell[axis] - Fma(dt, velocity[axis], 0); });
  const auto whole = Vec<2>::Of([&](int axis) { return Floor(point[axis]); });
  return Join(whole, point - whole);
}

Vec<1> Wrap(Sym whole, Sym period, Sym reciprocal) {
  return {whole - period * Floor((whole + 0.5) * reciprocal)};
}

// `around` is what lies before and after a cell on axis 0, and then on axis 1. The projection, u − G M Gᵀ u
// for the gradient G and a symmetric M, is its own transpose, so these three serve the derivatives too.
Vec<1> Source(Vec<4> around) { return {-0.125 * ((around[1] - around[0]) + (around[3] - around[2]))}; }

Vec<1> Relax(Vec<4> around, Sym source) {
  return {Fma(0.25, (around[0] + around[1]) + (around[2] + around[3]), source)};
}

Vec<2> Project(Vec<4> around, Vec<2> velocity) {
  return Vec<2>::Of(
      [&](int axis) { return Fma(-0.5, around[2 * axis + 1] - around[2 * axis], velocity[axis]); });
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  return {Function("Depart", 0, Depart),
          Function("Wrap", 0, Wrap).ValueOnly(),
          Function("Sample", 1, Interpolate<2, 1>).Inlined(),
          Function("Sample", 2, Interpolate<2, 2>).Inlined(),
          Function("Source", 0, Source).ValueOnly(),
          Function("Relax", 0, Relax).ValueOnly(),
          Function("Project", 0, Project).ValueOnly()};
}

}  // namespace pullback::autodiff
