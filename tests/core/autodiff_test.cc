#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "core/autodiff/derivatives.h"
#include "core/autodiff/functions.h"
#include "core/simulators/friction.h"
#include "tests/support/compute.h"

namespace pullback::autodiff {
namespace {

// Checks df/dx at `at` in both modes.
void ExpectSlope(const std::function<Sym(Sym)>& f, double at, double slope) {
  Graph graph;
  const Sym x = graph.NewInput();
  const Sym y = f(x);
  const Sym forward = Jvp(graph, {x}, {y}, {1})[0];
  const Sym reverse = Vjp(graph, {x}, {y}, {1})[0];
  for (const double got : Compute(graph, {x}, {at}, {forward, reverse})) EXPECT_NEAR(got, slope, 1e-14);
}

TEST(Derivatives, EachRuleMatchesItsClosedForm) {
  const double a = 0.7;
  ExpectSlope([](Sym x) { return -x; }, a, -1);
  ExpectSlope([](Sym x) { return Abs(x); }, -a, -1);
  ExpectSlope([](Sym x) { return Floor(x); }, a, 0);
  ExpectSlope([](Sym x) { return Sqrt(x); }, a, 0.5 / std::sqrt(a));
  ExpectSlope([](Sym x) { return Exp(x); }, a, std::exp(a));
  ExpectSlope([](Sym x) { return Log(x); }, a, 1 / a);
  ExpectSlope([](Sym x) { return Sin(x); }, a, std::cos(a));
  ExpectSlope([](Sym x) { return Cos(x); }, a, -std::sin(a));
  ExpectSlope([](Sym x) { return Tanh(x); }, a, 1 / (std::cosh(a) * std::cosh(a)));
  ExpectSlope([](Sym x) { return x * x * x - 2 * x; }, a, 3 * a * a - 2);
  ExpectSlope([](Sym x) { return x / (1 + x); }, a, 1 / ((1 + a) * (1 + a)));
  ExpectSlope([](Sym x) { return Fma(x, x, -x); }, a, 2 * a - 1);
}

TEST(Derivatives, ABranchThatIsNotTakenLeaksNoNan) {
  ExpectSlope([](Sym x) { return Select(x > 0, Log(x) * Sqrt(x), 3 * x); }, -2, 3);
  ExpectSlope([](Sym x) { return Select(Equal(x, 0), x, Sin(x) / x); }, 0, 1);
  // One value that is NaN, used under two conditions and under nested ones.
  const auto shared = [](Sym x) {
    const Sym bad = Log(x) * Log(x);
    return Select(x > 1, bad, x) + Select(x > -5, Select(x > 2, 2 * bad, x), bad);
  };
  ExpectSlope(shared, -1, 2);
  ExpectSlope(shared, 3, 6 * std::log(3) / 3);
}

TEST(Derivatives, TheLengthOfAZeroVectorHasDerivativeZero) {
  ExpectSlope([](Sym x) { return Norm(Vec<2>{x, 2 * x}); }, 0, 0);
  ExpectSlope([](Sym x) { return Norm(Vec<1>{x}); }, 0, 0);
}

TEST(Derivatives, AnEnergyGivesForcesAndTheirJacobian) {
  Graph graph;
  const std::vector<Sym> x = {graph.NewInput(), graph.NewInput()};
  const Sym stretch = Norm(Vec<2>{x[0], x[1]}) - 1;
  const std::vector<Sym> gradient = Vjp(graph, x, {0.5 * stretch * stretch}, {1});
  const std::vector<Sym> column = Jvp(graph, x, gradient, {1, 0});
  // At length l = 5 along n: the gradient is (l − 1) n, and the Hessian is (1 − 1/l) I + n nᵀ / l.
  const std::vector<double> got = Compute(graph, x, {3, 4}, {gradient[0], gradient[1], column[0], column[1]});
  const std::vector<double> expected = {2.4, 3.2, 0.8 + 0.36 / 5, 0.48 / 5};
  for (size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], expected[i], 1e-14);
}

TEST(Derivatives, FrictionWithNoLossPassesTheDerivativeAtRest) {
  ExpectSlope([](Sym t) { return Slow(Vec<1>{t}, 0)[0]; }, 0, 1);
  ExpectSlope([](Sym t) { return Slow(Vec<2>{t, 0}, 0.1)[0]; }, 0, 0);
  ExpectSlope([](Sym loss) { return Slow(Vec<2>{3, 4}, loss)[0]; }, 0, -0.6);
}

TEST(Graph, FoldsConstantsAndSharesSubexpressions) {
  Graph graph;
  const Sym x = graph.NewInput();
  const Sym y = graph.NewInput();
  EXPECT_TRUE((Sqrt(Sym(4)) * 3).Is(6));
  EXPECT_TRUE((1 * x + 0 * y).SameAs(x));
  EXPECT_TRUE((x * y).SameAs(y * x));
  EXPECT_TRUE((x + -1 * y).SameAs(x - y));
  EXPECT_TRUE(Select(Sym(1) < 2, x, y).SameAs(x));
}

TEST(Generator, JumpsOverASkippableBranch) {
  Vec<1> (*const traced)(Sym) = [](Sym x) { return Vec<1>{Select(Skippable(x > 1), Log(x), x) + Sin(x)}; };
  const std::string code = PrintFunctions("demo", {Function("Step", 0, traced)});
  const auto is_inside_a_jump = [&](const std::string& call) {
    const size_t at = code.find(call);
    const size_t jump = code.rfind("if (L::Any(", at);
    return at != std::string::npos && jump != std::string::npos && code.find('}', jump) > at;
  };
  EXPECT_TRUE(is_inside_a_jump("L::Log("));
  EXPECT_FALSE(is_inside_a_jump("L::Sin("));
}

}  // namespace
}  // namespace pullback::autodiff
