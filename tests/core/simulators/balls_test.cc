// balls against closed forms, and its promises on seeded random tables.

#include <cmath>

#include "core/base/random.h"
#include "core/simulators/balls/neighbours.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

class Balls : public OnEachDevice {
 protected:
  Evaluation Run(const Scene& scene, const Selection& selection = {}) const {
    return Must(RunScene(scene, On(*device_), {}, selection));
  }
};
RUN_ON_EACH_DEVICE(Balls);

Scene BallsScene(const std::string& settings, const std::string& inputs) {
  return SceneOf("{simulator: balls, settings: {" + settings + "}, inputs: {" + inputs + "}}");
}

constexpr int64_t kBalls = 7;

// Balls and two pegs on a jittered lattice, with speeds towards the middle. If `boxed`, they have gravity and
// walls.
Scene RandomTable(int seed, bool boxed) {
  Random random(seed);
  const int64_t dimensions = 2 + seed % 2;
  std::vector<double> places;
  for (int i = 0; i < 9; ++i) {
    const int row = i / 3;
    places.insert(places.end(),
                  {0.6 * (i % 3 - 1) + 0.1 * random.Uniform(), 0.6 * (row - 1) + 0.1 * random.Uniform()});
    if (dimensions == 3) places.push_back(0.1 * random.Uniform());
  }
  const Tensor x({kBalls, dimensions}, {places.begin(), places.begin() + kBalls * dimensions});
  Scene scene = BallsScene("steps: 100, dt: 0.03", "");
  scene.inputs = {{"x", x},
                  {"v", AddScaled(random.Normal(x.shape(), 0, 0.3), -2, x)},
                  {"radius", random.Uniform({kBalls}, 0.1, 0.24)},
                  {"mass", random.Uniform({kBalls}, 0.3, 3)}};
  if (!boxed) return scene;
  std::vector<double> normals = random.Normal({2 * dimensions, dimensions}, 0, 0.05).values();
  for (int64_t wall = 0; wall < 2 * dimensions; ++wall)
    normals[wall * dimensions + wall / 2] = wall % 2 == 0 ? 1 : -1;
  return With(scene,
              {.inputs = {{"gravity", random.Normal({dimensions}, 0, 3)},
                          {"wall_normal", Tensor({2 * dimensions, dimensions}, normals)},
                          {"wall_offset", Tensor(-1.15)},
                          {"peg_position",
                           Tensor({2, dimensions}, {places.begin() + kBalls * dimensions, places.end()})},
                          {"peg_radius", Tensor(0.1)}}});
}

// The least gap at any frame.
double LeastGap(const Scene& scene, const Tensor& x) {
  const int64_t dimensions = x.shape()[2];
  const auto row = [&](const Tensor& rows, int64_t i) {
    return Tensor({dimensions},
                  {&rows.values()[i * dimensions], &rows.values()[i * dimensions] + dimensions});
  };
  const auto distance = [](const Tensor& a, const Tensor& b) {
    return std::sqrt(Dot(AddScaled(a, -1, b), AddScaled(a, -1, b)));
  };
  const Tensor& radius = scene.inputs.at("radius");
  double least = 1;
  for (int64_t i = 0; i < x.size() / dimensions; ++i) {
    const Tensor ball = row(x, i);
    const double own = radius[i % kBalls];
    for (int64_t j = i + 1; j % kBalls != 0; ++j)
      least = std::min(least, distance(ball, row(x, j)) - own - radius[j % kBalls]);
    for (int64_t peg = 0; peg < 2; ++peg)
      least = std::min(least, distance(ball, row(scene.inputs.at("peg_position"), peg)) - own - 0.1);
    for (int64_t wall = 0; wall < 2 * dimensions; ++wall) {
      const Tensor normal = row(scene.inputs.at("wall_normal"), wall);
      least = std::min(least, Dot(normal, ball) / std::sqrt(Dot(normal, normal)) + 1.15 - own);
    }
  }
  return least;
}

