// bounce against closed forms, and its promises on seeded random terrains.

#include <cmath>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Bounce : public OnEachDevice {
 protected:
  Evaluation Run(const Scene& scene, const Selection& selection = {}) const {
    return Must(RunScene(scene, On(*device_), {}, selection));
  }
};
RUN_ON_EACH_DEVICE(Bounce);

// It lands at t = 0.5 with speed 5.
Scene Drop() {
  return SceneOf(R"(
simulator: bounce
settings: {steps: 8, dt: 0.1}
inputs: {x: [[0, 1.25]], v: [[0.3, 0]], restitution: 0.8, gravity: [0, -10]})");
}

// Bumps and hollows of widths from 0.003 to 0.5, under slanting gravity.
Scene RandomTerrain(int seed) {
  Random random(seed);
  const int64_t dimensions = 2 + seed % 2;
  const int64_t bumps = 1 + seed % 23;
  constexpr int64_t kParticles = 6;
  std::vector<double> widths;
  std::vector<double> heights;
  for (int64_t k = 0; k < bumps; ++k) {
    widths.push_back(0.5 * std::pow(0.006, random.Uniform()));
    heights.push_back(std::min(3 * widths.back(), 0.3) * (1.4 * random.Uniform() - 0.4));
  }
  std::vector<double> x = random.Uniform({kParticles, dimensions}, -0.5, 0.5).values();
  for (int64_t i = 0; i < kParticles; ++i) x[i * dimensions + 1] += 2.5;
  std::vector<double> gravity = random.Normal({dimensions}, 0, 0.3).values();
  gravity[1] = -9.81;
  Scene scene = SceneOf("{simulator: bounce, settings: {steps: 200, dt: 0.02, max_impacts: 200}}");
  scene.inputs = {{"x", Tensor({kParticles, dimensions}, x)},
                  {"v", random.Normal({kParticles, dimensions}, 0, 0.7)},
                  {"restitution", Tensor(1)},
                  {"gravity", Tensor({dimensions}, gravity)},
                  {"ground_height", Tensor(random.Normal() * 0.1)},
                  {"bump_height", Tensor({bumps}, heights)},
                  {"bump_center", random.Uniform({bumps, dimensions - 1}, -1.5, 1.5)},
                  {"bump_width", Tensor({bumps}, widths)}};
  return scene;
}

double Clearance(const Scene& scene, const double* x) {
  const Tensor& centers = scene.inputs.at("bump_center");
  double height = scene.inputs.at("ground_height")[0];
  for (int64_t k = 0; k < centers.shape()[0]; ++k) {
    double squared = 0;
    for (int64_t i = 0; i < centers.shape()[1]; ++i)
      squared += std::pow(x[2 * i] - centers[k * centers.shape()[1] + i], 2);
    height += scene.inputs.at("bump_height")[k] *
              std::exp(-0.5 * squared / std::pow(scene.inputs.at("bump_width")[k], 2));
  }
  return x[1] - height;
}

// Calls check(particle, x, energy) at every frame.
template <class Check>
void ForEachState(const Scene& scene, const Evaluation& run, const Check& check) {
  const Tensor& x = run.outputs.at("x");
  const int64_t dimensions = x.shape()[2];
  for (int64_t first = 0; first < x.size(); first += dimensions) {
    double energy = 0;
    for (int64_t i = 0; i < dimensions; ++i)
      energy +=
          0.5 * std::pow(run.outputs.at("v")[first + i], 2) - scene.inputs.at("gravity")[i] * x[first + i];
    check(first / dimensions % x.shape()[1], &x.values()[first], energy);
  }
}

TEST_P(Bounce, ElasticParticlesKeepTheirEnergyAndStayOverRandomTerrain) {
  for (int seed = 0; seed < 24; ++seed) {
    const Scene scene = RandomTerrain(seed);
    const Evaluation run = Run(scene, {.frames = {.every = 1}});
    EXPECT_GE(run.report.events, 12);
    std::map<int64_t, double> first;
    ForEachState(scene, run, [&](int64_t particle, const double* x, double energy) {
      ASSERT_GE(Clearance(scene, x), -1e-13) << seed;
      const double start = first.emplace(particle, energy).first->second;
      ASSERT_NEAR(energy, start, 1e-11 * start) << seed;
    });
  }
}

