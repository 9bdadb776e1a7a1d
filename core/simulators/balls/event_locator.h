#ifndef PULLBACK_CORE_SIMULATORS_BALLS_EVENT_LOCATOR_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_EVENT_LOCATOR_H_

#include "core/simulators/balls/dynamics.h"
#include "core/simulators/balls/neighbours.h"
#include "core/simulators/balls/stability.h"

namespace pullback::balls {

// Finds a member's segments, by its contact model.
template <int D, class Machine>
class EventLocator : public Dynamics<D, Machine> {
 public:
  using Segment = events::Segment<double>;

  PULLBACK_KERNEL EventLocator(events::Body<Machine>& body, const double* stored, double* worker)
      : Base(body, worker + body.template settings<Settings>().engine_size()),
        body_(body),
        stored_(stored),
        worker_(worker) {}

  PULLBACK_KERNEL double* engine_work() const { return worker_; }

  PULLBACK_ROUTINE void Begin(double* z) {
    if (Machine::kOnHost) body_.Restart();
    events::Copy(stored_, settings_.time_slot(), z);
    events::Clear(z + settings_.time_slot(), this->width() - settings_.time_slot());
    for (int64_t ball = 0; settings_.model == kExact && ball < settings_.balls; ++ball)
      Support<D, Machine>::Choose(table_, z, ball);
    segments_ = nudges_ = crowded_ = 0;
    ended_ = needs_seat_ = false;
    ball_ = thing_ = 0;
    last_impact_ = -events::kNever;
  }

  PULLBACK_ROUTINE bool Advance(double* z, Segment& segment) {
    if (ended_ || z[settings_.status_slot()] != double{kRunning} ||
        !body_.Spend(this->IsLocal(segments_) ? 8 : 8 * settings_.balls))
      return false;
    if (NeedsSeat(z)) {
      segment = {.inherits = 1, .event = kSeat};
    } else if (settings_.model == kExact) {
      PlanExactly(z, segment);
    } else if (settings_.model == kRelaxed) {
      segment.event = static_cast<double>(kHalfKick + segments_);
      ended_ = segment.event == double{kDriftAndHalfKick};
    } else if (segments_ == 0) {
      segment.duration = body_.dt();
    } else if (!PlanOverlap(z, segment)) {
      if (settings_.checks_stability) stability_.EndStep(table_, z);
      return false;
    }
    ++segments_;
    needs_seat_ =
        settings_.model == kExact && (segment.event == double{kImpact} || segment.event == double{kNudge});
    struck_[0] = segment.first;
    struck_[1] = segment.second;
    this->template Flow<Mode::kValue>(segment, {z});
    return !body_.failed();
  }

 private:
  using Base = Dynamics<D, Machine>;
  using Base::table_, Base::settings_;
  static_assert(sizeof(Track<D>) == (4 * D + 5) * sizeof(double));

  PULLBACK_KERNEL Track<D>* tracks() const { return reinterpret_cast<Track<D>*>(this->model_work_); }
  PULLBACK_KERNEL Neighbours<D> neighbours() const {
    return {reinterpret_cast<double*>(tracks() + settings_.balls), settings_.balls};
  }

  PULLBACK_KERNEL bool NeedsSeat(const double* z) const {
    const auto is_held = [&](double thing) {
      return thing < static_cast<double>(settings_.balls) &&
             table_.MotionOf(z, static_cast<int64_t>(thing)) != events::kFlying;
    };
    return needs_seat_ && (is_held(struck_[0]) || is_held(struck_[1]));
  }

  // Makes the segment end in an impact, unless there have been too many.
  PULLBACK_KERNEL void Strike(const double* z, Segment& segment, double rate, double curvature) {
    const double time = z[settings_.time_slot()] + segment.duration;
    const auto id =
        static_cast<int64_t>(segment.first * static_cast<double>(settings_.things()) + segment.second);
    if (z[settings_.impacts_slot()] >= static_cast<double>(settings_.max_impacts)) {
      segment.event = kHalt;
      body_.NoteSwitch(-2 - id);
      body_.ReachLimit(settings_.max_impacts, time);
      return;
    }
    segment.event = kImpact;
    if (settings_.model != kExact) {
      // Its step is what a small change could alter.
      body_.NoteSwitch(body_.step());
      body_.CountEvent(id, rate);
      return;
    }
    body_.NoteEvent(id, time, rate, curvature);
    const auto in_last = [&](double thing) {
      return thing < static_cast<double>(settings_.balls) &&
             (thing == last_pair_[0] || thing == last_pair_[1]);
    };
    const bool again = segment.first == last_pair_[0] && segment.second == last_pair_[1];
    if (-rate * (time - last_impact_) < body_.scene().edge_distance && !again &&
        (in_last(segment.first) || in_last(segment.second))) {
      body_.NoteEdge(events::kNearlyAtOnce, time);
    }
    last_impact_ = time;
    last_pair_[0] = segment.first;
    last_pair_[1] = segment.second;
  }