// By frame.
std::vector<double> Energies(const Scene& scene, const Evaluation& run) {
  const Tensor& x = run.outputs.at("x");
  const int64_t dimensions = x.shape()[2];
  std::vector<double> energies(x.shape()[0]);
  for (int64_t i = 0; i < x.size(); ++i) {
    energies[i / (kBalls * dimensions)] +=
        scene.inputs.at("mass")[i / dimensions % kBalls] *
        (0.5 * std::pow(run.outputs.at("v")[i], 2) - scene.inputs.at("gravity")[i % dimensions] * x[i]);
  }
  return energies;
}

TEST_P(Balls, ElasticBallsKeepTheirEnergyAndNeverOverlapOnRandomTables) {
  for (int seed = 0; seed < 16; ++seed) {
    const Scene scene = RandomTable(seed, true);
    const Evaluation run = Run(scene, {.frames = {.every = 1}});
    EXPECT_GE(run.report.events, 15);
    EXPECT_GE(LeastGap(scene, run.outputs.at("x")), -1e-13) << seed;
    const std::vector<double> energies = Energies(scene, run);
    EXPECT_THAT(energies, Each(DoubleNear(energies[0], 1e-11))) << seed;
  }
}

TEST_P(Balls, DampedBallsSettleOrFailInLastingContactAndNeverOverlapOnRandomTables) {
  int settled = 0;
  for (int seed = 0; seed < 24; ++seed) {
    const Scene scene =
        With(RandomTable(seed, true),
             {{{"steps", 40.0}, {"dt", 0.1}},
              {{"restitution", Tensor(seed % 3 * 0.3)}, {"friction", Tensor(seed % 5 * 0.2)}}});
    const absl::Status whole = RunScene(scene, On(*device_)).status();
    double steps = 40;
    if (!whole.ok()) {
      ExpectError(whole, reason::kSimulationFailed, "lasting contact");
      steps = std::stod(std::string(whole.message().substr(sizeof("step"))));
    }
    settled += whole.ok() ? 1 : 0;
    const Scene sound = With(scene, {{{"steps", steps}}});
    const Evaluation run = Must(RunScene(
        sound, On(*device_), AskForEverything(sound, {.frames = {.every = 1}}), {.frames = {.every = 1}}));
    EXPECT_GE(LeastGap(scene, run.outputs.at("x")), -1e-13) << seed;
    const std::vector<double> energies = Energies(scene, run);
    for (size_t i = 1; i < energies.size(); ++i) EXPECT_LE(energies[i], energies[i - 1] + 1e-9) << seed;
    EXPECT_EQ(run.outputs.at("status")[0], 0) << seed;
  }
  EXPECT_GT(settled, 0);
}

TEST_P(Balls, EveryContactModelKeepsMomentum) {
  for (int seed = 0; seed < 10; ++seed) {
    const std::string model = std::array{"exact", "toi", "grid", "soft", "relaxed"}[seed % 5];
    Scene scene = With(RandomTable(seed, false), {{{"contact", model}, {"steps", 30.0}},
                                                  {{"restitution", Tensor(0.7)},
                                                   {"friction", Tensor(0.3)},
                                                   {"contact_stiffness", Tensor(200)},
                                                   {"kappa", Tensor(1e-6)}}});
    scene.AcceptInputs();
    const Tensor v = Run(scene).outputs.at("v");
    const Tensor change = AddScaled(v, -1, scene.inputs.at("v"));
    EXPECT_GT(Dot(change, change), 1) << model;
    std::vector<double> momentum(v.shape()[2]);
    for (int64_t i = 0; i < v.size(); ++i)
      momentum[i % v.shape()[2]] += scene.inputs.at("mass")[i / v.shape()[2]] * change[i];
    EXPECT_THAT(momentum, Each(DoubleNear(0, 1e-11))) << model;
  }
}

