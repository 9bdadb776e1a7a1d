#include "core/simulators/hybrid/model.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/autodiff/derivatives.h"
#include "core/base/errors.h"
#include "core/simulators/hybrid/scope.h"

namespace pullback::hybrid {
namespace {

using autodiff::Sym;
using Syms = std::vector<Sym>;

constexpr size_t kMaxSwitches = 256;
// Further ones are left to the control of the error.
constexpr size_t kMostKinks = 256;
constexpr size_t kMostFeatures = 256;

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
    AddFeatures();
    RETURN_IF_ERROR(AddFallbacks(plain));
    for (const std::string& name : parameter_names_) {
      if (!plain.WasRead(name) && !held.WasRead(name)) model_.unused_parameters.push_back(name);
    }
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
      model_.guards[index] = {.kind = Guard::kEvent, .direction = event.direction, .stops = event.stops};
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

  // A flow can be flat wherever a long step samples it, and have a pulse or a wall in between. The inside of
  // such a term is smooth and shows it.
  void AddFeatures() {
    using autodiff::Op;
    const int size = graph_.size();
    std::vector<bool> varies(size);
    std::vector<bool> in_flow(size);
    for (const Sym variable : Joined({time_, state_})) varies[variable.id()] = true;
    for (int id = 0; id < size; ++id) {
      for (int i = 0; i < Arity(graph_.node(id).op); ++i)
        varies[id] = varies[id] || varies[graph_.node(id).operands[i]];
    }
    for (const Sym rate : flow_) {
      if (!rate.is_constant()) in_flow[rate.id()] = true;
    }
    std::set<int> added;
    for (int id = size - 1; id >= 0; --id) {
      const autodiff::Node node = graph_.node(id);
      if (!in_flow[id] || !varies[id]) continue;
      for (int i = 0; i < Arity(node.op); ++i) in_flow[node.operands[i]] = true;
      const Sym term = graph_.At(id);
      Sym inside;
      if (node.op == Op::kExp || node.op == Op::kTanh || node.op == Op::kAbs) inside = term.operand(0);
      if (node.op == Op::kDivide && varies[node.operands[1]]) inside = term.operand(1);
      if (node.op == Op::kLess || node.op == Op::kLessEqual) inside = term.operand(0) - term.operand(1);
      if (!inside.is_constant() && added.size() < kMostFeatures && added.insert(inside.id()).second)
        AddGuard(inside, {Guard::kFeature});
    }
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

  // The size of what cancels in each guard, which sets its rounding error.
  Syms TermSizes() {
    using autodiff::Op;
    Syms sizes(graph_.size());
    const auto size_of = [&](Sym term) { return term.is_constant() ? Abs(term) : sizes[term.id()]; };
    for (int id = 0; id < std::ssize(sizes); ++id) {
      const Sym term = graph_.At(id);
      const Op op = term.op();
      if (op == Op::kAdd || op == Op::kSubtract) {
        sizes[id] = size_of(term.operand(0)) + size_of(term.operand(1));
      } else if (op == Op::kSelect) {
        sizes[id] = Select({term.operand(0)}, size_of(term.operand(1)), size_of(term.operand(2)));
      } else if (op == Op::kMultiply || op == Op::kDivide) {
        sizes[id] = op == Op::kDivide ? size_of(term.operand(0)) / Abs(term.operand(1))
                                      : size_of(term.operand(0)) * size_of(term.operand(1));
      } else if (!IsCondition(op)) {
        sizes[id] = op == Op::kNegate ? size_of(term.operand(0)) : Abs(term);
      }
    }
    Syms of_guards;
    for (const Sym level : levels_) of_guards.push_back(size_of(level));
    return of_guards;
  }

  absl::Status Derive() {
    const Syms sizes = TermSizes();
    const Syms which = NewInputs(1);
    Syms guard(1);
    for (size_t i = 0; i < levels_.size() && model_.guards[i].kind != Guard::kFeature; ++i)
      guard[0] = Select(Equal(which[0], static_cast<double>(i)), levels_[i], guard[0]);
    const Syms of_time = NewInputs(1);
    const Syms of_state = NewInputs(state_.size());
    const Syms of_parameters = NewInputs(parameters_.size());
    const Syms variables = Joined({time_, state_, parameters_});
    const Syms rates = Jvp(graph_, Joined({time_, state_}), levels_, Joined({{1}, flow_}));
    for (size_t i = 0; i < fired_.size(); ++i) {
      if (!rates[i].Is(0)) continue;
      const Formula& when = description_.events[i].when;
      return Violates(reason::kInvalidValue, when.field, '"' + when.text + '"',
                      "must be a quantity that the flow or time carries through zero, such as `y - 1`, and "
                      "not a comparison");
    }
    const Syms tangents =
        Jvp(graph_, variables, Joined({flow_, reset_, guard}), Joined({of_time, of_state, of_parameters}));
    const auto states = std::ssize(state_);

    Syms inputs;
    const auto place = [&](const Syms& group) {
      inputs.insert(inputs.end(), group.begin(), group.end());
      return static_cast<int>(inputs.size() - group.size());
    };
    model_.slots = {place(time_),         place(of_time), place(state_), place(of_state), place(parameters_),
                    place(of_parameters), place(modes_),  place(fired_), place(which),    place({})};
    const auto compile = [&](const Syms& outputs) {
      expression::Program program = expression::Program::Compile(graph_, inputs, outputs);
      model_.registers = std::max(model_.registers, program.registers());
      return program;
    };
    model_.flow = compile(flow_);
    model_.flow_with_tangents = compile(Joined({flow_, {tangents.begin(), tangents.begin() + states}}));
    model_.flow_vjp = compile(Vjp(graph_, variables, flow_, of_state));
    model_.watch = compile(Joined({levels_, rates, wanted_modes_, sizes}));
    model_.guard_jvp = compile({tangents.back()});
    model_.guard_vjp = compile(Vjp(graph_, variables, guard, of_time));
    model_.reset = compile(reset_);
    model_.reset_jvp = compile({tangents.begin() + states, tangents.end() - 1});
    model_.reset_vjp = compile(Vjp(graph_, variables, reset_, of_state));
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
