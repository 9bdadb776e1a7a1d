#ifndef PULLBACK_CORE_SIMULATORS_BALLS_TABLE_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_TABLE_H_

#include "balls/functions.h"
#include "core/events/body.h"
#include "core/events/sliding.h"
#include "core/simulators/balls/layout.h"

namespace pullback::balls {

// One member's inputs, and the calls that several of its maps share.
template <int D, class Machine>
class Table {
 public:
  using State = events::Vector<double>;
  // Places in the results of Meet and Seat.
  enum Meeting { kGap, kNormal, kRelative = 1 + D, kShare = 1 + 2 * D, kOtherShare, kMobility };
  enum Seating { kAcceleration = 2 * D, kPull = 3 * D, kGrip = 4 * D };

  PULLBACK_KERNEL explicit Table(events::Body<Machine>& own_body)
      : body(own_body),
        settings(own_body.template settings<Settings>()),
        creep(events::CreepSpeed(settings.settle_speed)) {}

  template <int N = 1>
  PULLBACK_KERNEL events::Operand<N> Input(Array array, int64_t element = 0) const {
    return body.template Element<N>(array, element);
  }
  template <int N>
  PULLBACK_KERNEL events::Operand<N> Zeros() const {
    return events::Fixed<N>(zeros_);
  }
  static PULLBACK_KERNEL events::Operand<D> Position(State z, int64_t ball) { return z.At<D>(2 * ball * D); }
  static PULLBACK_KERNEL events::Operand<D> Velocity(State z, int64_t ball) {
    return z.At<D>(2 * ball * D + D);
  }

  PULLBACK_KERNEL events::Motion MotionOf(const double* z, int64_t ball) const {
    return static_cast<events::Motion>(z[settings.motion_slot(ball)]);
  }
  PULLBACK_KERNEL const double* WallsOf(const double* z, int64_t ball) const {
    return z + settings.motion_slot(ball) + 1;
  }
  PULLBACK_KERNEL const double* HeadingOf(const double* z, int64_t ball) const {
    return WallsOf(z, ball) + 3;
  }

  // Zeros for wall −1.
  PULLBACK_KERNEL events::Operand<D> Normal(double wall) const {
    return wall < 0 ? Zeros<D>() : Input<D>(kWallNormal, static_cast<int64_t>(wall));
  }
  PULLBACK_KERNEL events::Operand<1> Offset(double wall) const {
    return wall < 0 ? Zeros<1>() : Input(kWallOffset, static_cast<int64_t>(wall));
  }

  template <class Pass>
  PULLBACK_KERNEL auto Acceleration(Pass pass, int64_t ball) const {
    return pass.Apply(Accelerate<D>{}, Input<D>(kForce, body.step() * settings.balls + ball),
                      Input(kMass, ball), Input<D>(kGravity));
  }

  template <class Pass>
  PULLBACK_KERNEL auto Seated(Pass pass, State z, int64_t ball, events::Operand<D> acceleration) const {
    const events::Motion motion = MotionOf(z.value, ball);
    const double* const walls = WallsOf(z.value, ball);
    return pass.Apply(Seat<D>{}, Position(z, ball), Velocity(z, ball), acceleration, Input(kRadius, ball),
                      Input(kFriction), creep, Normal(walls[0]), Offset(walls[0]), Normal(walls[1]),
                      Offset(walls[1]), Normal(walls[2]), Offset(walls[2]),
                      motion == events::kAlong ? events::Fixed<D>(HeadingOf(z.value, ball)) : Zeros<D>(),
                      events::PullSign(motion), motion == events::kCurving ? 1.0 : 0.0);
  }

  template <class Pass>
  PULLBACK_KERNEL auto Contact(Pass pass, State z, int64_t ball, int64_t thing) const {
    const bool is_ball = thing < settings.balls;
    const bool is_wall = thing >= settings.first_wall();
    const int64_t index = thing - (is_wall ? settings.first_wall() : is_ball ? 0 : settings.balls);
    return pass.Apply(
        Meet<D>{}, Position(z, ball), Velocity(z, ball), Input(kRadius, ball), Input(kMass, ball),
        is_ball   ? Position(z, index)
        : is_wall ? Zeros<D>()
                  : Input<D>(kPegPosition, index),
        is_ball ? Velocity(z, index) : Zeros<D>(),
        Input(is_ball   ? kRadius
              : is_wall ? kWallOffset
                        : kPegRadius,
              index),
        Input(kMass, is_ball ? index : ball), is_wall ? Input<D>(kWallNormal, index) : Zeros<D>(),
        is_wall ? 0.0 : 1.0, is_ball ? 1.0 : 0.0);
  }

  // The same, for its values alone.
  PULLBACK_ROUTINE events::Result<2 * D + 4> ContactAt(const double* z, int64_t ball, int64_t thing) const {
    return events::ValuesOf(
        Contact(events::Pass<Machine, Mode::kValue>(), {const_cast<double*>(z)}, ball, thing));
  }

  events::Body<Machine>& body;
  const Settings& settings;
  const double creep;

 private:
  double zeros_[D] = {};
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_TABLE_H_
