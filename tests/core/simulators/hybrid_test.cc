// hybrid against closed forms, and its handling of bad models.

#include <cmath>
#include <numeric>

#include "core/events/tableau.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using testing::ElementsAre;

class Hybrid : public testing::Test {
 protected:
  static Scene Make(const std::string& settings, const std::string& model, const std::string& inputs) {
    return SceneOf("{simulator: hybrid, settings: {" + settings + "}, model: {" + model + "}, inputs: {" +
                   inputs + "}}");
  }
  // It lands at t = 0.5 with speed 5.
  static Scene Ball(const std::string& settings, const std::string& event,
                    const std::string& inputs = "y: 1.25, e: 0.8") {
    return Make(settings, "state: [x, y, v], flow: {x: 1, y: v, v: -g}, events: [{" + event + "}]",
                "g: 10, " + inputs);
  }
  Evaluation Gradient(const Scene& scene, const std::string& output, int64_t element = 0) const {
    return GradientOf(scene, *device_, output, element);
  }
  static absl::Status Refusal(const std::string& model, const std::string& inputs = "") {
    return Bind(Make("steps: 1, dt: 1", model, inputs)).status();
  }

  const std::unique_ptr<Device> device_ = OpenDevice("cpu");
};

TEST(Tableaus, IntegratePolynomialsToTheirOrder) {
  for (const events::Tableau& tableau : {events::Tsit5(), events::Bosh3(), events::Heun()}) {
    for (int power = 0; power < tableau.order; ++power) {
      double integral = 0;
      double error = 0;
      for (int i = 0; i <= tableau.stages; ++i) {
        if (i < tableau.stages) integral += tableau.a[tableau.stages][i] * std::pow(tableau.c[i], power);
        error += tableau.error[i] * std::pow(tableau.c[i], power);
        EXPECT_NEAR(std::accumulate(tableau.a[i], tableau.a[i] + i, 0.0), tableau.c[i], 1e-14);
      }
      EXPECT_NEAR(integral, 1.0 / (power + 1), 1e-14);
      EXPECT_EQ(std::abs(error) < 1e-14, power + 1 < tableau.order);
    }
  }
}

TEST_F(Hybrid, AResetFiresTheEventsThatAskForIt) {
  // a reaches 1 at t = 1 / r, and kicks b, which kicks c.
  const auto chain = [](const std::string& key) {
    return Make("steps: 1, dt: 3",
                "state: [a, b, c], flow: {a: r, b: 0.1, c: 0.1}, events: ["
                "{when: c - 1, direction: rising, set: {c: 0}" +
                    key +
                    "},"
                    "{when: a - 1, direction: rising, set: {a: -9, b: b + 2}},"
                    "{when: b - 1, direction: rising, set: {b: 0, c: c + 2}" +
                    key + "}]",
                "r: 0.5");
  };
  const Evaluation fired = Gradient(chain(", on_reset: fire"), "c");
  EXPECT_EQ(fired.outputs.at("events")[0], 3);
  EXPECT_NEAR(fired.outputs.at("c")[0], 0.1 * (3 - 2), 1e-12);
  EXPECT_NEAR(fired.gradients.at("r")[0], 0.1 / (0.5 * 0.5), 1e-12);
  EXPECT_THAT(fired.report.warnings, testing::IsEmpty());
  for (const std::string key : {", on_reset: ignore", ""}) {
    const Evaluation passed = Gradient(chain(key), "c");
    EXPECT_EQ(passed.outputs.at("events")[0], 1);
    EXPECT_NEAR(passed.outputs.at("b")[0], 2.3, 1e-12);
    ASSERT_EQ(passed.report.warnings.size(), key.empty() ? 1 : 0);
    EXPECT_TRUE(!key.empty() || passed.report.warnings[0].reason == "RESET_CROSSES_GUARD");
  }
  ExpectError(Bind(chain(", on_reset: maybe")).status(), reason::kInvalidValue, "must be fire or ignore");
}

