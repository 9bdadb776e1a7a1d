#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_TRIAL_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_TRIAL_H_

// The two measures by which a step of the solver stands or is tried again, as expressions.

#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::hybrid {

// A step that has been tried. The model's own time and state are those at its end.
struct Trial {
  autodiff::Sym start_time;
  autodiff::Sym end_time;
  autodiff::Sym length;
  autodiff::Sym resolution;  // Of the clock.
  autodiff::Sym shortest;    // That the probe, the bounds and the guards can force.
  autodiff::Sym tolerance;
  autodiff::Sym absolute_tolerance;
  autodiff::Sym order;  // The error shrinks with this power of the length.
  // By component: the state's, and then the probe's.
  std::vector<autodiff::Sym> start;
  std::vector<autodiff::Sym> end;
  std::vector<autodiff::Sym> start_slope;
  std::vector<autodiff::Sym> end_slope;
  std::vector<autodiff::Sym> error;
  std::vector<autodiff::Sym> floor;  // Any smaller size counts as this.
};

// Errors are multiples of what is allowed, and NaN if a term is.
struct StepError {
  autodiff::Sym of_state;
  autodiff::Sym overall;
  autodiff::Sym next_length;
};

// Each state is judged by its own size, so nothing depends on its unit. `rate_sizes` are the flow's
// TermSizes.
StepError EstimateError(const Trial& trial, const std::vector<autodiff::Sym>& rate_sizes,
                        const std::vector<autodiff::Sym>& event_guards);

// Roughly the step's length over the most at which its samples can be trusted.
//
// A flow or a guard can be flat wherever a step samples it, and have a pulse, a wall or a hill in between.
// Only a few kinds of term can make one: an exponential, a sine, a high power, a divisor that dips, and the
// like. So the inside of each is bounded over the whole step by interval arithmetic, and may move only so far
// that the term stays gentle. That holds however small the term's factor is, since the gradient by that
// factor is not small.
autodiff::Sym Excess(const Trial& trial, const std::vector<autodiff::Sym>& modes,
                     const std::vector<autodiff::Sym>& flows, const std::vector<autodiff::Sym>& guards);

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_TRIAL_H_