// Billiards are chaotic, so the runs are short enough for rounding to stay small.
TEST_P(Balls, AnyDtGivesTheSameAnswerOnRandomTables) {
  for (int seed = 0; seed < 16; ++seed) {
    const Scene scene =
        With(RandomTable(seed, true),
             {{{"steps", 1.0}, {"dt", 0.6}}, {{"restitution", Tensor(0.9)}, {"friction", Tensor(0.1)}}});
    VjpRequest request = AskForEverything(scene);
    std::erase(request.wrt, "force");
    const Evaluation once = Must(RunScene(scene, On(*device_), request));
    EXPECT_GE(once.report.events, 3);
    for (const double steps : {7, 160}) {
      SCOPED_TRACE(seed);
      const Evaluation often =
          Must(RunScene(With(scene, {{{"steps", steps}, {"dt", 0.6 / steps}}}), On(*device_), request));
      ExpectClose(often.outputs, once.outputs, 1e-10);
      ExpectClose(often.gradients, once.gradients, 1e-9);
    }
  }
}

TEST_P(Balls, SplittingExactlyAtAnImpactChangesNothing) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Scene scene =
        With(RandomTable(seed, true), {.inputs = {{"restitution", Tensor(0.9)}, {"friction", Tensor(0.1)}}});
    const double impact = Run(With(scene, {{{"max_impacts", 2.0}}})).outputs.at("impact_time")[1];
    for (const double dt : {std::nextafter(impact, 0), impact, std::nextafter(impact, 9)}) {
      ExpectSplitChangesNothing(With(scene, {{{"steps", 2.0}, {"dt", dt}}}), *device_, 1, 1e-10);
    }
  }
}

TEST_P(Balls, NewtonsCradlePassesTheSpeedAlong) {
  const Evaluation run = GradientOf(
      BallsScene(
          "steps: 1, dt: 2",
          "x: [[-1.2, 0], [0, 0], [0.2, 0], [0.4, 0]], v: [[1, 0], [0, 0], [0, 0], [0, 0]], radius: 0.1"),
      *device_, "x", 6);
  ExpectClose(run.outputs, {{"v", Tensor({1, 4, 2}, {0, 0, 0, 0, 0, 0, 1, 0})}}, 1e-14);
  EXPECT_NEAR(run.gradients.at("v")[0], 2, 1e-13);
  EXPECT_NEAR(run.gradients.at("radius")[0], 6, 1e-13);
  EXPECT_THAT(WarningsOf(run), ElementsAre("SIMULTANEOUS"));
}

TEST_P(Balls, FrictionDoesNothingInAHeadOnImpact) {
  const Scene scene =
      BallsScene("steps: 3, dt: 0.7", "x: [[-1, -0.7], [0, 0]], v: [[1, 0.7], [0, 0]], radius: 0.1");
  EXPECT_EQ(GradientOf(scene, *device_, "x", 0).gradients.at("friction")[0], 0);
}

TEST_P(Balls, WarnsOfAThinCutAndOfANearMiss) {
  const auto passing = [&](const std::string& offset) {
    return WarningsOf(Run(BallsScene("steps: 1, dt: 2",
                                     "x: [[-1, " + offset + "], [0, 0]], v: [[1, 0], [0, 0]], radius: 0.1")));
  };
  EXPECT_THAT(passing("0.199999"), ElementsAre("GRAZE"));
  EXPECT_THAT(passing("0.200001"), ElementsAre("NEAR_MISS"));
  EXPECT_THAT(passing("0.199"), ElementsAre());
  EXPECT_THAT(passing("0.201"), ElementsAre());
}

// Friction takes μ times the normal impulse, which is g t in all once the hops have died out.
TEST_P(Balls, ABallThatSettlesGoesOnAlongTheWall) {
  const Scene scene = BallsScene("steps: 3, dt: 0.5",
                                 "x: [[0, 0.15]], v: [[4, 0]], radius: 0.1, gravity: [0, -10], restitution: "
                                 "0.5, friction: 0.2, wall_normal: [0, 1]");
  const Evaluation run = GradientOf(scene, *device_, "v", 0);
  EXPECT_EQ(run.outputs.at("status")[0], 0);
  EXPECT_NEAR(run.outputs.at("x")[1], 0.1, 1e-15);
  EXPECT_NEAR(run.outputs.at("v")[0], 4 - 0.2 * 10 * 1.5, 1e-11);
  EXPECT_NEAR(run.gradients.at("friction")[0], -10 * 1.5, 1e-10);
  EXPECT_NEAR(run.gradients.at("restitution")[0], 0, 1e-10);
  ExpectSplitChangesNothing(scene, *device_, 2, 1e-11);
}

