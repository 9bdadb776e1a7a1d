#include "core/simulators/hybrid/bounds.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace pullback::hybrid {
namespace {

using autodiff::Graph;
using autodiff::Node;
using autodiff::Op;
using autodiff::Sym;
using expression::Enclose;
using expression::Interval;

// How far an inside may move in one step. Tsit5 then integrates the term to about seven digits.
constexpr double kMostRadians = 0.5;
constexpr double kMostExponent = 1;
// At the top of a bell, exp(−u²), the exponent hardly moves, so u is held too.
constexpr double kMostOfBell = 0.25;
// An exponential is flat beyond this, for all that the other terms can show.
constexpr double kFarExponent = 50;
// From this degree on, a power is as sharp as an exponential.
constexpr double kHighPower = 8;

// Marks all that the marked nodes read.
void MarkOperands(const Graph& graph, std::vector<bool>& marked) {
  for (int id = graph.size() - 1; id >= 0; --id) {
    for (int i = 0; marked[id] && i < Arity(graph.node(id).op); ++i)
      marked[graph.node(id).operands[i]] = true;
  }
}

std::vector<bool> ReadBy(const Graph& graph, std::span<const Sym> outputs) {
  std::vector<bool> read(graph.size());
  for (const Sym output : outputs) {
    if (!output.is_constant()) read[output.id()] = true;
  }
  MarkOperands(graph, read);
  return read;
}

std::vector<int> SharpNodes(const Graph& graph, const std::vector<Sym>& varying,
                            const std::vector<bool>& read) {
  // As a polynomial in what varies and in functions of that.
  std::vector<double> degrees(graph.size());
  for (const Sym input : varying) degrees[input.id()] = 1;
  std::vector<int> sharp;
  for (int id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    const auto degree = [&](int i) { return i < Arity(node.op) ? degrees[node.operands[i]] : 0; };
    if (!read[id] || Arity(node.op) == 0) continue;
    degrees[id] =
        node.op == Op::kMultiply ? degree(0) + degree(1) : std::max({degree(0), degree(1), degree(2)});
    const bool is_function = (node.op >= Op::kSqrt && node.op <= Op::kTanh) || node.op == Op::kPow ||
                             node.op == Op::kAtan2 || (node.op == Op::kDivide && degree(1) > 0);
    const bool is_square = node.op == Op::kMultiply && node.operands[0] == node.operands[1];
    const bool is_blunt = node.op == Op::kSqrt || node.op == Op::kLog || node.op == Op::kLog10;
    if (degrees[id] > 0 && ((is_function && !is_blunt) || (is_square && degrees[id] >= kHighPower)))
      sharp.push_back(id);
    if (is_function) degrees[id] = std::min(degrees[id], 1.0);
  }
  return sharp;
}

// How far `exponent` moves, as a multiple of how far it may.
double SteepnessOfExponent(Interval exponent) {
  const bool is_flat = exponent.smallest() > kFarExponent;
  return is_flat ? 0 : exponent.width() / kMostExponent;
}

double SteepnessOfBell(Interval exponent) {
  const bool is_near_top = exponent.high <= 0 && exponent.high > -kFarExponent;
  return is_near_top ? (std::sqrt(-exponent.low) - std::sqrt(-exponent.high)) / kMostOfBell : 0;
}

}  // namespace

StepBounds::StepBounds(const Graph& graph, const Expressions& expressions) {
  std::vector<Sym> outputs = expressions.flows;
  outputs.insert(outputs.end(), expressions.guards.begin(), expressions.guards.end());
  const std::vector<bool> read = ReadBy(graph, outputs);
  sharp_ = SharpNodes(graph, expressions.varying, read);
  if (sharp_.empty()) return;
  std::vector<bool> is_inside(graph.size());
  for (const int id : sharp_) {
    for (int i = 0; i < Arity(graph.node(id).op); ++i) is_inside[graph.node(id).operands[i]] = true;
  }
  MarkOperands(graph, is_inside);
  std::vector<int> places(graph.size());
  for (size_t i = 0; i < expressions.inputs.size(); ++i)
    places[expressions.inputs[i].id()] = static_cast<int>(i);
  for (const bool insides : {true, false}) {
    for (int id = 0; id < graph.size(); ++id) {
      if (!read[id] || is_inside[id] != insides) continue;
      const Node& node = graph.node(id);
      Term term{node.op,
                {places[id]},
                node.value,
                node.op != Op::kInput || std::ranges::count(expressions.modes, id, &Sym::id) > 0};
      for (int i = 0; Arity(node.op) > 0 && i < 3; ++i) {
        term.operands[i] = places[node.operands[i < Arity(node.op) ? i : 0]];
        term.is_gate = term.is_gate && terms_[term.operands[i]].is_gate;
      }
      places[id] = static_cast<int>(size());
      terms_.push_back(term);
    }
    if (insides) insides_ = static_cast<int>(size());
  }
  for (int& id : sharp_) id = places[id];
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_constant())
      (i < expressions.flows.size() ? flows_ : guards_).push_back(places[outputs[i].id()]);
  }
}

