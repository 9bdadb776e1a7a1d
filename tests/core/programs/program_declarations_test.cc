// What a program's declarations make of a scene.

#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "tests/support/program_scene.h"

namespace pullback {
namespace {

using testing::ElementsAre;

class Declarations : public OnEachDevice {};
RUN_ON_EACH_DEVICE(Declarations);

TEST_P(Declarations, MakeTheSchema) {
  Scene scene = SceneOf(R"(
"""A test."""
WIDTH = 2
law: Setting = "soft"
mass: Input[N] = about(2, above=0, max=9, unit="kg")
"""Of each."""
g: Input[WIDTH] = vec(0, -pi)
F: State[N, 2, 2] = eye(2)
def step(k, t):
    F[0, 0] += mass[0] * g if law in ("soft", "medium") else 0
)",
                        {});
  const Simulation simulation = Must(Bind(scene));
  EXPECT_EQ(simulation.schema->help, "A test.");
  EXPECT_EQ(simulation.schema->FindInput("mass")->help, "Of each.");
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("F").values(),
              testing::ElementsAre(1, -2 * std::numbers::pi, 0, 1));
  scene.inputs["mass"] = Tensor(0);
  ExpectError(Bind(scene).status(), reason::kInvalidValue, "inputs.mass is 0, but must be more than 0");
  scene.inputs["mass"] = Tensor(10);
  ExpectError(Bind(scene).status(), reason::kInvalidValue, "inputs.mass is 10");
  scene.settings["law"] = std::string("hard");
  ExpectError(Bind(scene).status(), reason::kInvalidValue, "must be one of medium, soft");
}

TEST_P(Declarations, AProgramIsCompiledForItsTables) {
  Scene scene = SceneOf(R"(
kind: Table[N]
x: State[N] = 0
counts: Field[max(kind) + 1]
def step(k, t):
    for i in range(N):
        counts[kind[i]] += 1
    for i in range(N):
        if kind[i] == 1:
            x[i] = no_such_name
        else:
            x[i] = counts[kind[i]] + 10 * (2 in kind) + 100 * min(kind) + 1000 * len(counts)
)",
                        {{"kind", Vector({0, 2, 2})}});
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("x").values(), ElementsAre(3011, 3012, 3012));
  scene.inputs["kind"] = Vector({3, 5, 3});
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("x").values(), ElementsAre(6302, 6301, 6302));
  scene.inputs["kind"] = Vector({0, 1, 2});
  ExpectError(Bind(scene).status(), reason::kUnknownName, "no_such_name");
  scene.inputs["kind"] = Vector({-1, 0, 2});
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed, "the index -1 is outside");
  scene.Apply({.batch = {{"kind", Tensor({2, 1}, {0, 2})}}});
  ExpectError(Bind(scene).status(), reason::kInvalidValue, "all members share it");
}

TEST_P(Declarations, ATableInAnAxisHasOnlyItsValues) {
  for (const char* const axis : {"kind[0]", "len(kind)", "sum(kind)", "kind + 1"}) {
    const std::string source =
        absl::StrCat("kind: Table[N]\nx: State = 0\nf: Field[", axis, "]\ndef step(k, t):\n    x = 1");
    EXPECT_FALSE(Bind(SceneOf(source, {{"kind", Vector({1, 2})}})).ok()) << axis;
  }
}

TEST_P(Declarations, OutputsBeforeASolveDoNotWaitForIt) {
  const Scene scene = SceneOf(R"(
x: State
twice: Output
root: Output
y: Field[1]
misfit: Field[1]
def balance():
    misfit[0] = y[0] ** 2 - x
def step(k, t):
    x -= 5
def observe():
    twice = 2 * x
    y[0] = 1
    solve(balance, y, misfit)
    root = y[0]
)",
                              {{"x", Tensor(4)}});
  const Evaluation both =
      Must(RunScene(scene, On(*device_), {{{"twice", Vector({1})}, {"root", Vector({1})}}, {"x"}},
                    {.outputs = {{"twice"}, {"root"}}, .frames = {{0}}}));
  EXPECT_NEAR(both.outputs.at("root")[0], 2, 1e-12);
  EXPECT_NEAR(both.gradients.at("x")[0], 2.25, 1e-12);
  // After the step there is no root.
  EXPECT_EQ(Must(RunScene(scene, On(*device_), {}, {.outputs = {{"twice"}}})).outputs.at("twice")[0], -2);
  EXPECT_FALSE(RunScene(scene, On(*device_), {}, {.outputs = {{"root"}}}).ok());
}

