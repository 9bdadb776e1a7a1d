#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_MODEL_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_MODEL_H_

// A user's system, compiled with its derivatives.
//
// A comparison or a floor in the flow or in a guard would make it jump in the middle of a solver's step, and
// hide the jump from the gradient. So each is a switch: its value, the mode, is held through a step, and its
// change is an event with no reset.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/expression/program.h"
#include "core/simulators/hybrid/bounds.h"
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
  bool wraps = false;  // It reads a floor, so may land on zero as mod(t, period) does.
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
    int fired;   // 0 or 1 for each event.
    int guard;   // The index of the guard to differentiate.
    int length;  // Of the solver's step.
    int count;
  };

  int watch_size() const { return 2 * static_cast<int>(guards.size()) + modes; }

  int states;
  int parameters;
  int modes;
  int events;
  std::vector<Guard> guards;
  std::vector<std::string> unused_parameters;
  Slots slots;

  // A VJP's results are by the time, the state and the parameters.
  expression::Program flow;
  expression::Program flow_with_tangents;
  expression::Program flow_vjp;
  expression::Program watch;  // The guards, their rates, and the modes that the state calls for.
  expression::Program sizes;  // Of the terms of each state's rate, and then of each guard.
  expression::Program guard_jvp;
  expression::Program guard_vjp;
  expression::Program reset;
  expression::Program reset_jvp;
  expression::Program reset_vjp;
  int registers;  // Enough for any of them.
  StepBounds bounds;
  // By state: its rate reads itself and parameters alone, so between events it never turns round.
  std::vector<bool> is_isolated;
};

absl::StatusOr<Model> Compile(const Description& description, const std::vector<std::string>& parameters);

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_MODEL_H_
