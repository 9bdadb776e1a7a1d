// A height field, h′ = 2h − h_old + (c dt)² ∇²h + c α dt ∇²(h − h_old), and the view through it. Lengths are
// in cells: `courant` is c dt/dx and `drag` is α/dx. Sums are fused by hand, so that every kernel rounds
// alike.

#include "core/autodiff/functions.h"

#include "core/simulators/interpolation.h"

namespace pullback::autodiff {
namespace {

Vec<1> Laplacian(Sym centre, Vec<4> around) {
  return {(around[0] + around[1]) + ((around[2] + around[3]) - 4 * centre)};
}

// Returns h′, and what h will take from the step after it, h + c α dt ∇²h. `carried` is the same of h_old.
Vec<2> Advance(Sym height, Sym carried, Sym laplacian, Sym courant, Sym drag) {
  const Sym viscous = courant * drag;
  return {Fma(laplacian, Fma(courant, courant, viscous), 2 * height - carried),
          Fma(laplacian, viscous, height)};
}

Vec<1> Step(Sym height, Sym laplacian, Sym previous, Sym previous_laplacian, Sym courant, Sym drag) {
  const Sym carried = Advance(previous, 0, previous_laplacian, courant, drag)[1];
  return {Advance(height, carried, laplacian, courant, drag)[0]};
}

// The Laplacian is its own transpose, so a step back takes that of this: h's share in the two steps after it.
Vec<1> Share(Sym adjoint, Sym later_adjoint, Sym courant, Sym minus_drag) {
  return {Fma(adjoint, courant * (courant - minus_drag), courant * minus_drag * later_adjoint)};
}

// Where a cell sees the bottom. `around` is the heights before and after it on each axis.
Vec<2> Refract(Vec<4> around, Sym refraction, Vec<2> cell, Vec<2> last) {
  return Vec<2>::Of([&](int axis) {
    const Sym seen = cell[axis] - refraction * (around[2 * axis + 1] - around[2 * axis]);
    return Select(seen < 0, 0, Select(seen >= last[axis], last[axis], seen));
  });
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  return {Function("Laplacian", 0, Laplacian).ValueOnly(),
          Function("Advance", 0, Advance).ValueOnly(),
          Function("Step", 0, Step),
          Function("Share", 0, Share).ValueOnly(),
          Function("Refract", 0, Refract),
          Function("Colour", 0, Interpolate<2, 3>).Inlined()};
}

}  // namespace pullback::autodiff