TEST_P(Balls, TwoBallsTurnOnASlopeAtOnceEachWithItsOwnDerivative) {
  const Scene scene = BallsScene("steps: 10, dt: 0.1",
                                 "x: [[0, 0.1], [5, 0.1]], v: [[2, 0], [2, 0]], radius: 0.1, gravity: [-4, "
                                 "-10], friction: 0.1, wall_normal: [0, 1]");
  for (const double steps : {10, 3}) {
    for (const int64_t element : {0, 2}) {
      const Evaluation run =
          GradientOf(With(scene, {{{"steps", steps}, {"dt", 1 / steps}}}), *device_, "x", element);
      EXPECT_NEAR(run.gradients.at("v")[element], 0.4 + 3 * 0.6 / 5, 1e-11);
      EXPECT_NEAR(run.gradients.at("v")[2 - element], 0, 1e-11);
    }
  }
}

// With speed s and the velocity's parts u across the slope and w down it, the rates of s u, u w, s² + w² and
// s w are linear in u, w and s. Integrating them to rest gives the distances.
TEST_P(Balls, ABallThrownAcrossASlopeStopsWhereTheClosedFormSays) {
  const Scene scene = BallsScene("steps: 4, dt: 1",
                                 "x: [[0, 0.1, 0]], v: [[3, 0, 0]], radius: 0.1, gravity: [0, -10, 1], "
                                 "friction: 0.2, wall_normal: [0, 1, 0]");
  constexpr double kGrip = 2;
  constexpr double kPull = 1;
  const double across = 2 * kGrip * 9 / (4 * kGrip * kGrip - kPull * kPull);
  const double down = kPull * 9 / (4 * (kGrip * kGrip - kPull * kPull));
  const Evaluation run = GradientOf(scene, *device_, "x", 2);
  ExpectClose(run.outputs,
              {{"x", Tensor({1, 1, 3}, {across, 0.1, down})}, {"v", Tensor({1, 1, 3}, {0, 0, 0})}}, 1e-8);
  EXPECT_NEAR(run.gradients.at("v")[0], 2 * down / 3, 1e-6);
}

TEST_P(Balls, BallsThatSlideTogetherTurnWithNoFurtherImpact) {
  for (const double slope : {0.6, 0.7, 0.9, 1.3}) {
    const Scene scene = BallsScene(
        "steps: 1, dt: 4",
        "x: [[0, 0.5], [1.2, 0.5]], v: [[1, 0], [0, 0]], mass: [2, 1], radius: 0.5, restitution: 0, "
        "friction: 0.05, wall_normal: [0, 1], gravity: [" +
            NumberText(-slope) + ", -10]");
    EXPECT_EQ(Run(scene).outputs.at("impacts")[0], 1);
    ExpectGradientsPass(scene, *device_, 1e-6, {"friction", "mass"});
  }
}

TEST_P(Balls, AnInelasticClusterHasTheGradientOfOneBody) {
  const Scene scene = BallsScene("steps: 1, dt: 2",
                                 "x: [[-1, 0], [0, 0], [0.21, 0]], v: [[1, 0], [0, 0], [0, 0]], radius: 0.1, "
                                 "restitution: 0, gravity: [0.3, -1]");
  const Evaluation run = GradientOf(scene, *device_, "x", 4);
  EXPECT_GT(run.outputs.at("impacts")[0], 10);
  EXPECT_NEAR(run.gradients.at("x")[0], 1.0 / 3, 1e-6);
  EXPECT_NEAR(run.gradients.at("v")[0], 2.0 / 3, 1e-6);
}

