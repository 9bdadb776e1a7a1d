#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/autodiff/derivatives.h"
#include "core/base/errors.h"
#include "core/expression/parser.h"
#include "core/expression/program.h"
#include "tests/support/compute.h"

namespace pullback::expression {
namespace {

using autodiff::Graph;
using autodiff::Sym;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A graph whose inputs are x and y.
struct Plane {
  absl::StatusOr<Sym> Read(const std::string& text, const JumpHook& on_jump = {}) const {
    const auto resolve = [&](const Reference& reference) -> absl::StatusOr<Sym> {
      if (reference.name == "x" || reference.name == "y") return inputs[reference.name == "x" ? 0 : 1];
      return UnknownName("f", reference.name, "variable", {"x", "y"});
    };
    return Parse("f", text, resolve, on_jump);
  }
  std::vector<double> At(double x, double y, const std::vector<Sym>& outputs) const {
    return Compute(graph, inputs, {x, y}, outputs);
  }

  Graph graph;
  std::vector<Sym> inputs = {graph.NewInput(), graph.NewInput()};
};

double ValueOf(const std::string& text, double x = 0, double y = 0) {
  const Plane plane;
  const absl::StatusOr<Sym> f = plane.Read(text);
  EXPECT_TRUE(f.ok()) << f.status();
  return f.ok() ? plane.At(x, y, {*f})[0] : NAN;
}

// Checks the value and both partial derivatives, in both modes, to a few roundings.
void ExpectJet(const std::string& text, double x, double y, double value, double by_x, double by_y = 0) {
  SCOPED_TRACE(text);
  Plane plane;
  const absl::StatusOr<Sym> f = plane.Read(text);
  ASSERT_TRUE(f.ok()) << f.status();
  std::vector<Sym> outputs = autodiff::Vjp(plane.graph, plane.inputs, {*f}, {1});
  // The tangents are no constants, so that a zero meets whatever the other partial derivative is.
  const Sym zero = Select(plane.inputs[0] > 1e300, 1, 0);
  outputs.push_back(Jvp(plane.graph, plane.inputs, {*f}, {1, zero})[0]);
  outputs.push_back(Jvp(plane.graph, plane.inputs, {*f}, {zero, 1})[0]);
  outputs.push_back(*f);
  const std::vector<double> got = plane.At(x, y, outputs);
  const std::vector<double> expected = {by_x, by_y, by_x, by_y, value};
  for (size_t i = 0; i < got.size(); ++i)
    EXPECT_NEAR(got[i], expected[i], 2e-15 * std::abs(expected[i])) << i;
}

void ExpectError(const std::string& text, int column, const std::string& problem,
                 const char* why = reason::kInvalidValue) {
  const absl::Status status = Plane().Read(text).status();
  EXPECT_THAT(std::string(status.message()), HasSubstr("f, column " + std::to_string(column) + ", near \""));
  EXPECT_THAT(std::string(status.message()), HasSubstr(problem));
  EXPECT_EQ(ReasonOf(status), why) << text;
  EXPECT_EQ(ViolationOf(status).value_or(Violation()).field, "f") << text;
}

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Expression, FollowsPrecedence) {
  const std::vector<std::pair<std::string, double>> cases = {{"1 + x * y", 7},
                                                             {"(1 + x) * y", 9},
                                                             {"12 / x / y", 2},
                                                             {"1 - x - y", -4},
                                                             {"-x^2", -4},
                                                             {"(-x)^2", 4},
                                                             {"x^y^2", 512},
                                                             {"x**y**2", 512},
                                                             {"x^-1", 0.5},
                                                             {"2^-x^2", 0.0625},
                                                             {"y * -x", -6},
                                                             {"+x - -y", 5},
                                                             {".5 + 1.5 + 2. + 1e1 + 25E-2", 14.25},
                                                             {"x + 1 <= y", 1},
                                                             {"x + 1 < y", 0},
                                                             {"(x > y) + (y >= 3)", 1},
                                                             {"x == 2", 1},
                                                             {"x != 2", 0},
                                                             {"not x > y", 1},
                                                             {"!x", 0},
                                                             {"x < y or x > y and 0", 1},
                                                             {"(x < y || x > y) && 0", 0},
                                                             {"not 0 and 0", 0},
                                                             {"x and y", 1},
                                                             {"x > y ? 1 : x < y ? 2 : 3", 2},
                                                             {"x < y ? x > 0 ? 4 : 5 : 6", 4},
                                                             {"1 + if(x - 2, 10, 20)", 21},
                                                             {"\tx\n+ y ", 5},
                                                             {"pi", std::numbers::pi}};
  for (const auto& [text, value] : cases) EXPECT_EQ(ValueOf(text, 2, 3), value) << text;
}

TEST(Expression, EachFunctionMatchesItsClosedForm) {
  const double x = 0.6;
  const double y = -1.7;
  const double r = std::hypot(x, y);
  ExpectJet("sin(x)", x, y, std::sin(x), std::cos(x));
  ExpectJet("cos(x)", x, y, std::cos(x), -std::sin(x));
  ExpectJet("tan(x)", x, y, std::tan(x), 1 + std::tan(x) * std::tan(x));
  ExpectJet("asin(x)", x, y, std::asin(x), 1.25);
  ExpectJet("acos(-x)", x, y, std::acos(-x), 1.25);
  ExpectJet("atan(x)", x, y, std::atan(x), 1 / (1 + x * x));
  ExpectJet("atan2(x, y)", x, y, std::atan2(x, y), y / (r * r), -x / (r * r));
  ExpectJet("sinh(y)", x, y, std::sinh(y), 0, std::cosh(y));
  ExpectJet("sinh(x)", 1e-12, y, 1e-12, 1);
  ExpectJet("cosh(y)", x, y, std::cosh(y), 0, std::sinh(y));
  ExpectJet("tanh(x)", x, y, std::tanh(x), std::pow(std::cosh(x), -2));
  ExpectJet("exp(x)", x, y, std::exp(x), std::exp(x));
  ExpectJet("log(x)", x, y, std::log(x), 1 / x);
  ExpectJet("log10(x)", x, y, std::log10(x), 1 / (x * std::log(10)));
  ExpectJet("sqrt(x)", x, y, std::sqrt(x), 0.5 / std::sqrt(x));
  ExpectJet("abs(y)", x, y, -y, 0, -1);
  ExpectJet("sign(x) + 2 * sign(y) + 4 * sign(x - x)", x, y, -1, 0);
  ExpectJet("floor(y)", x, y, -2, 0);
  ExpectJet("ceil(y)", x, y, -1, 0);
  ExpectJet("mod(y, x)", x, y, y + 3 * x, 3, 1);
  ExpectJet("pow(x, y)", x, y, std::pow(x, y), y * std::pow(x, y - 1), std::pow(x, y) * std::log(x));
  ExpectJet("hypot(x, y)", x, y, r, x / r, y / r);
  ExpectJet("min(x, 0, y)", x, y, y, 0, 1);
  ExpectJet("max(0, y, x)", x, y, x, 1);
  ExpectJet("clamp(x, y, 1)", x, y, x, 1);
  ExpectJet("clamp(2, y, x) + clamp(-2, y, x)", x, y, x + y, 1, 1);
  EXPECT_EQ(ValueOf("floor(log10(x))", 1000), 3);
}

TEST(Expression, FunctionsThatCouldCancelOrOverflowKeepTheirDigits) {
  const auto expect = [](const std::string& text, double x, long double value, long double slope) {
    Plane plane;
    const Sym f = *plane.Read(text);
    const std::vector<double> found =
        plane.At(x, 0, {f, autodiff::Vjp(plane.graph, plane.inputs, {f}, {1})[0]});
    EXPECT_LE(std::abs(found[0] - value), 2e-15 * std::abs(value)) << text << " at " << x;
    EXPECT_LE(std::abs(found[1] - slope), 4e-15 * std::abs(slope)) << text << " at " << x;
  };
  for (const double size : {1e-100, 1e-9, 0.1, 0.249, 0.251, 0.499, 0.501, 0.999, 1.001, 7.0, 41.0, 700.0}) {
    for (const double x : {size, -size}) {
      const long double z = x;
      const long double growth = std::exp(z);
      const long double exprel = std::expm1(z) / z;
      const long double sinc = std::sin(z) / z;
      expect("expm1(x)", x, std::expm1(z), growth);
      expect("exprel(x)", x, exprel, size < 1e-8 ? 0.5L + z / 3 : (growth - exprel) / z);
      expect("sinc(x)", x, sinc, size < 1e-8 ? -z / 3 : (std::cos(z) - sinc) / z);
      expect("sigmoid(x)", x, growth / (1 + growth), growth / ((1 + growth) * (1 + growth)));
      expect("softplus(x)", x, std::log1p(growth), growth / (1 + growth));
      if (x > -1) expect("log1p(x)", x, std::log1p(z), 1 / (1 + z));
    }
  }
  expect("exprel(x)", 0, 1, 0.5);
  expect("sinc(x)", 0, 1, 0);
  expect("sigmoid(x)", 0, 0.5, 0.25);
  expect("softplus(x)", 0, std::numbers::ln2, 0.5);
  expect("exprel(x)", 712, std::exp(712.0L) / 712, std::exp(712.0L) * 711 / (712 * 712));
  expect("sigmoid(x) + softplus(x)", 1e300, 1e300, 1);
  expect("sigmoid(x) + softplus(x)", -1e300, 0, 0);
}

TEST(Expression, PowersHoldAtZeroAndForNegativeBases) {
  ExpectJet("x^2", 0, 0, 0, 0);
  ExpectJet("x^0", 0, 0, 1, 0);
  ExpectJet("x^7", -2, 0, -128, 448);
  ExpectJet("x^-3", -2, 0, -0.125, -0.1875);
  ExpectJet("x^101", -1, 0, -1, 101);
  ExpectJet("x^1.5", 0, 0, 0, 0);
  ExpectJet("x^y", -2, 3, -8, 12, -8 * std::log(2));
  ExpectJet("x^y", 0, 2.5, 0, 0, 0);
  ExpectJet("x^y", 0, 1, 0, 1, 0);
  ExpectJet("x^y", 0, 0, 1, 0, 0);
  ExpectJet("0^y", 0, 2, 0, 0, 0);
  ExpectJet("2^y", 0, 3, 8, 0, 8 * std::log(2));
  EXPECT_TRUE(std::isnan(ValueOf("x^y", -2, 0.5)));
}

TEST(Expression, SingularPointsHaveDerivativeZeroAndTiesGoToTheFirst) {
  for (const char* text : {"abs(x)", "sqrt(x)", "x^0.5", "hypot(x, y)", "atan2(y, x)"})
    ExpectJet(text, 0, 0, 0, 0);
  ExpectJet("acos(x)", 1, 0, 0, 0);
  ExpectJet("min(x, y) + max(x, y) + clamp(x, 1, 2)", 1, 1, 3, 3, 0);
}

TEST(Expression, OnlyABranchThatIsNotTakenHidesANan) {
  ExpectJet("if(x > 0, log(x) * x^y, 3 * x)", -2, 0.5, -6, 3);
  ExpectJet("x == 0 ? y : sin(x) / x", 0, 1, 1, 0, 1);
  ExpectJet("if(0 > 0, x / 0 + log(0), y) + (0 and 1 / 0) + (1 or 1 / 0)", 1, 2, 3, 0, 1);
  for (const char* text :
       {"min(log(x), y)", "min(y, log(x))", "max(0, log(x))", "max(log(x), 0)", "asin(x)"}) {
    EXPECT_TRUE(std::isnan(ValueOf(text, -2, 1))) << text;
  }
}

TEST(Expression, NamesBelongToTheUserFirst) {
  std::vector<Reference> seen;
  const auto resolve = [&](const Reference& reference) {
    seen.push_back(reference);
    return Sym(2);
  };
  EXPECT_TRUE(Parse("f", "inputs.x[3][ 0 ] + max(max, 1) * pi + sign * e", resolve)->Is(10));
  EXPECT_EQ(seen[0].name, "inputs.x");
  EXPECT_THAT(seen[0].indices, ElementsAre(3, 0));
  const auto needs_index = [](const Reference&) {
    return Violates(reason::kWrongShape, "pi", "a vector", "no");
  };
  EXPECT_EQ(ReasonOf(Parse("f", "pi", needs_index).status()), reason::kWrongShape);

  for (const char* name : {"x", "_a1", "max", "pi"}) EXPECT_TRUE(IsName(name) && !IsReserved(name)) << name;
  for (const char* name : {"", "1a", "a.b", "a b", "é"}) EXPECT_FALSE(IsName(name)) << name;
  for (const char* name : {"if", "and", "or", "not"}) EXPECT_TRUE(IsReserved(name)) << name;
}

TEST(Expression, EveryJumpGoesThroughTheHook) {
  // Each jump's value and level at x = 2.5, y = 2.
  const auto jumps = [](const std::string& text) {
    const Plane plane;
    std::vector<Sym> seen;
    const auto hook = [&](const Jump& jump) {
      if (!jump.is_kink) seen.insert(seen.end(), {jump.value, jump.level});
      return jump.value;
    };
    EXPECT_TRUE(plane.Read(text, hook).ok());
    return plane.At(2.5, 2, seen);
  };
  EXPECT_THAT(jumps("if(x > y and not y >= 3, 1, 2)"), ElementsAre(1, 0.5, 0, -1));
  EXPECT_THAT(jumps("(x == y) + (x != y)"), ElementsAre(0, 0.5, 1, 0.5));
  EXPECT_THAT(jumps("x ? 1 : 2"), ElementsAre(1, 2.5));
  EXPECT_THAT(jumps("sign(x)"), ElementsAre(1, 2.5, 0, 2.5));
  EXPECT_THAT(jumps("floor(x) + ceil(x) + mod(x, y)"), ElementsAre(2, 2.5, -3, -2.5, 1, 1.25));
  EXPECT_THAT(jumps("abs(x) + min(x, y) + clamp(x, 0, y) + floor(1.5) + (1 < 2 ? x : x < y)"), ElementsAre());

  // With y in place of each jump, x no longer picks the branch.
  const Plane plane;
  const Sym f = *plane.Read("if(x > 0, 10, 20) + floor(x)", [&](const Jump&) { return plane.inputs[1]; });
  EXPECT_THAT(plane.At(5, 0, {f}), ElementsAre(20));
  EXPECT_THAT(plane.At(-5, 1, {f}), ElementsAre(11));
  const Sym kinked = *plane.Read("abs(x) + max(x, 100)", [&](const Jump&) { return plane.inputs[1]; });
  EXPECT_THAT(plane.At(-5, 0, {kinked}), ElementsAre(-10));
  EXPECT_THAT(plane.At(-5, 1, {kinked}), ElementsAre(105));
}

TEST(Expression, ErrorsNameTheColumn) {
  EXPECT_EQ(Plane().Read("x + * y").status().message(),
            R"(f, column 5, near "x + * y": expected a number, a name or "(", but found "*")");
  EXPECT_EQ(Plane().Read("1 + sine(x)").status().message(),
            R"x(f, column 5, near "1 + sine(x)": "sine" is no function; the nearest is "sin")x");
  ExpectError("", 1, "found the end");
  ExpectError("(x + 1", 7, "expected \")\"");
  ExpectError("2x", 2, "expected an operator");
  ExpectError("0 < x < 1", 7, "do not chain");
  ExpectError("x = 1", 3, "\"==\" compares");
  ExpectError("x ? 1", 6, "expected \":\"");
  ExpectError("if x", 4, "if(condition, a, b)");
  ExpectError("if(x, 1)", 8, "expected \",\"");
  ExpectError("1 + sin(x, y)", 5, "sin takes 1 argument, but has 2");
  ExpectError("max(x)", 1, "max takes 2 or more arguments, but has 1");
  ExpectError("max(x,)", 7, "expected a number");
  ExpectError("x + z", 5, "\"z\" is no variable", reason::kUnknownName);
  for (const char* text : {"x[-1]", "x[1.5]", "x[y]", "x[]", "x[99999999999999999999]"})
    ExpectError(text, 3, "index");
  ExpectError("x − 1", 3, "U+2212 is not printable ASCII; write \"-\"");
  ExpectError("x \xE2\x88", 3, "the byte 0xe2");
  ExpectError(std::string("x\0", 2), 2, "U+0000");
}

TEST(Expression, AConstantThatIsNotFiniteIsAnError) {
  ExpectError("x + 1e999", 5, "range of float64");
  ExpectError("0 * log(0)", 5, "not finite");
  ExpectError("0 / 0", 3, "divisor");
  ExpectError("x / (0 * y)", 3, "divisor");
  ExpectError("mod(x, 0)", 1, "not finite");
  ExpectError("(-8)^0.5", 5, "not finite");
  ExpectError("-1e200 * x * 1e200", 12, "not finite");
}

TEST(Expression, LengthAndNestingAreLimited) {
  EXPECT_EQ(ValueOf(" x" + Repeated("+x", 2047), 1), 2048);
  EXPECT_EQ(ReasonOf(Plane().Read(Repeated(" ", 4096) + "x").status()), reason::kTooLarge);
  EXPECT_EQ(ValueOf(Repeated("(", 64) + "x" + Repeated(")", 64), 3), 3);
  ExpectError(Repeated("(", 65) + "x" + Repeated(")", 65), 66, "at most 64 deep", reason::kTooLarge);
  for (const char* opening : {"(", "-", "!", "x^", "sin(", "if(", "x?", "x?x:"}) {
    const absl::Status status = Plane().Read(Repeated(opening, 1000) + "x").status();
    EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted) << opening;
  }
}

TEST(Expression, TokenSoupGivesAValueOrAPlainError) {
  const std::vector<std::string> operands = {"x",     "y",  "0",   "2",       ".5",
                                             "1e308", "pi", "(x)", "sign(y)", "x[0]"};
  const std::vector<std::string> others = {"+",    "-",    "*", "/", "^", "<",    "==", " and ",
                                           "||",   "?",    ":", ",", "(", ")",    "!",  "if(",
                                           "max(", "mod(", "[", ".", "−", "\xFF", "e"};
  std::mt19937 random(1);
  int parsed = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    std::string text;
    for (size_t i = 0, size = 1 + random() % 12; i < size; ++i) {
      const auto& from = (i % 2 == 0) == (random() % 8 > 0) ? operands : others;
      text += from[random() % from.size()];
    }
    Plane plane;
    const absl::StatusOr<Sym> f = plane.Read(text);
    if (f.ok()) {
      ++parsed;
      ASSERT_TRUE(!f->is_constant() || std::isfinite(f->constant())) << text;
      plane.At(0.3, -2, autodiff::Vjp(plane.graph, plane.inputs, {*f}, {1}));
    } else {
      const std::string message(f.status().message());
      ASSERT_THAT(message, HasSubstr("f, column "));
      ASSERT_TRUE(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; })) << message;
    }
  }
  EXPECT_GT(parsed, 1000);
}

