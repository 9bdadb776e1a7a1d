#ifndef PULLBACK_CORE_EXPRESSION_INTERVAL_H_
#define PULLBACK_CORE_EXPRESSION_INTERVAL_H_

// Interval arithmetic for the graph's operations. It does not round outwards.

#include <algorithm>
#include <cmath>

#include "core/autodiff/graph.h"

namespace pullback::expression {

struct Interval {
  double width() const { return high == low ? 0 : high - low; }
  // The largest and the smallest size of a number in it.
  double largest() const { return std::max(-low, high); }
  double smallest() const { return std::max({low, -high, 0.0}); }

  double low;
  double high;
};

// Holds the value of `op` for all operands in these intervals at which it has one. A condition that may go
// either way is [0, 1]. `same` says that a and b are one number, as in a square.
Interval Enclose(autodiff::Op op, Interval a, Interval b = {}, Interval c = {}, bool same = false);

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_INTERVAL_H_
