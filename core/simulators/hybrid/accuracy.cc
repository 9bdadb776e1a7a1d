// The part of the event locator that keeps the probe and the scales, and measures a trial.

#include <algorithm>
#include <cmath>

#include "core/simulators/hybrid/event_locator.h"

namespace pullback::hybrid {
namespace {

// Of the time scale. The probe, the bounds and the guards cannot force a step under this.
constexpr double kShortestForced = 1e-9;
// A state that decays may grow again, so it is followed almost to underflow. That takes some ten steps for
// each order of magnitude, and is not needed for one that has yet to leave zero or cannot come back.
constexpr double kDeepFloor = 1e-280;
constexpr double kFloor = 1e-50;
// What is left of a state under kDeepFloor is noise, and stays under this unless something makes it grow.
constexpr double kOverNoise = 1e-270;
// Of the largest that a part of the probe has been.
constexpr double kFloorOfProbe = 1e-6;

// From 0.5 to 1.5, with no pattern that a model's terms are likely to cancel.
double ProbePart(int index) {
  const double turns = 0.7548776662 * (index + 1) * (index + 2);
  return 0.5 + (turns - static_cast<int>(turns));
}

}  // namespace

void EventLocator::StartProbe(const Lanes* z, int lane) {
  for (int i = 0; i < size(); ++i) {
    const double value = std::abs(z[i].at[lane]);
    probed_.point(0)[size() + i].at[lane] = ProbePart(i) * (value != 0 ? value : 1);
    floors_[i].at[lane] = value != 0 ? kDeepFloor : kFloor;
    is_lost_[i].at[lane] = 0;
    floors_[size() + i].at[lane] = 0;
  }
  for (int i = 0; i < model_.parameters; ++i) {
    const double value = std::abs(inputs_[model_.slots.parameters + i].at[lane]);
    probe_of_parameters_[i].at[lane] = ProbePart(size() + i) * (value != 0 ? value : 1);
  }
}

PULLBACK_WIDE void EventLocator::Measure(const Lanes* z) {
  const Lanes length = trial_;
  const Lanes resolution = ByLane([&](int lane) { return Resolution(z, lane); });
  shortest_ = ByLane([&](int lane) {
    return std::max(kShortestForced * std::min(bodies_[0].dt(), std::max(TimeOf(z, lane), 1.0)),
                    64 * resolution.at[lane]);
  });
  Lanes* next = inputs_ + model_.slots.trial;
  *next++ = ByLane([&](int lane) { return bodies_[0].Clock(TimeOf(z, lane)); });
  *next++ = length;
  *next++ = resolution;
  *next++ = shortest_;
  *next++ = settings_.tolerance;
  *next++ = settings_.absolute_tolerance;
  *next++ = settings_.tableau.order;
  for (const Lanes* components : {probed_.point(0), probed_.slope(0), probed_.end_slope()}) {
    for (int i = 0; i < 2 * size(); ++i) *next++ = components[i];
  }
  for (int i = 0; i < 2 * size(); ++i) next[i] = probed_.Error(i, length);
  Run(kErrors, errors_);
  Run(kExcess, &excess_);
}

// Whether the state would not grow as it does, were all that are lost in noise exactly zero.
bool EventLocator::GrowsFromNoise(const Lanes* z, int state, int lane) {
  for (int i = 0; i < size(); ++i) trial_state_[i] = is_lost_[i].at[lane] != 0 ? 0 : probed_.end()[i];
  Load(z, trial_, trial_state_);
  Run(kFlow, results_);
  return std::abs(results_[state].at[lane]) < 0.5 * std::abs(probed_.end_slope()[state].at[lane]);
}

PULLBACK_WIDE void EventLocator::NoteScales(const Lanes* z, const Lanes& stands) {
  for (int i = 0; i < size(); ++i) {
    const Lanes before = Abs(probed_.point(0)[i]);
    const Lanes now = Abs(probed_.end()[i]);
    const Lanes grows = Where(stands, Where(now > kOverNoise, is_lost_[i], 0), 0);
    for (int lane = 0, end = Any(grows) ? lanes() : 0; lane < end; ++lane) {
      if (grows.at[lane] != 0 && GrowsFromNoise(z, i, lane)) bodies_[lane].Fail(events::kUnderflows, i);
    }
    Lanes floor = Where(now > kFloor, kDeepFloor, floors_[i]);
    if (model_.is_isolated[i]) floor = Where(before > now, kFloor, floor);
    floors_[i] = Where(stands, floor, floors_[i]);
    const Lanes is_lost = Where(Lanes(kDeepFloor) > now, 1, Where(now > kOverNoise, 0, is_lost_[i]));
    is_lost_[i] = Where(stands, Where(floor > kDeepFloor, is_lost_[i], is_lost), is_lost_[i]);
    const Lanes of_probe = Where(stands, kFloorOfProbe * Abs(probed_.end()[size() + i]), 0);
    floors_[size() + i] = Where(of_probe > floors_[size() + i], of_probe, floors_[size() + i]);
  }
}

}  // namespace pullback::hybrid