TEST(Lanes, ArithmeticIsElementwise) {
  Lanes a;
  for (int i = 0; i < kLanes; ++i) a.at[i] = i;
  Lanes b = -(a * a - 3) / (a + 1);
  b += 2 * a;
  b -= 1;
  for (int i = 0; i < kLanes; ++i) EXPECT_EQ(b.at[i], -(i * i - 3.0) / (i + 1) + 2 * i - 1);
}

TEST(Program, OutputsMayBeConstantsInputsRepeatsAndOperands) {
  const Plane plane;
  const Sym sum = plane.inputs[0] + plane.inputs[1];
  EXPECT_THAT(plane.At(2, 3, {sum * sum, 7, plane.inputs[1], sum, sum}), ElementsAre(25, 7, 3, 5, 5));
  EXPECT_THROW(Program(plane.graph, {plane.inputs[0]}, {sum}), std::logic_error);
}

TEST(Program, KeepsWhatIsNeededAndReusesRegisters) {
  const Plane plane;
  ASSERT_TRUE(plane.Read("exp(x) + cos(y)").ok());
  Sym chain = plane.inputs[0];
  for (int i = 0; i < 50; ++i) chain = Sin(chain * chain);
  const Program program(plane.graph, plane.inputs, {chain});
  EXPECT_EQ(program.size(), 100);
  EXPECT_EQ(program.registers(), 1);
}

