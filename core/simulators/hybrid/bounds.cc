#include <algorithm>
#include <vector>

#include "core/expression/interval.h"
#include "core/simulators/hybrid/trial.h"

namespace pullback::hybrid {
namespace {

using autodiff::Condition;
using autodiff::Graph;
using autodiff::Op;
using autodiff::Sym;
using expression::Enclose;
using expression::Interval;
using expression::Least;
using expression::Most;

// How far an inside may move in one step. Tsit5 then integrates the term to about seven digits.
constexpr double kMostRadians = 0.5;
constexpr double kMostExponent = 1;
// At the top of a bell, exp(−u²), the exponent hardly moves, so u is held too.
constexpr double kMostOfBell = 0.25;
// An exponential is flat beyond this, for all that the other terms can show.
constexpr double kFarExponent = 50;
// From this degree on, a power is as sharp as an exponential.
constexpr double kHighPower = 8;

// How far `exponent` moves, as a multiple of how far it may.
Sym SteepnessOfExponent(Interval exponent) {
  return Select(exponent.smallest() > kFarExponent, 0, exponent.width() / kMostExponent);
}

Sym SteepnessOfBell(Interval exponent) {
  const Condition is_near_top = exponent.high <= 0 && exponent.high > -kFarExponent;
  return Select(is_near_top, (Sqrt(-exponent.low) - Sqrt(-exponent.high)) / kMostOfBell, 0);
}

class StepBounds {
 public:
  StepBounds(const Trial& trial, const std::vector<Sym>& modes, const std::vector<Sym>& flows,
             const std::vector<Sym>& guards)
      : graph_(*trial.length.graph()), terms_(graph_.size()) {
    for (int id = 0; id < graph_.size(); ++id) {
      const Sym own = graph_.At(id);
      terms_[id] = {.range = {own, own}, .start = own, .is_gate = own.op() != Op::kInput};
    }
    for (const Sym mode : modes) terms_[mode.id()].is_gate = true;
    terms_[trial.end_time.id()] = {{trial.start_time, trial.end_time}, trial.start_time, 1};
    const Sym third = trial.length / 3;
    for (size_t i = 0; i < flows.size(); ++i) {
      // A cubic lies among its Bézier points.
      Interval range{trial.start[i], trial.start[i]};
      for (const Sym point : {trial.start[i] + third * trial.start_slope[i],
                              trial.end[i] - third * trial.end_slope[i], trial.end[i]})
        range = {Least(range.low, point), Most(range.high, point)};
      terms_[trial.end[i].id()] = {range, trial.start[i], 1};
    }
    for (const auto* outputs : {&flows, &guards}) {
      for (const Sym output : *outputs) {
        if (!output.is_constant()) terms_[output.id()].is_read = true;
      }
    }
    MarkOperands(&Term::is_read);
    for (int id = 0; id < size(); ++id) Classify(id);
    if (std::ranges::none_of(terms_, &Term::is_sharp)) return;
    for (const Sym guard : guards) {
      if (!guard.is_constant()) terms_[guard.id()].needs_range = true;
    }
    MarkOperands(&Term::needs_range);
    for (int id = 0; id < size(); ++id) Bound(id);
    FindWhatMatters(flows, guards);
  }

  Sym Excess() const {
    Sym most = 0;
    for (int id = 0; id < size(); ++id) {
      const Term& term = terms_[id];
      if (!term.is_sharp) continue;
      const Sym own = Most(Select(DivisorDips(id), 2, 0), Steepness(id));
      most = Most(most, Select(term.matters && !term.faded, own, 0));
    }
    return most;
  }

 private:
  // A node of the graph through one step.
  struct Term {
    Interval range;
    Sym start;
    double degree = 0;     // As a polynomial in what varies and in functions of that.
    bool is_gate = false;  // It depends on modes alone.
    bool is_read = false;
    bool is_sharp = false;
    bool needs_range = false;
    Condition faded;    // It is switched off, or in an exponential's far tail.
    Condition huge;     // It is far up an exponential, so what it divides has faded.
    Condition matters;  // An output reads it through no term that has faded.
  };

  int size() const { return static_cast<int>(terms_.size()); }
  Op OpOf(int id) const { return graph_.node(id).op; }
  // Past the arity, it is the first.
  int IdOf(int id, int operand) const {
    return graph_.node(id).operands[operand < Arity(OpOf(id)) ? operand : 0];
  }
  const Term& Operand(int id, int operand) const { return terms_[IdOf(id, operand)]; }

  void MarkOperands(bool Term::* mark) {
    for (int id = size() - 1; id >= 0; --id) {
      for (int i = 0; terms_[id].*mark && i < Arity(OpOf(id)); ++i) terms_[IdOf(id, i)].*mark = true;
    }
  }