TEST_F(Hybrid, ResetsThatFireEachOtherForEverAreAnError) {
  const Scene scene = Make("steps: 1, dt: 3",
                           "state: [a, b], flow: {a: 1}, events: ["
                           "{when: a - 1, direction: rising, set: {a: 0, b: 2}, on_reset: fire},"
                           "{when: b - 1, direction: rising, set: {a: 2, b: 0}, on_reset: fire}]",
                           "a: 0");
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed, "fires ever faster");
}

TEST_F(Hybrid, EachSolverMeetsItsToleranceOnAnOscillator) {
  for (const std::string solver : {"tsit5", "bosh3", "heun"}) {
    const Evaluation run = Gradient(Make("steps: 2, dt: 1.5, solver: " + solver,
                                         "state: [x, v], flow: {x: v, v: -w^2 * x}", "x: 1, w: 2"),
                                    "x");
    EXPECT_NEAR(run.outputs.at("x")[0], std::cos(6), 3e-7) << solver;
    EXPECT_NEAR(run.gradients.at("w")[0], -3 * std::sin(6), 3e-6) << solver;
  }
}

// The state gives the solver no reason for short steps here.
TEST_F(Hybrid, GradientsAreRightAtAnEquilibrium) {
  const Evaluation run =
      Gradient(Make("steps: 1, dt: 1", "state: [y], flow: {y: -5 * y + a * sin(40 * t)}", "a: 0"), "y");
  EXPECT_NEAR(run.gradients.at("y")[0], std::exp(-5), 1e-7);
  EXPECT_NEAR(run.gradients.at("a")[0], (5 * std::sin(40) - 40 * std::cos(40) + 40 * std::exp(-5)) / 1625,
              1e-7);
}

TEST_F(Hybrid, AnEventEndsTheRunAndItsTimeIsADifferentiableOutput) {
  for (const std::string tolerance : {"1.0e-12", "0.1"}) {
    const Scene scene = Ball("steps: 3, dt: 1, tolerance: " + tolerance, "when: y, stop: true", "y: 1.25");
    for (const char* output : {"event_time", "x"}) {
      const Evaluation run = Gradient(scene, output);
      EXPECT_EQ(run.outputs.at("status")[0], 2);
      EXPECT_NEAR(run.outputs.at(output)[0], 0.5, 1e-14);
      EXPECT_NEAR(run.gradients.at("y")[0], 1 / 5.0, 1e-14);
      EXPECT_NEAR(run.gradients.at("g")[0], -0.5 / 20, 1e-14);
    }
  }
}

TEST_F(Hybrid, ABallBouncesTheSameWayHoweverItsEventIsWritten) {
  for (const char* event : {"when: y, direction: falling, set: {v: -e * v}", "when: y, set: {v: -e * v}",
                            "when: -y, direction: rising, set: {v: -e * v}",
                            "when: y, set: {v: -e * v, y: 0}", "when: exp(y) - 1, set: {v: -e * v}"}) {
    for (const char* frames : {"steps: 1, dt: 2", "steps: 20, dt: 0.1", "steps: 4, dt: 0.5"}) {
      const Scene scene = Ball(frames, event);
      const Evaluation run = Gradient(scene, "event_time", 2);
      EXPECT_EQ(run.outputs.at("events")[0], 3) << event << frames;
      EXPECT_NEAR(run.outputs.at("event_time")[2], 0.5 + 0.8 + 0.64, 1e-13) << event << frames;
      EXPECT_NEAR(run.gradients.at("e")[0], 1 + 2 * 0.8, 1e-12) << event << frames;
    }
    ExpectSplitChangesNothing(Ball("steps: 3, dt: 0.5", event), *device_, 1, 1e-12);
  }
}

TEST_F(Hybrid, ABallThatStartsOnTheFloorLeavesFreelyOrBouncesAtOnce) {
  const std::string event = "when: y, direction: falling, set: {v: -e * v}";
  EXPECT_EQ(Gradient(Ball("steps: 1, dt: 0.5", event, "v: 5, e: 1"), "y").outputs.at("events")[0], 0);
  EXPECT_NEAR(Gradient(Ball("steps: 1, dt: 0.5", event, "v: -5, e: 1"), "y").outputs.at("y")[0], 1.25, 1e-14);
}

