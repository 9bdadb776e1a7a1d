#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_EVENT_LOCATOR_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_EVENT_LOCATOR_H_

#include "core/events/bracket.h"
#include "core/events/crossing.h"
#include "core/simulators/bounce/particle.h"

namespace pullback::bounce {

// Finds a particle's segments: flights from one crossing to the next, and the steps of a slide.
template <int D, class Machine>
class EventLocator : public Particle<D, Machine> {
 public:
  PULLBACK_KERNEL EventLocator(events::Body<Machine>& body, const double* stored, double* /*worker*/)
      : Base(body), stored_(stored), extent_(body.template Element<2>(kExtent)) {
    for (int i = 0; i < D; ++i) pull_[i] = gravity_[i];
  }

  PULLBACK_KERNEL double* engine_work() { return work_; }

  PULLBACK_KERNEL void Begin(double* z) {
    if (Machine::kOnHost) body_.Restart();
    events::Copy(stored_, Slot::kTime, z);
    events::Clear(z + Slot::kTime, Slot::kWidth - Slot::kTime);
    starting_ = true;
    ended_ = false;
    slide_length_ = events::kNever;
  }

  PULLBACK_ROUTINE bool Advance(double* z, events::Segment<double>& segment) {
    if (ended_ || z[Slot::kStatus] != double{kRunning} || !body_.Spend(terrain_.cost())) return false;
    const double left = events::Max(body_.dt() - z[Slot::kTime], 0);
    const events::Motion motion = Base::MotionOf(z);
    segment.duration = left;
    if (starting_ && settings_.slides && IsSeated(z)) {
      segment = {.event = kSeat};
    } else if (motion == events::kFlying) {
      PlanFlight(z, segment);
    } else if (motion != events::kResting) {
      PlanSlide(z, segment);
    }
    starting_ = false;
    // After an event at the very end, an empty segment still settles the motion that follows it.
    ended_ = segment.duration == left && (segment.event == double{kNothing} ||
                                          (segment.event == double{kSeat} && motion != events::kFlying));
    this->template Flow<Mode::kValue>(segment, {z});
    // The search's last step was too short to need another sample, but the derivative needs the exact rate.
    if (motion == events::kFlying && segment.inverse_rate != 0) segment.inverse_rate = 1 / GapAt(z)[1];
    if (ended_ && motion == events::kFlying && body_.IsLastStep()) LookAhead(z);
    return !body_.failed();
  }

 private:
  using Base = Particle<D, Machine>;
  using Slot = Slots<D>;
  using Base::body_, Base::settings_, Base::terrain_, Base::gravity_, Base::ground_, Base::drag_,
      Base::creep_;

  // Of a slide's steps, relative to its speed and to the terrain's size.
  static constexpr double kSlideTolerance = 1e-11;

  PULLBACK_KERNEL events::Result<3> GapAt(const double* z) const {
    const auto relief = events::Fixed<Terrain<D, Machine>::kReliefSize>(terrain_.ReliefAt(z));
    return events::ValuesOf(
        typename Base::Values().Apply(Gap<D>{}, events::Fixed<2 * D>(z), relief, ground_, gravity_, drag_));
  }