  void Classify(int id) {
    Term& term = terms_[id];
    const Op op = OpOf(id);
    if (!term.is_read || Arity(op) == 0) return;
    const auto degree = [&](int i) { return Operand(id, i).degree; };
    term.is_gate = Operand(id, 0).is_gate && Operand(id, 1).is_gate && Operand(id, 2).is_gate;
    term.degree = op == Op::kMultiply ? degree(0) + degree(1) : std::max({degree(0), degree(1), degree(2)});
    const bool is_function = (op >= Op::kSqrt && op <= Op::kTanh) || op == Op::kPow || op == Op::kAtan2 ||
                             (op == Op::kDivide && degree(1) > 0);
    const bool is_square = op == Op::kMultiply && IdOf(id, 0) == IdOf(id, 1);
    const bool is_blunt = op == Op::kSqrt || op == Op::kLog || op == Op::kLog10;
    term.is_sharp =
        term.degree > 0 && ((is_function && !is_blunt) || (is_square && term.degree >= kHighPower));
    if (is_function) term.degree = std::min(term.degree, 1.0);
    if (term.is_sharp || op == Op::kSelect) terms_[IdOf(id, op == Op::kDivide ? 1 : 0)].needs_range = true;
    if (term.is_sharp) terms_[IdOf(id, 1)].needs_range = true;
  }

  void Bound(int id) {
    Term& own = terms_[id];
    const Op op = OpOf(id);
    if (own.is_read && own.is_gate) own.faded = Equal(own.start, 0);
    if (!own.is_read || own.is_gate || Arity(op) == 0) return;
    const Term& a = Operand(id, 0);
    const Term& b = Operand(id, 1);
    const Term& c = Operand(id, 2);
    if (own.needs_range && own.degree > 0) {
      own.range = Enclose(op, a.range, b.range, c.range, &a == &b);
      own.start = graph_.Intern(op, {a.start, b.start, c.start});
    }
    if (op == Op::kExp) {
      own.faded = a.range.high < -kFarExponent;
      own.huge = a.range.low > kFarExponent;
    } else if (op == Op::kMultiply || op == Op::kNegate) {
      // A large factor may make up for the other, as in exp(t) · exp(−t).
      own.faded = (a.faded || b.faded) && !(a.huge || b.huge);
      own.huge = (a.huge || b.huge) && !(a.faded || b.faded);
    } else if (op == Op::kDivide) {
      own.faded = (a.faded || b.huge) && !(a.huge || b.faded);
    } else if (op == Op::kAdd || op == Op::kSubtract) {
      own.huge = a.huge || b.huge;
    }
  }

  void FindWhatMatters(const std::vector<Sym>& flows, const std::vector<Sym>& guards) {
    for (const Sym guard : guards) {
      if (!guard.is_constant()) terms_[guard.id()].matters = !(terms_[guard.id()].range.smallest() > 0);
    }
    for (const Sym flow : flows) {
      if (!flow.is_constant()) terms_[flow.id()].matters = {1};
    }
    for (int id = size() - 1; id >= 0; --id) {
      for (int i = 0; terms_[id].degree > 0 && i < Arity(OpOf(id)); ++i) {
        Condition is_used = terms_[id].matters && !terms_[id].faded;
        const Interval test = Operand(id, 0).range;
        if (OpOf(id) == Op::kSelect && i != 2) is_used = is_used && test.ever();
        if (OpOf(id) == Op::kSelect && i != 1) is_used = is_used && !test.always();
        Condition& matters = terms_[IdOf(id, i)].matters;
        matters = matters || is_used;
      }
    }
  }

  // How far the term's inside moves, as a multiple of how far it may.
  Sym Steepness(int id) const {
    const Interval a = Operand(id, 0).range;
    const Interval b = Operand(id, 1).range;
    const auto of_power = [&](Interval power) {
      return SteepnessOfExponent(
          Enclose(Op::kMultiply, power, Enclose(Op::kLog, {a.smallest(), a.largest()})));
    };
    // clang-format off
    switch (OpOf(id)) {
      case Op::kSin: case Op::kCos: return a.width() / kMostRadians;
      case Op::kAtan2: return (a.width() + b.width()) / Most(a.smallest(), b.smallest()) / kMostRadians;
      case Op::kExp: return Most(SteepnessOfExponent(a), SteepnessOfBell(a));
      case Op::kTanh: return SteepnessOfExponent({2 * a.low, 2 * a.high});
      case Op::kMultiply: return of_power({2, 2});
      case Op::kPow: return Select(b.width() > 0 || b.largest() >= kHighPower, of_power(b), 0);
      default: return 0;
    }
    // clang-format on
  }

  // A divisor that crosses zero makes a pole, which the samples show, or else cancels, as in sin(x) / x. So
  // does one that is on its way there. The peak to look for is where it turns back.
  Condition DivisorDips(int id) const {
    const Op op = OpOf(id);
    if (op != Op::kDivide && op != Op::kPow) return {0};
    const int divisor = IdOf(id, op == Op::kDivide ? 1 : 0);
    const Sym start = terms_[divisor].start;
    const Sym end = graph_.At(divisor);
    return (op == Op::kDivide ? Condition{1} : Operand(id, 1).range.low < 0) &&
           ((start > 0 && end > 0) || (start < 0 && end < 0)) &&
           1.5 * terms_[divisor].range.smallest() < Least(Abs(start), Abs(end));
  }

  Graph& graph_;
  std::vector<Term> terms_;  // By node, for those that the graph had at first.
};

}  // namespace

Sym Excess(const Trial& trial, const std::vector<Sym>& modes, const std::vector<Sym>& flows,
           const std::vector<Sym>& guards) {
  return StepBounds(trial, modes, flows, guards).Excess();
}

}  // namespace pullback::hybrid