TEST_P(Bounce, SlidersLoseEnergyAndStayOnRandomTerrain) {
  for (int seed = 0; seed < 24; ++seed) {
    const Scene scene =
        With(RandomTerrain(seed),
             {{{"on_settle", std::string("slide")}, {"steps", 40.0}, {"dt", 0.1}, {"max_impacts", 2000.0}},
              {{"restitution", Tensor({6}, {0, 0, 0.1, 0.3, 0.3, 0.5})},
               {"friction", Tensor({6}, {0, 0.3, 0.05, 0, 1, 0.1})},
               {"drag", Tensor(seed % 3 * 0.2)}}});
    const Evaluation run = Run(scene, {.frames = {.every = 1}});
    EXPECT_THAT(run.outputs.at("status").values(), testing::Each(0)) << seed;
    std::map<int64_t, double> last;
    ForEachState(scene, run, [&](int64_t particle, const double* x, double energy) {
      ASSERT_GE(Clearance(scene, x), -1e-13) << seed;
      ASSERT_LE(energy, last.emplace(particle, energy).first->second + 1e-8) << seed;
      last[particle] = energy;
    });
  }
}

// Impacts on narrow bumps are chaotic, so rounding may grow by as much as the start's gradient says.
TEST_P(Bounce, AnyDtGivesTheSameAnswerOnRandomTerrain) {
  for (int seed = 0; seed < 24; ++seed) {
    const Scene scene =
        With(RandomTerrain(seed),
             {{{"steps", 1.0}, {"dt", 2.0}, {"max_impacts", 3.0}},
              {{"restitution", Tensor(0.6)}, {"friction", Tensor(0.1)}, {"drag", Tensor(seed % 3 * 0.4)}}});
    const VjpRequest request = AskForEverything(scene);
    const Evaluation once = Must(RunScene(scene, On(*device_), request));
    const double growth = 10 + std::sqrt(Dot(once.gradients.at("x"), once.gradients.at("x")));
    for (const double steps : {7, 160}) {
      SCOPED_TRACE(seed);
      const Evaluation often =
          Must(RunScene(With(scene, {{{"steps", steps}, {"dt", 2 / steps}}}), On(*device_), request));
      ExpectClose(often.outputs, once.outputs, 1e-13 * growth);
      ExpectClose(often.gradients, once.gradients, 1e-12 * growth);
    }
  }
}

TEST_P(Bounce, SplittingExactlyAtAnImpactChangesNothing) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Scene scene =
        With(RandomTerrain(seed), {.inputs = {{"restitution", Tensor(0.7)}, {"friction", Tensor(0.1)}}});
    const double impact = Run(scene).outputs.at("impact_time")[0];
    for (const double dt : {std::nextafter(impact, 0), impact, std::nextafter(impact, 9)}) {
      ExpectSplitChangesNothing(With(scene, {{{"steps", 2.0}, {"dt", dt}}}), *device_, 1, 1e-11);
    }
  }
  for (int height = 1; height < 20; ++height) {
    const Scene straight =
        With(Drop(), {{{"steps", 2.0}, {"dt", std::sqrt(0.2 * height)}},
                      {{"x", Tensor({1, 2}, {0, 1.0 * height})}, {"v", Tensor({2}, {0, 0})}}});
    ExpectSplitChangesNothing(straight, *device_, 1, 1e-13);
  }
}

