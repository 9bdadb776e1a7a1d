// The physics of spheres that do not spin; docs/balls.md states the equations. These functions run at build
// time, and the generator derives each one's value, JVP and VJP code from its trace.

#include "core/autodiff/functions.h"

#include <array>

#include "core/events/tableau.h"
#include "core/simulators/friction.h"

namespace pullback::autodiff {
namespace {

template <int D>
Vec<D> Accelerate(const Vec<D>& force, Sym mass, const Vec<D>& gravity) {
  return gravity + (1 / mass) * force;
}

// Flight for a time t has drift t, bend t² / 2 and kick t.
template <int D>
Vec<2 * D> Move(const Vec<D>& x, const Vec<D>& v, const Vec<D>& a, Sym drift, Sym bend, Sym kick) {
  return Join(x + drift * v + bend * a, v + kick * a);
}

// Up to three walls that a ball lies on. Those that are not there have zero normals.
template <int D>
class Corner {
 public:
  explicit Corner(const std::array<Vec<D>, 3>& normals) {
    for (int i = 0; i < D; ++i) {
      normals_[i] = Unit(normals[i]);
      const Vec<D> rest = Along(normals_[i]);
      const Sym length = Norm(rest);
      per_length_[i] = Select(length > 1e-6, 1 / length, 0);
      axes_[i] = per_length_[i] * rest;
    }
  }

  // The part of `a` along all of the walls.
  Vec<D> Along(Vec<D> a) const {
    for (const Vec<D>& axis : axes_) a = a - Dot(a, axis) * axis;
    return a;
  }

  // The multiples of the normals that make up the rest of it.
  Vec<3> Across(Vec<D> a) const {
    Vec<3> parts;
    for (int i = D - 1; i >= 0; --i) {
      parts[i] = Dot(a, axes_[i]) * per_length_[i];
      a = a - parts[i] * normals_[i];
    }
    return parts;
  }

  // The nearest point at which a ball touches them all.
  Vec<D> Touching(Vec<D> x, Sym radius, const std::array<Sym, 3>& offsets) const {
    for (int i = 0; i < D; ++i)
      x = x - ((Dot(normals_[i], x) - offsets[i] - radius) * per_length_[i]) * axes_[i];
    return x;
  }

