// The language against closed forms, and its errors and limits. tests/programs holds it to CPython.

#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/program/compiler.h"
#include "core/study/gradient_check.h"
#include "tests/support/fixtures.h"
#include "tests/support/program_scene.h"

namespace pullback {
namespace {

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

class OwnSimulator : public testing::Test {
 protected:
  // The body of step() starts on line 5.
  absl::Status StatusOf(const std::string& body, const std::string& rest = "") {
    const std::string source =
        "u: State[N]\nw: Field[N]\nids: IntInput[N] = 0\ndef step(k, t):\n" + body + "\n" + rest;
    return RunScene(SceneOf(source, {{"u", Random(1).Uniform({100}, 1, 2)}}), On(*device_)).status();
  }

  void ExpectRightGradients(const Scene& scene) {
    for (const GradientComparison& comparison :
         Must(CheckGradient(scene, {.tolerance = 1e-6}, On(*device_), {})))
      EXPECT_TRUE(comparison.passed) << comparison.input << " is off by " << comparison.error;
  }

  std::unique_ptr<Device> device_ = OpenDevice("cpu");
};

class RunningProgram : public OwnSimulator, public testing::WithParamInterface<std::string> {
 protected:
  RunningProgram() { device_ = OpenDevice(GetParam()); }
};
RUN_ON_EACH_DEVICE(RunningProgram);

TEST_P(RunningProgram, FunctionsMatchTheCLibrary) {
  const std::string source = R"(
x: State[N]
y: State[N, 7] = 0
def step(k, t):
    for i in parallel(N):
        a = x[i]
        y[i] = vec(sin(a), cos(a), tanh(a), exp(min(a, 80)), log(abs(a)), abs(a) ** 0.3, 1 / (1 + exp(a)))
)";
  std::vector<double> x = {1e-30, -1e-9, 1, 1 + 0x1p-20, std::numbers::pi, 88, 800, -800, 5999, 1e7, -3e15};
  for (int i = -300; i < 300; ++i) x.push_back(0.0713 * i + 0.01);
  for (const DType dtype : {DType::kFloat64, DType::kFloat32}) {
    Scene scene = SceneOf(source, {{"x", Vector(x)}});
    scene.settings["precision"] = std::string(dtype == DType::kFloat32 ? "float32" : "float64");
    const Tensor y = Must(RunScene(scene, On(*device_))).outputs.at("y");
    const double epsilon = dtype == DType::kFloat32 ? 0x1p-23 : 0x1p-52;
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const double a = RoundTo(dtype, x[i]);
      const std::array expected = {std::sin(a),           std::cos(a),
                                   std::tanh(a),          std::exp(std::min(a, 80.0)),
                                   std::log(std::abs(a)), std::pow(std::abs(a), 0.3),
                                   1 / (1 + std::exp(a))};
      for (int j = 0; j < 7; ++j) {
        const double ulps = j == 5 ? 4 + std::abs(expected[4]) : 4;
        EXPECT_NEAR(y[7 * i + j], expected[j], ulps * epsilon * std::abs(expected[j]) + 1e-37)
            << j << " at " << a;
      }
    }
  }
}

TEST_P(RunningProgram, ALogisticThatOverflowsHasGradientZero) {
  const Scene scene = SceneOf("x: State\ndef step(k, t):\n    x = 1 / (1 + exp(x))", {{"x", Tensor(900)}});
  EXPECT_EQ(Must(RunScene(scene, On(*device_), AskForEverything(scene))).gradients.at("x")[0], 0);
}

// In float32 the quotient's partial by r³ is 0 at the first scale and infinite at the second.
TEST_P(RunningProgram, AQuotientHasItsGradientFarFromScaleOne) {
  for (const auto& [r, a, weight] : {std::array{1.5e11, 1.3e20, 1e21}, {5e-7, 253.0, 1e-30}}) {
    Scene scene = SceneOf("r: State\na: Input\ndef step(k, t):\n    r = a / r**3",
                          {{"r", Tensor(r)}, {"a", Tensor(a)}});
    scene.settings["precision"] = std::string("float32");
    const double gradient =
        Must(RunScene(scene, On(*device_), {{{"r", Vector({weight})}}, {"r"}})).gradients.at("r")[0];
    EXPECT_NEAR(gradient / (-3 * a * weight / std::pow(r, 4)), 1, 1e-6);
  }
}

