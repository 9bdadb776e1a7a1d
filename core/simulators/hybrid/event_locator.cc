#include "core/simulators/hybrid/event_locator.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pullback::hybrid {
namespace {

// Where a guard is checked against its cubic. No period fits this fraction of a step.
constexpr double kInside = 0.381966;
// Rounds are charged at least this, so a stiff system fails in seconds.
constexpr int64_t kLeastWork = 2048;

}  // namespace

EventLocator::EventLocator(const Settings& settings, std::span<Body> bodies, const Lanes* stored,
                           Arena& arena)
    : Dynamics(settings, bodies, arena),
      stored_(stored),
      probed_(settings.tableau, int64_t{2} * size(), arena.Take(int64_t{2} * Solver::kVectors * size())),
      probe_of_parameters_(arena.Take(model_.parameters)),
      at_start_(arena.Take(model_.watch_size())),
      inside_(arena.Take(model_.watch_size())),
      at_end_(arena.Take(model_.watch_size())),
      errors_(arena.Take(kGuardSizes + guards())),
      floors_(inputs_ == nullptr ? nullptr : inputs_ + model_.slots.count - int64_t{2} * size()),
      is_lost_(arena.Take(size())),
      history_(reinterpret_cast<History*>(arena.Take(guards() * int64_t{sizeof(History) / sizeof(Lanes)}))),
      trial_state_(arena.Take(width())) {}

void EventLocator::Begin(Lanes* z) {
  events::Copy(stored_, settings_.time_slot(), z);
  events::Clear(z + settings_.time_slot(), width() - settings_.time_slot());
  if (model_.modes > 0) ChooseModes(z);
  std::fill_n(history_, guards(), History{.peak = events::kNever, .last_time = -events::kNever});
  for (int lane = 0; lane < lanes(); ++lane) {
    Body& body = bodies_[lane];
    body.Restart();
    for (int i = 0; i < size(); ++i) body.RequireFinite(&z[i].at[lane], 1, events::kStateNotFinite);
    lanes_[lane] = {.phase = Phase::kStepping, .needs_probe = true, .proposal = body.dt()};
    trial_.at[lane] = body.dt();
  }
  stale_ = true;
}

GuardPath EventLocator::PathOf(int guard, int lane) const {
  const double length = trial_.at[lane];
  return {at_start_[guard].at[lane], length * at_start_[guards() + guard].at[lane], at_end_[guard].at[lane],
          length * RateOf(guard, lane), RoundingOf(guard, lane)};
}

void EventLocator::Slope(const Lanes* z, double c, const Lanes* point, Lanes* slope) {
  Load(z, c * trial_, point);
  events::Copy(point + size(), size(), inputs_ + model_.slots.of_state);
  Run(kFlowWithTangents, slope);
}

void EventLocator::Prepare(const Lanes* z) {
  inputs_[model_.slots.of_time] = 0;
  for (int lane = 0; lane < lanes(); ++lane) {
    Lane& own = lanes_[lane];
    if (z[settings_.status_slot()].at[lane] != double{kRunning} || bodies_[lane].failed())
      own.phase = Phase::kDone;
    if (own.phase == Phase::kDone) trial_.at[lane] = 0;
    if (own.needs_probe) StartProbe(z, lane);
    stale_ = std::exchange(own.needs_probe, false) || stale_;
  }
  events::Copy(probe_of_parameters_, model_.parameters, inputs_ + model_.slots.of_parameters);
  if (!std::exchange(stale_, false)) return;
  events::Copy(z, size(), probed_.point(0));
  Slope(z, 0, probed_.point(0), probed_.slope(0));
  Run(kWatch, at_start_);
}

PULLBACK_WIDE void EventLocator::Try(const Lanes* z) {
  probed_.Step(trial_, [&](double c, const Lanes* point, Lanes* slope) { Slope(z, c, point, slope); });
  Slope(z, 1, probed_.end(), probed_.end_slope());
  Measure(z);
  if (guards() == 0) return;
  Run(kWatch, at_end_);
  if (std::none_of(lanes_.begin(), lanes_.begin() + lanes(),
                   [](const Lane& own) { return own.phase == Phase::kStepping; }))
    return;
  for (int i = 0; i < size(); ++i) {
    trial_state_[i] = Hermite(z[i], trial_ * probed_.slope(0)[i], probed_.end()[i],
                              trial_ * probed_.end_slope()[i], kInside);
  }
  Load(z, kInside * trial_, trial_state_);
  Run(kWatch, inside_);
}