TEST_F(Hybrid, BouncesThatDieOutAreAnErrorOnAFloorAtAnyHeight) {
  for (const double floor : {0.0, 1.0, 10.0, 100.0, 1e3, -1e5, 1e7}) {
    for (const double drop : {1.25, 0.01}) {
      for (const std::string e : {"0", "0.5", "0.9"}) {
        for (const std::string direction : {"falling", "either"}) {
          SCOPED_TRACE(testing::Message() << floor << " " << drop << " " << e << " " << direction);
          const Scene scene =
              Ball("steps: 4, dt: 3", "when: y - floor, direction: " + direction + ", set: {v: -e * v}",
                   "e: " + e + ", floor: " + NumberText(floor) + ", y: " + NumberText(floor + drop));
          ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed, "model.events[0]");
        }
      }
    }
  }
}

TEST_F(Hybrid, NoCountOfEventsStopsIt) {
  const Scene clock = Make("steps: 11, dt: 10000.01",
                           "state: [n, x], flow: {x: 1}, events: [{when: x - 1, set: {x: 0, n: n + 1}}]", "");
  EXPECT_EQ(Must(RunScene(clock, On(*device_))).outputs.at("n")[0], 110000);
}

// It reaches the spring at t = 0.5, spends half a period on it, and leaves at the speed that it came with.
TEST_F(Hybrid, GradientsAreAsAccurateAsTheSolutionAcrossAKink) {
  const Evaluation run = Gradient(
      Make("steps: 1, dt: 1.5", "state: [y, v], flow: {y: v, v: 'k * max(0, -y)'}", "y: 1, v: -2, k: 16"),
      "y");
  EXPECT_NEAR(run.outputs.at("y")[0], 2 * (1 - std::acos(-1) / 4), 1e-8);
  EXPECT_NEAR(run.gradients.at("y")[0], -1, 1e-8);
  EXPECT_NEAR(run.gradients.at("k")[0], std::acos(-1) / 64, 1e-8);
}

TEST_F(Hybrid, ABranchMayBeUndefinedPastItsSwitch) {
  for (const std::string rate : {"'-sqrt(max(h, 0))'", "'if(h > 0, -sqrt(h), 0)'"}) {
    const Evaluation run =
        Gradient(Make("steps: 1, dt: 3", "state: [h, q], flow: {q: h, h: " + rate + "}", "h: 1"), "q");
    EXPECT_NEAR(run.outputs.at("q")[0], 2.0 / 3, 1e-7) << rate;
    EXPECT_NEAR(run.gradients.at("h")[0], 1, 1e-6) << rate;
  }
}

TEST_F(Hybrid, TheGradientCheckAllowsForTheSolversTolerance) {
  const Scene scene = Make("steps: 1, dt: 9, tolerance: 1.0e-5",
                           "state: [x, v], flow: {x: v, v: -k * sin(x) - 4 * v}", "x: 1, k: 9");
  ExpectGradientsPass(scene, *device_, 1e-5);
}

TEST_F(Hybrid, FreezesBeforeTheEventAfterMaxEvents) {
  const Evaluation run = Gradient(Ball("steps: 1, dt: 5, max_events: 1", "when: y, set: {v: -e * v}"), "x");
  EXPECT_EQ(run.outputs.at("status")[0], 1);
  EXPECT_NEAR(run.outputs.at("v")[0], -4, 1e-13);
  EXPECT_NEAR(run.gradients.at("e")[0], 1, 1e-13);
}