TEST_P(RunningProgram, WholeNumbersAreThoseOfPython) {
  const Scene scene = SceneOf(R"(
n: IntInput[2]
y: State[7] = 0
def step(k, t):
    a, b = n
    seed = 1
    for i in range(100):
        seed = (seed * 1103515245 + 12345) % 2**31
    y = vec(a // b, a % b, -a // -b, a % -b, int(a / b), a**3, seed)
)",
                              {{"n", Vector({-7, 2})}});
  int64_t seed = 1;
  for (int i = 0; i < 100; ++i) seed = (seed * 1103515245 + 12345) % (int64_t{1} << 31);
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("y").values(),
              testing::ElementsAre(-4, 1, -4, -1, -3, -343, seed));
}

// With f = σ³ the result is F Fᵀ F, whose derivatives need no decomposition.
TEST_P(RunningProgram, SpectralHasExactDerivativesAtEqualZeroAndInvertedStretches) {
  const std::vector<double> matrices = {
      1, 0, 0,  0, 1,    0, 0, 0, 1, 0, -2, 0,        2,   0,   0,    0,   0,    1,   0,   0,   0,
      0, 0, 0,  0, 0,    0, 1, 2, 3, 2, 4,  6,        -1,  -2,  -3,   1,   0,    0,   0,   1,   0,
      0, 0, -1, 1, 1e-9, 0, 0, 1, 0, 0, 0,  1 + 1e-7, 0.3, 1.2, -0.4, 0.9, -0.1, 0.5, 0.2, 0.8, 1.1};
  for (const Tensor& f :
       {Tensor({7, 3, 3}, matrices), Tensor({15, 2, 2}, {matrices.begin(), matrices.begin() + 60})}) {
    const auto run = [&](const std::string& formula) {
      const Scene scene =
          SceneOf("F: State[N, D, D]\ndef step(k, t):\n    for i in parallel(N):\n        F[i] = " + formula,
                  {{"F", f}});
      return Must(RunScene(scene, On(*device_), AskForEverything(scene)));
    };
    const Evaluation decomposed = run("spectral(F[i], lambda s: s**3)");
    const Evaluation plain = run("F[i] @ F[i].T @ F[i]");
    ExpectClose(decomposed.outputs, plain.outputs, 1e-13);
    ExpectClose(decomposed.gradients, plain.gradients, 1e-11);
  }
}

TEST_P(RunningProgram, GradOfPolarAndOfLargeMatricesIsDifferentiable) {
  for (const int64_t d : {2, 3}) {
    ExpectRightGradients(SceneOf(R"(
F: State[D, D]
G: State[5, 5]
def corotated(f):
    return sum((f - polar(f)) ** 2) + trace(polar(f))
def step(k, t):
    F = grad(corotated)(eye(D) + F)
    G = grad(lambda g: det(g) + inv(g)[1, 2])(G)
)",
                                 {{"F", Random(d).Normal({d, d}, 0, 0.2)}, {"G", Random(3).Normal({5, 5})}}));
  }
}

// The midpoint rule turns an oscillator by 2 atan(ω dt / 2) in each step.
TEST_P(RunningProgram, SolveIsDifferentiatedAtItsSolution) {
  const Scene scene = SceneOf(R"(
z: State[2]
omega: Input
before: Field[2]
rate: Field[2]
misfit: Field[2]
def midpoint():
    rate += omega * vec(-z[1] - before[1], z[0] + before[0]) / 2
    misfit = z - before - dt * rate
def step(k, t):
    before = z
    solve(midpoint, z, misfit)
)",
                              {{"z", Vector({1, 0})}, {"omega", Tensor(30)}}, 5);
  const Evaluation run = Must(RunScene(scene, On(*device_), {{{"z", Tensor({1, 2}, {0, 1})}}, {"omega"}}));
  const double angle = 5 * 2 * std::atan(1.5);
  EXPECT_NEAR(run.outputs.at("z")[1], std::sin(angle), 1e-12);
  EXPECT_NEAR(run.gradients.at("omega")[0], std::cos(angle) * 5 * 0.1 / (1 + 1.5 * 1.5), 1e-12);
  ExpectError(StatusOf("    solve(fill, x, r)", "x: State = 2\nr: Field\ndef fill():\n    r = x**2 + 1"),
              reason::kSimulationFailed, "line 5");
}

