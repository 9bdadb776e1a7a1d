// The part of the navigator that measures a step's error. Each state is judged by its own size, so nothing
// depends on its unit.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/simulators/hybrid/navigator.h"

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
constexpr double kWildChange = 1e4;

// From 0.5 to 1.5, with no pattern that a model's terms are likely to cancel.
double ProbePart(int index) { return 0.5 + std::fmod(0.7548776662 * (index + 1) * (index + 2), 1); }

}  // namespace

double Navigator::Shortest(const Lanes* z, int lane) const {
  return std::max(kShortestForced * std::min(bodies_[lane].dt(), std::max(TimeOf(z, lane), 1.0)),
                  64 * Resolution(z, lane));
}

void Navigator::StartProbe(const Lanes* z, int lane) {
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

void Navigator::MeasureTerms(const Lanes* z) {
  if (std::exchange(has_sizes_, true)) return;
  Load(z, trial_, probed_.end());
  inputs_[model_.slots.length] = trial_;
  Run(model_.sizes, sizes_);
}

double Navigator::ScaleOf(int component, int lane) const {
  const double own = std::max({std::abs(probed_.point(0)[component].at[lane]),
                               std::abs(probed_.end()[component].at[lane]), floors_[component].at[lane]});
  return component < size() ? own : std::max(own, ScaleOf(component - size(), lane));
}

// Of the state, or from `first` on of the probe, as a multiple of what is allowed. It is NaN if a term is.
double Navigator::ErrorOf(const Lanes* z, int lane, int first) {
  const double length = trial_.at[lane];
  const bool is_instant = length <= 1e3 * Resolution(z, lane);
  double most = 0;
  for (int i = first; i < first + size(); ++i) {
    double sum = 0;
    for (int stage = 0; stage <= settings_.tableau.stages; ++stage)
      sum += settings_.tableau.error[stage] * probed_.slope(stage)[i].at[lane];
    const double error = std::abs(length * sum);
    const double end = probed_.end()[i].at[lane];
    if (!std::isfinite(error + end)) return NAN;
    // A state may run out in a finite time, as a tank does, and the clock can then come no nearer.
    const double start = probed_.point(0)[i].at[lane];
    if (is_instant) {
      const double drop = -std::copysign(length, start) * probed_.slope(0)[i].at[lane];
      if (std::abs(end) <= std::max(std::abs(start), drop)) continue;
    }
    double allowed = settings_.tolerance * ScaleOf(i, lane) + settings_.absolute_tolerance;
    const double end_slope = std::abs(probed_.end_slope()[i].at[lane]);
    // The terms at the end of a step that has run wild are huge, and no excuse.
    if (error > allowed && length * end_slope <= kWildChange * ScaleOf(i, lane)) {
      // No step is surer than its rate's rounding. A very short one may be closing in on a pole, where that
      // is huge, so it is excused only if the rate is all rounding, or if the state is just setting out.
      MeasureTerms(z);
      const double noise = events::kRounding * sizes_[i - first].at[lane];
      const bool is_short = length <= Shortest(z, lane);
      if (is_short && std::abs(start) <= 1e-3 * std::abs(end)) continue;
      if (!is_short || end_slope <= noise) allowed += length * noise;
    }
    most = std::max(most, error / allowed);
  }
  return most;
}

// Whether the state would not grow as it does, were all that are lost in noise exactly zero.
bool Navigator::GrowsFromNoise(const Lanes* z, int state, int lane) {
  for (int i = 0; i < size(); ++i) trial_state_[i] = is_lost_[i].at[lane] != 0 ? 0 : probed_.end()[i];
  Load(z, trial_, trial_state_);
  Run(model_.flow, results_);
  return std::abs(results_[state].at[lane]) < 0.5 * std::abs(probed_.end_slope()[state].at[lane]);
}

void Navigator::NoteScales(const Lanes* z, int lane) {
  for (int i = 0; i < size(); ++i) {
    const double before = std::abs(probed_.point(0)[i].at[lane]);
    const double now = std::abs(probed_.end()[i].at[lane]);
    double& floor = floors_[i].at[lane];
    if (now > kFloor) floor = kDeepFloor;
    if (model_.is_isolated[i] && now < before) floor = kFloor;
    double& is_lost = is_lost_[i].at[lane];
    if (is_lost != 0 && now > kOverNoise && GrowsFromNoise(z, i, lane))
      bodies_[lane].Fail(events::kUnderflows, i);
    if (floor == kDeepFloor && (now < kDeepFloor || now > kOverNoise)) is_lost = now < kDeepFloor ? 1 : 0;
    double& of_probe = floors_[size() + i].at[lane];
    of_probe = std::max(of_probe, kFloorOfProbe * std::abs(probed_.end()[size() + i].at[lane]));
  }
}

double Navigator::Excess(const Lanes* z, int lane) const {
  if (model_.bounds.size() == 0) return 0;
  const double length = trial_.at[lane];
  const Model::Slots& slots = model_.slots;
  const auto course_of = [&](int slot) -> StepBounds::Course {
    if (slot == slots.time) {
      const double start = bodies_[lane].Clock(TimeOf(z, lane));
      return {{start, start + length}, start, start + length};
    }
    if (slot < slots.state || slot >= slots.parameters) {
      const double value = inputs_[slot].at[lane];
      return {{value, value}, value, value};
    }
    // A cubic lies among its Bézier points.
    const int i = slot - slots.state;
    const double start = probed_.point(0)[i].at[lane];
    const double end = probed_.end()[i].at[lane];
    const auto [low, high] = std::minmax({start, start + length / 3 * probed_.slope(0)[i].at[lane],
                                          end - length / 3 * probed_.end_slope()[i].at[lane], end});
    return {{low, high}, start, end};
  };
  return model_.bounds.Excess(course_of, courses_);
}

}  // namespace pullback::hybrid