void StepBounds::Bound(int first, int end, Inputs inputs, Course* work) const {
  for (int i = first; i < end; ++i) {
    const Term& term = terms_[i];
    const auto [a, b, c] = term.operands;
    if (term.op == Op::kInput) {
      work[i] = inputs(a);
    } else if (term.op == Op::kConstant) {
      work[i] = {{term.constant, term.constant}, term.constant, term.constant};
    } else {
      work[i] = {Enclose(term.op, work[a].range, work[b].range, work[c].range, a == b)};
    }
  }
}

void StepBounds::FindEnds(Course* work) const {
  for (int i = 0; i < insides_; ++i) {
    const Term& term = terms_[i];
    if (Arity(term.op) == 0) continue;
    const auto [a, b, c] = term.operands;
    work[i].start = autodiff::Apply(term.op, {work[a].start, work[b].start, work[c].start});
    work[i].end = autodiff::Apply(term.op, {work[a].end, work[b].end, work[c].end});
  }
}

void StepBounds::FindWhatMatters(Course* work) const {
  for (int64_t i = 0; i < size(); ++i) {
    const Term& term = terms_[i];
    Course& own = work[i];
    own.faded = term.is_gate && own.range.largest() == 0;
    if (term.is_gate || Arity(term.op) == 0) continue;
    const Course& a = work[term.operands[0]];
    const Course& b = work[term.operands[1]];
    const bool is_product = term.op == Op::kMultiply || term.op == Op::kNegate;
    const bool is_sum = term.op == Op::kAdd || term.op == Op::kSubtract;
    own.faded = (term.op == Op::kExp && a.range.high < -kFarExponent) ||
                (is_product && (a.faded || b.faded)) || (term.op == Op::kDivide && (a.faded || b.huge));
    own.huge =
        (term.op == Op::kExp && a.range.low > kFarExponent) || ((is_product || is_sum) && (a.huge || b.huge));
    // A large factor may make up for the other, as in exp(t) · exp(−t).
    if (own.faded && (own.huge || (term.op == Op::kDivide && (a.huge || b.faded))))
      own.faded = own.huge = false;
  }
  for (const int i : flows_) work[i].matters = true;
  for (const int i : guards_) work[i].matters = work[i].matters || !(work[i].range.smallest() > 0);
  for (int64_t i = size() - 1; i >= 0; --i) {
    const Term& term = terms_[i];
    for (int index = 0; work[i].matters && !work[i].faded && index < Arity(term.op); ++index) {
      const Interval condition = work[term.operands[0]].range;
      if (term.op != Op::kSelect || condition.width() > 0 || index == (condition.low != 0 ? 1 : 2))
        work[term.operands[index]].matters = true;
    }
  }
}

// How far the term's inside moves, as a multiple of how far it may.
double StepBounds::Steepness(const Term& term, const Course* work) {
  const Interval a = work[term.operands[0]].range;
  const Interval b = work[term.operands[1]].range;
  const auto of_power = [&](Interval power) {
    return SteepnessOfExponent(Enclose(Op::kMultiply, power, Enclose(Op::kLog, {a.smallest(), a.largest()})));
  };
  // clang-format off
  switch (term.op) {
    case Op::kSin: case Op::kCos: return a.width() / kMostRadians;
    case Op::kAtan2: return (a.width() + b.width()) / std::max(a.smallest(), b.smallest()) / kMostRadians;
    case Op::kExp: return std::max(SteepnessOfExponent(a), SteepnessOfBell(a));
    case Op::kTanh: return SteepnessOfExponent({2 * a.low, 2 * a.high});
    case Op::kMultiply: return of_power({2, 2});
    case Op::kPow: return b.width() > 0 || b.largest() >= kHighPower ? of_power(b) : 0;
    default: return 0;
  }
  // clang-format on
}

// What the term divides by, if that varies by more than a half. Otherwise null.
const StepBounds::Course* StepBounds::Divisor(const Term& term, const Course* work) {
  if (term.op != Op::kDivide && !(term.op == Op::kPow && work[term.operands[1]].range.low < 0))
    return nullptr;
  const Course& divisor = work[term.operands[term.op == Op::kDivide ? 1 : 0]];
  return divisor.range.largest() > 1.5 * divisor.range.smallest() ? &divisor : nullptr;
}

double StepBounds::Excess(Inputs inputs, Course* work) const {
  Bound(0, insides_, inputs, work);
  const auto is_doubtful = [&](int i) { return Steepness(terms_[i], work) > 1 || Divisor(terms_[i], work); };
  if (std::ranges::none_of(sharp_, is_doubtful)) return 0;
  Bound(insides_, static_cast<int>(size()), inputs, work);
  FindEnds(work);
  FindWhatMatters(work);
  double most = 0;
  for (const int i : sharp_) {
    if (!work[i].matters || work[i].faded) continue;
    most = std::fmax(most, Steepness(terms_[i], work));
    // A divisor that crosses zero makes a pole, which the samples show, or else cancels, as in sin(x) / x. So
    // does one that is on its way there. The peak to look for is where it turns back.
    const Course* const divisor = Divisor(terms_[i], work);
    if (divisor != nullptr && (divisor->start > 0) == (divisor->end > 0) &&
        1.5 * divisor->range.smallest() < std::min(std::abs(divisor->start), std::abs(divisor->end)))
      most = std::max(most, 2.0);
  }
  return most;
}

}  // namespace pullback::hybrid