// The solver is exact on these flows, and would cross each in one step.
TEST_F(Hybrid, FindsEventsThatALongStepWouldStraddle) {
  const Evaluation ceiling =
      Gradient(Ball("steps: 1, dt: 50", "when: y - 1.249999, direction: rising, stop: true", "v: 5"), "y");
  EXPECT_NEAR(ceiling.outputs.at("event_time")[0], 0.5 - std::sqrt(2e-7), 1e-11);
  EXPECT_THAT(WarningsOf(ceiling), ElementsAre("GRAZE"));
  EXPECT_THAT(
      WarningsOf(Gradient(Ball("steps: 1, dt: 50", "when: y - 1.250001, direction: rising", "v: 5"), "y")),
      ElementsAre("NEAR_MISS"));
  for (const std::string solver : {"tsit5", "heun"}) {
    const Scene clock = Make("steps: 1, dt: 10, solver: " + solver,
                             "state: [n], events: [{when: cos(2 * pi * 7 * t) + 0.9, set: {n: n + 1}}]", "");
    EXPECT_EQ(Gradient(clock, "n").outputs.at("n")[0], 140) << solver;
  }
}

TEST_F(Hybrid, ATimedEventOnAFrameFiresOnce) {
  for (int tenths = 1; tenths < 30; ++tenths) {
    for (const std::string direction : {"rising", "either"}) {
      const Scene scene =
          Make("steps: 30, dt: 0.1",
               "state: [n], events: [{when: t - at, direction: " + direction + ", set: {n: n + 1}}]",
               "at: " + NumberText(0.1 * tenths));
      EXPECT_EQ(Gradient(scene, "n").outputs.at("n")[0], 1) << tenths << direction;
    }
  }
}

TEST_F(Hybrid, EventsWithOneGuardAllFire) {
  const Evaluation run = Gradient(
      Ball("steps: 1, dt: 1.5", "when: y, set: {v: -e * v}}, {when: y, direction: falling, set: {x: 0}"),
      "x");
  EXPECT_EQ(run.outputs.at("events")[0], 4);
  EXPECT_NEAR(run.outputs.at("x")[0], 0.2, 1e-13);
  EXPECT_NEAR(run.gradients.at("e")[0], -1, 1e-13);
  EXPECT_THAT(WarningsOf(run), ElementsAre());
}

TEST_F(Hybrid, PartsThatOnlyHappenToJumpTogetherStayApart) {
  const Evaluation balls =
      Gradient(Make("steps: 1, dt: 0.8",
                    "state: [a, u, b, v], flow: {a: u, u: -10, b: v, v: -10}, "
                    "events: [{when: a, set: {u: -0.8 * u}}, {when: b, set: {v: -0.8 * v}}]",
                    "a: 1.25, b: 1.25"),
               "b");
  EXPECT_NEAR(balls.gradients.at("a")[0], 0, 1e-13);
  EXPECT_NEAR(balls.gradients.at("b")[0], 0.28, 1e-13);
  EXPECT_THAT(WarningsOf(balls), ElementsAre("SIMULTANEOUS"));
  const Evaluation switches = Gradient(
      Make("steps: 1, dt: 1", "state: [y], flow: {y: (t > p) + 2 * (t > q)}", "p: 0.3, q: 0.3"), "y");
  EXPECT_NEAR(switches.gradients.at("p")[0], -1, 1e-13);
  EXPECT_NEAR(switches.gradients.at("q")[0], -2, 1e-13);
}

TEST_F(Hybrid, AGuardThatASwitchCarriesAcrossZeroFiresAtTheSwitchsTime) {
  const Evaluation riser =
      Gradient(Ball("steps: 1, dt: 1", "when: 'y - if(x > a, 1, 0)', direction: falling, stop: true",
                    "y: 1.2, a: 0.3"),
               "event_time");
  EXPECT_NEAR(riser.outputs.at("event_time")[0], 0.3, 1e-14);
  EXPECT_NEAR(riser.gradients.at("a")[0], 1, 1e-13);
  EXPECT_NEAR(riser.gradients.at("y")[0], 0, 1e-13);
  const Evaluation timer = Gradient(
      Make("steps: 1, dt: 1.05",
           "state: [n], events: [{when: 'mod(t, P) - 0.05', direction: falling, set: {n: n + 1}}]", "P: 0.1"),
      "event_time", 9);
  EXPECT_EQ(timer.outputs.at("n")[0], 10);
  EXPECT_NEAR(timer.gradients.at("P")[0], 10, 1e-12);
}

