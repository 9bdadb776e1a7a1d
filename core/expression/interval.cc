#include "core/expression/interval.h"

#include <cmath>
#include <numbers>

namespace pullback::expression {
namespace {

using autodiff::Condition;
using autodiff::Op;
using autodiff::Sym;
using std::numbers::pi;

Interval Choose(Condition condition, Interval a, Interval b) {
  return {Select(condition, a.low, b.low), Select(condition, a.high, b.high)};
}

Interval AllIf(Condition condition, Interval otherwise) {
  return Choose(condition, {-HUGE_VAL, HUGE_VAL}, otherwise);
}

// A corner that is NaN, such as 0 · ∞, is left out.
Interval OverCorners(Interval a, Interval b, Sym (*f)(Sym, Sym)) {
  Interval hull{HUGE_VAL, -HUGE_VAL};
  for (int i = 0; i < (a.is_point() ? 1 : 2); ++i) {
    for (int j = 0; j < (b.is_point() ? 1 : 2); ++j) {
      const Sym value = f(i == 0 ? a.low : a.high, j == 0 ? b.low : b.high);
      hull = {Least(hull.low, value), Most(hull.high, value)};
    }
  }
  return Choose(hull.low <= hull.high, hull, {NAN, NAN});
}

Interval Product(Interval a, Interval b) {
  if (a.is_point() && a.low.is_constant())
    return Choose(a.low < 0, {a.low * b.high, a.low * b.low}, {a.low * b.low, a.low * b.high});
  return OverCorners(a, b, [](Sym x, Sym y) { return x * y; });
}

// Of a sine or a cosine, which is 1 at `top`.
Interval Wave(Interval a, Sym (*f)(Sym), double top) {
  const auto has_multiple = [&](double offset) {
    return Floor((a.high - offset) * (0.5 / pi)) * (2 * pi) + offset >= a.low;
  };
  return {Select(has_multiple(top + pi), -1, Least(f(a.low), f(a.high))),
          Select(has_multiple(top), 1, Most(f(a.low), f(a.high)))};
}

Interval NotNegative(Interval a) { return {Select(a.high >= 0, Most(a.low, 0), a.low), a.high}; }
Interval Rising(Interval a, Sym (*f)(Sym)) { return {f(a.low), f(a.high)}; }

Interval Power(Interval a, Interval b) {
  const Condition is_whole = !(b.width() > 0) && Equal(b.low, Floor(b.low));
  const Condition is_even = Equal(0.5 * b.low, Floor(0.5 * b.low));
  const Interval base = Choose(is_whole, Choose(is_even, {a.smallest(), a.largest()}, a), NotNegative(a));
  return AllIf(is_whole && !is_even && b.low < 0 && Equal(a.smallest(), 0),
               OverCorners(base, b, autodiff::Pow));
}

Interval Truth(Condition always, Condition ever) { return {always.sym, ever.sym}; }

// An end that is NaN is left out.
Interval Hull(Interval a, Interval b) {
  return {Select(Equal(a.low, a.low), Least(a.low, b.low), b.low),
          Select(Equal(a.high, a.high), Most(a.high, b.high), b.high)};
}

}  // namespace

Interval Enclose(Op op, Interval a, Interval b, Interval c, bool same) {
  // clang-format off
  switch (op) {
    case Op::kConstant: case Op::kInput: case Op::kDetach: case Op::kSkippable: return a;
    case Op::kNegate: return {-a.high, -a.low};
    case Op::kAbs: return {a.smallest(), a.largest()};
    case Op::kFloor: return Rising(a, autodiff::Floor);
    case Op::kSqrt: return Rising(NotNegative(a), autodiff::Sqrt);
    case Op::kExp: return Rising(a, autodiff::Exp);
    case Op::kLog: return Rising(NotNegative(a), autodiff::Log);
    case Op::kLog10: return Rising(NotNegative(a), autodiff::Log10);
    case Op::kSin: return Wave(a, autodiff::Sin, pi / 2);
    case Op::kCos: return Wave(a, autodiff::Cos, 0);
    case Op::kTanh: return Rising(a, autodiff::Tanh);
    case Op::kAdd: return {a.low + b.low, a.high + b.high};
    case Op::kSubtract: return {a.low - b.high, a.high - b.low};
    case Op::kMultiply: return same ? Interval{a.smallest() * a.smallest(), a.largest() * a.largest()} : Product(a, b);
    case Op::kDivide: return AllIf(Equal(b.smallest(), 0) && !Equal(a.largest(), 0), OverCorners(a, b, [](Sym x, Sym y) { return x / y; }));
    case Op::kPow: return Power(a, b);
    case Op::kAtan2: return Choose(a.low <= 0 && a.high >= 0 && b.low <= 0, {-pi, pi}, OverCorners(a, b, autodiff::Atan2));
    case Op::kFma: return Enclose(Op::kAdd, Product(a, b), c);
    case Op::kSelect: return Choose(a.always(), b, a.is_point() ? c : Choose(a.ever(), Hull(b, c), c));
    case Op::kLess: return Truth(a.high < b.low, a.low < b.high);
    case Op::kLessEqual: return Truth(a.high <= b.low, a.low <= b.high);
    case Op::kEqual: return Truth(same ? Equal(a.low, a.low) : Equal(a.low, b.high) && Equal(a.high, b.low), a.low <= b.high && b.low <= a.high);
    case Op::kNot: return Truth(!a.ever(), !a.always());
    case Op::kAnd: return Truth(a.always() && b.always(), a.ever() && b.ever());
    case Op::kOr: return Truth(a.always() || b.always(), a.ever() || b.ever());
  }
  // clang-format on
  return {-HUGE_VAL, HUGE_VAL};
}

}  // namespace pullback::expression