// Each takes steps that are short beside its start, or beside 1, while it is still far from a root.
TEST_F(OwnSimulator, SolveTakesNoShortStepForARoot) {
  const auto solve = [&](const std::string& residual, double start) {
    Scene scene = SceneOf(
        "x: State\nr: Field\ndef fill():\n    r = " + residual + "\ndef step(k, t):\n    solve(fill, x, r)",
        {{"x", Tensor(start)}});
    scene.settings["precision"] = std::string("float32");
    return RunScene(scene, On(*device_));
  };
  for (const auto& [residual, start, root] :
       std::vector<std::tuple<std::string, double, double>>{{"x * x - 2", 1e6, std::sqrt(2)},
                                                            {"x * x - 2", std::sqrt(2), std::sqrt(2)},
                                                            {"1 / (x - 1) - 1", 1.00001, 2},
                                                            {"exp(50 * (x - 999)) - 1", 1000, 999},
                                                            {"log(x / 1e-7)", 1e-6, 1e-7},
                                                            {"atan2(x, 1e-7)", 2e-7, 0},
                                                            {"0.3 * x + sin(x)", 0.7, 0}}) {
    EXPECT_NEAR(Must(solve(residual, start)).outputs.at("x")[0], root, 3e-7 * root + 1e-13 * start)
        << residual;
  }
  EXPECT_NEAR(Must(solve("(x + 0.7) * 3 - 2.1 + 1e-9", 0)).outputs.at("x")[0], 0, 1e-6);
  ExpectError(solve("x * x + 1", 1e6).status(), reason::kSimulationFailed, "solve");
}

// Backward Euler for a constant beside traces with c' = −rate c², by elimination and by GMRES.
TEST_P(RunningProgram, SolveFindsSmallUnknownsBesideLargeOnes) {
  for (const auto& [count, large, small] : {std::tuple{2, 1e3, 1e-9}, {2, 2.5e19, 1e6}, {70, 1e3, 1e-9}}) {
    std::vector<double> start(count, small);
    start[0] = large;
    const Scene scene = SceneOf(R"(
c: State[N]
rate: Input
old: Field[N]
r: Field[N]
def fill():
    for i in parallel(N):
        r[i] = c[i] - old[i] + (rate * c[i] ** 2 if i > 0 else c[i] / 3)
def step(k, t):
    old = c
    solve(fill, c, r)
)",
                                {{"c", Vector(start)}, {"rate", Tensor(100 / small)}});
    const Evaluation run =
        Must(RunScene(scene, On(*device_), {{{"c", Tensor({1, count}, std::vector(count, 1.0))}}, {"c"}}));
    EXPECT_NEAR(run.outputs.at("c")[1] / small, (std::sqrt(401) - 1) / 200, 1e-11);
    EXPECT_NEAR(run.gradients.at("c")[1], 1 / std::sqrt(401), 1e-10);
  }
}

// Its Jacobian's condition number reaches 4e10. The sum of the species is constant.
TEST_P(RunningProgram, SolveDifferentiatesRobertsonsStiffNetwork) {
  const Scene scene = SceneOf(R"(
y: State[3] = vec(1, 0, 0)
old: Field[3]
r: Field[3]
def fill(h):
    a, b, c = 0.04 * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
    r = y - old - h * vec(c - a, a - b - c, b)
def step(k, t):
    old = y
    solve(lambda: fill(1e-4 * 1.5**k), y, r)
)",
                              {}, 60);
  const Evaluation run = Must(RunScene(scene, On(*device_), {{{"y", Tensor({1, 3}, {1, 1, 1})}}, {"y"}}));
  ExpectClose(run.gradients, {{"y", Vector({1, 1, 1})}}, 1e-5);
}

TEST_F(OwnSimulator, ARootAmongOthersHasNoDerivative) {
  const Scene scene = SceneOf(
      "x: State = 0.5\nr: Field\ndef fill():\n    r = max(0, x - 1)\ndef step(k, t):\n    solve(fill, x, r)",
      {});
  ExpectError(RunScene(scene, On(*device_), AskForEverything(scene)).status(), reason::kSimulationFailed,
              "no derivative");
}