TEST_P(Balls, ALongInelasticRowMovesOnAsOne) {
  constexpr int64_t kRow = 12;
  std::vector<double> x;
  for (int64_t i = 0; i < kRow; ++i) x.insert(x.end(), {i == 0 ? -1 : 0.25 * static_cast<double>(i), 0});
  std::vector<double> v(2 * kRow);
  v[0] = 3;
  const Evaluation run = Run(With(BallsScene("steps: 1, dt: 1", "radius: 0.125, restitution: 0"),
                                  {.inputs = {{"x", Tensor({kRow, 2}, x)}, {"v", Tensor({kRow, 2}, v)}}}));
  EXPECT_EQ(run.outputs.at("status")[0], 0);
  for (int64_t i = 0; i < kRow; ++i) EXPECT_NEAR(run.outputs.at("v")[2 * i], 3.0 / kRow, 1e-9);
}

TEST_P(Balls, ASlideThatMeetsASecondWallSlowlyFeelsItsPlace) {
  const Scene scene = BallsScene("steps: 1, dt: 1, settle_speed: 0.1",
                                 "x: [[0, 0.1, 0.101]], v: [[2, 0, 0]], radius: 0.1, gravity: [0, -10, -1], "
                                 "friction: 0.05, wall_normal: [[0, 1, 0], [0, 0, 1]], wall_offset: [0, 0]");
  ExpectGradientsPass(scene, *device_, 1e-6, {"friction", "gravity", "mass"});
  EXPECT_NEAR(GradientOf(scene, *device_, "x", 2).gradients.at("wall_offset")[1], 1, 1e-9);
}

TEST_P(Balls, HopsEndEvenWithNoSettleSpeed) {
  const Evaluation run =
      Run(BallsScene("steps: 1, dt: 9, settle_speed: 0",
                     "x: [[3, 1]], radius: 0.1, gravity: [0, -10], restitution: 0.7, wall_normal: [0.1, 1]"));
  EXPECT_EQ(run.outputs.at("status")[0], 0);
}

TEST_P(Balls, WarnsOfAStiffPenalty) {
  EXPECT_THAT(WarningsOf(Run(BallsScene("steps: 1, dt: 0.1, contact: soft",
                                        "x: [[0, 0]], radius: 1, contact_stiffness: 100"))),
              ElementsAre("STIFF_CONTACT"));
}

TEST_P(Balls, ABallComesToRestInACorner) {
  for (const char* walls : {"[[1, 0.3], [-1, 0.4]]", "[[0.2, 1], [-0.3, 1]]", "[[1, 1], [-1, 1], [-2, 2]]"}) {
    for (const char* restitution : {"0", "0.5"}) {
      const Scene scene = BallsScene(
          "steps: 4, dt: 5", std::string("x: [[0.05, 1]], radius: 0.1, gravity: [0, -10], restitution: ") +
                                 restitution + ", wall_normal: " + walls);
      const Evaluation run = GradientOf(scene, *device_, "x", 1);
      EXPECT_EQ(run.outputs.at("status")[0], 0) << walls;
      EXPECT_THAT(run.outputs.at("v").values(), Each(0)) << walls;
      // The corner's height is in proportion to the radius, whatever the way there.
      EXPECT_NEAR(run.gradients.at("radius")[0], run.outputs.at("x")[1] / 0.1, 1e-9) << walls;
      EXPECT_THAT(run.gradients.at("x").values(), Each(DoubleNear(0, 1e-9))) << walls;
    }
  }
}

TEST_P(Balls, AForceLiftsARestingBallOffTheFloor) {
  const Scene scene = BallsScene(
      "steps: 2, dt: 1",
      "x: [[0, 0.1]], radius: 0.1, gravity: [0, -10], wall_normal: [0, 1], force: [[[0, 4]], [[0, 14]]]");
  const Evaluation run = GradientOf(scene, *device_, "x", 1);
  EXPECT_NEAR(run.outputs.at("x")[1], 2.1, 1e-14);
  ExpectClose(run.gradients, {{"force", Tensor({2, 1, 2}, {0, 0, 0, 0.5})}}, 1e-14);
}

