// hybrid's answers do not depend on the spacing of frames or on units.

#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/random.h"
#include "core/expression/interval.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using std::string;
using std::numbers::pi;

class HybridAccuracy : public testing::Test {
 protected:
  static Scene Make(const string& model, const string& inputs, double duration, double frames = 1) {
    return With(SceneOf("{simulator: hybrid, model: {" + model + "}, inputs: {" + inputs + "}}"),
                {{{"steps", frames}, {"dt", duration / frames}}});
  }
  Evaluation Run(const Scene& scene) const { return GradientOf(scene, *device_, "y", 0); }

  const std::unique_ptr<Device> device_ = OpenDevice("cpu");
};

// y has the unit U, and time the unit T. s is the time in that unit, and a and b are drawn.
constexpr const char* kModels[] = {
    "state: [y], flow: {y: U / T * a * cos(b * s)}",
    "state: [y], flow: {y: U / T * sin(a * s + b)^60}",
    "state: [y], flow: {y: U / T * exp(-((s - 3 * a) * 300 * b)^2)}",
    "state: [y], flow: {y: U / T / (1 + ((s - 3 * a) * 1000 * b)^2)}",
    "state: [y], flow: {y: U / T * (1 / (1 + exp(900 * (3 * a - s))) - 1 / (1 + exp(900 * (3 * a + b / 9 - "
    "s))))}",
    "state: [y], flow: {y: 'y / T * (9 * a * (1 - y / U) - if(s < 2, 20 + b, 0))'}",
    "state: [y, v], flow: {y: v, v: -(3 * a * y / T + b * v / 9) / T}",
    "state: [y], flow: {y: -a * y / T}, events: [{when: 'mod(t, 0.37 * b * T)', set: {y: y + U}}]",
    "state: [y], flow: {y: a * U / T}, events: [{when: U / 2 - U * exp(-((y / U - 4) * 99 * b)^2), stop: "
    "true}]",
    "state: [y, v], flow: {y: v, v: -a * U / T^2}, events: [{when: y, direction: falling, set: {v: -v * "
    "b^0.1}}]",
};

TEST_F(HybridAccuracy, FramesAndUnitsChangeNothing) {
  Random random(17);
  for (int draw = 0; draw < 3; ++draw) {
    for (const string model : kModels) {
      const string inputs =
          "a: " + NumberText(1 + random.Uniform()) + ", b: " + NumberText(1 + random.Uniform());
      SCOPED_TRACE(testing::Message() << model << ", " << inputs);
      const auto run = [&](double frames, double unit, double time) {
        const string scaled = absl::StrReplaceAll(model, {{"U", NumberText(unit)}, {"T", NumberText(time)}});
        const string start = model.find("y /") != string::npos || model.find("v:") != string::npos
                                 ? ", y: " + NumberText(0.5 * unit)
                                 : "";
        const Evaluation result =
            Run(Make(scaled + ", let: {s: t / " + NumberText(time) + "}", inputs + start, 8 * time, frames));
        return Tensor({3}, {result.outputs.at("y")[0] / unit, result.gradients.at("a")[0] / unit,
                            result.gradients.at("b")[0] / unit});
      };
      const Tensor fine = run(1000, 1, 1);
      for (const double unit : {1.0, 1e-9, 1e9}) {
        for (const double time : {1.0, 1e-9, 1e9})
          EXPECT_LT(RelativeDifference(run(1, unit, time), fine), 1e-5) << unit << " " << time;
      }
      EXPECT_LT(RelativeDifference(run(1000, 1e-9, 1e9), fine), 1e-5);
    }
  }
}

TEST_F(HybridAccuracy, FindsBriefPulsesOfEveryForm) {
  for (const auto& [pulse, area] :
       std::vector<std::pair<string, double>>{{"exp(-u^2)", std::sqrt(pi)},
                                              {"1 / (1 + u^2)^2", pi / 2},
                                              {"1 / cosh(u)^2", 2},
                                              {"1 - tanh(u)^2", 2},
                                              {"'max(0, 1 - u^2)^3'", 32.0 / 35},
                                              {"1 / (1 + u^40)", 2 * (pi / 40) / std::sin(pi / 40)},
                                              {"(1 + u^2)^-2.5", 4.0 / 3}}) {
    for (const double width : {1e-2, 1e-5}) {
      const Evaluation run = Run(Make("state: [y], let: {u: (t - 5.3) / w}, flow: {y: " + pulse + "}",
                                      "w: " + NumberText(width), 100));
      EXPECT_NEAR(run.outputs.at("y")[0] / width, area, 1e-6) << pulse << " " << width;
      EXPECT_NEAR(run.gradients.at("w")[0], area, 1e-5) << pulse << " " << width;
    }
  }
}

