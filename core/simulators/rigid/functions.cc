// Boxes and springs; docs/rigid.md has the method.

#include "core/autodiff/functions.h"

#include "core/simulators/rigid/ground_functions.h"
#include "core/simulators/rigid/joint_functions.h"

namespace pullback::autodiff {
namespace {

// Before the solver.

// 1 / mass, 1 / inertia, and the share of its velocity that a box keeps in a step. All are 0 if it is pinned.
Vec<3> Mobility(Vec<2> half, Sym density, Sym pinned, Sym damping, Sym dt) {
  const Sym mass = 4 * density * half[0] * half[1];
  return Select(pinned > 0, Vec<3>{}, Vec<3>{1 / mass, 3 / mass / Dot(half, half), Exp(-dt * damping)});
}

Vec<2> Turn(Sym angle) { return {Cos(angle), Sin(angle)}; }
Vec<4> Frame(Vec<2> x, Sym angle) { return Join(x, Turn(angle)); }

// A link's force and torque on each of its boxes, from its spring or its joint's motor.
Vec<6> Loads(Vec<4> frame_a, Vec<4> frame_b, Vec<2> anchor_a, Vec<2> anchor_b, Sym rest_length, Sym stiffness,
             Sym gain, Sym motor_torque, Sym control, Sym is_joint) {
  const Vec<2> ra = Rotate(Tail<2>(frame_a), anchor_a);
  const Vec<2> rb = Rotate(Tail<2>(frame_b), anchor_b);
  const Vec<2> d = (Head<2>(frame_b) - Head<2>(frame_a)) + (rb - ra);
  const Vec<2> pull =
      Select(is_joint > 0, 0, stiffness) * (d - (rest_length * (1 + gain * control)) * Unit(d));
  const Vec<3> motor{0, 0, Select(is_joint > 0, motor_torque * control, 0)};
  return Join(Wrench(pull, ra) - motor, motor - Wrench(pull, rb));
}

// What gravity and the springs add to a velocity in a step.
Vec<3> Kick(Vec<3> load_a, Vec<3> load_b, Vec<2> inverse, Vec<2> gravity, Sym dt) {
  return Select(inverse[0] > 0, dt * (Join(gravity, Vec<1>{}) + Yield(inverse, load_a + load_b)), Vec<3>{});
}

// Poses and velocities through a step.

template <int N>
Vec<N> Same(Vec<N> numbers) {
  return numbers;
}

// The rows of kMotion up to kTime, with no time elapsed and the zero velocity that placing starts from.
Vec<13> Begin(Vec<4> frame, Sym angle, Vec<3> velocity, Sym inverse_mass) {
  const Vec<5> pose{frame[0], frame[1], angle, frame[2], frame[3]};
  return Join(Join(pose, Select(inverse_mass > 0, velocity, Vec<3>{})), Vec<5>{});
}

// A pose and its turn after a time.
Vec<5> Place(Vec<3> pose, Vec<3> velocity, Sym time) {
  const Vec<3> moved = pose + time * velocity;
  return Join(moved, Turn(moved[2]));
}

// The velocity at the step's end, if there were no joints or ground.
Vec<3> Coast(Vec<3> start, Sym kept, Vec<3> kick, Sym elapsed, Sym dt) {
  const Sym past = elapsed / dt;
  return (kept + past * (1 - kept)) * start + (1 - past) * kick;
}

// The rows of kMotion from kEnd on, which stay as they are where the step is over.
Vec<11> Arrive(Vec<11> before, Vec<3> pose, Vec<2> turn, Vec<3> mean, Vec<3> arms, Vec<3> impulses,
               Vec<2> inverse, Sym elapsed, Sym dt) {
  const Vec<3> unsupported = mean - Yield(inverse, GroundWrench(arms, impulses, 1));
  return Select(elapsed < dt, Join(Join(pose + (dt - elapsed) * mean, unsupported), Join(turn, impulses)),
                before);
}

// The pose, turn and velocity at an impact. All three move with its time, which gives the gradient its jump.
Vec<8> Rewind(Vec<3> pose, Vec<3> start, Vec<3> mean, Sym elapsed, Sym time, Sym dt) {
  return Join(Place(pose, mean, time - elapsed),
              start + Select(elapsed < dt, (time - elapsed) / (dt - elapsed), 0) * (mean - start));
}

Vec<3> Strike(Vec<3> velocity, Vec<3> wrench, Vec<2> inverse) { return velocity + Yield(inverse, wrench); }

// `response` has a row for each component of the wrench.
Vec<3> Respond(Vec<3> velocity, Vec<3> wrench, Mat<3> response) {
  return velocity + Transpose(response) * wrench;
}

// Twice a box's kinetic energy, that of a speed that rounding alone gives it, and its turn in a step squared.
Vec<3> Vigour(Vec<3> velocity, Vec<7> numbers, Vec<2> inverse, Sym rounding, Sym dt) {
  const Box box(numbers);
  const Sym noise = rounding * (Norm(box.x) + Norm(box.half) * (1 + Abs(box.angle))) / dt;
  const Sym spin = velocity[2] * velocity[2];
  return Select(inverse[0] > 0,
                Vec<3>{Dot(Head<2>(velocity), Head<2>(velocity)) / inverse[0] + spin / inverse[1],
                       noise * noise / inverse[0], spin * dt * dt},
                Vec<3>{});
}

Vec<6> Finish(Vec<3> pose, Vec<3> velocity) {
  return {pose[0], pose[1], velocity[0], velocity[1], pose[2], velocity[2]};
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  return {Function("Mobility", 2, Mobility),
          Function("Frame", 2, Frame),
          Function("Loads", 2, Loads),
          Function("Kick", 2, Kick),
          Function("Same", 1, Same<1>),
          Function("Same", 3, Same<3>),
          Function("Same", 4, Same<4>),
          Function("Same", 9, Same<9>),
          Function("Begin", 2, Begin),
          Function("Place", 2, Place),
          Function("Coast", 2, Coast),
          Function("Arrive", 2, Arrive),
          Function("Rewind", 2, Rewind),
          Function("Strike", 2, Strike),
          Function("Respond", 2, Respond),
          Function("Finish", 2, Finish),
          Function("Landing", 2, Landing),
          Function("Contact", 2, Contact),
          Function("Press", 2, Press),
          Function("Restore", 2, Restore),
          Function("Resume", 2, Resume),
          Function("Joint", 2, Joint),
          Function("Couple", 2, Couple),
          Function("Invert", 2, Invert),
          Function("Eliminate", 2, Eliminate),
          Function("Forward", 2, Forward),
          Function("Backward", 2, Backward),
          Function("Mismatch", 2, Mismatch),
          Function("Pin", 2, Pin),
          Function("Opening", 2, Opening).ValueOnly(),
          Function("Vigour", 2, Vigour).ValueOnly()};
}

}  // namespace pullback::autodiff
