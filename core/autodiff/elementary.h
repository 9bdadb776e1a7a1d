#ifndef PULLBACK_CORE_AUTODIFF_ELEMENTARY_H_
#define PULLBACK_CORE_AUTODIFF_ELEMENTARY_H_

// What the functions and operators of expressions mean, in terms of the graph.

#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::expression {

// A place where the value jumps as `level` crosses a threshold: a comparison (`level` is left - right, and
// `value` is 0 or 1) or a floor (`level` is its argument, and `value` the whole number). abs, min and max
// make a comparison too, but only their slope jumps.
struct Jump {
  autodiff::Sym value;
  autodiff::Sym level;
  bool is_kink = false;
};
// Returns the number to use in place of the jump's value.
using JumpHook = std::function<autodiff::Sym(const Jump&)>;

struct Function {
  static constexpr int kAny = std::numeric_limits<int>::max();

  const char* name;
  int least;  // Arguments.
  int most;
  autodiff::Sym (*build)(const std::vector<autodiff::Sym>& arguments, const JumpHook& on_jump);
};

std::span<const Function> Functions();

// 0 or 1. `symbol` is one of < <= > >= == and !=.
autodiff::Sym Compare(const std::string& symbol, autodiff::Sym left, autodiff::Sym right,
                      const JumpHook& on_jump);
autodiff::Sym Quotient(autodiff::Sym dividend, autodiff::Sym divisor);
autodiff::Sym Power(autodiff::Sym base, autodiff::Sym exponent);

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_AUTODIFF_ELEMENTARY_H_