TEST_P(Bounce, TheOrderOfManyBumpsDoesNotMatter) {
  constexpr int64_t kBumps = 301;
  const auto run = [&](int64_t stride) {
    std::vector<double> centers;
    centers.reserve(kBumps);
    for (int64_t k = 0; k < kBumps; ++k) centers.push_back(0.03 * static_cast<double>(k * stride % kBumps));
    return GradientOf(With(Drop(), {{{"steps", 20.0}},
                                    {{"v", Tensor({2}, {4, 0})},
                                     {"bump_center", Tensor({kBumps, 1}, centers)},
                                     {"bump_height", Tensor(1e-3)},
                                     {"bump_width", Tensor(0.012)}}}),
                      *device_, "x", 0);
  };
  const Evaluation sorted = run(1);
  const Evaluation shuffled = run(101);
  EXPECT_GT(std::abs(sorted.gradients.at("bump_height")[0]), 1);
  ExpectClose(sorted.outputs, shuffled.outputs, 1e-10);
  ExpectClose(sorted.gradients, {{"bump_height", shuffled.gradients.at("bump_height")}}, 1e-9);
}

TEST_P(Bounce, FindsANeedleInOneLongStep) {
  const Evaluation run = Run(SceneOf(R"(
simulator: bounce
settings: {steps: 1, dt: 1000}
inputs: {x: [[0, 0.5]], v: [100, 0], restitution: 1, bump_height: 1, bump_center: [5000], bump_width: 1.0e-6})"));
  EXPECT_EQ(run.outputs.at("impacts")[0], 1);
  EXPECT_NEAR(run.outputs.at("impact_x")[0], 5000 - 1e-6 * std::sqrt(2 * std::log(2)), 1e-11);
}

TEST_P(Bounce, StartingInContactAndLeavingIsNoImpact) {
  const Scene scene = With(Drop(), {.inputs = {{"x", Tensor({1, 2}, {0, 0})}, {"v", Tensor({2}, {1, 5})}}});
  EXPECT_EQ(Run(scene).outputs.at("impacts")[0], 0);
  const Evaluation entering = Run(With(scene, {.inputs = {{"v", Tensor({2}, {1, -10})}}}));
  EXPECT_EQ(entering.outputs.at("impacts")[0], 1);
  EXPECT_NEAR(entering.outputs.at("x")[1], 8 * 0.8 - 5 * 0.64, 1e-13);
}

TEST_P(Bounce, AParticleThatStartsAtRestOnTheGroundSettlesWithFiniteGradients) {
  const Evaluation run =
      GradientOf(With(Drop(), {{{"on_settle", std::string("stop")}}, {{"x", Tensor({1, 2}, {0, 0})}}}),
                 *device_, "x", 0);
  EXPECT_EQ(run.outputs.at("status")[0], 2);
  EXPECT_THAT(run.gradients.at("x").values(), ElementsAre(1, 0));
}

// Friction takes μ times the normal impulse, which is g t in all once the hops have died out.
TEST_P(Bounce, SlidesToRestWhereTheClosedFormSays) {
  for (const int64_t dimensions : {2, 3}) {
    const auto vector = [&](double x, double y) {
      return Tensor({dimensions}, dimensions == 2 ? std::vector{x, y} : std::vector{x, y, 0.0});
    };
    const Scene scene = With(
        Drop(),
        {{{"on_settle", std::string("slide")}, {"steps", 3.0}, {"dt", 1.0}},
         {{"x", vector(0, 0)}, {"v", vector(4, 0)}, {"gravity", vector(0, -10)}, {"friction", Tensor(0.2)}}});
    const Evaluation run = GradientOf(scene, *device_, "x", 0);
    EXPECT_NEAR(run.outputs.at("x")[0], 16 / (2 * 0.2 * 10), 1e-11);
    EXPECT_THAT(run.outputs.at("v").values(), testing::Each(0));
    EXPECT_EQ(run.outputs.at("impacts")[0], 0);
    EXPECT_NEAR(run.gradients.at("v")[0], 4 / (0.2 * 10), 1e-6);
    EXPECT_NEAR(run.gradients.at("friction")[0], -4 / 0.2, 1e-6);

    const Evaluation hopping =
        GradientOf(With(scene, {{{"dt", 0.5}}, {{"x", vector(0, 0.05)}, {"restitution", Tensor(0.5)}}}),
                   *device_, "v", 0);
    EXPECT_GT(hopping.outputs.at("impacts")[0], 10);
    EXPECT_NEAR(hopping.outputs.at("v")[0], 4 - 0.2 * 10 * 1.5, 1e-11);
    EXPECT_NEAR(hopping.gradients.at("friction")[0], -10 * 1.5, 1e-10);
    EXPECT_NEAR(hopping.gradients.at("restitution")[0], 0, 1e-10);
  }
}

// Up a slope at 4 + 1 and back down at 4 − 1, with a turn at t = 2 / 5 that falls on a frame.
TEST_P(Bounce, TurnsOnASlopeWithTheRightDerivative) {
  for (const char* scene : {"x: [[0, 0]], v: [2, 0], gravity: [-4, -10]",
                            "x: [[0, 0, 0]], v: [2, 0, 0], gravity: [-4, -10, 0]"}) {
    const Evaluation run = GradientOf(
        SceneOf(std::string("{simulator: bounce, settings: {steps: 10, dt: 0.1, on_settle: slide}, "
                            "inputs: {restitution: 0, friction: 0.1, ") +
                scene + "}}"),
        *device_, "x", 0);
    EXPECT_NEAR(run.outputs.at("x")[0], 0.4 - 1.5 * 0.36, 1e-10) << scene;
    EXPECT_NEAR(run.gradients.at("v")[0], 0.4 + 3 * 0.6 / 5, 1e-9) << scene;
  }
}

// It keeps its energy on the way, and leaves where gravity can no longer bend its path.
TEST_P(Bounce, LiftsOffACrestAndLandsAgain) {
  const Scene scene = SceneOf(R"(
simulator: bounce
settings: {steps: 60, dt: 0.02, on_settle: slide}
inputs: {x: [[-2, 0]], v: [3.5, 0], restitution: 0.4, gravity: [0, -10], ground_height: 0,
         bump_height: [0.2], bump_center: [[0]], bump_width: [0.2]})");
  const Evaluation run = Run(scene, {.frames = {.every = 1}});
  double highest = 0;
  int64_t frame = 0;
  ForEachState(scene, run, [&](int64_t, const double* x, double energy) {
    highest = std::max(highest, Clearance(scene, x));
    if (0.02 * static_cast<double>(frame++) < run.outputs.at("impact_time")[0]) {
      EXPECT_NEAR(energy, 0.5 * 3.5 * 3.5, 1e-9);
    }
  });
  EXPECT_GT(highest, 0.1);
  ExpectGradientsPass(With(scene, {.inputs = {{"friction", Tensor(0.05)}}}), *device_, 1e-6,
                      {"bump_height", "bump_width", "bump_center", "friction", "gravity", "drag"});
}

TEST_P(Bounce, GradientsAreRightAtTheBottomOfABowl) {
  const Scene scene = SceneOf(
      "{simulator: bounce, settings: {steps: 1, dt: 1, on_settle: slide}, inputs: {x: [[0, -1]], "
      "gravity: [0, -10], restitution: 0, bump_height: -1, bump_width: 1}}");
  EXPECT_NEAR(GradientOf(scene, *device_, "x", 0).gradients.at("v")[0],
              std::sin(std::sqrt(10)) / std::sqrt(10), 1e-9);
}

TEST_P(Bounce, ReportsItsEventsAndWarnsAtEachKindOfEdge) {
  const Evaluation plain = Run(With(Drop(), {{{"steps", 14.0}}}));
  EXPECT_EQ(plain.report.events, 2);
  EXPECT_NEAR(plain.report.smallest_approach_speed.value(), 4, 1e-12);
  EXPECT_THAT(WarningsOf(plain), IsEmpty());

  const auto skimming = [&](double height) {
    return WarningsOf(Run(With(Drop(), {.inputs = {{"x", Tensor({1, 2}, {0, height})},
                                                   {"v", Tensor({2}, {5, 0})},
                                                   {"gravity", Tensor({2}, {0, 0})},
                                                   {"bump_height", Tensor(0.3)},
                                                   {"bump_center", Tensor({1}, {0.7})},
                                                   {"bump_width", Tensor(0.05)}}})));
  };
  EXPECT_THAT(skimming(0.3 - 1e-6), ElementsAre("GRAZE"));
  EXPECT_THAT(skimming(0.3 + 1e-6), ElementsAre("NEAR_MISS"));
  EXPECT_THAT(skimming(0.3 - 1e-3), IsEmpty());
  EXPECT_THAT(skimming(0.3 + 1e-3), IsEmpty());
  for (const double dt : {0.5 - 1e-7, 0.5 + 1e-7}) {
    EXPECT_THAT(WarningsOf(Run(With(Drop(), {{{"steps", 1.0}, {"dt", dt}}}))), ElementsAre("EVENT_AT_END"));
  }
  EXPECT_THAT(WarningsOf(Run(With(Drop(), {{{"settle_speed", 3.999}}}))), ElementsAre("NEAR_SETTLING"));
  EXPECT_THAT(WarningsOf(Run(With(Drop(), {{{"max_impacts", 0.0}}}))), ElementsAre("EVENT_LIMIT"));
}

// Thousands of impacts in one step are more than its residuals hold, so the VJP runs the step again.
TEST_P(Bounce, ReversesAStepWithManyImpacts) {
  const Scene scene =
      With(Drop(), {{{"steps", 1.0}, {"dt", 3000.2}, {"max_impacts", 4000.0}}, {{"restitution", Tensor(1)}}});
  const Evaluation run = GradientOf(scene, *device_, "impact_time", 2999);
  EXPECT_EQ(run.outputs.at("impacts")[0], 3000);
  EXPECT_NEAR(run.gradients.at("x")[1], 5999 / 5.0, 1e-6);
}

TEST_P(Bounce, AMemberThatStartsBuriedFailsAlone) {
  const Evaluation run = Run(With(Drop(), {.batch = {{"ground_height", Tensor({3}, {0, 2, 0})}}}));
  ExpectError(run.member_statuses[1], reason::kInvalidValue,
              "inputs.x[0][1] is 1.25, but must not be under the terrain");
  EXPECT_NEAR(run.outputs.at("x")[5], 0.75, 1e-13);
}

TEST_P(Bounce, AStateThatOverflowsIsAnError) {
  const Scene scene = With(Drop(), {{{"dt", 1e200}}, {{"gravity", Tensor({2}, {0, 10})}}});
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kNotFinite, "step 0: the state of particle 0");
}

TEST(BounceInputs, BumpsNeedTheirWidthsAndTheRightAxes) {
  ExpectError(Bind(With(Drop(), {.inputs = {{"bump_height", Tensor(0.1)}}})).status(), reason::kMissingField,
              "bump_width");
  ExpectError(Bind(With(Drop(), {.inputs = {{"bump_center", Tensor({1, 2}, {0, 0})}}})).status(),
              reason::kWrongShape, "D-1 = 1");
}

TEST(BounceThreads, GiveTheSameBytes) {
  Random random(1);
  const Scene scene =
      With(RandomTerrain(20),
           {{{"steps", 2.0}, {"dt", 1.0}}, {{"x", Tensor({2}, {0, 2.5})}, {"v", random.Normal({300, 2})}}});
  const VjpRequest request = AskForEverything(scene);
  const Evaluation alone = Must(RunScene(scene, On(*NewCpuDevice({.threads = 1})), request));
  const Evaluation together = Must(RunScene(scene, On(*NewCpuDevice({.threads = 3})), request));
  ExpectSameBytes(together.outputs, alone.outputs);
  ExpectSameBytes(together.gradients, alone.gradients);
}

}  // namespace
}  // namespace pullback
