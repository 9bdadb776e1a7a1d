#include "core/autodiff/elementary.h"

#include <cmath>
#include <numeric>

namespace pullback::expression {
namespace {

using autodiff::Condition;
using autodiff::Sym;
using Args = const std::vector<Sym>&;
using Hook = const JumpHook&;

// Past this, repeated products are slower than pow, and round worse.
constexpr double kLargestMultipliedPower = 64;

Sym Through(Hook on_jump, const Jump& jump) {
  return on_jump && !jump.level.is_constant() ? on_jump(jump) : jump.value;
}

Sym WholePart(Sym x, Hook on_jump) { return Through(on_jump, {Floor(x), x}); }
Sym Mod(Sym a, Sym b, Hook on_jump) { return b.Is(0) ? NAN : a - b * WholePart(a / b, on_jump); }

// b if the condition holds, and otherwise a, which are equal where it changes.
Sym Kink(Condition condition, Sym a, Sym b, Hook on_jump) {
  const Sym value = Select(condition, 1, 0);
  const Sym chosen = Through(on_jump, {value, a - b, true});
  return Select(chosen.SameAs(value) ? condition : chosen > 0, b, a);
}

// A tie goes to `a`, and a NaN in either is passed on.
Sym Min(Sym a, Sym b, Hook on_jump) {
  return Kink(a.is_constant() ? !(a <= b) : b < a || !Equal(b, b), a, b, on_jump);
}
Sym Max(Sym a, Sym b, Hook on_jump) {
  return Kink(a.is_constant() ? !(a >= b) : b > a || !Equal(b, b), a, b, on_jump);
}
Sym Magnitude(Sym x, Hook on_jump) { return on_jump ? Kink(x < 0, x, -x, on_jump) : Abs(x); }

Sym Fold(Args x, Sym (*f)(Sym, Sym, Hook), Hook on_jump) {
  return std::accumulate(x.begin() + 1, x.end(), x[0], [&](Sym a, Sym b) { return f(a, b, on_jump); });
}

// √(1 − x²), without the cancellation near ±1.
Sym OtherLeg(Sym x) { return Sqrt((1 - x) * (1 + x)); }

Sym Cosh(Sym x) { return 0.5 * (Exp(x) + Exp(-x)); }

// 1 + r(1) x + r(1) r(2) x² + ..., to that power of x.
Sym Series(Sym x, int power, double (*r)(double)) {
  Sym sum = 1;
  for (int n = power; n > 0; --n) sum = 1 + r(n) * x * sum;
  return sum;
}

// Near 0 the next four take a series, since the usual form or its derivative would cancel.
Sym ExprelSeries(Sym x) {
  return Series(x, 14, [](double n) { return 1 / (n + 1); });
}

Sym Expm1(Sym x) { return Select(Abs(x) < 0.5, x * ExprelSeries(x), Exp(x) - 1); }

Sym Exprel(Sym x) {
  // The quotient is still finite a little after eˣ has overflowed.
  const Sym root = Exp(0.5 * x);
  return Select(Abs(x) < 0.5, ExprelSeries(x), Select(x > 40, root * (root / x), (Exp(x) - 1) / x));
}

Sym Log1p(Sym x) {
  const Sym s = x / (2 + x);
  const Sym series = Series(s * s, 10, [](double n) { return (2 * n - 1) / (2 * n + 1); });
  return Select(Abs(x) < 0.25, 2 * s * series, Log(1 + x));
}

Sym Sinc(Sym x) {
  const Sym series = Series(x * x, 9, [](double n) { return -1 / (2 * n * (2 * n + 1)); });
  return Select(Abs(x) < 1, series, Sin(x) / x);
}

// exp(−|x|), which cannot overflow. At 0 it has the slope of the right side, as the two below assume.
Sym Decay(Sym x) { return Exp(Select(x < 0, x, -x)); }
Sym Sigmoid(Sym x) { return Select(x < 0, Decay(x), 1) / (1 + Decay(x)); }
Sym Softplus(Sym x) { return Select(x < 0, 0, x) + Log1p(Decay(x)); }

Sym Hypot(Args x) {
  Sym sum = 0;
  for (const Sym leg : x) sum += leg * leg;
  return Sqrt(sum);
}

Sym Sign(Sym x, Hook on_jump) {
  const Sym positive = Compare(">", x, 0, on_jump);
  return positive - Compare("<", x, 0, on_jump);
}

constexpr Function kFunctions[] = {
    {"abs", 1, 1, [](Args x, Hook on_jump) { return Magnitude(x[0], on_jump); }},
    {"acos", 1, 1, [](Args x, Hook) { return Atan2(OtherLeg(x[0]), x[0]); }},
    {"asin", 1, 1, [](Args x, Hook) { return Atan2(x[0], OtherLeg(x[0])); }},
    {"atan", 1, 1, [](Args x, Hook) { return Atan2(x[0], 1); }},
    {"atan2", 2, 2, [](Args x, Hook) { return Atan2(x[0], x[1]); }},
    {"ceil", 1, 1, [](Args x, Hook on_jump) { return -WholePart(-x[0], on_jump); }},
    {"clamp", 3, 3, [](Args x, Hook on_jump) { return Min(Max(x[0], x[1], on_jump), x[2], on_jump); }},
    {"cos", 1, 1, [](Args x, Hook) { return Cos(x[0]); }},
    {"cosh", 1, 1, [](Args x, Hook) { return Cosh(x[0]); }},
    {"exp", 1, 1, [](Args x, Hook) { return Exp(x[0]); }},
    {"expm1", 1, 1, [](Args x, Hook) { return Expm1(x[0]); }},
    {"exprel", 1, 1, [](Args x, Hook) { return Exprel(x[0]); }},
    {"floor", 1, 1, [](Args x, Hook on_jump) { return WholePart(x[0], on_jump); }},
    {"hypot", 2, Function::kAny, [](Args x, Hook) { return Hypot(x); }},
    {"log", 1, 1, [](Args x, Hook) { return Log(x[0]); }},
    {"log10", 1, 1, [](Args x, Hook) { return Log10(x[0]); }},
    {"log1p", 1, 1, [](Args x, Hook) { return Log1p(x[0]); }},
    {"max", 2, Function::kAny, [](Args x, Hook on_jump) { return Fold(x, Max, on_jump); }},
    {"min", 2, Function::kAny, [](Args x, Hook on_jump) { return Fold(x, Min, on_jump); }},
    {"mod", 2, 2, [](Args x, Hook on_jump) { return Mod(x[0], x[1], on_jump); }},
    {"pow", 2, 2, [](Args x, Hook) { return Power(x[0], x[1]); }},
    {"sigmoid", 1, 1, [](Args x, Hook) { return Sigmoid(x[0]); }},
    {"sign", 1, 1, [](Args x, Hook on_jump) { return Sign(x[0], on_jump); }},
    {"sin", 1, 1, [](Args x, Hook) { return Sin(x[0]); }},
    {"sinc", 1, 1, [](Args x, Hook) { return Sinc(x[0]); }},
    // A difference of exponentials would cancel near 0.
    {"sinh", 1, 1, [](Args x, Hook) { return Tanh(x[0]) * Cosh(x[0]); }},
    {"softplus", 1, 1, [](Args x, Hook) { return Softplus(x[0]); }},
    {"sqrt", 1, 1, [](Args x, Hook) { return Sqrt(x[0]); }},
    {"tan", 1, 1, [](Args x, Hook) { return Sin(x[0]) / Cos(x[0]); }},
    {"tanh", 1, 1, [](Args x, Hook) { return Tanh(x[0]); }},
};

Condition Holds(const std::string& symbol, Sym left, Sym right) {
  if (symbol == "<") return left < right;
  if (symbol == "<=") return left <= right;
  if (symbol == ">") return left > right;
  if (symbol == ">=") return left >= right;
  return symbol == "==" ? Equal(left, right) : !Equal(left, right);
}

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

Sym Compare(const std::string& symbol, Sym left, Sym right, const JumpHook& on_jump) {
  return Through(on_jump, {Select(Holds(symbol, left, right), 1, 0), left - right});
}

// The logistic k eˣ / (c + eˣ) would be ∞ / ∞ for a large x, so there it is k / (c e⁻ˣ + 1).
Sym Quotient(Sym dividend, Sym divisor) {
  using autodiff::Op;
  if (dividend.op() == Op::kNegate) return -Quotient(-dividend, divisor);
  for (int i = 0; i < 2 && divisor.op() == Op::kAdd; ++i) {
    const Sym growth = divisor.operand(i);
    if (growth.op() != Op::kExp) continue;
    const auto scaled = [&](Sym factor) {
      const Sym x = growth.operand(0);
      return Select(x > 100, factor / (divisor.operand(1 - i) * Exp(-x) + 1), dividend / divisor);
    };
    if (dividend.SameAs(growth)) return scaled(1);
    for (int j = 0; j < 2 && dividend.op() == Op::kMultiply; ++j) {
      if (dividend.operand(j).SameAs(growth)) return scaled(dividend.operand(1 - j));
    }
  }
  return dividend / divisor;
}

Sym Power(Sym base, Sym exponent) {
  const double n = exponent.constant();
  if (base.is_constant() || !exponent.is_constant() || n != std::floor(n) ||
      std::abs(n) > kLargestMultipliedPower) {
    return Pow(base, exponent);
  }
  Sym product = 1;
  for (int left = static_cast<int>(std::abs(n)); left > 0; left /= 2) {
    if (left % 2 == 1) product = product * base;
    if (left > 1) base = base * base;
  }
  return n < 0 ? 1 / product : product;
}

}  // namespace pullback::expression