TEST_F(Hybrid, AGuardDoesNotFireAtABranchCutOrAPole) {
  for (const std::string guard : {"'atan2(sin(t), cos(t)) - 1'", "tan(t / 2) - 0.5"}) {
    const Evaluation run = Gradient(
        Make("steps: 1, dt: 10", "state: [n], events: [{when: " + guard + ", set: {n: n + 1}}]", ""), "n");
    EXPECT_EQ(run.outputs.at("n")[0], 2) << guard;
    EXPECT_EQ(run.outputs.at("status")[0], 0) << guard;
  }
}

TEST_F(Hybrid, FindsPulsesInTheFlowThatALongStepWouldPassOver) {
  for (const auto& [pulse, area] :
       {std::pair<std::string, double>{"exp(-(t - 5.3)^2 / 0.0002)", std::sqrt(0.0002 * std::acos(-1))},
        {"'max(0, 0.01 - abs(t - 5.3))'", 1e-4},
        {"tanh(500 * (t - 5.3)) - tanh(500 * (t - 5.31))", 0.02}}) {
    const Evaluation run = Gradient(
        Make("steps: 1, dt: 100, tolerance: 1.0e-10", "state: [q], flow: {q: " + pulse + "}", ""), "q");
    EXPECT_NEAR(run.outputs.at("q")[0], area, 1e-7) << pulse;
  }
}

TEST_F(Hybrid, ALongHorizonOrOneBriefPulseIsNoPileUp) {
  const Evaluation run =
      Gradient(Ball("steps: 1, dt: 1.0e9", "when: y, set: {v: -e * v}}, {when: t - 3, stop: true"), "x");
  EXPECT_EQ(run.outputs.at("status")[0], 2);
  EXPECT_NEAR(run.outputs.at("event_time")[0], 0.5, 1e-14);
  const Evaluation day =
      Gradient(Make("steps: 1, dt: 86400", "state: [q], flow: {q: '(t - 80000)^2 < 4.0e-6'}", ""), "q");
  EXPECT_EQ(day.outputs.at("status")[0], 0);
  EXPECT_NEAR(day.outputs.at("q")[0], 0.004, 1e-9);
}

TEST_F(Hybrid, WarnsOfAStartOnAGuardOfEitherDirection) {
  EXPECT_THAT(WarningsOf(Gradient(Ball("steps: 1, dt: 0.1", "when: y, set: {v: -v}", "v: -1"), "y")),
              ElementsAre("STARTS_ON_GUARD"));
}

TEST_F(Hybrid, ASwitchInTheFlowHasTheDerivativeOfItsTime) {
  const Evaluation timed =
      Gradient(Make("steps: 1, dt: 1", "state: [y], flow: {y: 'if(t < until, 3, 0)'}", "until: 0.37"), "y");
  EXPECT_NEAR(timed.outputs.at("y")[0], 3 * 0.37, 1e-14);
  EXPECT_NEAR(timed.gradients.at("until")[0], 3, 1e-14);
  EXPECT_EQ(timed.outputs.at("events")[0], 0);
  // The integral of floor(w t) to t = 1 is Σ (1 − k / w) over the whole k ≤ w.
  const Evaluation stairs = Gradient(
      Make("steps: 3, dt: 0.3333333333333333", "state: [y], flow: {y: floor(w * t)}", "w: 4.5"), "y");
  EXPECT_NEAR(stairs.outputs.at("y")[0], 4 - 10 / 4.5, 1e-13);
  EXPECT_NEAR(stairs.gradients.at("w")[0], 10 / (4.5 * 4.5), 1e-13);
  const Evaluation slope =
      Gradient(Make("steps: 1, dt: 1", "state: [x, v], flow: {x: v, v: -4 - sign(v)}", "v: 2"), "x");
  EXPECT_NEAR(slope.gradients.at("v")[0], 0.4 + 3 * 0.6 / 5, 1e-13);
}

