#ifndef PULLBACK_CORE_SIMULATORS_BALLS_DYNAMICS_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_DYNAMICS_H_

// The flows, guards and resets of one member, each written once for its value and both derivatives.

#include "core/events/engine.h"
#include "core/simulators/balls/relaxed.h"
#include "core/simulators/balls/support.h"
#include "core/simulators/balls/track.h"

namespace pullback::balls {

// What ends a segment. The segment's `first` is a ball, and its `second` the thing that the ball meets.
enum Event {
  kNothing,
  kTurn,  // A sliding ball's speed reaches zero.
  kHalt,  // A contact after the last impact that is allowed.
  kImpact,
  kSeat,   // Follows an impact at once, and puts balls onto the walls that now hold them.
  kNudge,  // Stops two things that touch from drifting into each other by rounding. It has no derivative.
  kPenalty,
  // A relaxed step is these three, which without contact add up to exact flight.
  kHalfKick,
  kRelax,
  kDriftAndHalfKick,
};

template <int D, class Machine>
class Dynamics {
 public:
  using Real = double;
  using Segment = events::Segment<double>;
  using State = events::Vector<double>;

  PULLBACK_KERNEL Dynamics(events::Body<Machine>& body, double* model_work)
      : table_(body), settings_(table_.settings), model_work_(model_work) {}