TEST_P(RunningProgram, LargeArraysHaveSumsAndExtremes) {
  std::vector<double> u(15'000, 1);
  u[77] = 4;
  u.back() = -2;
  const Scene scene = SceneOf(
      "u: Input[N, 3]\nn: IntInput[N] = 2\ny: State[4] = 0\ndef step(k, t):\n    y = vec(max(u), min(u), "
      "sum(u), sum(n) + max(n))",
      {{"u", Tensor({5000, 3}, u)}});
  const Evaluation run =
      Must(RunScene(scene, On(*device_), {{{"y", Tensor({1, 4}, {10, 100, 1, 0})}}, {"u"}}));
  EXPECT_THAT(run.outputs.at("y").values(), testing::ElementsAre(4, -2, 15'000, 10'002));
  std::ranges::fill(u, 1);
  u[77] = 11;
  u.back() = 101;
  EXPECT_EQ(run.gradients.at("u").values(), u);
}

// The residual's scale is past the square root of float32's range, and its shape is not the unknown's.
TEST_P(RunningProgram, SolveTakesManyUnknownsOfAnyScale) {
  for (const double scale : {1e-25, 1e25}) {
    Scene scene = SceneOf(R"(
u: State[N, 2] = 0
load: Input[N, 2]
scale: Input
misfit: Field[2 * N]
def balance():
    for i in parallel(N):
        r = scale * (u[i] + u[i] ** 3 - 0.4 * u[(i + 1) % N] - load[i])
        misfit[2 * i] += r[0]
        misfit[2 * i + 1] += r[1]
def step(k, t):
    solve(balance, u, misfit)
)",
                          {{"load", Tensor({70, 2}, std::vector(140, 1.6))}, {"scale", Tensor(scale)}});
    scene.settings["precision"] = std::string("float32");
    const Tensor ones({1, 70, 2}, std::vector(140, 1.0));
    const Evaluation run = Must(RunScene(scene, On(*device_), {{{"u", ones}}, {"load"}}));
    ExpectClose(run.outputs, {{"u", ones}}, 1e-6);
    ExpectClose(run.gradients, {{"load", Tensor({70, 2}, std::vector(140, 1 / 3.6))}}, 1e-5);
  }
}

TEST_P(RunningProgram, SumsKeepSmallElementsAndInfinities) {
  const Scene scene = SceneOf(R"(
y: State[4] = 0
size: Input[4]
sums: Field[4]
def step(k, t):
    for i in parallel(400):
        sums[i % 4] += size[i % 4] * (i // 4) if i != 3 else inf
    y = vec(sums[0], sums[1], sums[2], 1 / sums[3] + 7)
)",
                              {{"size", Vector({0x1p-1000, -0x1p1000, 0, 1})}});
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("y").values(),
              testing::ElementsAre(4950 * 0x1p-1000, 4950 * -0x1p1000, 0, 7));
}

// So many springs on so few nodes gather and scatter through interleaved copies, in many chunks.
TEST_F(OwnSimulator, BytesDoNotDependOnTheThreads) {
  Scene scene = Must(FindSimulator("program"))->SampleScenes()[1];
  constexpr int64_t kSprings = 30'000;
  std::vector<double> ends;
  ends.reserve(2 * kSprings);
  for (int64_t i = 0; i < 2 * kSprings; ++i) ends.push_back(static_cast<double>(i * i % 51));
  scene.Apply(
      {.inputs = {
           {"ends", Tensor({kSprings, 2}, ends)}, {"stiffness", Tensor(0.01)}, {"actuation", Tensor(0.1)}}});
  const VjpRequest request = AskForEverything(scene);
  const Evaluation one = Must(RunScene(scene, On(*NewCpuDevice({.threads = 1})), request));
  const Evaluation five = Must(RunScene(scene, On(*NewCpuDevice({.threads = 5})), request));
  ExpectSameBytes(five.outputs, one.outputs);
  ExpectSameBytes(five.gradients, one.gradients);
  scene.model["source"] =
      absl::StrReplaceAll(std::get<std::string>(scene.model["source"]), {{"parallel", "range"}});
  const Evaluation serial = Must(RunScene(scene, On(*device_), request));
  ExpectClose(one.outputs, serial.outputs, 1e-11);
  ExpectClose(one.gradients, serial.gradients, 1e-10);
}