TEST_F(Hybrid, ASwitchThatChattersIsAnError) {
  const Scene scene = Make("steps: 1, dt: 5", "state: [x, v], flow: {x: v, v: 1 - 3 * sign(v)}", "v: 2");
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed, "chatters");
}

// Torricelli's tank has the level (√h − c t / 2)².
TEST_F(Hybrid, AGuardThatComesToRestOnZeroIsNotPassedOver) {
  const auto tank = [&](const std::string& guard) {
    return Make("steps: 1, dt: 10, logged_events: 1",
                "state: [h], flow: {h: '-c * sqrt(max(h, 0))'}, events: [{when: " + guard +
                    ", direction: falling, stop: true}]",
                "h: 2, c: 0.5");
  };
  ExpectError(RunScene(tank("h"), On(*device_)).status(), reason::kSimulationFailed, "comes to rest on zero");
  const Evaluation early = Gradient(tank("h - 1e-9"), "event_time");
  EXPECT_NEAR(early.outputs.at("event_time")[0], 4 * (std::sqrt(2) - std::sqrt(1e-9)), 1e-5);
  EXPECT_NEAR(early.gradients.at("h")[0], std::sqrt(2), 1e-3);
}

TEST_F(Hybrid, MembersInOneGroupOfLanesFailAndFinishAlone) {
  const Scene scene =
      Make("steps: 4, dt: 0.75",
           "state: [y, v, z], flow: {y: v, v: -10, z: k * z^2}, events: [{when: y, set: {v: -e * v}}]",
           "y: 1.25, z: 1");
  std::vector<double> e;
  std::vector<double> k;
  for (int member = 0; member < 19; ++member) {
    e.push_back(0.75 + 0.01 * member);
    k.push_back(member == 11 ? 5 : 0.01 * member);
  }
  const Scene batch = With(scene, {.batch = {{"e", Tensor({19}, e)}, {"k", Tensor({19}, k)}}});
  const Evaluation together = Must(RunScene(
      batch, On(*device_), {{{"v", Tensor({19, 1}, std::vector<double>(19, 1))}}, {"e", "y"}, true}));
  for (int member = 0; member < 19; ++member) {
    if (member == 11) {
      ExpectError(together.member_statuses[member], reason::kSimulationFailed, "step 0");
      continue;
    }
    const Evaluation alone =
        Gradient(With(scene, {.inputs = {{"e", Tensor(e[member])}, {"k", Tensor(k[member])}}}), "v");
    EXPECT_EQ(together.outputs.at("v")[member], alone.outputs.at("v")[0]) << member;
    EXPECT_EQ(together.gradients.at("e")[member], alone.gradients.at("e")[0]) << member;
    EXPECT_EQ(together.gradients.at("y")[member], alone.gradients.at("y")[0]) << member;
  }
}

TEST_F(Hybrid, ALongStepCanBeCancelled) {
  const Simulation stiff =
      Must(Bind(Make("steps: 1, dt: 1000", "state: [y], flow: {y: -1.0e9 * (y - sin(t))}", "")));
  int calls = 0;
  const YieldCallback second_call_cancels = [&] {
    return ++calls < 2 ? absl::OkStatus() : absl::CancelledError("enough");
  };
  EXPECT_EQ(Evaluate(stiff, {}, {}, nullptr, On(*device_), second_call_cancels).status(),
            absl::CancelledError("enough"));
}

