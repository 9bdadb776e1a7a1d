#include "core/simulators/hybrid/navigator.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

namespace pullback::hybrid {
namespace {

// Where a guard is checked against its cubic. No period fits this fraction of a step.
constexpr double kInside = 0.381966;
// Of dt. The probe and the guards cannot force a step under this.
constexpr double kShortestForced = 1e-9;
// Two firings of one guard this close, as a share of the rollout, pile up.
constexpr double kPileUpShare = 1e-7;
// Rounds are charged at least this, so a stiff system fails in seconds.
constexpr int64_t kLeastWork = 2048;

// From 0.5 to 1.5, with no pattern that a model's terms are likely to cancel.
double ProbePart(int index) { return 0.5 + std::fmod(0.7548776662 * (index + 1) * (index + 2), 1); }

}  // namespace

Navigator::Navigator(const Settings& settings, std::span<Body> bodies, const Lanes* stored, Arena& arena)
    : Dynamics(settings, bodies, arena),
      stored_(stored),
      probed_(settings.tableau, int64_t{2} * size(), arena.Take(int64_t{2} * Solver::kVectors * size())),
      probe_of_parameters_(arena.Take(model_.parameters)),
      at_start_(arena.Take(2 * guards() + model_.modes)),
      inside_(arena.Take(2 * guards() + model_.modes)),
      at_end_(arena.Take(2 * guards() + model_.modes)),
      weights_(arena.Take(guards())),
      last_fired_(arena.Take(guards())),
      trial_state_(arena.Take(width())) {}

void Navigator::Begin(Lanes* z) {
  events::Copy(stored_, settings_.time_slot(), z);
  events::Clear(z + settings_.time_slot(), width() - settings_.time_slot());
  if (model_.modes > 0) ChooseModes(z);
  std::fill_n(last_fired_, guards(), -events::kNever);
  for (int lane = 0; lane < lanes(); ++lane) {
    Body& body = bodies_[lane];
    body.Restart();
    for (int i = 0; i < size(); ++i) body.RequireFinite(&z[i].at[lane], 1, events::kStateNotFinite);
    lanes_[lane] = {.phase = Phase::kStepping, .needs_probe = true, .proposal = body.dt()};
    trial_.at[lane] = body.dt();
  }
  for (int i = 0; i < model_.parameters; ++i) {
    const double part = ProbePart(size() + i);
    for (int lane = 0; lane < lanes(); ++lane) {
      const double value = inputs_[model_.slots.parameters + i].at[lane];
      probe_of_parameters_[i].at[lane] = part * (value != 0 ? std::abs(value) : 1);
    }
  }
  stale_ = true;
}

double Navigator::Resolution(const Lanes* z, int lane) const {
  return std::max(DBL_EPSILON * bodies_[lane].Clock(TimeOf(z, lane) + trial_.at[lane]), DBL_MIN);
}

GuardPath Navigator::PathOf(int guard, int lane) const {
  const double length = trial_.at[lane];
  return {at_start_[guard].at[lane], length * at_start_[guards() + guard].at[lane], at_end_[guard].at[lane],
          length * at_end_[guards() + guard].at[lane]};
}

bool Navigator::Crossed(const Lanes* z, int guard, int lane) const {
  const hybrid::Guard& watched = model_.guards[guard];
  if (watched.mode < 0) return PathOf(guard, lane).Crosses(watched.direction);
  const double change =
      at_end_[2 * guards() + watched.mode].at[lane] - z[settings_.modes_slot() + watched.mode].at[lane];
  return (change > 0 && watched.direction != Direction::kFalling) ||
         (change < 0 && watched.direction != Direction::kRising);
}

void Navigator::Slope(const Lanes* z, double c, const Lanes* point, Lanes* slope) {
  Load(z, c * trial_, point);
  events::Copy(point + size(), size(), inputs_ + model_.slots.of_state);
  Run(model_.flow_with_tangents, slope);
}

void Navigator::Prepare(const Lanes* z) {
  inputs_[model_.slots.of_time] = 0;
  events::Copy(probe_of_parameters_, model_.parameters, inputs_ + model_.slots.of_parameters);
  for (int lane = 0; lane < lanes(); ++lane) {
    Lane& own = lanes_[lane];
    if (z[settings_.status_slot()].at[lane] != double{kRunning} || bodies_[lane].failed())
      own.phase = Phase::kDone;
    if (own.phase == Phase::kDone) trial_.at[lane] = 0;
    for (int i = 0; own.needs_probe && i < size(); ++i) {
      probed_.point(0)[size() + i].at[lane] = ProbePart(i) * (1 + std::abs(z[i].at[lane]));
    }
    stale_ = std::exchange(own.needs_probe, false) || stale_;
  }
  if (!std::exchange(stale_, false)) return;
  events::Copy(z, size(), probed_.point(0));
  Slope(z, 0, probed_.point(0), probed_.slope(0));
  Run(model_.watch, at_start_);
}

void Navigator::Try(const Lanes* z) {
  probed_.Step(trial_, [&](double c, const Lanes* point, Lanes* slope) { Slope(z, c, point, slope); });
  Slope(z, 1, probed_.end(), probed_.end_slope());
  if (guards() == 0) return;
  Run(model_.watch, at_end_);
  if (std::none_of(lanes_.begin(), lanes_.begin() + lanes(),
                   [](const Lane& own) { return own.phase == Phase::kStepping; }))
    return;
  for (int i = 0; i < size(); ++i) {
    trial_state_[i] = Hermite(z[i], trial_ * probed_.slope(0)[i], probed_.end()[i],
                              trial_ * probed_.end_slope()[i], kInside);
  }
  Load(z, kInside * trial_, trial_state_);
  Run(model_.watch, inside_);
}

// Of the state, or from `first` on of the probe, as a multiple of the tolerance. It is NaN if a term is.
double Navigator::ErrorOf(int lane, int first) const {
  double most = 0;
  for (int i = first; i < first + size(); ++i) {
    double sum = 0;
    for (int stage = 0; stage <= settings_.tableau.stages; ++stage)
      sum += settings_.tableau.error[stage] * probed_.slope(stage)[i].at[lane];
    const double end = probed_.end()[i].at[lane];
    const double error = std::abs(trial_.at[lane] * sum) /
                         (1 + std::max(std::abs(probed_.point(0)[i].at[lane]), std::abs(end)));
    if (!std::isfinite(error + end)) return NAN;
    most = std::max(most, error);
  }
  return most / settings_.tolerance;
}

bool Navigator::JudgeStep(const Lanes* z, int lane) {
  Lane& own = lanes_[lane];
  double& length = trial_.at[lane];
  const double shortest = std::max(kShortestForced * bodies_[lane].dt(), 64 * Resolution(z, lane));
  double error = ErrorOf(lane, 0);
  for (int event = 0; event < model_.events; ++event) {
    if (!std::isfinite(at_end_[event].at[lane])) error = NAN;
  }
  if (length > shortest && !std::isnan(error)) error = std::fmax(error, 0.1 * ErrorOf(lane, size()));
  const double next = events::NextStepLength(settings_.tableau, length, error);
  if (!(error <= 1)) {
    for (int i = 0; i < size(); ++i)
      bodies_[lane].RequireFinite(&probed_.slope(0)[i].at[lane], 1, events::kStateNotFinite);
    if (next < Resolution(z, lane) || next < 1e-100) bodies_[lane].Fail(events::kStepTooSmall);
    length = own.proposal = next;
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
  const double fitting =
      std::max(length * std::clamp(0.8 / std::sqrt(std::sqrt(misfit)), 0.2, 5.0), shortest);
  if (misfit > 1) own.proposal = fitting;
  if (misfit > 1 || kept < 1) {
    length = misfit > 1 ? fitting : std::max(kept * length, shortest);
    return false;
  }
  // A step that was cut short says little about longer ones.
  own.proposal = std::max(length < own.proposal ? own.proposal : 0, std::min(next, fitting));
  bool crossed = false;
  for (int guard = 0; guard < guards(); ++guard) {
    const GuardPath path = PathOf(guard, lane);
    const double weight = 1 / (std::abs(path.start) + std::abs(path.end));
    weights_[guard].at[lane] = !Crossed(z, guard, lane) ? 0 : std::isnormal(weight) ? weight : 1;
    crossed = crossed || weights_[guard].at[lane] != 0;
  }
  if (!crossed) return true;
  own.bracket = events::Bracket(length, StartMargin(lane), Margin(z, lane), Resolution(z, lane));
  own.phase = Phase::kBracketing;
  length = own.bracket.tight() ? length : own.bracket.Next();
  return false;
}

// The least distance to a zero that is searched for, at the trial's end. It is negative once one is crossed.
double Navigator::Margin(const Lanes* z, int lane) const {
  double least = events::kNever;
  for (int guard = 0; guard < guards(); ++guard) {
    if (weights_[guard].at[lane] == 0) continue;
    const double distance = std::fmax(weights_[guard].at[lane] * std::abs(at_end_[guard].at[lane]), DBL_MIN);
    least = std::min(least, Crossed(z, guard, lane) ? -distance : distance);
  }
  return least;
}

double Navigator::StartMargin(int lane) const {
  double least = events::kNever;
  for (int guard = 0; guard < guards(); ++guard) {
    if (weights_[guard].at[lane] != 0)
      least = std::fmin(least, weights_[guard].at[lane] * std::abs(at_start_[guard].at[lane]));
  }
  return least;
}

bool Navigator::Narrow(const Lanes* z, int lane) {
  Lane& own = lanes_[lane];
  double& length = trial_.at[lane];
  const double margin = Margin(z, lane);
  own.bracket.Update(length, margin, margin < 0);
  if (!own.bracket.tight()) {
    length = own.bracket.Next();
    return false;
  }
  own.phase = Phase::kPastEvent;
  return std::exchange(length, own.bracket.far()) == own.bracket.far() && JudgeCrossing(z, lane);
}

// Decides what fires, and on which side of the crossing.
bool Navigator::JudgeCrossing(const Lanes* z, int lane) {
  Lane& own = lanes_[lane];
  const Body& body = bodies_[lane];
  const double time = Later(TimeOf(z, lane), trial_.at[lane]);
  const double too_soon =
      kPileUpShare * static_cast<double>(body.scene().steps) * body.dt() + 1e3 * Resolution(z, lane);
  own.ending = kJump;
  own.fired = 0;
  own.timing_guard = -1;
  for (int guard = guards() - 1; guard >= 0; --guard) {
    if (!Crossed(z, guard, lane)) continue;
    own.timing_guard = guard;
    if (guard < model_.events) own.fired |= uint64_t{1} << guard;
    if (time - last_fired_[guard].at[lane] < too_soon) own.ending = kPileUp;
  }
  const double events = z[settings_.events_slot()].at[lane] + std::popcount(own.fired);
  if (own.ending == kJump && own.fired != 0 && events > static_cast<double>(settings_.max_events))
    own.ending = kHalt;
  if (own.ending == kJump) {
    if (own.fired == 0) return true;
    events::Copy(z, width(), trial_state_);
    events::Copy(probed_.end(), size(), trial_state_);
    trial_state_[settings_.time_slot()].at[lane] = time;
    Fire(static_cast<double>(own.fired), trial_state_);
    uint64_t turned_back = 0;
    for (int event = 0; event < model_.events; ++event) {
      if ((own.fired >> event & 1U) == 0) continue;
      const Direction direction = model_.guards[event].direction;
      const bool from_above = direction == Direction::kEither ? PathOf(event, lane).StartsAbove()
                                                              : direction == Direction::kFalling;
      if ((from_above ? 1 : -1) * results_[guards() + event].at[lane] >= 0)
        turned_back |= uint64_t{1} << event;
    }
    if (turned_back == 0) return true;
    // The others have then not crossed yet, and fire when they do.
    own.timing_guard = std::countr_zero(turned_back);
    own.fired = turned_back;
  } else {
    own.fired = 0;
  }
  own.phase = Phase::kBeforeEvent;
  trial_.at[lane] = own.bracket.near();
  return false;
}

void Navigator::NoteEvents(const Lanes* z, int lane, Segment& segment) {
  const Lane& own = lanes_[lane];
  const Body& body = bodies_[lane];
  const double length = trial_.at[lane];
  const double time = Later(TimeOf(z, lane), length);
  const auto rate_of = [&](int guard) { return at_end_[guards() + guard].at[lane]; };
  segment.event.at[lane] = own.ending;
  segment.first.at[lane] = own.timing_guard;
  segment.second.at[lane] = static_cast<double>(own.fired);
  if (own.timing_guard < 0) return;
  // In a pile-up the rate is mostly rounding, but the time is all but that of the event before.
  const double inverse_rate = 1 / rate_of(own.timing_guard);
  segment.inherits.at[lane] = own.ending == kPileUp ? 1 : 0;
  segment.inverse_rate.at[lane] = own.ending != kPileUp && std::isfinite(inverse_rate) ? inverse_rate : 0;
  if (own.ending != kJump) body.NoteEdge(own.ending == kHalt ? events::kEventLimit : events::kPiledUp, time);
  if (own.fired == 0) body.NoteSwitch(own.timing_guard);
  last_fired_[own.timing_guard].at[lane] = time;
  for (int event = 0; event < model_.events; ++event) {
    if ((own.fired >> event & 1U) == 0) continue;
    const double rate = rate_of(event);
    const double slowing = length > 0 ? (at_start_[guards() + event].at[lane] - rate) / length : 0;
    body.NoteEvent(event, time, rate, rate > 0 ? slowing : -slowing);
    if (at_end_[event].at[lane] != at_end_[own.timing_guard].at[lane] ||
        std::abs(rate) != std::abs(rate_of(own.timing_guard))) {
      body.NoteEdge(events::kNearlyAtOnce, time);
    }
  }
}

void Navigator::NoteMisses(const Lanes* z, int lane) const {
  const Body& body = bodies_[lane];
  const double time = Later(TimeOf(z, lane), trial_.at[lane]);
  for (int event = 0; event < model_.events; ++event) {
    const GuardPath path = PathOf(event, lane);
    const Direction direction = model_.guards[event].direction;
    const double side = direction == Direction::kEither    ? (path.StartsAbove() ? 1 : -1)
                        : direction == Direction::kFalling ? 1
                                                           : -1;
    const auto is_near = [&](double level) {
      return side * level >= 0 && side * level < body.scene().edge_distance;
    };
    if (time == body.dt() && body.IsLastStep() && side * path.end_slope < 0 && is_near(path.end))
      body.NoteEdge(events::kNearEnd, time);
    if (!(side * path.start_slope < 0 && side * path.end_slope >= 0)) continue;
    for (const double turn : path.Turns()) {
      if (turn >= 0 && turn <= 1 + 1e-6 && is_near(path.At(turn)))
        body.NoteEdge(events::kNearMiss, TimeOf(z, lane) + turn * trial_.at[lane]);
    }
  }
}

void Navigator::Accept(Lanes* z, int lane, Segment& segment) {
  Lane& own = lanes_[lane];
  const bool jumps = own.phase != Phase::kStepping;
  segment.duration.at[lane] = trial_.at[lane];
  if (jumps) {
    NoteEvents(z, lane, segment);
  } else {
    NoteMisses(z, lane);
  }
  double& time = z[settings_.time_slot()].at[lane];
  time = Later(time, trial_.at[lane]);
  own.needs_probe = jumps;
  for (int i = 0; i < 2 * size(); ++i) {
    const double end = probed_.point(0)[i].at[lane] = probed_.end()[i].at[lane];
    probed_.slope(0)[i].at[lane] = probed_.end_slope()[i].at[lane];
    if (i < size()) z[i].at[lane] = end;
    if (i >= size() && !(std::abs(end) < 1e100)) own.needs_probe = true;
  }
  for (int i = 0; i < 2 * guards(); ++i) at_start_[i].at[lane] = at_end_[i].at[lane];
  const double left = bodies_[lane].dt() - time;
  own.phase = left > 0 ? Phase::kStepping : Phase::kDone;
  trial_.at[lane] = std::min(own.proposal, left);
}

bool Navigator::Advance(Lanes* z, Segment& segment) {
  const int64_t work =
      std::max<int64_t>(kLeastWork, 4 * (model_.flow_with_tangents.size() + model_.watch.size()));
  for (bool moved = false; !moved;) {
    Prepare(z);
    if (std::all_of(lanes_.begin(), lanes_.begin() + lanes(),
                    [](const Lane& own) { return own.phase == Phase::kDone; }))
      return false;
    Try(z);
    for (int lane = 0; lane < lanes(); ++lane) {
      const Phase phase = lanes_[lane].phase;
      if (phase == Phase::kDone || !bodies_[lane].Spend(work)) continue;
      const bool stands = phase == Phase::kStepping ? JudgeStep(z, lane)
                          : phase == Phase::kBracketing
                              ? Narrow(z, lane)
                              : phase == Phase::kBeforeEvent || JudgeCrossing(z, lane);
      if (stands) Accept(z, lane, segment);
      moved = moved || stands;
    }
  }
  return true;
}

}  // namespace pullback::hybrid