  // The gap at `time` into a flight from `start`. It leaves the normal's length in `normal_length_`.
  PULLBACK_ROUTINE events::GapSample Sample(const double* start, double time, double window) {
    using events::Max;
    const typename Base::Values values;
    const auto z = values.Apply(Fly<D>{}, events::Fixed<2 * D>(start), gravity_, drag_, time);
    const double* const v = z.value + D;
    const double drag = drag_[0];
    // Drag makes the acceleration decay, in the same direction.
    const double falling = drag > 0 ? Max(drag * v[1] - pull_[1], 0) : -pull_[1];
    const double clearance = z[1] - extent_[0] - body_.scene().edge_distance;
    if (clearance > 0) {
      const double clear = events::SafeStep(clearance, v[1], falling);
      if (clear > 0.05 * window && body_.Spend(4)) return {.clear = clear};
    }
    body_.Spend(terrain_.cost());

    const auto across = [](const double* a) {
      return D == 2 ? std::fabs(a[0]) : std::sqrt(a[0] * a[0] + a[D - 1] * a[D - 1]);
    };
    const double speed = across(v);
    const double sideways = across(pull_);
    const events::Result<3> gap = GapAt(z.value);
    // The shorter the window, the closer the bounds, so it ends soon after the crossing that is to be
    // expected.
    if (gap[0] > 0 || gap[1] > 0) {
      const double expected = events::SafeStep(Max(gap[0], 0), gap[1], -gap[2]);
      window = events::Min(window, Max(1.25 * expected, 1e-6 * window));
    }
    if (time + window > bounded_until_ ||
        (window < 0.2 * (bounded_until_ - time) && most_[1] * speed * speed * window > std::fabs(gap[1]))) {
      double middle[D];
      for (int i = 0; i < D; ++i) middle[i] = z[i] + 0.5 * window * v[i];
      terrain_.Bound(middle, 0.5 * window * (speed + window * sideways), most_);
      bounded_until_ = time + window;
    }
    const double top_speed = speed + window * sideways;
    const double slope = events::Length<D - 1>(terrain_.ReliefAt(z.value) + 1);
    normal_length_ = std::sqrt(1 + slope * slope);
    const double whole_speed = speed + std::fabs(v[1]);
    const double acceleration = sideways + std::fabs(pull_[1]) + drag * whole_speed;
    const double reach = time + 1e-6 * body_.dt();
    const double size = std::fabs(start[1]) + extent_[1] + slope * across(z.value) +
                        (whole_speed + acceleration * reach) * reach * normal_length_;
    return {.gap = gap[0],
            .rate = gap[1],
            .curvature = gap[2],
            .bound = falling + most_[0] * (sideways + drag * speed) + most_[1] * top_speed * top_speed,
            .jerk = drag > 0 || sideways > 0 ? events::kNever : most_[2] * speed * speed * speed,
            .window = window,
            .tolerance = events::kRounding * size,
            .still = 1e-11 * whole_speed * normal_length_,
            .slack = 1e-11 * acceleration * normal_length_};
  }

  // Whether the particle is sliding or resting already, as at the end of the step before.
  PULLBACK_KERNEL bool IsSeated(const double* z) {
    const events::GapSample now = Sample(z, 0, 0);
    return now.clear == 0 && now.gap <= 16 * now.tolerance && now.curvature < 0 &&
           std::fabs(now.rate) <= events::Max(settings_.settle_speed * normal_length_, now.still);
  }

  PULLBACK_KERNEL void PlanFlight(const double* z, events::Segment<double>& segment) {
    bounded_until_ = 0;
    const events::Crossing crossing = events::FindCrossing(
        body_, segment.duration, [&](double time, double window) { return Sample(z, time, window); });
    if (crossing.near_miss < crossing.time)
      body_.NoteEdge(events::kNearMiss, z[Slot::kTime] + crossing.near_miss);
    if (!crossing.found) return;
    const double time = z[Slot::kTime] + crossing.time;
    segment = {.duration = crossing.time, .inverse_rate = crossing.inverse_rate(), .event = kHalt};
    if (z[Slot::kImpacts] >= static_cast<double>(settings_.max_impacts)) {
      body_.NoteSwitch(kHalt);
      body_.ReachLimit(settings_.max_impacts, time);
      return;
    }
    const double leaving = -this->Own(kRestitution)[0] * crossing.rate / normal_length_;
    const bool settles = leaving < settings_.settle_speed || (settings_.slides && leaving == 0);
    const Event event = !settles ? kBounce : settings_.slides ? kLanding : kSettle;
    segment.event = event;
    body_.NoteEvent(event, time, crossing.rate / normal_length_, crossing.curvature / normal_length_);
    if (std::fabs(leaving - settings_.settle_speed) < 1e-3 * settings_.settle_speed)
      body_.NoteEdge(events::kNearSettling, time);
  }

  PULLBACK_KERNEL void LookAhead(const double* z) {
    const events::GapSample now = Sample(z, 0, 0);
    if (now.clear == 0 && now.gap < body_.scene().edge_distance && now.rate < -now.still)
      body_.NoteEdge(events::kNearEnd, z[Slot::kTime]);
  }

