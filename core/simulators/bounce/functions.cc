// The physics of a particle over terrain; docs/bounce.md states the equations. These functions run at build
// time, and the generator derives each one's value, JVP and VJP code from its trace.

#include "core/autodiff/functions.h"

#include "core/simulators/friction.h"

namespace pullback::autodiff {
namespace {

// The bumps' height at a point, then its slope, and then its second derivatives.
template <int D>
using Relief = Vec<D + (D - 1) * (D - 1)>;

// Axis 1 is up.
template <int D>
Vec<D - 1> Horizontal(const Vec<D>& a) {
  return Vec<D - 1>::Of([&](int i) { return a[2 * i]; });
}

// The gradient of the gap: a normal whose upward part is 1.
template <int D>
Vec<D> Upwards(const Relief<D>& relief) {
  return Vec<D>::Of([&](int axis) { return axis == 1 ? 1 : -relief[1 + axis / 2]; });
}

// The second derivative of the height along a straight path at velocity v.
template <int D>
Sym Bend(const Relief<D>& relief, const Vec<D>& v) {
  const Vec<D - 1> along = Horizontal(v);
  return Dot(along, Mat<D - 1>::Of([&](int i) { return relief[D + i]; }) * along);
}

template <int D>
Relief<D> Bump(const Vec<D>& x, Sym height, const Vec<D - 1>& center, Sym width) {
  const Sym per_width = 1 / width;
  const Vec<D - 1> r = per_width * (Horizontal(x) - center);
  const Sym h = height * Exp(-0.5 * Dot(r, r));
  const Mat<D - 1> second = (h * per_width * per_width) * (Outer(r, r) - Mat<D - 1>::Identity());
  return Join(Join(Vec<1>{h}, -(h * per_width) * r), Vec<(D - 1) * (D - 1)>{second.elements});
}

// Within `radius` of x, the most that a bump slopes, curves upwards, and changes its curvature.
template <int D>
Vec<3> BumpBounds(const Vec<D>& x, Sym height, const Vec<D - 1>& center, Sym width, Sym radius) {
  const auto most = [](Sym a, Sym b) { return Select(a > b, a, b); };
  const Sym per_width = 1 / width;
  const Sym r = most(0, per_width * (Norm(Horizontal(x) - center) - radius));
  // exp(−r² / 2) is at most (1 + r² / 128)^−64.
  Sym falloff = 1 / (1 + r * r * (1.0 / 128));
  for (int i = 0; i < 6; ++i) falloff = falloff * falloff;
  // Times that, r peaks at r = 1, r² − 1 at r² = 3, and |r³ − 3r| at 0.74 and then lower at 2.34.
  const Sym slope = Select(r > 1, r * falloff, 0.607);
  const Sym curve = Select(height > 0, Select(r * r > 3, (r * r - 1) * falloff, 0.447), falloff);
  const Sym twist = Select(r > 2.34, r * (r * r - 3) * falloff, 1.381);
  return (Abs(height) * per_width) * Vec<3>{slope, curve * per_width, twist * per_width * per_width};
}

// Under v′ = gravity − drag v. With u = drag t, the distance that gravity adds is t² (e^−u − 1 + u) / u², by
// its series where that cancels.
template <int D>
Vec<2 * D> Fly(const Vec<D>& x, const Vec<D>& v, const Vec<D>& gravity, Sym drag, Sym t) {
  const Sym u = drag * t;
  Sym series = 0;
  double factorial = 87178291200;
  for (int n = 14; n >= 4; factorial /= n--) series = 1 / factorial - u * series;
  series = 0.5 - u * (1.0 / 6 - u * Select(Skippable(u > 0), series, 0));
  const Condition far = Skippable(u > 0.25);
  const Sym decay = Exp(-u);
  const Sym coasting = Select(far, (1 - decay) / drag, t - u * t * series);
  const Sym falling = Select(far, (t - (1 - decay) / drag) / drag, t * t * series);
  const Sym kept = Select(far, decay, 1 - u * (1 - u * series));
  return Join(x + coasting * v + falling * gravity, kept * v + coasting * gravity);
}

// The height over the terrain, and its first two derivatives in free flight.
template <int D>
Vec<3> Gap(const Vec<D>& x, const Vec<D>& v, const Relief<D>& relief, Sym ground, const Vec<D>& gravity,
           Sym drag) {
  const Vec<D> up = Upwards<D>(relief);
  return {x[1] - ground - relief[0], Dot(up, v), Dot(up, gravity - drag * v) - Bend(relief, v)};
}

template <int D>
Vec<D> Impact(const Vec<D>& v, const Relief<D>& relief, Sym restitution, Sym tangential_loss, Sym friction) {
  return Rebound(v, Unit(Upwards<D>(relief)), restitution, tangential_loss, friction);
}

// These two put a particle that is all but on the terrain onto it.
template <int D>
Vec<D> SeatPosition(const Vec<D>& x, const Relief<D>& relief, Sym ground) {
  const Vec<D> up = Upwards<D>(relief);
  return x - ((x[1] - ground - relief[0]) / Dot(up, up)) * up;
}

template <int D>
Vec<D> SeatVelocity(const Vec<D>& v, const Relief<D>& relief, Sym friction, Sym creep) {
  const Vec<D> n = Unit(Upwards<D>(relief));
  return TakeUp(v - Dot(v, n) * n, Dot(v, n), friction, creep);
}

// On the terrain: the pull of gravity along it, the normal speed, and the acceleration that the terrain
// gives.
template <int D>
Vec<D + 2> Support(const Vec<D>& v, const Relief<D>& relief, const Vec<D>& gravity, Sym drag) {
  const Vec<D> n = Unit(Upwards<D>(relief));
  return Join(gravity - Dot(gravity, n) * n,
              Vec<2>{Dot(v, n), n[1] * Bend(relief, v) - Dot(n, gravity - drag * v)});
}

// The rates of x and v on the terrain. Friction opposes heading + pull_sign · gravity + curving · v; see
// sliding.h.
template <int D>
Vec<2 * D> Slide(const Vec<D>& v, const Relief<D>& relief, const Vec<D>& gravity, Sym drag, Sym friction,
                 const Vec<D>& heading, Sym pull_sign, Sym curving) {
  const Vec<D> n = Unit(Upwards<D>(relief));
  const Vec<D> way = heading + pull_sign * gravity + curving * v;
  const Sym support = Support(v, relief, gravity, drag)[D + 1];
  return Join(v, gravity - drag * v + support * (n - friction * Unit(way - Dot(way, n) * n)));
}

template <int D>
std::vector<TracedFunction> FunctionsIn() {
  return {Function("Bump", D, Bump<D>),
          Function("BumpBounds", D, BumpBounds<D>),
          Function("Fly", D, Fly<D>),
          Function("Gap", D, Gap<D>),
          Function("Impact", D, Impact<D>),
          Function("SeatPosition", D, SeatPosition<D>),
          Function("SeatVelocity", D, SeatVelocity<D>),
          Function("Support", D, Support<D>),
          Function("Slide", D, Slide<D>)};
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  std::vector<TracedFunction> functions = FunctionsIn<2>();
  for (const TracedFunction& function : FunctionsIn<3>()) functions.push_back(function);
  return functions;
}

}  // namespace pullback::autodiff