 private:
  std::array<Vec<D>, D> normals_;
  std::array<Vec<D>, D> axes_;  // Orthonormal, by Gram and Schmidt.
  std::array<Sym, D> per_length_;
};

Sym Total(const Vec<3>& a) { return a[0] + a[1] + a[2]; }

// The acceleration that is left along the walls, and how hard it presses on each.
template <int D>
Vec<D + 3> Press(const Vec<D>& a, const Vec<D>& normal0, const Vec<D>& normal1, const Vec<D>& normal2) {
  const Corner<D> corner({normal0, normal1, normal2});
  return Join(corner.Along(a), -1 * corner.Across(a));
}

// Puts a ball onto its walls: x, v, the acceleration, and then the pull and the grip that make it up.
// Friction opposes heading + pull_sign · pull + curving · v; see sliding.h.
template <int D>
Vec<4 * D + 1> Seat(const Vec<D>& x, const Vec<D>& v, const Vec<D>& a, Sym radius, Sym friction, Sym creep,
                    const Vec<D>& normal0, Sym offset0, const Vec<D>& normal1, Sym offset1,
                    const Vec<D>& normal2, Sym offset2, const Vec<D>& heading, Sym pull_sign, Sym curving) {
  const Corner<D> corner({normal0, normal1, normal2});
  const Vec<D> velocity = TakeUp(corner.Along(v), Total(corner.Across(v)), friction, creep);
  const Vec<D> pull = corner.Along(a);
  const Sym grip = -friction * Total(corner.Across(a));
  const Vec<D> acceleration =
      pull - grip * Unit(corner.Along(heading) + pull_sign * pull + curving * velocity);
  return Join(Join(corner.Touching(x, radius, {offset0, offset1, offset2}), velocity),
              Join(Join(acceleration, pull), Vec<1>{grip}));
}

// A slide in a plane, on which friction turns with the velocity: x, v and the acceleration after one Tsit5
// step.
template <int D>
Vec<3 * D> Curve(const Vec<D>& x, const Vec<D>& v, const Vec<D>& pull, Sym grip, Sym t) {
  constexpr events::Tableau kTableau = events::Tsit5();
  std::array<Vec<2 * D>, kTableau.stages + 1> slopes;
  Vec<2 * D> point;
  for (int stage = 0; stage <= kTableau.stages; ++stage) {
    Vec<2 * D> sum;
    for (int before = 0; before < stage; ++before) sum += kTableau.a[stage][before] * slopes[before];
    point = Join(x, v) + t * sum;
    slopes[stage] = Join(Tail<D>(point), pull - grip * Unit(Tail<D>(point)));
  }
  return Join(point, Tail<D>(slopes.back()));
}

// A ball against another thing: the gap, the normal, their relative velocity, the share of a change in it
// that each takes, and the sum of their inverse masses. A wall is at the origin, with its offset for a
// radius.
template <int D>
Vec<2 * D + 4> Meet(const Vec<D>& x, const Vec<D>& v, Sym radius, Sym mass, const Vec<D>& other_x,
                    const Vec<D>& other_v, Sym other_radius, Sym other_mass, const Vec<D>& wall_normal,
                    Sym is_round, Sym is_ball) {
  const Vec<D> n = Unit(wall_normal + is_round * (x - other_x));
  const Sym mobility = 1 / mass + is_ball / other_mass;
  const Vec<3> shares{1 / (mass * mobility), -is_ball / (other_mass * mobility), mobility};
  return Join(Join(Vec<1>{Dot(n, x - other_x) - radius - other_radius}, n), Join(v - other_v, shares));
}

// The change of the relative position and velocity, by the impact law or a penalty. The time-of-impact
// correction moves them as if the change had come when the gap closed, which it takes to be at a speed of
// 1e-3 or more.
template <int D>
Vec<2 * D> Respond(Sym gap, const Vec<D>& n, const Vec<D>& v, Sym mobility, Sym restitution, Sym friction,
                   Sym stiffness, Sym damping, Sym dt, Sym is_toi, Sym is_soft) {
  const Sym normal = Dot(v, n);
  const Sym push = dt * mobility * (-stiffness * gap - damping * normal);
  const Sym kick = Select(push > 0, push, 0);
  const Vec<D> t = v - normal * n;
  const Vec<D> change = Select(is_soft > 0, kick * n + Slow(t, friction * kick) - t,
                               Rebound(v, n, restitution, 0, friction) - v);
  const Sym since = gap / Select(normal < -1e-3, normal, -1e-3);
  return Join((is_toi * Select(since < dt, since, dt)) * change, change);
}

template <int D>
Vec<D> AddScaled(const Vec<D>& a, Sym scale, const Vec<D>& b) {
  return a + scale * b;
}

// These two are the terms of a relaxed step's balance of momentum. The contact's has only the right
// derivative, at a solution whose normal, impulse and gap are given.
template <int D>
Vec<D> LostMomentum(Sym mass, const Vec<D>& before, const Vec<D>& after) {
  return mass * (before - after);
}

template <int D>
Vec<D> RelaxedImpulse(Sym gap, const Vec<D>& n, const Vec<D>& v, Sym kappa, Sym dt, const Vec<D>& normal,
                      Sym impulse, Sym next_gap) {
  return impulse * n + ((kappa - impulse * (gap + dt * Dot(n, v))) / next_gap) * normal;
}

template <int D>
std::vector<TracedFunction> FunctionsIn() {
  return {Function("Accelerate", D, Accelerate<D>),
          Function("Move", D, Move<D>),
          Function("Press", D, Press<D>),
          Function("Seat", D, Seat<D>),
          Function("Meet", D, Meet<D>),
          Function("Respond", D, Respond<D>),
          Function("AddScaled", D, AddScaled<D>),
          Function("LostMomentum", D, LostMomentum<D>),
          Function("RelaxedImpulse", D, RelaxedImpulse<D>)};
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  std::vector<TracedFunction> functions = FunctionsIn<2>();
  for (const TracedFunction& function : FunctionsIn<3>()) functions.push_back(function);
  functions.push_back(Function("Curve", 3, Curve<3>));
  return functions;
}

}  // namespace pullback::autodiff