TEST_P(Balls, SettlingOnAPegOrABallIsAnError) {
  for (const char* under : {"x: [[0, 1]], peg_position: [0, 0], peg_radius: 0.1",
                            "x: [[0, 1], [0, 0]], wall_normal: [0, 1], wall_offset: -0.1"}) {
    const Scene scene = BallsScene("steps: 2, dt: 5",
                                   std::string("radius: 0.1, gravity: [0, -10], restitution: 0.5, ") + under);
    ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed, "lasting contact");
  }
}

TEST_P(Balls, SteppedContactMayStartFromAnOverlap) {
  for (const std::string contact : {"toi", "grid"}) {
    const Evaluation run = Run(BallsScene("steps: 1, dt: 0.01, contact: " + contact,
                                          "x: [[0, 0], [0.19, 0]], v: [[1, 0], [0, 0]], radius: 0.1"));
    EXPECT_THAT(run.outputs.at("v").values(), testing::Pointwise(DoubleNear(1e-14), {0.0, 0.0, 1.0, 0.0}))
        << contact;
  }
}

TEST(BallsOnTheCpu, NoCountOfImpactsStopsThemButAJamIsAnError) {
  const auto device = OpenDevice("cpu");
  const std::string rattle =
      "x: [[0, 0]], v: [1, 0], wall_normal: [[1, 0], [-1, 0]], wall_offset: -1, radius: ";
  const Evaluation run = Must(RunScene(BallsScene("steps: 1, dt: 120000.25", rattle + "0.5"), On(*device)));
  EXPECT_EQ(run.outputs.at("impacts")[0], 120000);
  EXPECT_NEAR(run.outputs.at("x")[0], 0.25, 1e-5);
  ExpectError(RunScene(BallsScene("steps: 1, dt: 1", rattle + "1"), On(*device)).status(),
              reason::kSimulationFailed, "no room");
}

TEST_P(Balls, ABallWithNoRoomRunsOutOfImpacts) {
  const Evaluation run =
      Run(BallsScene("steps: 1, dt: 1, max_impacts: 500",
                     "x: [[0, 0]], v: [1, 0], radius: 1, wall_normal: [[1, 0], [-1, 0]], wall_offset: -1"));
  EXPECT_EQ(run.outputs.at("status")[0], 1);
  EXPECT_EQ(run.outputs.at("impacts")[0], 500);
}

TEST_P(Balls, EachContactModelHasItsKnownGradientAtAFloor) {
  const auto slope = [&](const std::string& model, const std::string& more) {
    return GradientOf(BallsScene("steps: 1000, dt: 0.001, contact: " + model,
                                 "x: [[0, 1.0003]], v: [0, -2], radius: 0.1, wall_normal: [0, 1]" + more),
                      *device_, "x", 1)
        .gradients.at("x")[1];
  };
  EXPECT_NEAR(slope("exact", ""), -1, 1e-12);
  EXPECT_NEAR(slope("toi", ""), -1, 1e-12);
  EXPECT_NEAR(slope("grid", ""), 1, 1e-12);
  EXPECT_NEAR(slope("soft", ", contact_stiffness: 1000"), -1, 0.6);
  EXPECT_NEAR(slope("relaxed", ", kappa: 1.0e-14"), 0, 1e-3);
}

// One contact is a quadratic: s = g + dt λ / m and s λ = κ.
TEST_P(Balls, ARelaxedContactHasGapTimesImpulseKappa) {
  const Evaluation run = GradientOf(
      BallsScene("steps: 1, dt: 0.1, contact: relaxed",
                 "x: [[0, 0.3]], v: [0, -3], radius: 0.1, mass: 2, kappa: 0.01, wall_normal: [0, 1]"),
      *device_, "x", 1);
  const double root = std::sqrt(0.01 + 4 * 0.1 * 0.01 / 2);
  EXPECT_NEAR(run.outputs.at("x")[1] - 0.1, (root - 0.1) / 2, 1e-15);
  EXPECT_NEAR((run.outputs.at("x")[1] - 0.1) * 2 * (run.outputs.at("v")[1] + 3), 0.01, 1e-14);
  EXPECT_NEAR(run.gradients.at("kappa")[0], 0.05 / root, 1e-13);
}