TEST_P(Declarations, AnAxisHasARange) {
  const std::string source = "N: Axis = about(min=2, max=3)\nu: State[N]\ndef step(k, t):\n    u[0] = N";
  EXPECT_EQ(Must(RunScene(SceneOf(source, {{"u", Vector({0, 0})}}), On(*device_))).outputs.at("u")[0], 2);
  EXPECT_THAT(Bind(SceneOf(source, {{"u", Vector({0, 0, 0, 0})}})).status().message(),
              testing::HasSubstr("inputs.u"));
}

TEST_P(Declarations, AnOptionalInputBringsItsOutput) {
  Scene scene = SceneOf(R"(
x: State = 1
gain: Input = about(optional=True)
scaled: Output = about(needs=gain)
def step(k, t):
    x += gain if given(gain) else 10
def observe():
    if given(gain):
        scaled = gain * x
)",
                        {});
  const TensorMap without = Must(RunScene(scene, On(*device_))).outputs;
  EXPECT_EQ(without.at("x")[0], 11);
  EXPECT_FALSE(without.contains("scaled"));
  scene.inputs["gain"] = Tensor(2);
  EXPECT_EQ(Must(RunScene(scene, On(*device_))).outputs.at("scaled")[0], 6);
}

TEST_P(Declarations, AnOptionalInputBringsTheStatesAndInputsThatNeedIt) {
  Scene scene = SceneOf(R"(
x: State[D] = 1
R: Axis = about(rotations=D)
spin: Input[R] = about(optional=True)
angle: State[R] = about(0, needs=spin)
gain: Input = about(needs=spin)
def step(k, t):
    if given(angle):
        angle += gain * spin
)",
                        {{"x", Vector({0, 0})}});
  EXPECT_THAT(KeysOf(Must(RunScene(scene, On(*device_))).outputs), ElementsAre("x"));
  scene.inputs["angle"] = Vector({1});
  ExpectError(Bind(scene).status(), reason::kMissingField, "inputs.spin");
  scene.inputs["spin"] = Vector({2});
  ExpectError(Bind(scene).status(), reason::kMissingField, "inputs.gain");
  scene.inputs["gain"] = Tensor(3);
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("angle").values(), ElementsAre(7));
  scene.inputs["x"] = Vector({0, 0, 0});
  ExpectError(Bind(scene).status(), reason::kWrongShape, "R = 3");
}

TEST_P(Declarations, ASettingMayBeOptionalOrADomain) {
  Scene scene = SceneOf(R"(
x: State[D]
room: Domain = about(optional=True)
fill: Setting = about(optional=True)
def step(k, t):
    x = room.low + room.cell * room.cells if given(room) else fill * ones(D)
)",
                        {{"x", Vector({0, 0})}});
  ExpectError(Bind(scene).status(), reason::kMissingField, "this scene has no fill");
  scene.Apply({.settings = {{"fill", 3.0}}});
  EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("x").values(), ElementsAre(3, 3));
  for (const double cell : {0.5, 2.0}) {
    using Corner = std::vector<Value>;
    scene.settings["room"] =
        ValueMap{{"low", Corner{-1.0, 0.0}}, {"high", Corner{1.0, 2.25}}, {"cell", cell}};
    EXPECT_THAT(Must(RunScene(scene, On(*device_))).outputs.at("x").values(), ElementsAre(1, 2 + cell));
  }
}

TEST_P(Declarations, OnlyAnOptionalDurationGivesTheStep) {
  Scene own = SceneOf("x: State = 0\nduration: Setting = 1.0\ndef step(k, t):\n    x += duration * dt", {});
  own.Apply({.settings = {{"duration", 5.0}}});
  EXPECT_EQ(Must(RunScene(own, On(*device_))).outputs.at("x")[0], 0.5);
  Scene scene =
      SceneOf("x: State = 0\nduration: Setting = about(optional=True)\ndef step(k, t):\n    x += dt", {});
  scene.settings = {{"duration", 1.0}, {"dt", 0.3}};
  const Evaluation run = Must(RunScene(scene, On(*device_)));
  EXPECT_EQ(run.outputs.at("x")[0], 1);
  EXPECT_EQ(run.report.dt, 0.25);
  scene.settings.erase("dt");
  ExpectError(Bind(scene).status(), reason::kMissingField, "settings.dt");
}

TEST_P(Declarations, AStateThatStartsAsAnotherAddsToItsGradient) {
  const Scene scene = SceneOf(
      "x: State\nold: State = about(x)\ndef step(k, t):\n    x, old = 3 * x + old**2, x", {{"x", Tensor(2)}});
  const Evaluation run = Must(RunScene(scene, On(*device_), {{{"x", Vector({1})}}, {"x"}}));
  EXPECT_EQ(run.outputs.at("x")[0], 10);
  EXPECT_EQ(run.gradients.at("x")[0], 7);
}