  PULLBACK_KERNEL int64_t size() const { return settings_.impacts_slot(); }
  PULLBACK_KERNEL int64_t width() const { return settings_.width(); }
  static PULLBACK_KERNEL bool Jumps(const Segment& segment) { return segment.event != double{kNothing}; }
  static PULLBACK_KERNEL double Jumping(const Segment& /*segment*/) { return 1; }
  static PULLBACK_KERNEL bool Shifts(const Segment& segment) {
    return segment.inverse_rate != 0 || segment.inherits != 0;
  }
  // The overlaps after a step's flight.
  PULLBACK_KERNEL bool IsLocal(int64_t index) const {
    return index > 0 && settings_.model != kExact && settings_.model != kRelaxed;
  }
  PULLBACK_KERNEL void CopyPart(const Segment& segment, const double* from, double* to) const {
    const auto copy = [&](int64_t first, int64_t count) { events::Copy(from + first, count, to + first); };
    const auto thing = static_cast<int64_t>(segment.second);
    copy(static_cast<int64_t>(segment.first) * 2 * D, int64_t{2} * D);
    if (thing < settings_.balls) copy(thing * 2 * D, int64_t{2} * D);
    copy(settings_.impacts_slot(), settings_.motion_slot(0) - settings_.impacts_slot());
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Flow(const Segment& segment, State z) const {
    const double t = segment.duration;
    if (t == 0) return;
    for (int64_t ball = 0; ball < settings_.balls; ++ball) {
      const events::Motion motion = table_.MotionOf(z.value, ball);
      if (motion == events::kFlying) {
        Fly<kMode>(z, ball, t, 0.5 * t * t, t);
      } else {
        Slide<kMode>(z, ball, t);
        // These two motions last only as long as LongestMotion says. A jump must still see the one that led
        // to it.
        const bool is_brief = motion == events::kCurving || motion == events::kDownhill;
        if (kMode == Mode::kValue && is_brief && !Jumps(segment))
          Support<D, Machine>::Choose(table_, z.value, ball);
      }
    }
    if (kMode == Mode::kValue) z.value[settings_.time_slot()] += t;
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Guard(const Segment& segment, State z, double& derivative) const {
    const auto ball = static_cast<int64_t>(segment.first);
    if (segment.inverse_rate == 0) return;
    if (segment.event == double{kTurn}) {
      events::TurnGuard<D, kMode>(table_.HeadingOf(z.value, ball), table_.Velocity(z, ball).derivative,
                                  derivative);
      return;
    }
    const events::Pass<Machine, kMode> pass;
    const auto met = table_.Contact(pass, z, ball, static_cast<int64_t>(segment.second));
    pass.Store(events::Operand<1>{nullptr, &derivative}, met.template At<1>(table_.kGap));
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Reset(const Segment& segment, State z, double& shift) const {
    const auto event = static_cast<Event>(segment.event);
    const auto ball = static_cast<int64_t>(segment.first);
    const auto thing = static_cast<int64_t>(segment.second);
    const double dt = table_.body.dt();
    if (event == kImpact) Log<kMode>(segment, z.value, shift);
    if (event == kImpact || event == kPenalty) Collide<kMode>(z, ball, thing, table_.Input(kRestitution));
    if (event == kNudge && kMode == Mode::kValue) Collide<kMode>(z, ball, thing, table_.template Zeros<1>());
    for (int64_t each = 0; event == kSeat && each < settings_.balls; ++each) {
      if (table_.MotionOf(z.value, each) != events::kFlying) Slide<kMode>(z, each, 0);
    }
    if (event == kRelax) Relaxation<D, Machine>(table_, model_work_).template Apply<kMode>(z);
    for (int64_t each = 0; (event == kHalfKick || event == kDriftAndHalfKick) && each < settings_.balls;
         ++each) {
      Fly<kMode>(z, each, event == kHalfKick ? 0 : dt, 0, 0.5 * dt);
    }
    if constexpr (kMode == Mode::kValue) {
      if (event == kHalt) z.value[settings_.status_slot()] = kOutOfImpacts;
      if (event == kTurn) Support<D, Machine>::Choose(table_, z.value, ball);
      if (event == kImpact) ++z.value[settings_.impacts_slot()];
      if ((event == kImpact || event == kNudge) && settings_.model == kExact) Settle(z.value, ball, thing);
    }
  }

  PULLBACK_ROUTINE void Field(const double* z, double* rates) const {
    events::Clear(rates, size());
    for (int64_t ball = 0; z[settings_.status_slot()] == double{kRunning} && ball < settings_.balls; ++ball) {
      const Track<D> track = TrackOf(table_, z, ball);
      events::Copy(track.v(), 2 * D, rates + 2 * ball * D);
    }
  }

 protected:
  const Table<D, Machine> table_;
  const Settings& settings_;
  double* const model_work_;

 private:
  template <Mode kMode>
  PULLBACK_KERNEL void Fly(State z, int64_t ball, double drift, double bend, double kick) const {
    const events::Pass<Machine, kMode> pass;
    const events::Operand<2 * D> own = z.At<2 * D>(2 * ball * D);
    const auto a = table_.Acceleration(pass, ball);
    const auto moved = pass.Apply(Move<D>{}, own, a.all(), drift, bend, kick);
    pass.Store(own, moved.all());
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Slide(State z, int64_t ball, double t) const {
    const events::Pass<Machine, kMode> pass;
    const events::Operand<2 * D> own = z.At<2 * D>(2 * ball * D);
    const events::Motion motion = table_.MotionOf(z.value, ball);
    const auto a = table_.Acceleration(pass, ball);
    const auto seated = table_.Seated(pass, z, ball, a.all());
    if (motion == events::kResting) {
      pass.Store(table_.Position(z, ball), seated.template At<D>(0));
      pass.Store(table_.Velocity(z, ball), table_.template Zeros<D>());
    } else if (motion != events::kCurving) {
      const auto moved = pass.Apply(Move<D>{}, seated.template At<3 * D>(0), t, 0.5 * t * t, t);
      pass.Store(own, moved.all());
    } else if constexpr (D == 3) {
      const auto moved =
          pass.Apply(Curve<D>{}, seated.template At<2 * D>(0), seated.template At<D + 1>(table_.kPull), t);
      pass.Store(own, moved.template At<2 * D>(0));
    }
  }

  template <Mode kMode>
  PULLBACK_ROUTINE void Collide(State z, int64_t ball, int64_t thing, events::Operand<1> restitution) const {
    const events::Pass<Machine, kMode> pass;
    const auto met = table_.Contact(pass, z, ball, thing);
    const auto change = pass.Apply(
        Respond<D>{}, met.template At<1 + 2 * D>(table_.kGap), met.template At<1>(table_.kMobility),
        restitution, table_.Input(kFriction), table_.Input(kContactStiffness), table_.Input(kContactDamping),
        table_.body.dt(), settings_.model == kTimeOfImpact ? 1.0 : 0.0, settings_.model == kSoft ? 1.0 : 0.0);
    for (int part = 0; part < (thing < settings_.balls ? 4 : 2); ++part) {
      const events::Operand<D> own = z.At<D>((2 * (part < 2 ? ball : thing) + part % 2) * D);
      const auto changed = pass.Apply(AddScaled<D>{}, own, met.template At<1>(table_.kShare + part / 2),
                                      change.template At<D>(part % 2 * D));
      pass.Store(own, changed.all());
    }
  }

  template <Mode kMode>
  PULLBACK_KERNEL void Log(const Segment& segment, const double* z, double& shift) const {
    const events::Pass<Machine, kMode> pass;
    const auto entry = static_cast<int64_t>(z[settings_.impacts_slot()]);
    if (entry >= settings_.logged_impacts) return;
    double time = table_.body.Clock(z[settings_.time_slot()]);
    const double pair[2] = {segment.first, segment.second};
    pass.Store(table_.Input(kImpactTime, entry), events::Operand<1>{&time, &shift});
    pass.Store(table_.template Input<2>(kImpactPair, entry), events::Fixed<2>(pair));
  }

  // After an impact, a ball may lie on its walls. One that would lie on a ball or a peg is an error.
  PULLBACK_KERNEL void Settle(double* z, int64_t ball, int64_t thing) const {
    Support<D, Machine>::Choose(table_, z, ball, thing);
    if (thing >= settings_.first_wall()) return;
    if (thing < settings_.balls) Support<D, Machine>::Choose(table_, z, thing);
    const Track<D> one = TrackOf(table_, z, ball);
    const Track<D> two = TrackOf(table_, z, thing < settings_.balls ? thing : ball);
    const events::GapSample after = Approach<D, Machine>(table_, one, thing, &two).At(0, 0);
    if (std::fabs(after.rate) <=
            events::Max(settings_.settle_speed,
                        after.still + std::sqrt(-32 * events::Min(after.curvature, 0) * after.tolerance)) &&
        after.pressing())
      table_.body.Fail(events::kLastingContact, ball);
  }
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_DYNAMICS_H_