TEST_F(HybridAccuracy, ATermOfNoSizeStillHasItsGradient) {
  for (const auto& [term, integral] :
       std::vector<std::pair<string, double>>{{"exp(-((t - 5.3) * 1000)^2)", std::sqrt(pi) / 1000},
                                              {"cos(5 * t)", std::sin(50) / 5},
                                              {"1e-9 * cos(5 * t)", 1e-9 * std::sin(50) / 5}}) {
    for (const string states : {"[y]", "[y, a]"}) {
      for (const string size : {"0", "1e-9"}) {
        const Evaluation run = Run(
            Make(absl::StrCat("state: ", states, ", flow: {y: 1 + a * ", term, "}"), "y: 1, a: " + size, 10));
        EXPECT_NEAR(run.gradients.at("a")[0] / integral, 1, 1e-5) << term << " " << states << " " << size;
      }
    }
  }
}

TEST_F(HybridAccuracy, AStateRegrowsFromAnyDepthThatFloat64Holds) {
  const string model = "state: [y], flow: {y: 'if(t < 10, -k, k) * y'}";
  EXPECT_NEAR(Run(Make(model, "y: 1, k: 60", 20)).outputs.at("y")[0], 1, 1e-5);
  ExpectError(RunScene(Make(model, "y: 1, k: 100", 20), On(*device_)).status(), reason::kSimulationFailed,
              "model its logarithm");
}

TEST_F(HybridAccuracy, ALogisticMayOverflowInEitherForm) {
  for (const string rate : {"a / (1 + exp(-k * (t - 6)))", "a * exp(k * (t - 6)) / (1 + exp(k * (t - 6)))"}) {
    const Evaluation run = Run(Make("state: [y], flow: {y: " + rate + "}", "a: 2, k: 2000", 10));
    EXPECT_NEAR(run.outputs.at("y")[0], 8, 1e-6) << rate;
    EXPECT_NEAR(run.gradients.at("k")[0], 0, 1e-9) << rate;
  }
}

TEST_F(HybridAccuracy, AGuardThatWrapsFiresOnceAPeriod) {
  for (const string guard : {"mod(t, p)", "t - p * floor(t / p)", "mod(x, 3 * p)"}) {
    for (const string direction : {"either", "falling", "rising"}) {
      for (const auto& [period, frames] : {std::pair{0.7, 1.0}, {0.1, 205.0}, {12, 41}, {1e-7, 7}}) {
        const Scene scene = Make(absl::StrCat("state: [y, x], flow: {x: 3}, events: [{when: '", guard,
                                              "', direction: ", direction, ", set: {y: y + 1}}]"),
                                 "p: " + NumberText(period), 20.5 * period, frames);
        EXPECT_EQ(Run(scene).outputs.at("y")[0], direction == "rising" ? 21 : 20)
            << guard << " " << direction << " " << period;
      }
    }
  }
}

TEST_F(HybridAccuracy, AGuardThatWrapsBackwardsDoesToo) {
  for (const string direction : {"either", "falling", "rising"}) {
    const string event = "{when: 'mod(1 - t, 12)', direction: " + direction + ", set: {y: y + 1}}";
    EXPECT_EQ(Run(Make("state: [y], events: [" + event + "]", "", 96)).outputs.at("y")[0], 8) << direction;
  }
}

TEST_F(HybridAccuracy, StatesThatAreAllRoundingOrSetOutSlowlyAreNoObstacle) {
  EXPECT_NEAR(Run(Make("state: [y, v], flow: {y: v, v: sin(t)^2 + cos(t)^2 - 1}", "", 10)).outputs.at("y")[0],
              0, 1e-12);
  EXPECT_NEAR(Run(Make("state: [y, v], flow: {y: v, v: -9 * y - 3 * v - 9.81}", "", 500)).outputs.at("y")[0],
              -1.09, 1e-9);
  EXPECT_NEAR(Run(Make("state: [y], flow: {y: 'max(t - 1, 0)^0.5'}", "", 2)).outputs.at("y")[0], 2.0 / 3,
              1e-7);
  EXPECT_NEAR(Run(Make("state: [y], flow: {y: t^7}", "", 2)).outputs.at("y")[0], 32, 1e-6);
  EXPECT_FALSE(RunScene(Make("state: [y], flow: {y: 1 / (t - 1)^2}", "", 2), On(*device_)).ok());
}

TEST(Interval, HoldsEveryValueOfEachOperation) {
  using autodiff::Op;
  Random random(3);
  for (int draw = 0; draw < 500; ++draw) {
    std::array<expression::Interval, 3> ranges;
    std::array<double, 3> points;
    for (int i = 0; i < 3; ++i) {
      const double low = draw % 3 == 0 ? std::round(3 * random.Normal()) : 3 * random.Normal();
      ranges[i] = {low, low + (draw % 3 == 0 && i == 1 ? 0 : 4 * random.Uniform())};
      points[i] = low + ranges[i].width().constant() * random.Uniform();
    }
    for (int op = static_cast<int>(Op::kDetach); op <= static_cast<int>(Op::kEqual); ++op) {
      const double value = Apply(Op{op}, points);
      if (std::isnan(value)) continue;
      const auto [low, high] = Enclose(Op{op}, ranges[0], ranges[1], ranges[2]);
      EXPECT_TRUE(low.constant() <= value + 1e-12 && value - 1e-12 <= high.constant()) << op << " " << draw;
    }
  }
}

}  // namespace
}  // namespace pullback
