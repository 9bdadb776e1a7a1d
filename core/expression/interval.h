#ifndef PULLBACK_CORE_EXPRESSION_INTERVAL_H_
#define PULLBACK_CORE_EXPRESSION_INTERVAL_H_

// Interval arithmetic for the graph's operations, as further nodes of the graph. It does not round outwards.

#include "core/autodiff/graph.h"

namespace pullback::expression {

// As std::min and std::max: `a`, unless `b` is known to lie beyond it.
inline autodiff::Sym Least(autodiff::Sym a, autodiff::Sym b) { return Select(b < a, b, a); }
inline autodiff::Sym Most(autodiff::Sym a, autodiff::Sym b) { return Select(a < b, b, a); }

// That of a condition has whether it always holds, and whether it ever does.
struct Interval {
  bool is_point() const { return low.SameAs(high); }
  autodiff::Sym width() const { return is_point() ? 0 : Select(Equal(high, low), 0, high - low); }
  // The largest and the smallest size of a number in it.
  autodiff::Sym largest() const { return is_point() ? Abs(low) : Most(-low, high); }
  autodiff::Sym smallest() const { return is_point() ? Abs(low) : Most(Most(low, -high), 0); }
  autodiff::Condition always() const { return {low}; }
  autodiff::Condition ever() const { return {high}; }

  autodiff::Sym low;
  autodiff::Sym high;
};

// Holds the value of `op` for all operands in these intervals at which it has one. `same` says that a and b
// are one number, as in a square.
Interval Enclose(autodiff::Op op, Interval a, Interval b = {}, Interval c = {}, bool same = false);

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_INTERVAL_H_