TEST_F(Hybrid, CompilesOnceForAnyInputsAndCanBeCancelledMeanwhile) {
  const auto scene = [&](const std::string& inputs) {
    return Make("steps: 1, dt: 1", "state: [y, z], flow: {y: k / z / z / z - k * z}", inputs);
  };
  const auto hanging = NewCpuDevice({.compiler = {{"/bin/sleep", "1000"}}});
  int calls = 0;
  const YieldCallback cancels = [&] {
    return ++calls < 5 ? absl::OkStatus() : absl::CancelledError("enough");
  };
  EXPECT_EQ(Evaluate(Must(Bind(scene("z: 2, k: 1"))), {}, {}, nullptr, On(*hanging), cancels).status(),
            absl::CancelledError("enough"));
  const auto broken = NewCpuDevice({.compiler = {{"/bin/false"}}});
  EXPECT_TRUE(absl::IsInternal(RunScene(scene("z: 2, k: 1"), On(*broken)).status()));
  EXPECT_NEAR(Must(RunScene(scene("z: 2, k: 1"), On(*device_))).outputs.at("y")[0], -1.875, 1e-12);
  EXPECT_NEAR(Must(RunScene(scene("z: 0.5, k: 2"), On(*broken))).outputs.at("y")[0], 15, 1e-12);
}

TEST_F(Hybrid, AFlowOrAResetThatIsNotFiniteIsAnError) {
  ExpectError(
      RunScene(Make("steps: 1, dt: 1", "state: [y], flow: {y: log(y)}", "y: -1"), On(*device_)).status(),
      reason::kNotFinite, "step 0");
  ExpectError(RunScene(Ball("steps: 2, dt: 0.3", "when: y, set: {v: sqrt(v)}"), On(*device_)).status(),
              reason::kNotFinite, "step 1");
}

TEST_F(Hybrid, WarnsOfAnInputThatNothingReads) {
  const Evaluation run = Gradient(Ball("steps: 1, dt: 0.1", "when: y", "y: 1, goal: 2"), "y");
  ASSERT_THAT(WarningsOf(run), ElementsAre("UNUSED_INPUT"));
  EXPECT_THAT(run.report.warnings[0].message, testing::HasSubstr("goal"));
}

TEST_F(Hybrid, LetsMayComeInAnyOrderAndInALongChain) {
  std::string lets = "a1000: 1";
  for (int i = 0; i < 1000; ++i) lets += ", a" + std::to_string(i) + ": a" + std::to_string(i + 1) + " + k";
  EXPECT_NEAR(Gradient(Make("steps: 1, dt: 1", "state: [y], flow: {y: a0}, let: {" + lets + "}", "k: 1"), "y")
                  .gradients.at("k")[0],
              1000, 1e-10);
}

TEST_F(Hybrid, EachMistakeInAModelNamesItsField) {
  ExpectError(Refusal(""), reason::kMissingField, "model");
  ExpectError(Refusal("states: [y]"), reason::kUnknownName, "state");
  ExpectError(Refusal("state: y"), reason::kInvalidValue, "model.state");
  ExpectError(Refusal("state: [y, y]"), reason::kInvalidValue, "model.state[1]");
  ExpectError(Refusal("state: [t]"), reason::kInvalidValue, "the time");
  ExpectError(Refusal("state: [status]"), reason::kInvalidValue, "an output of hybrid");
  ExpectError(Refusal("state: [y], flow: {z: 1}"), reason::kUnknownName, "model.flow");
  ExpectError(Refusal("state: [y], flow: {y: 2 * * y}"), reason::kInvalidValue, "column 5");
  ExpectError(Refusal("state: [y], flow: {y: 'y[0]'}"), reason::kWrongShape, "model.flow.y");
  ExpectError(Refusal("state: [y], let: {a: b, b: 2 * a}"), reason::kInvalidValue, "itself");
  ExpectError(Refusal("state: [y], let: {k: 1}", "k: 2"), reason::kInvalidValue, "inputs.k");
  ExpectError(Refusal("state: [y], flow: {y: k}", "k: [1, 2]"), reason::kWrongShape, "inputs.k");
  ExpectError(Refusal("state: [y], flow: {y: 1}, events: [{when: y < 0}]"), reason::kInvalidValue,
              "model.events[0].when");
  ExpectError(Refusal("state: [y], flow: {y: 1}, events: [{when: y, direction: down}]"),
              reason::kInvalidValue, "direction");
  ExpectError(Refusal("state: [y], flow: {y: 1}, events: [{when: y, set: {k: 1}}]", "k: 1"),
              reason::kUnknownName, "model.events[0].set");
}

}  // namespace
}  // namespace pullback