  // Impacts in a cluster can go on down to the speeds of rounding, where a time's own derivative means
  // nothing.
  PULLBACK_KERNEL void Meet(const double* z, Segment& segment, const events::Crossing& crossing) {
    const auto pace = [&](double thing) {
      if (thing >= static_cast<double>(settings_.balls)) return 0.0;
      const Track<D>& track = tracks()[static_cast<int64_t>(thing)];
      return events::Length<D>(track.v()) + std::sqrt(events::Length<D>(track.a()) * track.radius);
    };
    const double share = -crossing.rate / (pace(segment.first) + pace(segment.second));
    const double since = z[settings_.time_slot()] + segment.duration - last_impact_;
    const bool has_room =
        -crossing.rate * since >= 1e-10 * tracks()[static_cast<int64_t>(segment.first)].radius;
    // Nudges that do not end count as impacts.
    const bool is_noise = share > 0 && share < 1e-11 && ++nudges_ < 256 * settings_.balls;
    if (is_noise || (share < 1e-7 && !has_room)) {
      segment.inverse_rate = 0;
      segment.inherits = 1;
    }
    if (is_noise) {
      segment.event = kNudge;
    } else {
      Strike(z, segment, crossing.rate, crossing.curvature);
      crowded_ = has_room ? 0 : crowded_ + 1;
      if (IsJammed()) body_.Fail(events::kJammed, static_cast<int64_t>(segment.first));
    }
  }

  // A cluster may need very many impacts at one instant, so this waits for about a second's worth. A scene
  // with a limit of its own gets that far.
  PULLBACK_KERNEL bool IsJammed() const {
    return settings_.max_impacts == events::kMostEvents && crowded_ > 100000 &&
           crowded_ * settings_.balls > 4000000;
  }

  // After a whole step of flight, the overlaps are met one by one, in order.
  PULLBACK_KERNEL bool PlanOverlap(const double* z, Segment& segment) {
    const auto box_of = [&](int64_t ball) {
      return Box<D>::Round(z + 2 * ball * D, table_.Input(kRadius, ball)[0]);
    };
    if (segments_ == 1) {
      neighbours().Build(box_of);
      if (settings_.checks_stability) stability_.BeginContacts(table_, z);
    } else if (thing_ < settings_.balls) {
      // The last contact may have moved it.
      neighbours().Widen(thing_, box_of(thing_));
    }
    for (; ball_ < settings_.balls && body_.Spend(1); thing_ = ++ball_) {
      const Box<D> box = box_of(ball_);
      for (thing_ = neighbours().After(thing_, box); thing_ < settings_.things() && body_.Spend(2);
           thing_ = neighbours().After(thing_, box)) {
        const events::Result<2 * D + 4> met = table_.ContactAt(z, ball_, thing_);
        const double rate = events::Dot<D>(met.value + table_.kNormal, met.value + table_.kRelative);
        if (met[table_.kGap] >= 0 || (rate >= 0 && settings_.model != kSoft)) continue;
        segment = {
            .event = kPenalty, .first = static_cast<double>(ball_), .second = static_cast<double>(thing_)};
        if (settings_.model != kSoft) Strike(z, segment, rate, 0);
        if (settings_.checks_stability) stability_.Meet(table_, met[table_.kGap], met[table_.kMobility]);
        return true;
      }
    }
    return false;
  }

  // Ends the segment where a sliding ball turns, or where its motion must be chosen again.
  PULLBACK_KERNEL void PlanSlides(const double* z, Segment& segment) const {
    for (int64_t ball = 0; ball < settings_.balls; ++ball) {
      const Track<D>& track = tracks()[ball] = TrackOf(table_, z, ball);
      const events::Motion motion = table_.MotionOf(z, ball);
      if (motion == events::kFlying) continue;
      const double longest = events::LongestMotion(motion, events::Length<D>(track.v()),
                                                   events::Length<D>(track.pull), track.grip, table_.creep);
      if (longest < segment.duration) segment = {.duration = longest};
      const double* const heading = table_.HeadingOf(z, ball);
      const double speed = events::Dot<D>(track.v(), heading);
      const double slowing = events::Dot<D>(track.a(), heading);
      if (!events::CanTurn(motion) || slowing >= 0 ||
          speed + slowing * segment.duration >= events::TurnSpeed(table_.creep))
        continue;
      segment = {.duration = events::Min(segment.duration, events::Max(-speed / slowing, 0)),
                 .inverse_rate = 1 / slowing,
                 .event = kTurn,
                 .first = static_cast<double>(ball)};
    }
  }

