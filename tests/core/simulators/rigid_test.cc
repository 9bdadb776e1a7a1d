// rigid against closed forms, and its promises about rest, joints and energy.

#include <cmath>
#include <complex>
#include <numbers>

#include "core/base/random.h"
#include "tests/support/small_scenes.h"

namespace pullback {
namespace {

using std::string;

constexpr double kGravity = 9.8;

class Rigid : public SimulatorTest {
 protected:
  static Scene OnGround(const string& settings, const string& inputs) {
    return Make("rigid", "ground: coulomb, " + settings, inputs);
  }
};
RUN_ON_EACH_DEVICE(Rigid);

double Repeated(const Problem& problem, const string& input, int64_t index) {
  const Tensor& values = problem.inputs.at(input).values;
  return values[index % values.size()];
}

// At each frame.
std::vector<double> Energies(const Scene& scene, const TensorMap& frames) {
  const Simulation problem = Must(Bind(scene));
  const int64_t boxes = problem.sizes.at("B");
  std::vector<double> energies(frames.at("angle").size() / boxes);
  for (int64_t i = 0; i < frames.at("angle").size(); ++i) {
    const double wide = Repeated(problem, "half_size", 2 * i);
    const double tall = Repeated(problem, "half_size", 2 * i + 1);
    const double speed = std::hypot(frames.at("v")[2 * i], frames.at("v")[2 * i + 1]);
    const double spin = std::hypot(wide, tall) * frames.at("omega")[i];
    energies[i / boxes] +=
        4 * Repeated(problem, "density", i) * wide * tall *
        (speed * speed / 2 + spin * spin / 6 - Repeated(problem, "gravity", 1) * frames.at("x")[2 * i + 1]);
  }
  return energies;
}

// Over all links and frames.
double WidestGap(const Scene& scene, const TensorMap& frames) {
  const Simulation problem = Must(Bind(scene));
  double widest = 0;
  for (int64_t first = 0; first < frames.at("angle").size(); first += problem.sizes.at("B")) {
    for (int64_t link = 0; link < problem.sizes.at("A"); ++link) {
      const auto anchor = [&](int end, const string& name) {
        const int64_t box = first + std::lround(Repeated(problem, "links", 2 * link + end));
        const std::complex own(Repeated(problem, name, 2 * link), Repeated(problem, name, 2 * link + 1));
        return std::complex(frames.at("x")[2 * box], frames.at("x")[2 * box + 1]) +
               std::polar(1.0, frames.at("angle")[box]) * own;
      };
      widest = std::max(widest, std::abs(anchor(0, "anchor_a") - anchor(1, "anchor_b")));
    }
  }
  return widest;
}

TEST_P(Rigid, ABounceUnderGravityHasTheTrueMotionsGradient) {
  // It lands at t₁ = √(2h/g), and at T its height is e g t₁ s − g s²/2, with s = T − t₁.
  const double e = 0.7;
  for (const double height : {0.5, 0.5007}) {
    Scene scene = OnGround("dt: 5e-4, steps: 1000",
                           "x: [[0, 0]], half_size: [0.2, 0.1], gravity: [0, -9.8], restitution: 0.7");
    scene.inputs["x"] = Tensor({1, 2}, {0, 0.1 + height});
    const Evaluation result = GradientOf(scene, *device_, "x", 1);
    const double landing = std::sqrt(2 * height / kGravity);
    const double since = 0.5 - landing;
    EXPECT_NEAR(result.outputs.at("x")[1],
                0.1 + e * kGravity * landing * since - kGravity * since * since / 2, 1e-3);
    EXPECT_NEAR(result.gradients.at("x")[1], (e * (since - landing) + since) / landing, 5e-3);
    EXPECT_NEAR(result.gradients.at("restitution")[0], kGravity * landing * since, 2e-3);
  }
}

TEST_P(Rigid, AFrictionlessCornerReboundsAsNewtonSays) {
  const Scene scene =
      OnGround("dt: 1e-3, steps: 60",
               "x: [[0, 0.23]], v: [0.3, -1], angle: 0.5, half_size: [0.2, 0.1], restitution: 0.6");
  const double arm = -0.2 * std::cos(0.5) + 0.1 * std::sin(0.5);
  const double gyration = (0.2 * 0.2 + 0.1 * 0.1) / 3;
  const double impulse = 1.6 / (1 + arm * arm / gyration);
  const Evaluation result = GradientOf(scene, *device_, "omega", 0);
  EXPECT_NEAR(result.outputs.at("v")[0], 0.3, 1e-12);
  EXPECT_NEAR(result.outputs.at("v")[1], impulse - 1, 1e-12);
  EXPECT_NEAR(result.outputs.at("omega")[0], impulse * arm / gyration, 1e-12);
  EXPECT_NEAR(result.gradients.at("restitution")[0], impulse / 1.6 * arm / gyration, 1e-12);
}

TEST_P(Rigid, ACornerThatSticksAndThenSlidesHasOneGradientWhereverInTheStepItLands) {
  // The slope is that of the exact impact followed by a slide, which was integrated separately.
  for (const double height : {0.4, 0.40005, 0.4001}) {
    Scene scene = OnGround(
        "dt: 1e-4, steps: 2500",
        "x: [[0, 0]], v: [1, 0], angle: 0.5, half_size: [0.2, 0.1], gravity: [0, -9.8], friction: 0.4");
    scene.inputs["x"] = Tensor({1, 2}, {0, height});
    EXPECT_NEAR(GradientOf(scene, *device_, "omega", 0).gradients.at("x")[1], -0.912, 0.01);
  }
}

TEST_P(Rigid, ImpactsWithinOneStepEachKeepTheEnergy) {
  const Scene scene =
      OnGround("dt: 1e-3, steps: 50",
               "x: [[0, 0.1207]], v: [0, -1], angle: 0.003, half_size: [0.2, 0.1], restitution: 1");
  const std::vector<double> energies = Energies(scene, Run(scene, 50));
  EXPECT_NEAR(energies[1] / energies[0], 1, 1e-9);
}

TEST_P(Rigid, FrictionNeverAddsEnergyToAnImpact) {
  Random random(4);
  for (int trial = 0; trial < 40; ++trial) {
    const Scene scene =
        With(OnGround("dt: 2e-3, steps: 150", "x: [[0, 0.4]], half_size: [0.25, 0.03], restitution: 1"),
             {.inputs = {{"v", Tensor({2}, {3 * random.Normal(), -2})},
                         {"angle", random.Normal({})},
                         {"omega", random.Normal({}, 0, 5)},
                         {"friction", random.Uniform({}, 0, 3)}}});
    const std::vector<double> energies = Energies(scene, Run(scene, 150));
    EXPECT_LE(energies[1], energies[0] * (1 + 1e-12)) << trial;
  }
}

TEST_P(Rigid, OnASlopeABoxSticksOrSlidesAsCoulombSays) {
  const string box = "x: [[0, 0.05]], half_size: [0.2, 0.05], gravity: [3, -9], friction: ";
  EXPECT_NEAR(Run(OnGround("dt: 1e-3, steps: 500", box + "0.34")).at("x")[0], 0, 1e-15);
  const Evaluation sliding = GradientOf(OnGround("dt: 1e-3, steps: 500", box + "0.2"), *device_, "v", 0);
  EXPECT_NEAR(sliding.outputs.at("v")[0], (3 - 0.2 * 9) * 0.5, 1e-12);
  EXPECT_NEAR(sliding.gradients.at("friction")[0], -9 * 0.5, 1e-10);
}

TEST_P(Rigid, ARestingBoxNeitherSinksNorCreeps) {
  for (const auto& [precision, limit] : {std::pair{"float64", 1e-14}, {"float32", 1e-7}}) {
    Scene scene = OnGround(string("dt: 1e-3, steps: 5000, precision: ") + precision,
                           "x: [[0, 0.1], [1, 0.1]], half_size: [0.15, 0.1], gravity: [0.5, -9.8], friction: "
                           "0.5, restitution: 0.9");
    scene.inputs["angle"] = Tensor({2}, {0, 20 * std::numbers::pi});
    const TensorMap end = Run(scene);
    for (int i = 0; i < 4; ++i) {
      EXPECT_NEAR(end.at("x")[i], scene.inputs.at("x")[i], limit) << precision;
      EXPECT_NEAR(end.at("v")[i], 0, 10 * limit) << precision;
    }
  }
}

TEST_P(Rigid, AtRestNeitherHeightNorTheFirstBitOfFrictionMatters) {
  const Scene scene =
      OnGround("dt: 1e-3, steps: 100", "x: [[0, 0.07]], half_size: [0.13, 0.07], gravity: [0, -9.8]");
  EXPECT_NEAR(GradientOf(scene, *device_, "x", 0).gradients.at("friction")[0], 0, 1e-12);
  const TensorMap by_height = GradientOf(scene, *device_, "x", 1).gradients;
  EXPECT_NEAR(by_height.at("x")[1], 0, 1e-9);
  EXPECT_NEAR(by_height.at("ground_height")[0], 1, 1e-9);
}

TEST_P(Rigid, PendulumsKeepTheirJointsAndTheirEnergyWhateverTheMasses) {
  for (const string density : {"1", "[1, 1, 100]", "[1, 100, 1]"}) {
    const Scene scene =
        Make("rigid", "dt: 1e-3, steps: 6000",
             "x: [[0, 0], [0.1, 0], [0.3, 0]], half_size: [0.1, 0.02], pinned: [1, 0, 0], links: [[0, 1], "
             "[1, 2]], is_joint: 1, "
             "anchor_a: [[0, 0], [0.1, 0]], anchor_b: [-0.1, 0], gravity: [0, -9.8], density: " +
                 density);
    const TensorMap frames = Run(scene, 100);
    EXPECT_LT(WidestGap(scene, frames), 1e-8) << density;
    const double fall = (density == "1" ? 2 : 101) * 4 * 0.1 * 0.02 * kGravity * 0.4;
    for (const double energy : Energies(scene, frames)) EXPECT_NEAR(energy / fall, 0, 0.02) << density;
  }
}

TEST_P(Rigid, ARotorKeepsItsSpeed) {
  const Scene scene = Make("rigid", "dt: 0.01, steps: 2000",
                           "x: [[0, 0], [0.2, 0]], v: [0, 2], omega: 10, half_size: [0.2, 0.02], "
                           "pinned: [1, 0], links: [0, 1], is_joint: 1, anchor_b: [-0.2, 0]");
  EXPECT_NEAR(Run(scene).at("omega")[1], 10, 1e-5);
}

// A heavy box on a light foot, held by two joints that repeat each other.
Scene Hammer(const string& more) {
  return SceneOf(
      "{simulator: rigid, settings: {ground: coulomb, dt: 1e-3, steps: 300}, inputs: {x: [[0, 0.03], [0, "
      "0.15]], "
      "half_size: [[0.1, 0.02], [0.1, 0.1]], density: [1, 200], links: [[0, 1], [1, 0]], is_joint: 1, "
      "friction: 1, "
      "anchor_a: [[-0.1, 0.02], [0.1, -0.1]], anchor_b: [[-0.1, -0.1], [0.1, 0.02]], " +
      more + "}}");
}

TEST_P(Rigid, AHeavyBodyBouncesAndStandsOnALightFoot) {
  const Evaluation bounced = GradientOf(Hammer("v: [0, -1], restitution: 0.8"), *device_, "v", 3);
  EXPECT_NEAR(bounced.outputs.at("v")[3], 0.8, 1e-9);
  EXPECT_NEAR(bounced.gradients.at("restitution")[0], 1, 1e-9);
  ExpectClose(Run(Hammer("gravity: [0, -9.8]")),
              {{"x", Tensor({1, 2, 2}, {0, 0.02, 0, 0.14})}, {"v", Tensor({1, 2, 2}, {0, 0, 0, 0})}}, 1e-8);
}

TEST_P(Rigid, ALimbThatWedgesOnARoughGroundStopsWithTheTrueGradient) {
  const Scene scene = OnGround(
      "dt: 1e-3, steps: 400, solver_iterations: 30",
      "x: [[0, 0.391], [0.2, 0.391]], half_size: [[0.02, 0.02], [0.2, 0.02]], pinned: [1, 0], "
      "links: [0, 1], is_joint: 1, anchor_b: [-0.2, 0], gravity: [0, -9.8], friction: 0.5, restitution: 0.5");
  const Evaluation result = GradientOf(scene, *device_, "angle", 1);
  // Its corner rests where 0.4 sin θ + 0.02 cos θ is the pivot's height.
  const double fallen = -result.outputs.at("angle")[1];
  EXPECT_NEAR(0.4 * std::sin(fallen) + 0.02 * std::cos(fallen), 0.391, 1e-9);
  EXPECT_NEAR(result.outputs.at("omega")[1], 0, 1e-9);
  EXPECT_NEAR(result.gradients.at("ground_height")[0] * (0.4 * std::cos(fallen) - 0.02 * std::sin(fallen)), 1,
              0.03);
}

TEST_P(Rigid, ALoopThatFoldsFlatGainsNoEnergy) {
  for (const double tilt : {0.2, 0.5, 0.9, 1.3}) {
    std::vector<double> x;
    std::vector<double> angles;
    for (int side = 0; side < 4; ++side) {
      angles.push_back(tilt + side * std::numbers::pi / 2);
      x.insert(x.end(), {0.1 * std::sin(angles.back()), 0.3 - 0.1 * std::cos(angles.back())});
    }
    const Scene scene = With(
        OnGround(
            "dt: 2e-3, steps: 500",
            "x: [0, 0], half_size: [0.1, 0.02], links: [[0, 1], [1, 2], [2, 3], [3, 0]], is_joint: 1, "
            "anchor_a: [0.1, 0], anchor_b: [-0.1, 0], gravity: [0, -9.8], friction: 0.5, restitution: 0.5"),
        {.inputs = {{"x", Tensor({4, 2}, x)}, {"angle", Tensor({4}, angles)}}});
    const TensorMap frames = Run(scene, 5);
    const std::vector<double> energies = Energies(scene, frames);
    for (size_t i = 1; i < energies.size(); ++i)
      EXPECT_LT(energies[i] - energies[i - 1], 0.01 * energies[0]) << tilt << " " << i;
    EXPECT_LT(WidestGap(scene, frames), 1e-3) << tilt;
  }
}

TEST_P(Rigid, AChainFarFromTheOriginRestsInFloat32) {
  const Scene scene = OnGround("dt: 1e-3, steps: 1000, precision: float32",
                               "x: [[100.1, 0.02], [100.3, 0.02], [100.5, 0.02]], half_size: [0.1, 0.02], "
                               "links: [[0, 1], [1, 2]], is_joint: 1, anchor_a: [0.1, 0], anchor_b: [-0.1, "
                               "0], gravity: [2, -9.8], friction: 0.5");
  EXPECT_NEAR(Run(scene).at("x")[2], 100.3, 1e-5);
}

TEST_P(Rigid, AStartThatDoesNotFitIsPutRightWithAlmostNoSpeed) {
  const Scene scene = OnGround("dt: 1e-3, steps: 20",
                               "x: [[0, -0.3], [0.3, 0.4]], half_size: [0.05, 0.05], links: [0, 1], "
                               "is_joint: 1, anchor_a: [0.05, 0], anchor_b: [-0.05, 0]");
  const TensorMap end = Run(scene);
  EXPECT_LT(WidestGap(scene, end), 1e-9);
  EXPECT_GE(std::min(end.at("x")[1], end.at("x")[3]), 0.05 - 1e-9);
  // Closing the gap by velocity would take an energy of about 1000.
  EXPECT_LT(Energies(scene, end)[0], 1e-9);
}

TEST_P(Rigid, AJointThatAStepCannotHoldIsAnError) {
  const Scene scene = Make("rigid", "dt: 0.1, steps: 5",
                           "x: [[0, 0], [0.2, 0]], v: [0, 6], omega: 30, half_size: [0.2, 0.02], "
                           "pinned: [1, 0], links: [0, 1], is_joint: 1, anchor_b: [-0.2, 0]");
  ExpectError(Failure(scene), reason::kSimulationFailed, "step 0: the joint of link 0 comes apart");
}

TEST_P(Rigid, ChainsOnEitherSideOf32BoxesLandWithTrueDerivatives) {
  for (const int boxes : {5, 34}) {
    std::vector<double> x;
    std::vector<double> links;
    for (int box = 0; box < boxes; ++box) {
      x.insert(x.end(), {0.2 * box * std::cos(0.002), 0.0215 + 0.2 * box * std::sin(0.002)});
      if (box > 0) links.insert(links.end(), {box - 1.0, 1.0 * box});
    }
    const Scene scene = With(
        OnGround(
            "dt: 5e-3, steps: 6",
            "x: [0, 0], v: [0.5, -1], angle: 0.002, half_size: [0.1, 0.02], is_joint: 1, anchor_a: [0.1, 0], "
            "anchor_b: [-0.1, 0], gravity: [0, -9.8], friction: 0.1, restitution: 0.3"),
        {.inputs = {{"x", Tensor({boxes, 2}, x)}, {"links", Tensor({boxes - 1, 2}, links)}}});
    // Each step takes as many impacts as it may, which fills the log of its reversal.
    const Simulation simulation = Must(Bind(scene));
    const VjpRequest request{AskForEverything(scene).cotangents, {"v"}};
    const Tensor gradient = Must(RunScene(scene, On(*device_), request)).gradients.at("v");
    double forward = 0;
    for (const auto& [name, tangent] : Must(RunJvp(simulation, Must(MakeProbes(simulation, {})),
                                                   {{"v", Tensor({2}, {1, 2})}}, On(*device_), {}))
                                           .outputs)
      forward += Dot(request.cotangents.at(name), tangent);
    EXPECT_NEAR(gradient[0] + 2 * gradient[1], forward, 1e-7 * std::abs(forward));
    EXPECT_LT(WidestGap(scene, Run(scene)), 2e-3);
  }
}

// The bar's inertia about its end is m (4 · 0.5² + 0.1²) / 3, with m = 0.2.
TEST_P(Rigid, AMotorTurnsItsJointByItsTorque) {
  const Scene scene =
      Make("rigid", "dt: 0.0005, steps: 1000",
           "x: [[0, 0], [0.5, 0]], half_size: [0.5, 0.1], pinned: [1, 0], links: [0, 1], is_joint: 1, "
           "anchor_b: [-0.5, 0], motor_torque: 0.1, actuation: 2");
  const double angle = 0.5 * 0.2 / (0.2 * 1.01 / 3) * 0.25;
  const Evaluation run = GradientOf(scene, *device_, "angle", 1);
  EXPECT_NEAR(run.outputs.at("angle")[1], angle, 1e-3);
  EXPECT_NEAR(run.gradients.at("motor_torque")[0], angle / 0.1, 1e-2);
  EXPECT_NEAR(run.gradients.at("actuation")[0], angle / 2, 1e-3);
}

}  // namespace
}  // namespace pullback
