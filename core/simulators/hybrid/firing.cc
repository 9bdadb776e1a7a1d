// The part of the event locator that takes over once a step has crossed a guard: it finds the instant, and
// the order of what jumps there.

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <utility>

#include "core/simulators/hybrid/event_locator.h"

namespace pullback::hybrid {
namespace {

// A guard piles up when it fires this often in a row, each time within this share of the time so far.
constexpr int kPileUpRepeats = 4;
constexpr double kPileUpShare = 1e-7;

bool Has(uint64_t events, int event) { return (events >> event & 1U) != 0; }

// 1 if the event fires on coming down to zero, and −1 if on coming up.
double SideOf(Direction direction, const GuardPath& path) {
  return direction == Direction::kFalling || (direction == Direction::kEither && path.StartsAbove()) ? 1 : -1;
}

}  // namespace

bool EventLocator::Crossed(const Lanes* z, int guard, int lane) const {
  const hybrid::Guard& watched = model_.guards[guard];
  if (watched.mode < 0)
    return watched.kind == hybrid::Guard::kEvent && PathOf(guard, lane).Crosses(watched.direction);
  const double change =
      at_end_[2 * guards() + watched.mode].at[lane] - z[settings_.modes_slot() + watched.mode].at[lane];
  return (change > 0 && watched.direction != Direction::kFalling) ||
         (change < 0 && watched.direction != Direction::kRising);
}

// False if the trial has crossed nothing.
bool EventLocator::StartSearch(const Lanes* z, int lane) {
  bool crossed = false;
  double start_margin = events::kNever;
  for (int guard = 0; guard < guards(); ++guard) {
    double& weight = history_[guard].weight.at[lane] = 0;
    if (!Crossed(z, guard, lane)) continue;
    const GuardPath path = PathOf(guard, lane);
    weight = 1 / (std::abs(path.start) + std::abs(path.end));
    if (!std::isnormal(weight)) weight = 1;
    start_margin = std::fmin(start_margin, weight * std::abs(path.start));
    crossed = true;
  }
  if (!crossed) return false;
  Lane& own = lanes_[lane];
  own.bracket =
      events::Bracket(trial_.at[lane], start_margin, Margin(z, lane), bodies_[lane].Clock(TimeOf(z, lane)));
  own.phase = Phase::kBracketing;
  if (!own.bracket.tight()) trial_.at[lane] = own.bracket.Next();
  return true;
}

// The least distance to a zero that is searched for, at the trial's end. It is negative once one is crossed.
double EventLocator::Margin(const Lanes* z, int lane) const {
  double least = events::kNever;
  for (int guard = 0; guard < guards(); ++guard) {
    const double weight = history_[guard].weight.at[lane];
    if (weight == 0) continue;
    const double distance = std::fmax(weight * std::abs(at_end_[guard].at[lane]), DBL_MIN);
    least = std::min(least, Crossed(z, guard, lane) ? -distance : distance);
  }
  return least;
}

void EventLocator::Narrow(const Lanes* z, int lane) {
  Lane& own = lanes_[lane];
  double& length = trial_.at[lane];
  // A shorter trial may sample something that the whole step passed over.
  if (!(errors_[kOfState].at[lane] <= 10)) {
    own.proposal = 0.5 * length;
    ResumeStepping(z, lane);
    return;
  }
  const double margin = Margin(z, lane);
  own.bracket.Update(length, margin, margin < 0);
  if (own.bracket.tight()) own.phase = Phase::kPastEvent;
  length = own.bracket.tight() ? own.bracket.far() : own.bracket.Next();
}

// Marks the guards that are due. If a reset turns its guard back, it is applied just before the crossing,
// from where the guard cannot cross again. The other guards have then not crossed yet, and fire when they do.
void EventLocator::ChooseSide(const Lanes* z, int lane) {
  uint64_t crossed = 0;
  for (int guard = 0; guard < guards(); ++guard) {
    // At a pole or a branch cut, a guard changes its sign without passing zero.
    const double reach =
        1e3 * Resolution(z, lane) * std::abs(RateOf(guard, lane)) + PathOf(guard, lane).noise;
    const double level = std::abs(at_end_[guard].at[lane]);
    const double share = level * history_[guard].weight.at[lane];
    const bool against =
        SideOf(model_.guards[guard].direction, PathOf(guard, lane)) * RateOf(guard, lane) > 0;
    const bool jumps = guard < model_.events && share > 0.01 && (level > reach || (against && share > 1));
    const bool due = Crossed(z, guard, lane) && !jumps;
    // No pole or cut is so close to zero.
    if (jumps && Crossed(z, guard, lane) && level < DBL_EPSILON * history_[guard].peak.at[lane])
      bodies_[lane].Fail(events::kGuardStalls);
    history_[guard].due.at[lane] = due ? kAtItsOwnTime : kNotDue;
    if (due && guard < model_.events) crossed |= uint64_t{1} << guard;
  }
  Lane& own = lanes_[lane];
  own.phase = Phase::kFiring;
  own.last_guard = -1;
  if (crossed == 0) return;
  events::Copy(z, width(), trial_state_);
  events::Copy(probed_.end(), size(), trial_state_);
  trial_state_[settings_.time_slot()].at[lane] = Future(TimeOf(z, lane), trial_.at[lane]);
  Fire(static_cast<double>(crossed), trial_state_);
  uint64_t turned_back = 0;
  for (int event = 0; event < model_.events; ++event) {
    const double side = SideOf(model_.guards[event].direction, PathOf(event, lane));
    if (Has(crossed, event) && side * results_[guards() + event].at[lane] >= 0)
      turned_back |= uint64_t{1} << event;
  }
  if (turned_back == 0) return;
  for (int guard = 0; guard < guards(); ++guard) {
    if (guard >= model_.events || !Has(turned_back, guard)) history_[guard].due.at[lane] = kNotDue;
  }
  trial_.at[lane] = own.bracket.near();
}

// Switches come first, and events that stop the run last. −1 if none is due.
int EventLocator::NextDue(const Lanes* z, int lane) {
  const int last = lanes_[lane].last_guard;
  int next = -1;
  int next_rank = 3;
  for (int guard = 0; guard < guards(); ++guard) {
    const hybrid::Guard& watched = model_.guards[guard];
    double& due = history_[guard].due.at[lane];
    const double level = at_end_[guard].at[lane];
    const double before = std::exchange(history_[guard].level.at[lane], level);
    // An event also fires when a switch carries its guard across zero. A guard that the last jump has moved
    // or stopped has no time of its own.
    const double side = watched.direction == Direction::kRising ? -1 : 1;
    // A guard such as mod(t, period) touches zero on one side of its jump, and has no time to cross it.
    const double falling = -side * RateOf(guard, lane);
    const bool leaves_zero =
        before == 0 && level != 0 && falling > 0 && watched.direction != Direction::kEither;
    const bool wraps = watched.wraps && (leaves_zero || (level == 0 && side * before > 0 && falling <= 0));
    const bool carried = last >= model_.events && guard < model_.events &&
                         (wraps || GuardPath{before, 0, level, 0}.Crosses(watched.direction));
    const bool after_kink = last >= 0 && model_.guards[last].kind == hybrid::Guard::kKink;
    const bool disturbed =
        last >= 0 && due == double{kAtItsOwnTime} && (level != before || RateOf(guard, lane) == 0);
    if (carried || (disturbed && !after_kink)) due = after_kink ? kAtItsOwnTime : kWithTheLastJump;
    const bool by_a_reset = last >= 0 && last < model_.events && guard < model_.events &&
                            !Has(model_.guards[last].twins, guard) && due == double{kNotDue} &&
                            GuardPath{before, 0, level, 0}.Crosses(watched.direction);
    if (by_a_reset && watched.on_reset == OnReset::kFire) due = kByAReset;
    if (by_a_reset && watched.on_reset == OnReset::kWarn)
      bodies_[lane].NoteEdge(events::kResetCrosses, TimeOf(z, lane));
    const int rank = guard >= model_.events ? 0 : watched.stops ? 2 : 1;
    if (due == double{kNotDue} || rank >= next_rank) continue;
    next = guard;
    next_rank = rank;
  }
  return next;
}

bool EventLocator::ComesTooSoon(const Lanes* z, int guard, int lane) const {
  const Body& body = bodies_[lane];
  const double time = Future(TimeOf(z, lane), trial_.at[lane]);
  const double so_far = static_cast<double>(body.step()) * body.dt() + time;
  const double scale = std::max(so_far, std::min(so_far + body.TimeLeft(time), 1.0));
  // Hops of a few units in the last place take their time, but never end.
  const double peak = std::fmax(history_[guard].peak.at[lane], std::abs(at_start_[guard].at[lane]));
  return peak < 32 * RoundingOf(guard, lane) ||
         time - history_[guard].last_time.at[lane] < kPileUpShare * scale + 1e3 * Resolution(z, lane);
}

// Ends the lane's segment in the next jump that is due, if there is one. Each has its own saltation, so that
// parts of a system that only happen to jump together stay apart.
bool EventLocator::PlanJump(const Lanes* z, int lane, Segment& segment) {
  const int guard = NextDue(z, lane);
  if (guard < 0) return false;
  Body& body = bodies_[lane];
  History& history = history_[guard];
  const double length = trial_.at[lane];
  const double time = Future(TimeOf(z, lane), length);
  const double rate = RateOf(guard, lane);
  const bool is_kink = model_.guards[guard].kind == hybrid::Guard::kKink;
  const bool too_soon = !is_kink && ComesTooSoon(z, guard, lane);
  // When bounces die out, the rate is soon mostly rounding, and the time all but that of the bounce before.
  const bool own_time = history.due.at[lane] == double{kAtItsOwnTime};
  const bool inherits =
      is_kink || !own_time || (too_soon && std::abs(rate) < 1e-6 * history.last_rate.at[lane]);
  history.repeats.at[lane] = too_soon ? history.repeats.at[lane] + 1 : 0;
  history.last_time.at[lane] = time;
  history.peak.at[lane] = 0;
  const bool by_a_reset = history.due.at[lane] == double{kByAReset};
  if (by_a_reset) history.last_rate.at[lane] = history_[lanes_[lane].last_guard].last_rate.at[lane];
  if (!inherits) history.last_rate.at[lane] = std::abs(rate);

  uint64_t fired = 0;
  bool switches_left = false;
  for (int other = 0; other < guards(); ++other) {
    double& due = history_[other].due.at[lane];
    if (due == double{kNotDue}) continue;
    const bool with_it = other == guard || (other < model_.events && Has(model_.guards[guard].twins, other));
    if (with_it && other < model_.events) fired |= uint64_t{1} << other;
    if (with_it) due = kNotDue;
    switches_left = switches_left || (!with_it && other >= model_.events);
  }
  Ending ending = switches_left ? kOneSwitch : kJump;
  if (fired != 0 &&
      z[settings_.events_slot()].at[lane] + std::popcount(fired) > static_cast<double>(settings_.max_events))
    ending = kHalt;
  if (ending == kHalt) {
    fired = 0;
    body.ReachLimit(settings_.max_events, time);
  } else if (history.repeats.at[lane] >= kPileUpRepeats) {
    body.Fail(guard < model_.events ? events::kEventsPileUp : events::kSwitchChatters, guard);
  }
  segment.event.at[lane] = ending;
  segment.first.at[lane] = guard;
  segment.second.at[lane] = static_cast<double>(fired);
  segment.inherits.at[lane] = inherits ? 1 : 0;
  segment.inverse_rate.at[lane] = !inherits && std::isfinite(1 / rate) ? 1 / rate : 0;

  const int last = std::exchange(lanes_[lane].last_guard, guard);
  if (fired == 0 && !is_kink) body.NoteSwitch(guard);
  if (fired != 0 && last >= 0 && last < model_.events && !by_a_reset)
    body.NoteEdge(events::kNearlyAtOnce, time);
  if (guard >= model_.events && !is_kink && body.Clock(TimeOf(z, lane)) == 0 &&
      at_start_[guard].at[lane] == 0)
    body.NoteEdge(events::kStartsOnGuard, 0);
  const double slowing = length > 0 ? (at_start_[guards() + guard].at[lane] - rate) / length : 0;
  for (int event = 0; event < model_.events; ++event) {
    if (Has(fired, event))
      body.NoteEvent(event, time, own_time ? rate : history_[last].last_rate.at[lane],
                     rate > 0 ? slowing : -slowing);
  }
  return true;
}

// For a step that has crossed nothing.
void EventLocator::NoteMisses(const Lanes* z, int lane) const {
  const Body& body = bodies_[lane];
  const double start = TimeOf(z, lane);
  const double time = Future(start, trial_.at[lane]);
  for (int event = 0; event < model_.events; ++event) {
    const GuardPath path = PathOf(event, lane);
    const Direction direction = model_.guards[event].direction;
    const double side = SideOf(direction, path);
    const auto is_near = [&](double level) {
      return side * level > -path.noise && side * level < body.scene().edge_distance;
    };
    if (direction == Direction::kEither && body.Clock(start) == 0 && path.start == 0 && path.end != 0)
      body.NoteEdge(events::kStartsOnGuard, 0);
    if (time == body.dt() && body.IsLastStep() && side * path.end_slope < 0 && is_near(path.end))
      body.NoteEdge(events::kNearEnd, time);
    if (!(side * path.start_slope < 0 && side * path.end_slope >= 0)) continue;
    for (const double turn : path.Turns()) {
      if (turn >= 0 && turn <= 1 + 1e-6 && is_near(path.At(turn)))
        body.NoteEdge(events::kNearMiss, start + turn * trial_.at[lane]);
    }
  }
}

}  // namespace pullback::hybrid
