#include <cfloat>
#include <cmath>

#include "core/events/numbers.h"
#include "core/expression/interval.h"
#include "core/simulators/hybrid/trial.h"

namespace pullback::hybrid {
namespace {

using autodiff::Condition;
using autodiff::Sym;
using expression::Least;
using expression::Most;

Sym RelativeError(const Trial& trial, const std::vector<Sym>& rate_sizes, bool of_probe) {
  constexpr double kWildChange = 1e4;
  const auto size_of = [&](size_t i) {
    return Most(Most(Abs(trial.start[i]), Abs(trial.end[i])), trial.floor[i]);
  };
  const Sym length = trial.length;
  const Condition is_short = length <= trial.shortest;
  Condition is_finite{1};
  Sym most = 0;
  for (size_t state = 0; state < rate_sizes.size(); ++state) {
    const size_t i = of_probe ? rate_sizes.size() + state : state;
    const Sym error = Abs(trial.error[i]);
    const Sym start = Abs(trial.start[i]);
    const Sym end = Abs(trial.end[i]);
    const Sym end_slope = Abs(trial.end_slope[i]);
    is_finite = is_finite && error + end <= DBL_MAX;
    // A state may run out in a finite time, as a tank does, and the clock can then come no nearer.
    const Sym drop = Select(trial.start[i] < 0, length, -length) * trial.start_slope[i];
    const Condition runs_out = length <= 1e3 * trial.resolution && end <= Most(start, drop);
    const Sym scale = of_probe ? Most(size_of(i), size_of(state)) : size_of(i);
    const Sym allowed = trial.tolerance * scale + trial.absolute_tolerance;
    // The terms at the end of a step that has run wild are huge, and no excuse.
    const Condition has_excuse = error > allowed && length * end_slope <= kWildChange * scale;
    // No step is surer than its rate's rounding. A very short one may be closing in on a pole, where that is
    // huge, so it is excused only if the rate is all rounding, or if the state is just setting out.
    const Sym noise = events::kRounding * rate_sizes[state];
    const Sym excuse = Select(has_excuse && (!is_short || end_slope <= noise), length * noise, 0);
    const Condition sets_out = has_excuse && is_short && start <= 1e-3 * end;
    most = Most(most, Select(runs_out || sets_out, 0, error / (allowed + excuse)));
  }
  return Select(is_finite, most, NAN);
}

}  // namespace

StepError EstimateError(const Trial& trial, const std::vector<Sym>& rate_sizes,
                        const std::vector<Sym>& event_guards) {
  const Sym of_state = RelativeError(trial, rate_sizes, false);
  const Sym of_probe = RelativeError(trial, rate_sizes, true);
  Sym overall = Select(trial.length > trial.shortest, Most(of_state, 0.1 * of_probe), of_state);
  for (const Sym guard : event_guards) overall = Select(Abs(guard) <= DBL_MAX, overall, NAN);
  return {of_state, overall, trial.length * Least(5, Most(0.1, 0.9 * Exp(-Log(overall) / trial.order)))};
}

}  // namespace pullback::hybrid