// The code for values may take such a number for a constant.
TEST_P(Declarations, AnInputThatIsLeftAtItsDefaultHasAGradient) {
  Scene scene = SceneOf("x: State = 3\nrate: Input = 0\ndef step(k, t):\n    x *= exp(rate)", {}, 2);
  EXPECT_EQ(Must(RunScene(scene, On(*device_), {{{"x", Vector({1})}}, {"rate"}})).gradients.at("rate")[0], 6);
  scene.inputs["rate"] = Tensor(std::log(2));
  EXPECT_DOUBLE_EQ(Must(RunScene(scene, On(*device_))).outputs.at("x")[0], 12);
}

TEST_P(Declarations, AProgramWithNoStepHasOnlyFrameZero) {
  Scene scene =
      SceneOf("a: Input[2]\narea: Output\ndef observe():\n    area = a[0] * a[1]", {{"a", Vector({2, 5})}});
  EXPECT_FALSE(Bind(scene).ok());
  scene.settings.clear();
  const Evaluation run = Must(RunScene(scene, On(*device_), {{{"area", Vector({1})}}, {"a"}}));
  EXPECT_EQ(run.outputs.at("area")[0], 10);
  EXPECT_THAT(run.gradients.at("a").values(), ElementsAre(5, 2));
}

TEST_P(Declarations, AControlIsActuationPlusThePolicy) {
  Scene scene = SceneOf(R"(
x: State[A]
table: Input[N, 2]
push: Control[A]
def step(k, t):
    actuate(x[0], table)
    for a in parallel(A):
        x[a] = push[a]
)",
                        {{"x", Vector({0.5})},
                         {"table", Tensor({2, 2}, {1, 2, 3, 4})},
                         {"actuation", Tensor(7)},
                         {"signal", Tensor({1, 1}, {-3})},
                         {"policy_w0", Tensor({1, 7}, {0.1, 0.2, 0.03, 0.04, 0.05, 0.06, 0.07})},
                         {"policy_b0", Vector({-0.4})}});
  scene.settings.insert({{"clock_waves", 1.0}, {"clock_omega", 2.0}, {"start_step", 3.0}, {"sensors", true}});
  const double sum = 0.1 * std::sin(0.6) + 0.2 * 0.5 + 0.03 + 0.08 + 0.15 + 0.24 - 0.21 - 0.4;
  EXPECT_NEAR(Must(RunScene(scene, On(*device_))).outputs.at("x")[0], 7 + std::tanh(sum), 1e-14);
  scene.settings["sensors"] = false;
  ExpectError(Bind(scene).status(), reason::kWrongShape, "1 clock waves, 0 sensors and 1 signals");
}

TEST(Declaration, ThatCannotHoldIsRefused) {
  for (const auto& [declarations, body, words] : std::vector<std::array<std::string, 3>>{
           {"N: Axis = 3", "pass", "make it a Setting"},
           {"y: State = about(optional=True)", "pass", "an Input or an IntInput with no default"},
           {"y: Input = about(optional=True)", "u[0] = y", "given"},
           {"y: Field = about(needs=u)", "pass", "only a State, an input or an Output"},
           {"y: Input = about(whole=True)", "pass", "use IntInput"},
           {"y: IntInput = about(counts=u)", "pass", "a declared Axis"},
           {"y: State = about(u)", "pass", "the same axes"},
           {"y: Input[A] = u", "pass", "whenever a session resumes"},
           {"y: State[A] = z\nz: Input[A]", "pass", "declared before it"},
           {"y: Setting = about(1, optional=True)", "pass", "an Input or an IntInput with no default"},
           {"y: Input = about(min=2, max=1)", "pass", "min is more than max"},
           {"c: Control[A]\nd: Control[A]", "actuate()", "has one Control"},
           {"c: Control[A]", "u[0] = c[0]\n    actuate()", "no values until"},
           {"c: Control[A]\ny: Output\ndef observe():\n    y = c[0]", "actuate()", "no values until"},
           {"c: Control[2]", "actuate()", "Control[A]"},
           {"c: Control[A]", "pass", "must call actuate()"},
           {"signal: Input = 0\nc: Control[A]", "actuate()", "brings the name signal"},
           {"c: Control[A]", "for a in parallel(A):\n        actuate()", "outside any parallel loop"},
           {"", "actuate()", "declare `control: Control[A]`"}}) {
    const std::string source = absl::StrCat("u: State[A]\n", declarations, "\ndef step(k, t):\n    ", body);
    EXPECT_THAT(Bind(SceneOf(source, {{"u", Vector({1, 2})}})).status().message(), testing::HasSubstr(words));
  }
}

}  // namespace
}  // namespace pullback