TEST_P(RunningProgram, AMemberFailsAloneAmongItsLanes) {
  Scene scene = SceneOf(R"(
x: State
table: Input[3]
def step(k, t):
    x *= table[int(x)]
    while x > 2.5:
        x = x + 0
def observe():
    assert x < 2.2, "too far"
    seen = 1
seen: Output
)",
                        {{"table", Vector({2, 1.5, 1})}});
  scene.batch["x"] = Vector({0.25, 7, 1.75, 1.5, 1.25});
  VjpRequest request = AskForEverything(scene);
  request.by_member = true;
  const Evaluation run = Must(RunScene(scene, On(*device_), request));
  EXPECT_THAT(run.outputs.at("x").values(), testing::ElementsAre(0.5, 0, 0, 0, 1.875));
  EXPECT_EQ(run.gradients.at("x")[4], 1.5 * request.cotangents.at("x")[4]);
  ExpectError(run.member_statuses[1], reason::kSimulationFailed, "the index 7 is outside table");
  ExpectError(run.member_statuses[2], reason::kSimulationFailed, "line 6, column 5: this loop");
  ExpectError(run.member_statuses[3], reason::kSimulationFailed, "step 1: own.py, line 9, column 5: too far");
}

TEST_P(RunningProgram, FaultsNameTheStepTheLineAndTheIteration) {
  const std::string loop = "    for i in parallel(N):\n        ";
  for (const auto& [body, words] : std::vector<std::pair<std::string, std::string>>{
           {loop + "w[i] = u[i - 1]",
            "step 0: own.py, line 6, column 16: in iteration 0: the index -1 is outside u"},
           {loop + "w[ids[i] + (1000000000 if i > 70 else 0) * 9] += 1", "in iteration 71"},
           {loop + "u[i] = sqrt(50 - i)", "in iteration 51: u is not finite"},
           {loop + "u[i] = i // ids[i]", "divided by 0"},
           {loop + "u[int(u[i] * 1e30)] += 1", "writes u"},
           {loop + "w[int(u[i] * 1e30)] += 1", "int takes a finite number"},
           {"    n = 3\n    for i in range(200):\n        n *= n", "past ±9e18"},
           {"    if u[0] > 5:\n        a = 1\n    u[0] = a", "a has not been set"},
           {"    while u[0] > 0:\n        for i in parallel(N):\n"
            "            for j in range(ids[i] + (2000 if i == 0 else 0)):\n                u[i] += 1",
            "line 5, column 5: this loop"}}) {
    EXPECT_THAT(StatusOf(body).message(), testing::HasSubstr(words));
  }
}

TEST_F(OwnSimulator, WhatWouldNotMeanWhatPythonDoesIsRefused) {
  const std::string loop = "    for i in parallel(N):\n        ";
  for (const auto& [body, words] : std::vector<std::pair<std::string, std::string>>{
           {loop + "w[ids[i]] = 1", "only add to it with +="},
           {loop + "w[i] += 1\n        u[i] = w[0]", "writes w on line 6 and reads it on line 7"},
           {"    s = 0\n" + loop + "s += u[i]", "declare `s: Field`"},
           {loop + "a = u[i]\n    u[0] = a", "each iteration has its own"},
           {loop + "break", "cannot end early"},
           {loop + "for j in parallel(N):\n            w[i] += 1", "do not nest"},
           {"    step(k, t)", "calls itself"},
           {"    old = u", "whole array"},
           {"    solve(lambda: u[0] - 1, u, w)", "must write w"},
           {"    u[0] = clip(u[0], 0, 1)", "use clamp"},
           {"    pass\nvolume: Output\ndef observe():\n    volum = u[0]",
            "volume is an Output that nothing fills"},
           {"    ids[0] = 1", "is an input"},
           {"    u[0.5 * N] = 1", "use int(...)"},
           {"    u[0] = (1, 2) * 2", "make it a vector"},
           {"    u[0] = vec(1, 2)", "does not fit in a number"},
           {"    u[0] = math.sin(1)", "leave out `math.`"},
           {"    u[0] = cross(vec(1, 2), vec(1, 2, 3))", "line 5, column 12: cross takes"},
           {"    a = 1\n    while u[0] > a:\n        a = vec(1, 2)", "make them alike"},
           {"    u[0] = trace(grad(lambda f: trace(spectral(f, log)))(u[0] * eye(2)))",
            "first derivative only"}}) {
    const absl::Status status = StatusOf(body);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(status.message(), testing::HasSubstr(words));
  }
}