  // One Runge-Kutta step, cut short where the particle turns or lifts off.
  PULLBACK_ROUTINE void PlanSlide(const double* z, events::Segment<double>& segment) {
    constexpr events::Tableau kTableau = events::Tsit5();
    double work[Base::Solver::kVectors * 2 * D];
    const typename Base::Solver solver(kTableau, 2 * D, work);
    const auto step_to = [&](double length) {
      body_.Spend(8 * terrain_.cost());
      this->SlideStep(z, length, solver);
      this->template SlideField<Mode::kValue>(z, {solver.end()}, {solver.end_slope()});
    };
    const events::Result<D + 2> support = this->SupportAt(z);
    const double speed = events::Length<D>(z + D);
    const double gravity = events::Length<D>(pull_);
    const double stride = terrain_.SafeStride(z);
    double length = events::Min(segment.duration, slide_length_);
    if (stride < events::kNever) length = events::Min(length, events::SafeStep(stride, -speed, gravity));
    length = events::Min(length, events::LongestMotion(Base::MotionOf(z), speed,
                                                       events::Length<D>(support.value) + drag_[0] * speed,
                                                       this->Own(kFriction)[0] * support[D + 1], creep_));
    // Near an equilibrium the state's error says nothing of its derivatives', which change at these rates.
    constexpr int kBends = (D - 1) * (D - 1);
    const double quickest = std::sqrt(gravity * events::Length<kBends>(terrain_.ReliefAt(z) + D)) +
                            (speed <= creep_ ? drag_[0] : 0);
    if (quickest * length > 0.05) length = 0.05 / quickest;
    while (true) {
      step_to(length);
      const double top_speed = events::Max(speed, events::Length<D>(solver.end() + D)) + creep_;
      double error = 0;
      for (int i = 0; i < 2 * D; ++i)
        error += std::fabs(solver.Error(i, length)) / (i < D ? top_speed * length + extent_[1] : top_speed);
      slide_length_ = events::NextStepLength(kTableau, length, error / kSlideTolerance);
      if (length == 0 || error <= kSlideTolerance || body_.failed()) break;
      length = slide_length_;
      if (z[Slot::kTime] + length == z[Slot::kTime]) body_.Fail(events::kStepTooSmall);
    }

    // Lift-off needs no saltation, as the field is continuous there. It is taken a little late, so that
    // rounding cannot undo it.
    const double* const heading = z + Slot::kHeading;
    const auto turn_margin = [&](const double* point) { return events::Dot<D>(point + D, heading); };
    const auto slowing = [&] {
      return events::CanTurn(Base::MotionOf(z)) ? events::Dot<D>(solver.end_slope() + D, heading) : 0;
    };
    const bool may_turn = slowing() < 0;
    const auto margin = [&](const double* point) {
      const double pressure = this->SupportAt(point)[D + 1] + 1e-9 * (gravity + support[D + 1]);
      return may_turn ? events::Min(pressure * length, turn_margin(point)) : pressure;
    };
    if (const double last = margin(solver.end()); last < 0) {
      events::Bracket bracket(length, events::Max(margin(z), 0), last, z[Slot::kTime]);
      while (!bracket.tight() && !body_.failed()) {
        const double trial = bracket.Next();
        step_to(trial);
        const double there = margin(solver.end());
        bracket.Update(trial, there,
                       there < 0 && (slowing() < 0 || turn_margin(solver.end()) >= 0 || !may_turn));
      }
      step_to(bracket.far());
      segment.duration = bracket.far();
    } else {
      segment.duration = length;
    }
    const bool turns = slowing() < 0 && turn_margin(solver.end()) < events::TurnSpeed(creep_);
    segment.event = turns ? kTurn : kSeat;
    segment.inverse_rate = turns ? 1 / slowing() : 0;
    if (turns) body_.NoteSwitch(kTurn);
  }

  const double* const stored_;
  const events::Operand<2> extent_;
  double pull_[D];       // Gravity, side by side.
  double most_[3] = {};  // The terrain's bounds, which hold until this time of the flight.
  double bounded_until_ = 0;
  double normal_length_ = 1;
  double slide_length_ = 0;  // What the error of the last step suggests.
  bool starting_ = false;
  bool ended_ = false;
  double work_[events::kEngineVectors * Slot::kWidth];
};

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_EVENT_LOCATOR_H_
