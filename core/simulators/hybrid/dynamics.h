#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_DYNAMICS_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_DYNAMICS_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/events/body.h"
#include "core/events/engine.h"
#include "core/events/runge_kutta.h"
#include "core/simulators/hybrid/model.h"

namespace pullback::hybrid {

using expression::ByLane;
using expression::kLanes;
using expression::Lanes;

enum Status { kRunning, kOutOfEvents, kStopped, kHeld };

// What ends a lane's segment. Its `first` is the guard that sets the jump's time, or −1, and its `second` has
// a bit for each event that fires.
enum Ending {
  kNothing,
  kJump,
  kOneSwitch,  // Other switches have crossed too, and keep their modes until their own jumps.
  kHalt,
};

struct Settings {
  // The arrays are the parameters, and then the two logs.
  int time_log() const { return model->parameters; }
  int index_log() const { return model->parameters + 1; }
  // A member's numbers start with its state. Those from the time on do not outlast a step.
  int events_slot() const { return model->states; }
  int status_slot() const { return model->states + 1; }
  int time_slot() const { return model->states + 2; }
  int modes_slot() const { return model->states + 3; }
  int width() const { return modes_slot() + model->modes; }

  const Model* model;
  const expression::Routine* routines;  // By ProgramName.
  events::Tableau tableau;
  double tolerance;
  double absolute_tolerance;
  int64_t max_events;
  int64_t logged_events;
};

struct HostMachine {
  static constexpr bool kOnHost = true;
  // No two lanes share a member.
  static void Max(uint64_t* most, uint64_t value) { *most = std::max(*most, value); }
};
using Body = events::Body<HostMachine>;
using Solver = events::RungeKutta<Lanes, HostMachine>;

// Zeroes `count` numbers in the lanes where `mask` is 0, whatever they hold.
inline void KeepWhere(const Lanes& mask, Lanes* numbers, int64_t count) {
  for (int64_t i = 0; i < count; ++i) numbers[i] = Where(mask, numbers[i], 0);
}

// Hands out a worker's memory. With none, it only counts.
class Arena {
 public:
  explicit Arena(Lanes* memory = nullptr) : memory_(memory) {}

  Lanes* Take(int64_t count) {
    used_ += count;
    return memory_ == nullptr ? nullptr : memory_ + used_ - count;
  }
  int64_t used() const { return used_; }

 private:
  Lanes* memory_;
  int64_t used_ = 0;
};

// The flows, guards and resets of a few members side by side, for the event engine. A lane with a segment of
// no length or no jump is left exactly as it is, so no member depends on its neighbours.
class Dynamics {
 public:
  using Real = Lanes;
  using Segment = events::Segment<Lanes>;
  using State = events::Vector<Lanes>;

  Dynamics(const Settings& settings, std::span<Body> bodies, Arena& arena);

  // Before and after the step, which has this mode.
  void ReadParameters(Mode mode);
  void AddGradients() const;

  int size() const { return model_.states; }
  int width() const { return settings_.width(); }
  static bool Jumps(const Segment& segment) { return Any(segment.event); }
  static bool Shifts(const Segment& segment) { return Jumps(segment); }
  static Lanes Jumping(const Segment& segment) { return Where(segment.event, 1, 0); }

  template <Mode kMode>
  void Flow(const Segment& segment, State z);
  template <Mode kMode>
  void Guard(const Segment& segment, State z, Lanes& derivative);
  template <Mode kMode>
  void Reset(const Segment& segment, State z, Lanes& shift);
  void Field(const Lanes* z, Lanes* rates);
  void Prefetch(const Lanes* record) const {
    for (int i = 0; i < events::kSegmentSize + width(); ++i) __builtin_prefetch(record + i);
  }

 protected:
  int lanes() const { return static_cast<int>(bodies_.size()); }
  // The time in the step, `length` after `time`. The step's end is met exactly.
  double Future(double time, double length) const {
    const double dt = bodies_[0].dt();
    return length >= dt - time ? dt : time + length;
  }

  // Sets the programs' time to `length` after that of z, their modes to z's, and their state to `point`.
  void Load(const Lanes* z, const Lanes& length, const Lanes* point) {
    const Lanes& time = z[settings_.time_slot()];
    if (model_.reads_time) {
      inputs_[model_.slots.time] =
          ByLane([&](int lane) { return bodies_[0].Clock(Future(time.at[lane], length.at[lane])); });
    }
    events::Copy(z + settings_.modes_slot(), model_.modes, inputs_ + model_.slots.modes);
    events::Copy(point, size(), inputs_ + model_.slots.state);
  }
  void Run(ProgramName name, Lanes* outputs) const {
    settings_.routines[name].Run(inputs_, outputs, registers_, lanes());
  }
  // Applies the resets of the events whose bits are in `fired`, and sets the modes that the state then calls
  // for.
  void Fire(const Lanes& fired, Lanes* z);
  // Leaves the outputs of kWatch for z in `results_`.
  void ChooseModes(Lanes* z);

  const Settings& settings_;
  const Model& model_;
  const std::span<Body> bodies_;
  Lanes* const inputs_;
  Lanes* const results_;

 private:
  void LoadFired(const Lanes& fired);
  // Takes a VJP's results in the lanes where `mask` is not 0. The state's are added to `adjoints`.
  void TakeVjp(const Lanes& mask, Lanes* adjoints);
  void LoadTangents(const Lanes& of_time, const Lanes* of_state);
  template <Mode kMode>
  void Log(const Segment& segment, Lanes* z, Lanes& shift);

  Lanes* const registers_;
  Lanes* const of_parameters_;
  Lanes* const old_modes_;
  const Solver solver_;
};

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_DYNAMICS_H_