bool EventLocator::JudgeStep(const Lanes* z, int lane) {
  Lane& own = lanes_[lane];
  double& length = trial_.at[lane];
  const double shortest = shortest_.at[lane];
  const double error = errors_[kOverall].at[lane];
  const double next = errors_[kNextLength].at[lane];
  if (!(error <= 1)) {
    for (int i = 0; i < size(); ++i)
      bodies_[lane].RequireFinite(&probed_.slope(0)[i].at[lane], 1, events::kStateNotFinite);
    if (next < Resolution(z, lane) || next < 1e-100) bodies_[lane].Fail(events::kStepTooSmall);
    length = own.proposal = next;
    return false;
  }
  if (const double excess = excess_.at[lane]; length > shortest && excess > 1) {
    length = own.proposal = std::max(length * std::max(0.8 / excess, 0.1), shortest);
    return false;
  }
  // A step must be short enough for each guard's cubic to fit, and end at any turn that could hide a
  // crossing.
  double misfit = 0;
  double kept = 1;
  for (int guard = 0; guard < guards() && length > shortest; ++guard) {
    const GuardPath path = PathOf(guard, lane);
    misfit = std::fmax(
        misfit, path.Misfit(kInside, inside_[guard].at[lane], length * inside_[guards() + guard].at[lane]));
    kept = std::min(kept, path.FirstHiddenTurn());
  }
  const double fitting = std::max(
      length * (misfit > 0 ? std::clamp(0.8 / std::sqrt(std::sqrt(misfit)), 0.2, 5.0) : 5), shortest);
  if (misfit > 1) own.proposal = fitting;
  if (misfit > 1 || kept < 1) {
    length = misfit > 1 ? fitting : std::max(kept * length, shortest);
    return false;
  }
  // A step that was cut short says little about longer ones.
  own.proposal = std::max(length < own.proposal ? own.proposal : 0, std::min(next, fitting));
  if (guards() == 0) return true;
  if (StartSearch(z, lane)) return false;
  NoteMisses(z, lane);
  return true;
}

void EventLocator::ResumeStepping(const Lanes* z, int lane) {
  const double left = bodies_[lane].dt() - TimeOf(z, lane);
  lanes_[lane].phase = left > 0 ? Phase::kStepping : Phase::kDone;
  trial_.at[lane] = std::min(lanes_[lane].proposal, left);
}

// A phase that leaves the trial's length as it is hands over to the next in the same round.
bool EventLocator::Judge(const Lanes* z, int lane, Segment& segment) {
  const Phase& phase = lanes_[lane].phase;
  const double length = trial_.at[lane];
  if (phase == Phase::kStepping) return JudgeStep(z, lane);
  if (phase == Phase::kBracketing) Narrow(z, lane);
  if (phase == Phase::kPastEvent && trial_.at[lane] == length) ChooseSide(z, lane);
  if (phase != Phase::kFiring || trial_.at[lane] != length) return false;
  if (PlanJump(z, lane, segment) || length > 0) return true;
  ResumeStepping(z, lane);
  return false;
}

PULLBACK_WIDE void EventLocator::Accept(Lanes* z, const Lanes& stands, Segment& segment) {
  NoteScales(z, stands);
  const auto take = [&](const Lanes* from, int count, Lanes* to) {
    for (int i = 0; i < count; ++i) to[i] = Where(stands, from[i], to[i]);
  };
  take(&trial_, 1, &segment.duration);
  take(probed_.end(), size(), z);
  take(probed_.end(), 2 * size(), probed_.point(0));
  take(probed_.end_slope(), 2 * size(), probed_.slope(0));
  Lanes needs_probe = segment.event;
  for (int i = 0; i < size(); ++i)
    needs_probe = Where(1e100 * (1 + Abs(z[i])) > Abs(probed_.end()[size() + i]), needs_probe, 1);
  for (int lane = 0; lane < lanes(); ++lane) {
    if (stands.at[lane] == 0) continue;
    Lane& own = lanes_[lane];
    const bool jumps = segment.event.at[lane] != double{kNothing};
    z[settings_.time_slot()].at[lane] = Future(TimeOf(z, lane), trial_.at[lane]);
    own.needs_probe = needs_probe.at[lane] != 0;
    for (int guard = 0; guard < guards(); ++guard) {
      double& peak = history_[guard].peak.at[lane];
      peak = std::fmax(peak, std::abs(at_end_[guard].at[lane]));
      // A jump may have left the guard at its peak.
      if (!jumps || guard != own.last_guard) peak = std::fmax(peak, std::abs(at_start_[guard].at[lane]));
    }
    if (jumps) {
      trial_.at[lane] = 0;
    } else {
      ResumeStepping(z, lane);
    }
  }
  take(at_end_, 2 * guards(), at_start_);
}

bool EventLocator::Advance(Lanes* z, Segment& segment) {
  const int64_t work = std::max<int64_t>(
      kLeastWork, int64_t{4} * (model_.programs[kFlowWithTangents].size() + model_.programs[kWatch].size()));
  Lanes stands;
  for (bool moved = false; !moved;) {
    Prepare(z);
    if (std::all_of(lanes_.begin(), lanes_.begin() + lanes(),
                    [](const Lane& own) { return own.phase == Phase::kDone; }))
      return false;
    Try(z);
    for (int lane = 0; lane < lanes(); ++lane) {
      if (lanes_[lane].phase == Phase::kDone || !bodies_[lane].Spend(work) || !Judge(z, lane, segment))
        continue;
      stands.at[lane] = 1;
      moved = true;
    }
  }
  Accept(z, stands, segment);
  return true;
}

}  // namespace pullback::hybrid
