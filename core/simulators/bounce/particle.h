#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_PARTICLE_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_PARTICLE_H_

// The flows, guards and resets of one particle, each written once for its value and both derivatives.

#include "core/events/engine.h"
#include "core/events/runge_kutta.h"
#include "core/events/sliding.h"
#include "core/simulators/bounce/terrain.h"

namespace pullback::bounce {

// What ends a segment.
enum Event {
  kNothing,
  kSeat,     // At a fixed time, the particle is put on the terrain and its motion is chosen.
  kTurn,     // The same, where a slide's speed reaches zero.
  kHalt,     // A crossing after the last impact that is allowed.
  kBounce,   // An impact, as are the next two.
  kSettle,   // It is frozen afterwards.
  kLanding,  // It slides afterwards, so nothing is left of its normal speed.
};

template <int D, class Machine>
class Particle {
 public:
  using Real = double;
  using Segment = events::Segment<double>;
  using State = events::Vector<double>;
  using Slot = Slots<D>;

  PULLBACK_KERNEL explicit Particle(events::Body<Machine>& body)
      : body_(body),
        settings_(body.template settings<Settings>()),
        terrain_(body),
        gravity_(body.template Element<D, true>(kGravity)),
        ground_(body.template Element<1, true>(kGroundHeight)),
        drag_(Own(kDrag)),
        creep_(events::CreepSpeed(settings_.settle_speed)) {}

  static PULLBACK_KERNEL int size() { return 2 * D; }
  static PULLBACK_KERNEL int width() { return Slot::kWidth; }
  static PULLBACK_KERNEL bool Jumps(const Segment& segment) { return segment.event != double{kNothing}; }
  static PULLBACK_KERNEL double Jumping(const Segment& /*segment*/) { return 1; }
  static PULLBACK_KERNEL bool Shifts(const Segment& segment) { return segment.inverse_rate != 0; }