TEST_F(OwnSimulator, HugeProgramsAreRefused) {
  std::string doubling = "def f0(x):\n    return sin(x)\n";
  for (int i = 1; i < 60; ++i)
    absl::StrAppend(&doubling, "def f", i, "(x):\n    return f", i - 1, "(f", i - 1, "(x))\n");
  for (const absl::Status& status :
       {StatusOf("    u[0] = f59(u[0])", doubling), StatusOf(Repeated("    u[0] += 1\n", 30'000)),
        StatusOf("    a = (1,)\n" + Repeated("    a = (a, a)\n", 100)), StatusOf("    a = zeros(100, 100)"),
        StatusOf("    a = ones(64, 64) * u[0]\n    a = a @ a @ a @ a @ a"),
        StatusOf("    pass", "big: Field[N, N, N, N, N]"),
        StatusOf(Repeated("    if u[0] > 5 + u[1]:\n        return\n    u[1] += 1\n", 1000)),
        StatusOf("    u[0] = " + Repeated("grad(", 40) + "g" + Repeated(")", 40) + "(u[0])",
                 "def g(x):\n    return exp(sin(x) / x)")}) {
    EXPECT_EQ(ReasonOf(status), reason::kTooLarge) << status;
  }
}

TEST_F(OwnSimulator, ACallCanBeCancelledInsideALoop) {
  const Simulation simulation =
      Must(Bind(SceneOf("x: State = 1\ndef step(k, t):\n    while x > 0:\n        x += 1", {})));
  const auto rollout = Must(Rollout::Start(simulation, {}, On(*device_), {}));
  int paces = 0;
  EXPECT_TRUE(absl::IsCancelled(
      RunToEnd(*rollout, [&] { return ++paces < 5 ? absl::OkStatus() : absl::CancelledError(); })));
}

TEST_F(OwnSimulator, ValuesAndTheClockNeedNoNewCode) {
  program::Compiler compiler;
  const auto code_of = [&](const Scene& scene) {
    const auto variant = Must(compiler.Specialize(Must(Bind(scene)), {}));
    return Must(compiler.Compile(*variant, {schedule::Pipeline::kStep, Mode::kValue, {}, 1}, *device_, {}))
        ->machine;
  };
  Scene scene = SceneOf("x: State\nn: IntInput\ndef step(k, t):\n    x += n * t + start_step",
                        {{"x", Tensor(1)}, {"n", Tensor(2)}});
  const auto first = code_of(scene);
  scene.Apply({.settings = {{"start_step", 10.0}}, .inputs = {{"x", Tensor(3)}, {"n", Tensor(4)}}});
  EXPECT_EQ(code_of(scene), first);
  EXPECT_EQ(Must(RunScene(scene, On(*device_))).outputs.at("x")[0], 17);
}

TEST_F(OwnSimulator, ACompilerThatCrashesOrHangsIsAnError) {
  const Scene scene = SceneOf("x: State = 0\ndef step(k, t):\n    x += 0.123456", {});
  const auto crashing = NewCpuDevice({.compiler = {{"/bin/sh", "-c", "kill -SEGV $$"}}});
  EXPECT_TRUE(absl::IsInternal(RunScene(scene, On(*crashing)).status()));
  const auto hanging = NewCpuDevice({.compiler = {{"/bin/sleep", "1000"}}});
  int paces = 0;
  const auto rollout = Must(Rollout::Start(Must(Bind(scene)), {}, On(*hanging), {}));
  EXPECT_TRUE(absl::IsCancelled(
      RunToEnd(*rollout, [&] { return ++paces < 5 ? absl::OkStatus() : absl::CancelledError(); })));
}

}  // namespace
}  // namespace pullback
