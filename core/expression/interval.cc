#include "core/expression/interval.h"

#include <numbers>

namespace pullback::expression {
namespace {

using autodiff::Op;
using std::numbers::pi;

constexpr Interval kAll{-HUGE_VAL, HUGE_VAL};

// A corner that is NaN, such as 0 · ∞, is left out.
template <class Function>
Interval OverCorners(Interval a, Interval b, Function f) {
  Interval hull{HUGE_VAL, -HUGE_VAL};
  for (const double value : {f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)})
    hull = {value < hull.low ? value : hull.low, value > hull.high ? value : hull.high};
  return hull.low <= hull.high ? hull : Interval{NAN, NAN};
}

Interval Product(Interval a, Interval b) {
  return OverCorners(a, b, [](double x, double y) { return x * y; });
}

Interval Cosine(Interval a) {
  const auto has_multiple = [&](double offset) {
    return std::floor((a.high - offset) / (2 * pi)) * 2 * pi + offset >= a.low;
  };
  const double first = std::cos(a.low);
  const double last = std::cos(a.high);
  return {has_multiple(pi) ? -1 : std::min(first, last), has_multiple(0) ? 1 : std::max(first, last)};
}

Interval NotNegative(Interval a) { return {a.high >= 0 ? std::max(a.low, 0.0) : a.low, a.high}; }

Interval Power(Interval a, Interval b) {
  const auto power = [](double x, double y) { return std::pow(x, y); };
  if (b.width() > 0 || b.low != std::floor(b.low)) return OverCorners(NotNegative(a), b, power);
  if (std::fmod(b.low, 2) == 0) return OverCorners({a.smallest(), a.largest()}, b, power);
  return b.low < 0 && a.smallest() == 0 ? kAll : OverCorners(a, b, power);
}

Interval Truth(bool always, bool ever) { return {always ? 1.0 : 0.0, ever ? 1.0 : 0.0}; }

}  // namespace

Interval Enclose(Op op, Interval a, Interval b, Interval c, bool same) {
  // clang-format off
  switch (op) {
    case Op::kConstant: case Op::kInput: case Op::kDetach: case Op::kSkippable: return a;
    case Op::kNegate: return {-a.high, -a.low};
    case Op::kAbs: return {a.smallest(), a.largest()};
    case Op::kFloor: return {std::floor(a.low), std::floor(a.high)};
    case Op::kSqrt: return {std::sqrt(NotNegative(a).low), std::sqrt(a.high)};
    case Op::kExp: return {std::exp(a.low), std::exp(a.high)};
    case Op::kLog: return {std::log(NotNegative(a).low), std::log(a.high)};
    case Op::kLog10: return {std::log10(NotNegative(a).low), std::log10(a.high)};
    case Op::kSin: return Cosine({a.low - pi / 2, a.high - pi / 2});
    case Op::kCos: return Cosine(a);
    case Op::kTanh: return {std::tanh(a.low), std::tanh(a.high)};
    case Op::kAdd: return {a.low + b.low, a.high + b.high};
    case Op::kSubtract: return {a.low - b.high, a.high - b.low};
    case Op::kMultiply: return same ? Interval{a.smallest() * a.smallest(), a.largest() * a.largest()} : Product(a, b);
    case Op::kDivide: return b.smallest() == 0 && a.largest() != 0 ? kAll : OverCorners(a, b, [](double x, double y) { return x / y; });
    case Op::kPow: return Power(a, b);
    case Op::kAtan2:
      if (a.low <= 0 && a.high >= 0 && b.low <= 0) return {-pi, pi};
      return OverCorners(a, b, [](double y, double x) { return std::atan2(y, x); });
    case Op::kFma: return Enclose(Op::kAdd, Product(a, b), c);
    case Op::kSelect:
      if (a.width() == 0) return a.low != 0 ? b : c;
      return {std::fmin(b.low, c.low), std::fmax(b.high, c.high)};
    case Op::kLess: return Truth(a.high < b.low, a.low < b.high);
    case Op::kLessEqual: return Truth(a.high <= b.low, a.low <= b.high);
    case Op::kEqual: return Truth(same ? !std::isnan(a.low) : a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high);
    case Op::kNot: return {1 - a.high, 1 - a.low};
    case Op::kAnd: return {a.low * b.low, a.high * b.high};
    case Op::kOr: return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
  // clang-format on
  return kAll;
}

}  // namespace pullback::expression