TEST_P(Balls, RelaxedGradientsStayRightAsKappaVanishes) {
  const Scene scene = BallsScene("steps: 50, dt: 0.02, contact: relaxed",
                                 "x: [[0.2, 0.56], [0.5, 0.5]], v: [[0.5, 0], [0, 0]], radius: 0.05");
  for (const double kappa : {1e-10, 1e-15, 1e-20}) {
    ExpectGradientsPass(With(scene, {.inputs = {{"kappa", Tensor(kappa)}}}), *device_, 1e-6,
                        {"x", "v", "radius"});
  }
}

TEST_P(Balls, RelaxedContactHoldsAPileWithoutOverlap) {
  for (int seed = 0; seed < 6; ++seed) {
    const Scene scene = With(RandomTable(seed, true), {{{"contact", std::string("relaxed")}},
                                                       {{"kappa", Tensor(std::pow(0.01, 1 + seed))}}});
    EXPECT_GT(LeastGap(scene, Run(scene, {.frames = {.every = 1}}).outputs.at("x")), 0) << seed;
  }
}

TEST(BallsNeighbours, ComeInOrderAndMissNoBallThatTouches) {
  using Box = balls::Box<2>;
  constexpr int64_t kCount = 301;
  for (const bool in_a_row : {false, true}) {
    std::vector<double> x = Random(1).Uniform({kCount, 2}, 0, 12).values();
    for (int64_t ball = 0; in_a_row && ball < kCount; ++ball) x[2 * ball] = static_cast<double>(ball);
    const auto box_of = [&](int64_t ball) { return Box::Round(&x[2 * ball], 0.6); };
    std::vector<double> work(4 * kCount);
    const balls::Neighbours<2> neighbours(work.data(), kCount);
    neighbours.Build(box_of);
    int64_t offered = 0;
    for (int64_t ball = 0; ball < kCount; ++ball) {
      int64_t next = neighbours.After(ball, box_of(ball));
      for (int64_t other = ball + 1; other < kCount; ++other) {
        ASSERT_TRUE(other == next || box_of(other).IsApartFrom(box_of(ball))) << ball << " and " << other;
        if (other != next) continue;
        next = neighbours.After(next, box_of(ball));
        ++offered;
      }
      EXPECT_EQ(next, kCount);
    }
    EXPECT_LT(offered, in_a_row ? kCount : kCount * kCount / 4);
  }
}

TEST(BallsInputs, EachRuleNamesItsField) {
  const auto refusal = [](const std::string& settings, const std::string& inputs) {
    return Bind(BallsScene("steps: 1, dt: 1" + settings, "x: [[0, 0], [1, 0]], radius: 0.1" + inputs))
        .status();
  };
  ExpectError(refusal(", contact: soft", ""), reason::kMissingField, "contact_stiffness");
  ExpectError(refusal(", contact: relaxed", ""), reason::kMissingField, "kappa");
  ExpectError(refusal("", ", wall_offset: [1]"), reason::kMissingField, "wall_normal");
  ExpectError(refusal("", ", wall_normal: [0, 0]"), reason::kInvalidValue, "inputs.wall_normal");
  ExpectError(refusal("", ", wall_normal: [0, 1]"), reason::kInvalidValue, "ball 0 is 0.1 deep in wall 0");
  ExpectError(refusal("", ", peg_position: [1, 0.1]"), reason::kMissingField, "peg_radius");
  ExpectError(refusal("", ", peg_position: [1, 0.1], peg_radius: 0.1"), reason::kInvalidValue,
              "ball 1 is 0.1 deep in peg 0");
}

TEST(BallsInputs, AStartThatAllMembersShareIsRefusedForItsOwnFault) {
  const Scene scene = BallsScene("steps: 1, dt: 1, contact: relaxed", "x: [[0, 0], [0.1, 0]], radius: 0.1");
  ExpectError(Bind(With(scene, {.batch = {{"kappa", Tensor({2}, {0, 1})}}})).status(), reason::kInvalidValue,
              "deep in ball");
}

}  // namespace
}  // namespace pullback
