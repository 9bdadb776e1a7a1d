#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_BOUNDS_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_BOUNDS_H_

// Finds steps that are too long for their samples to be trusted.
//
// A flow or a guard can be flat wherever a step samples it, and have a pulse, a wall or a hill in between.
// Only a few kinds of term can make one: an exponential, a sine, a high power, a divisor that dips, and the
// like. So the inside of each is bounded over the whole step by interval arithmetic, and may move only so far
// that the term stays gentle. That holds however small the term's factor is, since the gradient by that
// factor is not small.

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/autodiff/graph.h"
#include "core/expression/interval.h"

namespace pullback::hybrid {

class StepBounds {
 public:
  // A term through one step.
  struct Course {
    expression::Interval range;
    double start = 0;
    double end = 0;
    bool faded = false;    // It is switched off, or in an exponential's far tail.
    bool huge = false;     // It is far up an exponential, so what it divides has faded.
    bool matters = false;  // An output reads it through no term that has faded.
  };
  using Inputs = absl::FunctionRef<Course(int index)>;

  struct Expressions {
    std::vector<autodiff::Sym> inputs;
    std::vector<autodiff::Sym> varying;  // Those of them that move during a step.
    std::vector<autodiff::Sym> modes;
    std::vector<autodiff::Sym> flows;
    std::vector<autodiff::Sym> guards;
  };

  StepBounds() = default;
  StepBounds(const autodiff::Graph& graph, const Expressions& expressions);

  // 0 if no term can hide anything.
  int64_t size() const { return std::ssize(terms_); }
  // Roughly the step's length over the most that it may have. `work` has room for size().
  double Excess(Inputs inputs, Course* work) const;

 private:
  struct Term {
    autodiff::Op op;
    std::array<int, 3> operands;  // For an input, the first is its index.
    double constant;
    bool is_gate;  // It depends on modes alone.
  };

  void Bound(int first, int end, Inputs inputs, Course* work) const;
  void FindEnds(Course* work) const;
  void FindWhatMatters(Course* work) const;
  static double Steepness(const Term& term, const Course* work);
  static const Course* Divisor(const Term& term, const Course* work);

  std::vector<Term> terms_;
  int insides_ = 0;  // The first terms, which are all that most steps need.
  std::vector<int> sharp_;
  std::vector<int> flows_;
  std::vector<int> guards_;
};

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_BOUNDS_H_