  PULLBACK_ROUTINE void PlanExactly(const double* z, Segment& segment) {
    const double now = z[settings_.time_slot()];
    const double left = events::Max(body_.dt() - now, 0);
    segment.duration = left;
    PlanSlides(z, segment);
    // Balls that turn together do so one by one, and must not be seen to press on each other in between.
    if (segment.event == double{kTurn} &&
        segment.duration <= -events::TurnSpeed(table_.creep) * segment.inverse_rate) {
      body_.NoteSwitch(-1);
      return;
    }
    for (Track<D>* track = tracks(); track < tracks() + settings_.balls; ++track) {
      const double most = events::Length<D>(track->a()) + track->jerk * segment.duration;
      track->reach =
          track->radius + segment.duration * (events::Length<D>(track->v()) + 0.5 * segment.duration * most);
    }
    neighbours().Build([&](int64_t ball) { return Box<D>::Round(tracks()[ball].x, tracks()[ball].reach); });
    events::Crossing first;
    double near_miss = events::kNever;
    ForEachApproach(z, [&](int64_t ball, int64_t thing, const Approach<D, Machine>& approach) {
      const events::Crossing crossing =
          events::FindCrossing(body_, segment.duration, [&](double time, double window) {
            body_.Spend(4);
            return approach.At(time, window);
          });
      near_miss = events::Min(near_miss, crossing.near_miss);
      // Of impacts at one instant the fastest goes first. In a fixed order, an inelastic row would take
      // exponentially many.
      const bool is_later =
          crossing.time > first.time || (crossing.time == first.time && crossing.rate >= first.rate);
      if (!crossing.found || (first.found && is_later)) return;
      first = crossing;
      segment = {.duration = crossing.time,
                 .inverse_rate = crossing.inverse_rate(),
                 .first = static_cast<double>(ball),
                 .second = static_cast<double>(thing)};
    });
    if (near_miss < segment.duration) body_.NoteEdge(events::kNearMiss, now + near_miss);
    if (first.found) Meet(z, segment, first);
    if (segment.event == double{kTurn}) body_.NoteSwitch(-1);
    ended_ = segment.event == double{kNothing} && segment.duration == left;
    if (!ended_ || !body_.IsLastStep()) return;
    ForEachApproach(z, [&](int64_t /*ball*/, int64_t /*thing*/, const Approach<D, Machine>& approach) {
      const events::GapSample end = approach.At(left, 0);
      if (end.gap < body_.scene().edge_distance && end.rate < -end.still)
        body_.NoteEdge(events::kNearEnd, now + left);
    });
  }

  // Whether the walls that hold the ball keep its distance from `thing` fixed, as they do their own.
  PULLBACK_KERNEL bool IsHeldOff(const double* z, int64_t ball, int64_t thing) const {
    const double* const walls = table_.WallsOf(z, ball);
    const auto wall = static_cast<double>(thing - settings_.first_wall());
    if (wall < 0 || walls[0] < 0) return false;
    if (wall == walls[0] || wall == walls[1] || wall == walls[2]) return true;
    const events::Operand<D> normal = table_.Normal(wall);
    const auto parts = events::Pass<Machine, Mode::kValue>().Apply(
        Press<D>{}, normal, table_.Normal(walls[0]), table_.Normal(walls[1]), table_.Normal(walls[2]));
    return events::Length<D>(parts.value) <= events::kRounding * events::Length<3>(parts.value + D);
  }

  // Those that could lead to a contact.
  template <class Action>
  PULLBACK_KERNEL void ForEachApproach(const double* z, const Action& action) const {
    for (int64_t ball = 0; ball < settings_.balls && body_.Spend(settings_.things() / 2); ++ball) {
      const double margin = body_.scene().edge_distance + 1e-9 * tracks()[ball].reach;
      const auto box = Box<D>::Round(tracks()[ball].x, tracks()[ball].reach + margin);
      for (int64_t thing = neighbours().After(ball, box); thing < settings_.things();
           thing = neighbours().After(thing, box)) {
        const Approach<D, Machine> approach(table_, tracks()[ball], thing,
                                            tracks() + (thing < settings_.balls ? thing : ball));
        if (approach.OutOfReach(margin) || IsHeldOff(z, ball, thing)) continue;
        action(ball, thing, approach);
      }
    }
  }

  events::Body<Machine>& body_;
  const double* const stored_;
  double* const worker_;
  int64_t segments_ = 0;
  int64_t nudges_ = 0;
  int64_t crowded_ = 0;  // Impacts in a row with no room to move between them.
  bool ended_ = false;
  bool needs_seat_ = false;  // If a wall now holds one of the last segment's pair.
  double struck_[2] = {};
  int64_t ball_ = 0;  // The last pair that PlanOverlap has seen.
  int64_t thing_ = 0;
  StabilityCheck<D, Machine> stability_;
  double last_impact_ = 0;
  double last_pair_[2] = {-1, -1};
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_EVENT_LOCATOR_H_
