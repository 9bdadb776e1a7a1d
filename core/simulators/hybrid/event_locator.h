#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_EVENT_LOCATOR_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_EVENT_LOCATOR_H_

#include <algorithm>
#include <array>
#include <cfloat>

#include "core/events/bracket.h"
#include "core/simulators/hybrid/dynamics.h"
#include "core/simulators/hybrid/guard_path.h"

namespace pullback::hybrid {

// The adaptive solver. In each round every lane tries one step of its own length: a new step, a shorter one,
// or a trial in the search for an event's time. The lanes whose trial stands make up the next segment.
//
// A solver that watched the state alone would take huge steps wherever the state is still, and get
// derivatives wrong there. So a probe, the tangent along a fixed direction of the state and the parameters,
// goes along and takes part in the control of the error. It is the same whichever derivatives are asked for.
class EventLocator : public Dynamics {
 public:
  // `stored` is the start of the state, which may be filled in later.
  EventLocator(const Settings& settings, std::span<Body> bodies, const Lanes* stored, Arena& arena);

  void Begin(Lanes* z);
  bool Advance(Lanes* z, Segment& segment);

 private:
  enum class Phase {
    kStepping,
    kBracketing,
    kPastEvent,  // The trial ends just after the crossing.
    kFiring,     // It ends at the instant of the guards that are due, which jump one after another.
    kDone,
  };

  // What is known of one guard, in each lane.
  struct History {
    Lanes weight;  // 1 / its change if the lane is searching for its zero, and else 0.
    Lanes due;     // A Due.
    Lanes level;   // Before the last jump.
    Lanes peak;    // Its largest size since it last fired.
    Lanes last_time;
    Lanes last_rate;
    Lanes repeats;  // Of firings that came too soon, in a row.
  };
  enum Error { kOfState, kOverall, kNextLength, kGuardSizes };  // Places in `errors_`.
  enum Due { kNotDue, kAtItsOwnTime, kWithTheLastJump, kByAReset };

  struct Lane {
    Phase phase;
    bool needs_probe;
    double proposal;  // The length that the error allows.
    events::Bracket bracket;
    int last_guard;  // The one that has just jumped at this instant, or −1.
  };

  int guards() const { return static_cast<int>(model_.guards.size()); }
  double TimeOf(const Lanes* z, int lane) const { return z[settings_.time_slot()].at[lane]; }
  double Resolution(const Lanes* z, int lane) const {
    return std::max(DBL_EPSILON * bodies_[0].Clock(TimeOf(z, lane) + trial_.at[lane]), DBL_MIN);
  }
  double RateOf(int guard, int lane) const { return at_end_[guards() + guard].at[lane]; }
  double RoundingOf(int guard, int lane) const {
    return events::kRounding * errors_[kGuardSizes + guard].at[lane];
  }
  GuardPath PathOf(int guard, int lane) const;

  void Prepare(const Lanes* z);
  void Slope(const Lanes* z, double c, const Lanes* point, Lanes* slope);
  void Try(const Lanes* z);

  void ResumeStepping(const Lanes* z, int lane);
  // These return whether the lane's trial stands, and otherwise set the next one.
  bool Judge(const Lanes* z, int lane, Segment& segment);
  bool JudgeStep(const Lanes* z, int lane);
  // Moves the lanes where `stands` is not 0 to their trials' ends.
  void Accept(Lanes* z, const Lanes& stands, Segment& segment);

  // In accuracy.cc. The components are the state's, and then the probe's.
  void StartProbe(const Lanes* z, int lane);
  void Measure(const Lanes* z);  // After the slope at the trial's end, whose inputs it reads too.
  bool GrowsFromNoise(const Lanes* z, int state, int lane);
  void NoteScales(const Lanes* z, const Lanes& stands);

  // In firing.cc.
  bool Crossed(const Lanes* z, int guard, int lane) const;
  bool StartSearch(const Lanes* z, int lane);
  double Margin(const Lanes* z, int lane) const;
  void Narrow(const Lanes* z, int lane);
  void ChooseSide(const Lanes* z, int lane);
  int NextDue(const Lanes* z, int lane);
  bool PlanJump(const Lanes* z, int lane, Segment& segment);
  bool ComesTooSoon(const Lanes* z, int guard, int lane) const;
  void NoteMisses(const Lanes* z, int lane) const;

  const Lanes* const stored_;
  const Solver probed_;  // The state, and then the probe.
  Lanes* const probe_of_parameters_;
  Lanes* const at_start_;  // The outputs of kWatch, as are the next two.
  Lanes* const inside_;
  Lanes* const at_end_;
  Lanes* const errors_;     // The outputs of kErrors.
  Lanes* const floors_;     // By component: any smaller size counts as this.
  Lanes* const is_lost_;    // By state: 1 while it is under the deepest floor.
  History* const history_;  // By guard.
  Lanes* const trial_state_;
  std::array<Lane, kLanes> lanes_{};
  Lanes trial_;
  Lanes shortest_;  // That the probe, the bounds and the guards can force.
  Lanes excess_;
  bool stale_ = true;  // The slope and the guards at the start must be worked out afresh.
};

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_EVENT_LOCATOR_H_