// The values of all nodes, by the C library.
std::vector<double> Walk(const Graph& graph, double x, double y) {
  std::vector<double> values = {x, y};
  for (int id = 2; id < graph.size(); ++id) {
    const autodiff::Node& node = graph.node(id);
    std::array<double, 3> operands{node.value};
    for (int i = 0; i < Arity(node.op); ++i) operands[i] = values[node.operands[i]];
    values.push_back(Apply(node.op, operands));
  }
  return values;
}

// Runs `outputs` on each instruction set, with one lane at a random point among wild neighbours. That lane
// must have the bytes that it has alone, and `check` gets those with the walk's value.
void CompareLanesWithAWalk(const Plane& plane, const std::vector<Sym>& outputs,
                           void (*check)(double, double)) {
  const Program program(plane.graph, plane.inputs, outputs);
  std::mt19937 random(2);
  std::uniform_real_distribution<double> draw(-3, 3);
  for (const auto set : {InstructionSet::kBaseline, InstructionSet::kAvx2, InstructionSet::kAvx512}) {
    const Routine routine = program.Compile(*NewCpuDevice({.threads = 1, .widest = set}), {}).value();
    for (int trial = 0; trial < 200; ++trial) {
      const int active = 1 + trial % kLanes;
      const int lane = static_cast<int>(random() % active);
      const std::vector<Lanes> point = {draw(random), draw(random)};
      std::vector<Lanes> in(2, trial % 3 == 0 ? NAN : 1e22);
      for (int i = 0; i < 2; ++i) in[i].at[lane] = point[i].at[0];
      std::vector<Lanes> out(outputs.size());
      std::vector<Lanes> alone(outputs.size());
      std::vector<Lanes> scratch(program.registers(), NAN);
      routine.Run(in.data(), out.data(), scratch.data(), active);
      routine.Run(point.data(), alone.data(), scratch.data(), 1);
      const std::vector<double> values = Walk(plane.graph, point[0].at[0], point[1].at[0]);
      for (size_t i = 0; i < outputs.size(); ++i) {
        ASSERT_TRUE(std::isfinite(out[i].at[lane]));
        ASSERT_EQ(std::bit_cast<uint64_t>(out[i].at[lane]), std::bit_cast<uint64_t>(alone[i].at[0]));
        check(out[i].at[lane], values[outputs[i].id()]);
      }
    }
  }
}

