#ifndef PULLBACK_CORE_SIMULATORS_BALLS_TRACK_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_TRACK_H_

// Where a ball will be through a segment, and its gaps to other things.

#include "core/events/crossing.h"
#include "core/simulators/balls/table.h"

namespace pullback::balls {

template <int D>
struct Track {
  // Sets x, v and the acceleration at `time`, one after another.
  template <class Machine>
  PULLBACK_KERNEL void At(double time, double* to) const {
    if constexpr (D == 3) {
      if (curving != 0) {
        const auto there = events::Pass<Machine, Mode::kValue>().Apply(Curve<D>{}, events::Fixed<2 * D>(x),
                                                                       events::Fixed<D>(pull), grip, time);
        events::Copy(there.value, 3 * D, to);
        return;
      }
    }
    for (int i = 0; i < D; ++i) {
      to[i] = x[i] + time * (x[D + i] + 0.5 * time * x[2 * D + i]);
      to[D + i] = x[D + i] + time * x[2 * D + i];
      to[2 * D + i] = x[2 * D + i];
    }
  }

  PULLBACK_KERNEL const double* v() const { return x + D; }
  PULLBACK_KERNEL const double* a() const { return x + 2 * D; }

  double x[3 * D];  // And v, and the acceleration.
  double pull[D];
  double grip;
  double curving;
  double jerk;  // A bound on how fast the acceleration changes.
  double radius;
  double reach;  // How far its surface can get from x, up to the horizon.
};

template <int D, class Machine>
PULLBACK_ROUTINE Track<D> TrackOf(const Table<D, Machine>& table, const double* z, int64_t ball) {
  const events::Pass<Machine, Mode::kValue> values;
  const events::Motion motion = table.MotionOf(z, ball);
  const auto a = table.Acceleration(values, ball);
  Track<D> track{};
  track.radius = table.Input(kRadius, ball)[0];
  if (motion == events::kFlying) {
    events::Copy(z + 2 * ball * D, 2 * D, track.x);
    events::Copy(a.value, D, track.x + 2 * D);
    return track;
  }
  const auto seated = table.Seated(values, {const_cast<double*>(z)}, ball, a.all());
  events::Copy(seated.value, motion == events::kResting ? D : 3 * D, track.x);
  events::Copy(seated.value + table.kPull, D, track.pull);
  track.grip = seated[table.kGrip];
  if (motion != events::kCurving) return track;
  // The velocity turns at the pull across it over the speed. Through a segment that grows by under 30%.
  const double speed = events::Length<D>(track.v());
  const double along = events::Dot<D>(track.pull, track.v()) / (speed * speed);
  double across[D];
  for (int i = 0; i < D; ++i) across[i] = track.pull[i] - along * track.v()[i];
  track.curving = 1;
  track.jerk = 1.3 * track.grip * events::Length<D>(across) / speed;
  return track;
}

// The gap between a ball and another sphere, or a wall with the unit normal `wall` and its offset for a
// radius. A distance is convex, so it is no less than its part along the present normal.
template <int D, class Machine>
PULLBACK_ROUTINE events::GapSample GapBetween(const Track<D>& ball, const Track<D>& other, const double* wall,
                                              double time, double window) {
  double one[3 * D];
  double two[3 * D];
  ball.template At<Machine>(time, one);
  other.template At<Machine>(time, two);
  double sizes[3] = {};
  for (int i = 0; i < 3 * D; ++i) {
    sizes[i / D] += std::fabs(one[i]) + std::fabs(two[i]);
    one[i] -= two[i];
  }
  const double distance = wall != nullptr ? events::Dot<D>(wall, one) : events::Length<D>(one);
  double n[D];
  for (int i = 0; i < D; ++i) n[i] = wall != nullptr ? wall[i] : one[i] / distance;
  const double rate = events::Dot<D>(n, one + D);
  const double push = events::Dot<D>(n, one + 2 * D);
  const double swing =
      wall != nullptr ? 0 : events::Max(events::Dot<D>(one + D, one + D) - rate * rate, 0) / distance;
  return {.gap = distance - ball.radius - other.radius,
          .rate = rate,
          .curvature = push + swing,
          .bound =
              (ball.jerk + other.jerk) * window - (std::fabs(push) < events::kRounding * sizes[2] ? 0 : push),
          .window = window,
          .tolerance = events::kRounding * (sizes[0] + ball.radius + time * (sizes[1] + time * sizes[2])),
          .still = 4 * events::kRounding * (sizes[1] + time * sizes[2]),
          .slack = 1e-10 * sizes[2]};
}

// A ball's gap to one thing.
template <int D, class Machine>
class Approach {
 public:
  // `other` is the thing's track if it is a ball.
  PULLBACK_KERNEL Approach(const Table<D, Machine>& table, const Track<D>& ball, int64_t thing,
                           const Track<D>* other)
      : ball_(ball),
        other_(thing < table.settings.balls ? other : &fixed_),
        is_wall_(thing >= table.settings.first_wall()) {
    if (other_ != &fixed_) return;
    const int64_t index = thing - (is_wall_ ? table.settings.first_wall() : table.settings.balls);
    const events::Operand<D> place = table.template Input<D>(is_wall_ ? kWallNormal : kPegPosition, index);
    fixed_ = {};
    fixed_.reach = fixed_.radius = table.Input(is_wall_ ? kWallOffset : kPegRadius, index)[0];
    for (int i = 0; i < D; ++i) (is_wall_ ? normal_ : fixed_.x)[i] = place[i];
    if (!is_wall_) return;
    const double length = events::Length<D>(normal_);
    for (double& part : normal_) part /= length;
  }
  Approach(const Approach&) = delete;

  // Whether they stay more than `margin` apart up to the horizon.
  PULLBACK_KERNEL bool OutOfReach(double margin) const {
    const double reach = ball_.reach + other_->reach + margin;
    if (is_wall_) return events::Dot<D>(normal_, ball_.x) > reach;
    double offset[D];
    for (int i = 0; i < D; ++i) offset[i] = ball_.x[i] - other_->x[i];
    return events::Dot<D>(offset, offset) > reach * reach;
  }

  PULLBACK_KERNEL events::GapSample At(double time, double window) const {
    return GapBetween<D, Machine>(ball_, *other_, is_wall_ ? normal_ : nullptr, time, window);
  }

 private:
  const Track<D>& ball_;
  const Track<D>* other_;
  bool is_wall_;
  Track<D> fixed_;
  double normal_[D] = {};
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_TRACK_H_
