// Boxes, springs, joints and the ground; docs/rigid.md has the method. `clock` is the phase, the time of the
// step's impact, dt, and the relative size of rounding.

#include "core/autodiff/functions.h"

#include "core/simulators/rigid/contact_law.h"
#include "core/simulators/rigid/phase.h"

namespace pullback::autodiff {
namespace {

using enum rigid::Phase;

// Before the solver.

// 1 / mass, 1 / inertia, and the share of its velocity that a box keeps in a step. All are 0 if it is pinned.
Vec<3> Mobility(Vec<2> half, Sym density, Sym pinned, Sym damping, Sym dt) {
  const Sym mass = 4 * density * half[0] * half[1];
  return Select(pinned > 0, Vec<3>{}, Vec<3>{1 / mass, 3 / mass / Dot(half, half), Exp(-dt * damping)});
}

Vec<2> Turn(Sym angle) { return {Cos(angle), Sin(angle)}; }
Vec<4> Frame(Vec<2> x, Sym angle) { return Join(x, Turn(angle)); }

// A spring's force and torque on each of its boxes.
Vec<6> Loads(Vec<4> frame_a, Vec<4> frame_b, Vec<2> anchor_a, Vec<2> anchor_b, Sym rest_length, Sym stiffness,
             Sym gain, Sym control, Sym is_joint) {
  const Vec<2> ra = Rotate(Tail<2>(frame_a), anchor_a);
  const Vec<2> rb = Rotate(Tail<2>(frame_b), anchor_b);
  const Vec<2> d = (Head<2>(frame_b) - Head<2>(frame_a)) + (rb - ra);
  const Vec<2> pull =
      Select(is_joint > 0, 0, stiffness) * (d - (rest_length * (1 + gain * control)) * Unit(d));
  return {pull[0], pull[1], Cross(ra, pull), -pull[0], -pull[1], -Cross(rb, pull)};
}

// What gravity and the springs add to a velocity in a step.
Vec<3> Kick(Vec<3> load_a, Vec<3> load_b, Vec<2> inverse, Vec<2> gravity, Sym dt) {
  const Vec<3> load = load_a + load_b;
  return Select(inverse[0] > 0, dt * Struck(Join(gravity, Vec<1>{}), inverse, Head<2>(load), load[2]),
                Vec<3>{});
}

// Poses and velocities through a step.

// The pose, the velocity, the turn, no impact so far, and the zero that placing starts from.
Vec<12> Begin(Vec<4> frame, Sym angle, Vec<3> velocity, Sym inverse_mass, Sym dt) {
  const Vec<3> pose{frame[0], frame[1], angle};
  return Join(Join(Join(pose, Select(inverse_mass > 0, velocity, Vec<3>{})), Tail<2>(frame)), Vec<4>{dt});
}

Vec<5> Place(Vec<3> pose, Vec<3> velocity, Sym dt) {
  const Vec<3> moved = pose + dt * velocity;
  return Join(moved, Turn(moved[2]));
}

// The velocity, and what it would be at the step's end with no joints or ground.
Vec<6> Coast(Vec<3> velocity, Sym kept, Vec<3> kick, Sym elapsed, Sym dt) {
  const Sym share = 1 - elapsed / dt;
  return Join(velocity, (kept + (elapsed / dt) * (1 - kept)) * velocity + share * kick);
}

// The pose and velocity at the step's end.
Vec<6> Fly(Vec<3> pose, Vec<3> velocity, Sym dt) { return Join(pose + dt * velocity, velocity); }

// The pose, turn and velocity at the impact. All three move with its time, which gives the gradient its jump.
Vec<8> Rewind(Vec<3> pose, Vec<3> start, Vec<3> end, Sym time, Sym dt) {
  return Join(Place(pose, end, time), start + (time / dt) * (end - start));
}

Vec<6> Resume(Vec<3> pose, Vec<3> velocity, Vec<6> flown, Sym time, Sym dt) {
  return Select(time < dt, Fly(pose, velocity, dt - time), flown);
}

Vec<6> Finish(Vec<6> end) { return {end[0], end[1], end[3], end[4], end[2], end[5]}; }

// The ground.

// A corner that falls no faster than two steps' forces could make it has no impact, but comes to rest.
Condition FallsFast(const Vec<2>& r, const Vec<3>& velocity, const Vec<3>& kick, const Vec<2>& gravity,
                    Sym dt) {
  return PointVelocity(velocity, r)[1] < -2 * (Abs(PointVelocity(kick, r)[1]) + dt * Norm(gravity));
}

// The earlier of `time` and when a corner that falls fast meets the ground.
Vec<1> Landing(Sym time, Vec<7> numbers, Vec<3> start, Vec<3> end, Vec<3> kick, Vec<2> gravity, Sym ground,
               Sym dt) {
  const Box box(numbers);
  Vec<2> times;
  for (int i = 0; i < 2; ++i) {
    const Vec<2> r = box.Corner(i);
    const Sym gap = box.x[1] + r[1] - ground;
    const Sym fall = (Swing(end, r, dt) - PointVelocity(end, r))[1];
    times[i] = Select(FallsFast(r, start, kick, gravity, dt) && dt * fall > Max(gap, 0),
                      Select(gap >= 0, gap / fall, 0), dt);
  }
  // A box that lands flat favours neither corner.
  return {Min(time, Select(Equal(times[0], times[1]), 0.5 * (times[0] + times[1]), Min(times[0], times[1])))};
}

// The arms and the target velocities of GroundImpulses, then the friction, and four impulses of zero.
Vec<11> Contact(Vec<7> numbers, Vec<3> start, Vec<3> now, Vec<3> kick, Vec<2> gravity, Sym ground,
                Sym friction, Vec<4> clock) {
  const Box box(numbers);
  const auto [phase, elapsed, dt, rounding] = clock.elements;
  const Sym h = Select(Equal(phase, kResuming), Max(dt - elapsed, 1e-3 * dt), dt);
  // So little depth is made good by the velocity, which then gives the right derivative at rest.
  const Sym slop = dt * dt * Norm(gravity) + rounding * (Abs(ground) + Norm(box.half));
  Vec<2> targets;
  for (int i = 0; i < 2; ++i) {
    const Vec<2> r = box.Corner(i);
    const Sym gap = box.x[1] + r[1] - ground;
    const Sym placing = Select(gap > 0 || gap < -slop, -gap / dt, 0);
    const Sym landing = Select(gap > 0 && gap + dt * PointVelocity(now, r)[1] > 0, -gap / dt, 0);
    const Sym resting = Swing(start, r, h)[1] - Select(gap > 0, gap / h, Max(gap, -slop) / dt);
    const Sym flying = Select(Equal(phase, kFlying) && FallsFast(r, start, kick, gravity, dt),
                              1e3 * PointVelocity(start, r)[1], resting);
    targets[i] = Select(Equal(phase, kPlacing), placing, Select(Equal(phase, kLanding), landing, flying));
  }
  const Vec<2> first = box.Corner(0);
  const Vec<2> second = box.Corner(1);
  const Vec<2> lowest = Select(first[1] < second[1], first, second);
  const Condition moves = Equal(phase, kFlying) || Equal(phase, kResuming);
  return {first[0],
          second[0],
          -lowest[1],
          targets[0],
          targets[1],
          Select(moves, Swing(start, lowest, h)[0], 0),
          Select(Equal(phase, kPlacing), 0, friction)};
}

Vec<3> Pushed(const Vec<3>& velocity, const Vec<2>& inverse, const Vec<3>& arms, const Vec<3>& impulses) {
  return Struck(velocity, inverse, {impulses[2], impulses[0] + impulses[1]}, Dot(arms, impulses));
}

// Takes back the ground's impulses on a box, and finds them anew.
Vec<6> Press(Vec<3> velocity, Vec<3> impulses, Vec<3> arms, Vec<3> targets, Sym friction, Sym earlier,
             Vec<2> inverse) {
  const Vec<3> free = Pushed(velocity, inverse, arms, -1 * impulses);
  const Vec<3> excess = Vec<3>{free[1], free[1], free[0]} + free[2] * arms - targets;
  const Condition touches = Skippable(inverse[0] > 0 && (excess[0] < 0 || excess[1] < 0 || earlier > 0));
  const Vec<3> found = Select(touches, GroundImpulses(arms, excess, inverse, friction, earlier), Vec<3>{});
  return Join(Pushed(free, inverse, arms, found), found);
}

// Poisson's law: the ground gives a share of its normal impulses again. Unlike a law of velocities, this
// never adds energy where there is friction. Gives the velocity, that impulse, and three of zero.
Vec<7> Restore(Vec<3> velocity, Vec<2> normal, Vec<3> arms, Vec<2> inverse, Sym restitution) {
  const Vec<3> again = restitution * Join(normal, Vec<1>{});
  return Join(Pushed(velocity, inverse, arms, again), Vec<4>{again[0] + again[1]});
}

// Joints.

Vec<2> AtMost(const Vec<2>& vector, Sym length) {
  return Select(Norm(vector) > length, length / Norm(vector), 1) * vector;
}

// From each centre to its anchor, the target of their relative velocity, and the mass that an impulse meets.
Vec<9> Joint(Vec<7> numbers_a, Vec<3> start_a, Vec<2> inverse_a, Vec<7> numbers_b, Vec<3> start_b,
             Vec<2> inverse_b, Vec<2> anchor_a, Vec<2> anchor_b, Vec<2> gravity, Vec<4> clock) {
  const Box a(numbers_a);
  const Box b(numbers_b);
  const auto [phase, elapsed, dt, rounding] = clock.elements;
  const Vec<2> ra = Rotate(a.turn, anchor_a);
  const Vec<2> rb = Rotate(b.turn, anchor_b);
  const Vec<2> gap = (b.x - a.x) + (rb - ra);
  const Sym reach = Min(Norm(a.half), Norm(b.half));
  // A gap that a speed of the scene's own order closes in a step is closed by the velocity.
  const Sym slop =
      dt * (0.25 * Sqrt(Norm(gravity) * reach) + 0.1 * reach * (Abs(start_a[2]) + Abs(start_b[2]))) +
      rounding * (Norm(a.x) + reach);
  const Sym h = Select(Equal(phase, kResuming), dt - elapsed, dt);
  const Vec<2> placing = Select(Norm(gap) > slop, (-1 / dt) * AtMost(gap, 0.5 * reach), Vec<2>{});
  const Vec<2> moving = Swing(start_b, rb, h) - Swing(start_a, ra, h) - (1 / dt) * AtMost(gap, slop);
  const Vec<2> target =
      Select(Equal(phase, kPlacing), placing, Select(Equal(phase, kLanding), Vec<2>{}, moving));

  const auto yield = [](const Vec<2>& inverse, const Vec<2>& r) {
    return inverse[0] * Mat<2>::Identity() + inverse[1] * Outer(Vec<2>{-r[1], r[0]}, Vec<2>{-r[1], r[0]});
  };
  // Scaled, so that the determinant stays in range whatever the unit of mass.
  const Sym scale = 1 / (inverse_a[0] + inverse_b[0]);
  const Mat<2> k = scale * (yield(inverse_a, ra) + yield(inverse_b, rb));
  const Vec<3> mass = Select(inverse_a[0] + inverse_b[0] > 0,
                             (scale / Determinant(k)) * Vec<3>{k(1, 1), -k(0, 1), k(0, 0)}, Vec<3>{});
  return Join(Join(ra, rb), Join(target, mass));
}

Vec<6> Pin(Vec<3> a, Vec<3> b, Vec<2> ra, Vec<2> rb, Vec<2> target, Vec<3> mass, Vec<2> inverse_a,
           Vec<2> inverse_b) {
  const Vec<2> impulse =
      Mat<2>{mass[0], mass[1], mass[1], mass[2]} * (target - (PointVelocity(b, rb) - PointVelocity(a, ra)));
  return Join(Struck(a, inverse_a, -1 * impulse, -Cross(ra, impulse)),
              Struck(b, inverse_b, impulse, Cross(rb, impulse)));
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  return {Function("Mobility", 2, Mobility), Function("Frame", 2, Frame),   Function("Loads", 2, Loads),
          Function("Kick", 2, Kick),         Function("Begin", 2, Begin),   Function("Place", 2, Place),
          Function("Coast", 2, Coast),       Function("Fly", 2, Fly),       Function("Rewind", 2, Rewind),
          Function("Resume", 2, Resume),     Function("Finish", 2, Finish), Function("Landing", 2, Landing),
          Function("Contact", 2, Contact),   Function("Press", 2, Press),   Function("Restore", 2, Restore),
          Function("Joint", 2, Joint),       Function("Pin", 2, Pin)};
}

}  // namespace pullback::autodiff