void ExpectSameBits(double got, double expected) {
  EXPECT_EQ(std::bit_cast<uint64_t>(got), std::bit_cast<uint64_t>(expected));
}

TEST(Program, EachLaneMatchesANaiveWalkWhateverTheOthersHold) {
  Plane plane;
  const Sym f = *plane.Read(
      "(x * y + x) / sqrt(abs(y)) + abs(x)^2.5 + atan2(x, y) + log10(x^2) + mod(x, y) + "
      "if(x < y and not (x <= 0 or y == 1), max(x, y), x)");
  std::vector<Sym> outputs = autodiff::Vjp(plane.graph, plane.inputs, {f}, {1});
  outputs.push_back(f);
  CompareLanesWithAWalk(plane, outputs, ExpectSameBits);
}

// There are enough for some to be called, and not written out in place.
TEST(Program, ElementaryFunctionsAreWithinFourRoundingsOfTheCLibrarys) {
  const Plane plane;
  std::vector<Sym> outputs;
  for (const double scale : {1e-300, 1e-9, 0.1, 1.0, 7.0, 200.0, 1e5, 1e9}) {
    const Sym x = scale * plane.inputs[0];
    outputs.insert(outputs.end(), {Sin(x), Cos(x), Tanh(x), Log(Abs(x)), Exp(scale < 1e3 ? x : -Abs(x))});
  }
  outputs.push_back(Log(Abs(plane.inputs[0]) * 1e-310));
  CompareLanesWithAWalk(plane, outputs, [](double got, double expected) { EXPECT_DOUBLE_EQ(got, expected); });
}