  template <Mode kMode>
  PULLBACK_ROUTINE void Flow(const Segment& segment, State z) const {
    const events::Pass<Machine, kMode> pass;
    if (MotionOf(z.value) == events::kFlying) {
      const auto flown = pass.Apply(Fly<D>{}, z.At<2 * D>(0), gravity_, drag_, segment.duration);
      pass.Store(z.At<2 * D>(0), flown.all());
    } else if (MotionOf(z.value) == events::kResting) {
      const double zeros[D] = {};
      pass.Store(z.At<D>(D), events::Fixed<D>(zeros));
    } else {
      FlowOnTerrain<kMode>(segment.duration, z);
    }
    if (kMode == Mode::kValue) z.value[Slot::kTime] += segment.duration;
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Guard(const Segment& segment, State z, double& derivative) const {
    if (segment.event == double{kTurn}) {
      events::TurnGuard<D, kMode>(z.value + Slot::kHeading, z.derivative + D, derivative);
      return;
    }
    const events::Pass<Machine, kMode> pass;
    const Relief<D, Machine, kMode> relief(terrain_, z.At<D>(0));
    const auto gap = pass.Apply(Gap<D>{}, z.At<2 * D>(0), relief.all(), ground_, gravity_, drag_);
    pass.Store(events::Operand<1>{nullptr, &derivative}, gap.template At<1>(0));
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Reset(const Segment& segment, State z, double& shift) const {
    const auto event = static_cast<Event>(segment.event);
    if (event == kSeat || event == kTurn) Seat<kMode>(z);
    if (event >= kBounce) Strike<kMode>(event, z, shift);
    if (kMode != Mode::kValue) return;
    if (event >= kBounce) ++z.value[Slot::kImpacts];
    if (event == kHalt || event == kSettle)
      z.value[Slot::kStatus] = event == kHalt ? kOutOfImpacts : kSettled;
    if (event == kSeat || event == kTurn || event == kLanding) ChooseMotion(z.value);
  }

  PULLBACK_ROUTINE void Field(const double* z, double* rates) const {
    const events::Motion motion = MotionOf(z);
    if (z[Slot::kStatus] != double{kRunning} || motion == events::kResting) {
      events::Clear(rates, size());
    } else if (motion == events::kFlying) {
      events::Copy(z + D, D, rates);
      for (int i = 0; i < D; ++i) rates[D + i] = gravity_[i] - drag_[0] * z[D + i];
    } else {
      SlideField<Mode::kValue>(z, {const_cast<double*>(z)}, {rates});
    }
  }

 protected:
  using Solver = events::RungeKutta<double, Machine>;
  using Values = events::Pass<Machine, Mode::kValue>;

  static PULLBACK_KERNEL events::Motion MotionOf(const double* z) {
    return static_cast<events::Motion>(z[Slot::kMotion]);
  }
  PULLBACK_KERNEL events::Operand<1> Own(int array) const {
    return body_.template Element<1>(array, body_.index());
  }

  // The outputs of Support at z.
  PULLBACK_ROUTINE events::Result<D + 2> SupportAt(const double* z) const {
    const Relief<D, Machine, Mode::kValue> relief(terrain_, events::Fixed<D>(z));
    return events::ValuesOf(
        Values().Apply(Support<D>{}, events::Fixed<D>(z + D), relief.all(), gravity_, drag_));
  }

  // Leaves the slide of `duration` from z in `solver`.
  PULLBACK_ROUTINE void SlideStep(const double* z, double duration, const Solver& solver) const {
    const auto field = [&](double /*c*/, double* point, double* slope) {
      SlideField<Mode::kValue>(z, {point}, {slope});
    };
    events::Copy(z, size(), solver.point(0));
    field(0, solver.point(0), solver.slope(0));
    solver.Step(duration, field);
  }

  // The rates at `point`, in the motion of the state `start`.
  template <Mode kMode>
  PULLBACK_ROUTINE void SlideField(const double* start, State point, State rates) const {
    const events::Pass<Machine, kMode> pass;
    const events::Motion motion = MotionOf(start);
    const double zeros[D] = {};
    const Relief<D, Machine, kMode> relief(terrain_, point.At<D>(0));
    const auto slide = pass.Apply(Slide<D>{}, point.At<D>(D), relief.all(), gravity_, drag_, Own(kFriction),
                                  events::Fixed<D>(motion == events::kAlong ? start + Slot::kHeading : zeros),
                                  events::PullSign(motion), motion == events::kCurving ? 1.0 : 0.0);
    pass.Store(rates.At<2 * D>(0), slide.all());
  }

  events::Body<Machine>& body_;
  const Settings& settings_;
  const Terrain<D, Machine> terrain_;
  const events::Operand<D, true> gravity_;
  const events::Operand<1, true> ground_;
  const events::Operand<1> drag_;
  const double creep_;

 private:
  template <Mode kMode>
  PULLBACK_KERNEL void FlowOnTerrain(double duration, State z) const {
    constexpr events::Tableau kTableau = events::Tsit5();
    double work[Solver::kVectors * 2 * D];
    const Solver solver(kTableau, size(), work);
    SlideStep(z.value, duration, solver);
    const auto field = [&](double /*c*/, double* point, double* of_point, double* of_slope) {
      SlideField<kMode>(z.value, {point, of_point}, {point, of_slope});
    };
    if constexpr (kMode == Mode::kValue) events::Copy(solver.end(), size(), z.value);
    if constexpr (kMode == Mode::kJvp) solver.PushForward(z.derivative, duration, field);
    if constexpr (kMode == Mode::kVjp) solver.PullBack(z.derivative, duration, field);
  }

  template <Mode kMode>
  PULLBACK_KERNEL void Seat(State z) const {
    const events::Pass<Machine, kMode> pass;
    const Relief<D, Machine, kMode> before(terrain_, z.At<D>(0));
    const auto x = pass.Apply(SeatPosition<D>{}, z.At<D>(0), before.all(), ground_);
    const Relief<D, Machine, kMode> after(terrain_, x.all());
    const auto v = pass.Apply(SeatVelocity<D>{}, z.At<D>(D), after.all(), Own(kFriction), creep_);
    pass.Store(z.At<D>(0), x.all());
    pass.Store(z.At<D>(D), v.all());
  }

  template <Mode kMode>
  PULLBACK_KERNEL void Strike(Event event, State z, double& shift) const {
    const events::Pass<Machine, kMode> pass;
    const double zero = 0;
    const Relief<D, Machine, kMode> relief(terrain_, z.At<D>(0));
    const auto v = pass.Apply(Impact<D>{}, z.At<D>(D), relief.all(),
                              event == kLanding ? events::Fixed<1>(&zero) : Own(kRestitution),
                              Own(kTangentialLoss), Own(kFriction));
    pass.Store(z.At<D>(D), v.all());
    const auto count = static_cast<int64_t>(z.value[Slot::kImpacts]);
    if (count >= settings_.logged_impacts) return;
    const int64_t entry = body_.index() * settings_.logged_impacts + count;
    double time = body_.Clock(z.value[Slot::kTime]);
    pass.Store(body_.template Element<1>(kImpactTime, entry), events::Operand<1>{&time, &shift});
    pass.Store(body_.template Element<D>(kImpactX, entry), z.At<D>(0));
  }

  PULLBACK_ROUTINE void ChooseMotion(double* z) const {
    const events::Result<D + 2> support = SupportAt(z);
    const double pressure = support[D + 1];
    z[Slot::kMotion] = pressure > 0
                           ? events::ChooseMotion<D>(z + D, support.value, Own(kFriction)[0] * pressure,
                                                     D - 1, creep_, z + Slot::kHeading)
                           : events::kFlying;
  }
};

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_PARTICLE_H_
