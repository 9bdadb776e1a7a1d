#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_MODEL_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_MODEL_H_

// A user's system, with its derivatives.
//
// A comparison or a floor in the flow or in a guard would make it jump in the middle of a solver's step, and
// hide the jump from the gradient. So each is a switch: its value, the mode, is held through a step, and its
// change is an event with no reset.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/expression/program.h"
#include "core/simulators/hybrid/description.h"

namespace pullback::hybrid {

// A quantity whose course the solver's steps must follow. The events' guards come first, in order.
struct Guard {
  enum Kind {
    kEvent,
    kSwitch,
    kKink,  // A switch at which only the slope jumps, so its time does not matter.
  };

  Kind kind;
  Direction direction = Direction::kEither;  // For a switch, that of its mode's change.
  int mode = -1;
  uint64_t twins = 0;  // A bit for each event with this very guard, up to its sign. They fire as one.
  bool stops = false;
  OnReset on_reset = OnReset::kIgnore;
  bool wraps = false;  // It reads a floor, so may land on zero as mod(t, period) does.
};

// Those for guards and resets are empty in a model that has no guards.
enum ProgramName {
  kFlow,
  kFlowWithTangents,
  kWatch,   // The guards, their rates, and the modes that the state calls for.
  kErrors,  // A trial's StepError, and then the size of each guard's terms.
  kExcess,  // Of a trial.
  kReset,
  kGuardJvp,
  kResetJvp,
  kFlowVjp,  // A VJP's results are by the time, the state and the parameters.
  kGuardVjp,
  kResetVjp,
  kPrograms,
};

struct Model {
  // All programs read one block of numbers. Each group of values is followed by its derivatives.
  struct Slots {
    int time = 0;
    int of_time = 1;  // Also the guard's cotangent.
    int state = 2;
    int of_state;
    int parameters;
    int of_parameters;
    int modes;
    int fired;  // 0 or 1 for each event.
    int guard;  // The index of the guard to differentiate.
    int trial;  // A Trial's numbers, in its order, but for the end's time and components.
    int count;
  };

  int watch_size() const { return 2 * static_cast<int>(guards.size()) + modes; }

  int states;
  int parameters;
  int modes;
  int events;
  bool reads_time;
  std::vector<Guard> guards;
  std::vector<std::string> unused_parameters;
  Slots slots;

  std::array<expression::Program, kPrograms> programs;
  int registers;  // Enough for any of them.
  // By state: its rate reads itself and parameters alone, so between events it never turns round.
  std::vector<bool> is_isolated;
};

absl::StatusOr<Model> Compile(const Description& description, const std::vector<std::string>& parameters);

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_MODEL_H_
