#include "core/simulators/hybrid/model.h"

#include <algorithm>
#include <cfloat>
#include <map>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/autodiff/derivatives.h"
#include "core/base/errors.h"
#include "core/simulators/hybrid/scope.h"
#include "core/simulators/hybrid/term_sizes.h"
#include "core/simulators/hybrid/trial.h"

namespace pullback::hybrid {
namespace {

using autodiff::Sym;
using Syms = std::vector<Sym>;

constexpr size_t kMaxSwitches = 256;
// Further ones are left to the control of the error.
constexpr size_t kMostKinks = 256;
constexpr autodiff::Overflow kOverflow = autodiff::Overflow::kAllowed;

bool AreTwins(Sym a, Sym b) {
  const bool swapped = a.op() == autodiff::Op::kSubtract && b.op() == a.op() &&
                       a.operand(0).SameAs(b.operand(1)) && a.operand(1).SameAs(b.operand(0));
  return swapped || a.SameAs(b) || a.SameAs(-b);
}

Syms Joined(std::initializer_list<Syms> groups) {
  Syms all;
  for (const Syms& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

class Compiler {
 public:
  Compiler(const Description& description, const std::vector<std::string>& parameters)
      : description_(description),
        parameter_names_(parameters),
        time_(NewInputs(1)),
        state_(NewInputs(description.states.size())),
        parameters_(NewInputs(parameters.size())),
        fired_(NewInputs(description.events.size())) {}

  absl::StatusOr<Model> Compile() && {
    std::map<std::string, Sym> variables{{"t", time_[0]}};
    for (size_t i = 0; i < state_.size(); ++i) variables[description_.states[i]] = state_[i];
    for (size_t i = 0; i < parameters_.size(); ++i) variables[parameter_names_[i]] = parameters_[i];
    if (!description_.lets.contains("pi")) variables.try_emplace("pi", std::numbers::pi);
    Scope plain(graph_, variables, description_.lets);
    Scope held(graph_, variables, description_.lets,
               [this](const expression::Jump& jump) { return Hold(jump); });
    for (const auto& entry : description_.lets) RETURN_IF_ERROR(plain.Parse(entry.second).status());
    levels_.resize(fired_.size());
    model_.guards.resize(fired_.size());
    RETURN_IF_ERROR(ParseEvents(held, plain));
    RETURN_IF_ERROR(ParseFlow(held));
    RETURN_IF_ERROR(AddFallbacks(plain));
    for (const std::string& name : parameter_names_) {
      if (!plain.WasRead(name) && !held.WasRead(name)) model_.unused_parameters.push_back(name);
    }
    model_.reads_time = plain.WasRead("t") || held.WasRead("t");
    RETURN_IF_ERROR(Derive());
    return std::move(model_);
  }

 private:
  Syms NewInputs(size_t count) {
    Syms inputs(count);
    for (Sym& input : inputs) input = graph_.NewInput();
    return inputs;
  }

  Sym Hold(const expression::Jump& jump) {
    if (jump.value.is_constant() || (jump.is_kink && kinks_ == kMostKinks)) return jump.value;
    const auto [entry, is_new] = mode_of_node_.try_emplace(jump.value.id(), static_cast<int>(modes_.size()));
    const int index = entry->second;
    if (!is_new) {
      // One comparison may serve both a kink and a jump.
      for (Guard& guard : model_.guards) {
        if (guard.mode == index && !jump.is_kink) guard.kind = Guard::kSwitch;
      }
      return modes_[index];
    }
    const Sym mode = modes_.emplace_back(graph_.NewInput());
    wanted_modes_.push_back(jump.value);
    if (jump.value.op() == autodiff::Op::kFloor) {
      AddGuard(jump.level - mode, {Guard::kSwitch, Direction::kFalling, index});
      AddGuard(jump.level - (mode + 1), {Guard::kSwitch, Direction::kRising, index});
    } else {
      kinks_ += jump.is_kink ? 1 : 0;
      AddGuard(jump.level, {jump.is_kink ? Guard::kKink : Guard::kSwitch, Direction::kEither, index});
    }
    return mode;
  }

  void AddGuard(Sym level, Guard guard) {
    levels_.push_back(level);
    model_.guards.push_back(guard);
  }

  // The resets of twins all read the state before them. Where two set one state, the later wins.
  absl::Status ParseEvents(Scope& held, Scope& plain) {
    reset_ = state_;
    for (size_t index = 0; index < fired_.size(); ++index) {
      const EventDescription& event = description_.events[index];
      ASSIGN_OR_RETURN(const Sym level, held.Parse(event.when));
      levels_[index] = level;
      model_.guards[index] = {.kind = Guard::kEvent,
                              .direction = event.direction,
                              .stops = event.stops,
                              .on_reset = event.on_reset};
      for (size_t other = 0; other <= index; ++other) {
        if (!AreTwins(levels_[other], level)) continue;
        model_.guards[other].twins |= uint64_t{1} << index;
        model_.guards[index].twins |= uint64_t{1} << other;
      }
      for (size_t i = 0; i < state_.size(); ++i) {
        const auto found = event.resets.find(description_.states[i]);
        if (found == event.resets.end()) continue;
        ASSIGN_OR_RETURN(const Sym value, plain.Parse(found->second));
        reset_[i] = Select(fired_[index] > 0, value, reset_[i]);
      }
    }
    return absl::OkStatus();
  }

  absl::Status ParseFlow(Scope& scope) {
    for (const std::string& name : description_.states) {
      Sym& rate = flow_.emplace_back();
      if (!description_.flow.contains(name)) continue;
      ASSIGN_OR_RETURN(rate, scope.Parse(description_.flow.at(name)));
    }
    if (modes_.size() - kinks_ <= kMaxSwitches) return absl::OkStatus();
    return Violates(reason::kTooLarge, "model",
                    absl::StrCat("made with ", modes_.size() - kinks_, " comparisons and roundings"),
                    absl::StrCat("may have at most ", kMaxSwitches));
  }

  // A step may run past a switch while its mode is held, and there sqrt(max(h, 0)) is NaN. The expression as
  // it was written stands in.
  absl::Status AddFallbacks(Scope& plain) {
    using autodiff::Op;
    bool has_domain = false;
    for (int id = 0; id < graph_.size(); ++id) {
      const Op op = graph_.node(id).op;
      has_domain = has_domain || op == Op::kSqrt || op == Op::kLog || op == Op::kLog10 || op == Op::kPow;
    }
    const auto fall_back = [&](const Formula& formula, Sym& held) -> absl::Status {
      ASSIGN_OR_RETURN(const Sym written, plain.Parse(formula));
      held = Select(Equal(held, held), held, written);
      return absl::OkStatus();
    };
    for (size_t i = 0; has_domain && i < flow_.size(); ++i) {
      const auto found = description_.flow.find(description_.states[i]);
      if (found != description_.flow.end()) RETURN_IF_ERROR(fall_back(found->second, flow_[i]));
    }
    for (size_t i = 0; has_domain && i < fired_.size(); ++i)
      RETURN_IF_ERROR(fall_back(description_.events[i].when, levels_[i]));
    return absl::OkStatus();
  }

  // Where a floor changes, a guard such as mod(t, period) is zero but for rounding, which must not decide
  // whether it fires.
  Syms SnappedLevels(const Syms& rates) {
    std::vector<bool> reads_floor(graph_.size());
    for (size_t i = 0; i < modes_.size(); ++i)
      reads_floor[modes_[i].id()] = wanted_modes_[i].op() == autodiff::Op::kFloor;
    for (int id = 0; id < graph_.size(); ++id) {
      for (int i = 0; i < Arity(graph_.node(id).op); ++i)
        reads_floor[id] = reads_floor[id] || reads_floor[graph_.node(id).operands[i]];
    }
    Syms levels = levels_;
    for (size_t i = 0; i < fired_.size(); ++i) {
      if (!reads_floor[levels[i].id()]) continue;
      model_.guards[i].wraps = model_.reads_time = true;
      const Sym size = TermSizes(graph_, {levels[i]})[0] + Abs(rates[i] * time_[0]);
      levels[i] = Select(Abs(levels[i]) <= 4 * DBL_EPSILON * size, 0, levels[i]);
    }
    return levels;
  }

  std::vector<bool> IsolatedStates() const {
    // For each node, the one state that it reads, or kNone, or kSeveral, which stands for the time and modes
    // too.
    constexpr int kNone = -1;
    constexpr int kSeveral = -2;
    std::vector<int> reads(graph_.size(), kNone);
    for (const Sym input : Joined({time_, modes_})) reads[input.id()] = kSeveral;
    for (size_t i = 0; i < state_.size(); ++i) reads[state_[i].id()] = static_cast<int>(i);
    for (int id = 0; id < graph_.size(); ++id) {
      for (int i = 0; i < Arity(graph_.node(id).op); ++i) {
        const int other = reads[graph_.node(id).operands[i]];
        if (other != kNone) reads[id] = reads[id] == kNone || reads[id] == other ? other : kSeveral;
      }
    }
    std::vector<bool> isolated;
    for (const Sym rate : flow_)
      isolated.push_back(!rate.is_constant() && reads[rate.id()] == std::ssize(isolated));
    return isolated;
  }

  // A state is no surer than the sum of its rate over a step.
  Syms Errors(const Trial& trial) {
    Syms of_states = TermSizes(graph_, flow_);
    for (size_t i = 0; i < state_.size(); ++i) of_states[i] = Abs(state_[i]) + trial.length * of_states[i];
    const Syms sizes = TermSizes(graph_, Joined({flow_, levels_}), state_, of_states);
    const Syms of_rates(sizes.begin(), sizes.begin() + std::ssize(flow_));
    const StepError error =
        EstimateError(trial, of_rates, {levels_.begin(), levels_.begin() + std::ssize(fired_)});
    return Joined({{error.of_state, error.overall, error.next_length},
                   {sizes.begin() + std::ssize(flow_), sizes.end()}});
  }

  Trial NewTrial(const Syms& end) {
    const auto number = [&] { return graph_.NewInput(); };
    const auto components = [&] { return NewInputs(end.size()); };
    return {number(), time_[0],     number(), number(),     number(),     number(),     number(),
            number(), components(), end,      components(), components(), components(), components()};
  }

  absl::Status Derive() {
    const Syms which = NewInputs(1);
    Syms guard(1);
    for (size_t i = 0; i < levels_.size(); ++i)
      guard[0] = Select(Equal(which[0], static_cast<double>(i)), levels_[i], guard[0]);
    const Syms of_time = NewInputs(1);
    const Syms of_state = NewInputs(state_.size());
    const Syms of_parameters = NewInputs(parameters_.size());
    const Syms variables = Joined({time_, state_, parameters_});
    const Syms rates = Jvp(graph_, Joined({time_, state_}), levels_, Joined({{1}, flow_}), kOverflow);
    const Syms by_resets = Jvp(graph_, state_, levels_, of_state, kOverflow);
    for (size_t i = 0; i < fired_.size(); ++i) {
      if (!rates[i].Is(0) || (model_.guards[i].on_reset == OnReset::kFire && !by_resets[i].Is(0))) continue;
      const Formula& when = description_.events[i].when;
      return Violates(reason::kInvalidValue, when.field, '"' + when.text + '"',
                      "must be a quantity that the flow or time carries through zero, such as `y - 1`, and "
                      "not a comparison");
    }
    const Syms tangents = Jvp(graph_, variables, Joined({flow_, reset_, guard}),
                              Joined({of_time, of_state, of_parameters}), kOverflow);
    const auto states = std::ssize(state_);

    const Trial trial = NewTrial(Joined({state_, of_state}));
    const Syms of_trial = Joined({{trial.start_time, trial.length, trial.resolution, trial.shortest,
                                   trial.tolerance, trial.absolute_tolerance, trial.order},
                                  trial.start,
                                  trial.start_slope,
                                  trial.end_slope,
                                  trial.error,
                                  trial.floor});

    Syms inputs;
    const auto place = [&](const Syms& group) {
      inputs.insert(inputs.end(), group.begin(), group.end());
      return static_cast<int>(inputs.size() - group.size());
    };
    model_.slots = {place(time_),       place(of_time),       place(state_), place(of_state),
                    place(parameters_), place(of_parameters), place(modes_), place(fired_),
                    place(which),       place(of_trial),      place({})};
    const auto define = [&](ProgramName name, const Syms& outputs) {
      model_.programs[name] = expression::Program(graph_, inputs, outputs);
      model_.registers = std::max(model_.registers, model_.programs[name].registers());
    };
    define(kFlow, flow_);
    define(kFlowWithTangents, Joined({flow_, {tangents.begin(), tangents.begin() + states}}));
    define(kFlowVjp, Vjp(graph_, variables, flow_, of_state, kOverflow));
    if (!levels_.empty()) {
      define(kWatch, Joined({SnappedLevels(rates), rates, wanted_modes_}));
      define(kGuardJvp, {tangents.back()});
      define(kGuardVjp, Vjp(graph_, variables, guard, of_time, kOverflow));
      define(kReset, reset_);
      define(kResetJvp, {tangents.begin() + states, tangents.end() - 1});
      define(kResetVjp, Vjp(graph_, variables, reset_, of_state, kOverflow));
    }
    define(kErrors, Errors(trial));
    if (const Sym excess = Excess(trial, modes_, flow_, levels_); !excess.Is(0)) define(kExcess, {excess});
    model_.is_isolated = IsolatedStates();
    model_.states = static_cast<int>(states);
    model_.parameters = static_cast<int>(parameters_.size());
    model_.modes = static_cast<int>(modes_.size());
    model_.events = static_cast<int>(fired_.size());
    return absl::OkStatus();
  }

  const Description& description_;
  const std::vector<std::string>& parameter_names_;
  autodiff::Graph graph_;
  const Syms time_;
  const Syms state_;
  const Syms parameters_;
  const Syms fired_;
  Syms modes_;
  Syms wanted_modes_;
  size_t kinks_ = 0;
  std::map<int, int> mode_of_node_;
  Syms flow_;
  Syms levels_;
  Syms reset_;
  Model model_{};
};

}  // namespace

absl::StatusOr<Model> Compile(const Description& description, const std::vector<std::string>& parameters) {
  return Compiler(description, parameters).Compile();
}

}  // namespace pullback::hybrid