// The longer one is too long for LLVM to optimise.
TEST(Program, LongCodePassesNumbersAndConditionsFromPieceToPiece) {
  for (const int length : {150, 1500}) {
    Plane plane;
    Sym x = plane.inputs[0];
    const Sym y = plane.inputs[1];
    for (int i = 1; i < length; ++i) x = Select(x < y, 0.9 * x + 1.0 / i, x / (1 + x * x) - y);
    std::vector<Sym> outputs = autodiff::Vjp(plane.graph, plane.inputs, {x * y}, {1});
    outputs.push_back(x);
    ASSERT_GT(Program(plane.graph, plane.inputs, outputs).size(), 12 * length);
    CompareLanesWithAWalk(plane, outputs, ExpectSameBits);
  }
}

TEST(Program, OtherConstantsNeedNoCompiler) {
  const auto broken = NewCpuDevice({.threads = 1, .compiler = {{"/bin/false"}}});
  const auto compiles = [&](const std::string& text) {
    const Plane plane;
    return Program(plane.graph, plane.inputs, {*plane.Read(text)}).Compile(*broken, {}).ok();
  };
  EXPECT_EQ(ValueOf("(x - 2.5)^2 / (y + 3)", 0.5, 1), 1);
  EXPECT_TRUE(compiles("(x - 4.5)^2 / (y + 5)"));
  EXPECT_EQ(ValueOf("(x - 4.5)^2 / (y + 5)", 0.5, 3), 2);
  EXPECT_FALSE(compiles("(x - 4.5)^2 / (y + 5) / x / x / y"));
}

}  // namespace
}  // namespace pullback::expression
