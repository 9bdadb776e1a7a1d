// mpm against closed forms, and its errors.

#include <array>
#include <cmath>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/scene/bodies.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

using Mpm = OnEachDevice;
RUN_ON_EACH_DEVICE(Mpm);

// Enough particles for several of the CPU's chunks, and not a whole number of SIMD batches.
Scene Block(int steps) {
  Scene scene = FreeParticle(steps);
  scene.Apply({.settings = {{"grid", 48.0}, {"dt", 1e-3}},
               .inputs = {{"lame_mu", Tensor(10)}, {"lame_lambda", Tensor(10)}}});
  scene.inputs.erase("x");
  EXPECT_TRUE(
      FillBodies(Must(FindSimulator("mpm"))->schema(), {{{0.3, 0.3}, {0.4, 0.4}, 0, {47, 45}}}, {}, scene)
          .ok());
  return scene;
}

TEST_P(Mpm, ABodyFallsAsSymplecticEulerSays) {
  constexpr int kSteps = 10;
  constexpr double kTime = kSteps * 1e-3;
  constexpr double kDrop = kTime * (kTime + 1e-3) / 2;
  Scene scene = Block(kSteps);
  scene.inputs["v"] = Tensor({2}, {1, 2});
  scene.inputs["gravity"] = Tensor({2}, {0, -10});
  const Evaluation run =
      Must(RunScene(scene, On(*device_), {{{"x", Tensor({1, 2}, {3, 1})}}, {"v", "gravity", "lame_mu"}},
                    {{{.name = "x", .mean = true}}}));
  ExpectClose(run.outputs, {{"x", Tensor({1, 2}, {0.5 + kTime, 0.5 + 2 * kTime - 10 * kDrop})}}, 1e-12);
  ExpectClose(run.gradients,
              {{"v", Tensor({2}, {3 * kTime, kTime})},
               {"gravity", Tensor({2}, {3 * kDrop, kDrop})},
               {"lame_mu", Tensor(0)}},
              1e-12);
}

TEST_P(Mpm, AFreeBodyKeepsItsLinearAndAngularMomentum) {
  Scene scene = Block(10);
  const int64_t particles = scene.inputs["x"].shape()[0];
  Random random(5);
  scene.inputs["v"] = random.Normal({particles, 2}, 0.2, 0.3);
  const Tensor mass = scene.inputs["mass"] = random.Uniform({particles}, 0.5, 2);
  const TensorMap outputs = Must(RunScene(scene, On(*device_), {}, {.frames = {{0, 10}}})).outputs;
  const auto momenta = [&](int64_t frame) {
    std::array<double, 3> total{};
    for (int64_t p = 0; p < particles; ++p) {
      const double* x = &outputs.at("x").values()[(frame * particles + p) * 2];
      const double* v = &outputs.at("v").values()[(frame * particles + p) * 2];
      const double* C = &outputs.at("C").values()[(frame * particles + p) * 4];
      total[0] += mass[p] * v[0];
      total[1] += mass[p] * v[1];
      // A particle's own spin has the inertia dx²/4.
      total[2] += mass[p] * (x[0] * v[1] - x[1] * v[0] + (C[2] - C[1]) / (4 * 48 * 48));
    }
    return total;
  };
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(momenta(1)[i], momenta(0)[i], 1e-10);
}

TEST_P(Mpm, ARotatedBodyHasNoStress) {
  for (const double material : {0, 1, 2}) {
    Scene scene = Block(2);
    scene.inputs["material"] = Tensor(material);
    scene.inputs["F"] = Tensor({2, 2}, {std::cos(2.0), -std::sin(2.0), std::sin(2.0), std::cos(2.0)});
    const Tensor v = Must(RunScene(scene, On(*device_))).outputs.at("v");
    EXPECT_LT(Dot(v, v), 1e-24) << material;
  }
}

// One particle's own stress cannot move it, and gives C = −4 n² dt · volume · τ / mass after a step.
TEST_P(Mpm, EachMaterialAndAMuscleHaveTheirStress) {
  const double j = 1.2 * 0.9;
  const std::array<std::array<double, 2>, 3> stresses = {{
      {5 * (j - 1), 5 * (j - 1) + 0.5 * 4 * j},
      {2 * 3 * 0.2 * 1.2 + 5 * (j - 1) * j, 2 * 3 * -0.1 * 0.9 + 5 * (j - 1) * j + 0.5 * 4 * 0.81},
      {3 * 1.44 + 5 * std::log(j) - 3, 3 * 0.81 + 5 * std::log(j) - 3 + 0.5 * 4 * 0.81},
  }};
  for (int material = 0; material < 3; ++material) {
    Scene scene = FreeParticle(1);
    scene.Apply({.inputs = {{"x", Tensor({1, 2}, {0.51, 0.48})},
                            {"F", Tensor({2, 2}, {1.2, 0, 0, 0.9})},
                            {"lame_mu", Tensor(3)},
                            {"lame_lambda", Tensor(5)},
                            {"material", Tensor(material)},
                            {"actuator", Tensor(0)},
                            {"actuation", Tensor(0.5)},
                            {"muscle_strength", Tensor(4)},
                            {"mass", Tensor(2)}}});
    const double scale = -4 * 16 * 16 * 0.01 / 2;
    ExpectClose(
        Must(RunScene(scene, On(*device_))).outputs,
        {{"C", Tensor({1, 1, 2, 2}, {scale * stresses[material][0], 0, 0, scale * stresses[material][1]})}},
        1e-12);
  }
}

TEST_P(Mpm, WallsRubOrStickAndLetGo) {
  Scene scene = FreeParticle(1);
  scene.Apply(
      {.inputs = {
           {"x", Tensor({1, 2}, {0.5, 0.06})}, {"v", Tensor({2}, {2, -1})}, {"friction", Tensor(0.5)}}});
  const Evaluation sliding =
      Must(RunScene(scene, On(*device_), {{{"v", Tensor({1, 1, 2}, {1, 0})}}, {"friction", "v"}}));
  ExpectClose(sliding.outputs, {{"v", Tensor({1, 1, 2}, {1.5, 0})}}, 1e-13);
  ExpectClose(sliding.gradients, {{"friction", Tensor(-1)}, {"v", Tensor({2}, {1, 0.5})}}, 1e-13);

  scene.settings["walls"] = std::string("sticky");
  scene.inputs.erase("friction");
  ExpectClose(Must(RunScene(scene, On(*device_))).outputs, {{"v", Tensor({1, 1, 2}, {0, 0})}}, 0);
  scene.inputs["v"] = Tensor({2}, {2, 1});
  ExpectClose(Must(RunScene(scene, On(*device_))).outputs, {{"v", Tensor({1, 1, 2}, {2, 1})}}, 1e-13);
}

// A muscle on one particle shows the control value, as in the test of stresses.
TEST_P(Mpm, APolicyReadsTheClockThenSensorsThenTheSignal) {
  Scene scene = FreeParticle(1);
  const std::vector<double> weights = {0.1, -0.2, 0.3, 0.4, -0.5, 0.6, 0.7};
  scene.Apply(
      {.settings = {{"clock_waves", 2.0}, {"clock_omega", 7.0}, {"start_step", 5.0}, {"sensors", true}},
       .inputs = {{"x", Tensor({1, 2}, {0.51, 0.48})},
                  {"v", Tensor({2}, {0.2, -0.3})},
                  {"actuator", Tensor(0)},
                  {"signal", Tensor({1}, {0.9})},
                  {"actuation", Tensor(0.25)},
                  {"policy_w0", Tensor({1, 7}, weights)},
                  {"policy_b0", Tensor({1}, {0.05})}}});
  const Tensor features({7}, {std::sin(0.35), -std::sin(0.35), 0.51, 0.48, 0.2, -0.3, 0.9});
  const double control = 0.25 + std::tanh(Dot(features, Tensor({7}, weights)) + 0.05);
  EXPECT_NEAR(Must(RunScene(scene, On(*device_))).outputs.at("C")[3], -4 * 16 * 16 * 0.01 * control, 1e-12);
}

TEST_P(Mpm, MassesOfAnyScaleGiveTheSameMotion) {
  Scene scene = Block(3);
  scene.settings["precision"] = std::string("float32");
  scene.inputs["F"] = Tensor({2, 2}, {1.1, 0, 0, 1});
  const TensorMap expected = Must(RunScene(scene, On(*device_))).outputs;
  for (const double scale : {2e-18, 1e18}) {
    scene.inputs["mass"] = scene.inputs["volume"] = Tensor(scale);
    ExpectClose(Must(RunScene(scene, On(*device_))).outputs, expected, 1e-4);
  }
}

TEST_P(Mpm, ErrorsNameTheStepAndTheFirstParticle) {
  Scene scene = FreeParticle(5);
  scene.inputs["x"] = Tensor({3, 2}, {0.3, 0.3, 0.7, 0.7, 0.7, 0.71});
  scene.inputs["v"] = Tensor({3, 2}, {0, 0, 50, 0, 50, 0});
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed,
              "step 0: particle 1 has left the grid");
  scene.settings["steps"] = 1.0;
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed,
              "step 0: particle 1 has left the grid");
  scene.inputs["x"] = Tensor({3, 2}, {0.3, 0.3, 0.7, 0.7, 0.7, 0.98});
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed,
              "step 0: particle 2 is outside the grid");

  scene = FreeParticle(5);
  scene.Apply({.inputs = {{"material", Tensor(2)}, {"F", Tensor({2, 2}, {-1, 0, 0, 1})}}});
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kSimulationFailed,
              "step 0: particle 0 has turned inside out");

  scene = FreeParticle(5);
  scene.Apply({.inputs = {{"C", Tensor({2, 2}, {1e300, 0, 0, 0})}, {"F", Tensor({2, 2}, {1e300, 0, 0, 1})}}});
  ExpectError(RunScene(scene, On(*device_)).status(), reason::kNotFinite, "step 0: F is not finite at [0]");
}

TEST_P(Mpm, AGradientThatOverflowsIsAnErrorThatNamesItsInput) {
  const VjpRequest request{{{"C", Tensor({1, 1, 2, 2}, {1e308, 0, 0, 1e308})}}, {"v"}};
  ExpectError(RunScene(FreeParticle(5), On(*device_), request).status(), reason::kNotFinite,
              "the gradient of v is not finite");
}

TEST_P(Mpm, AnInvertedCorotatedBodyLeaksNoNanFromTheOtherMaterials) {
  Scene scene = FreeParticle(2);
  scene.Apply({.inputs = {{"x", Tensor({3, 2}, {0.5, 0.5, 0.51, 0.5, 0.5, 0.52})},
                          {"material", Tensor({3}, {0, 1, 2})},
                          {"lame_mu", Tensor(0.1)},
                          {"F", Tensor({3, 2, 2}, {1, 0, 0, 1, -0.5, 0, 0, 1, 1, 0, 0, 1})}}});
  EXPECT_EQ(RunScene(scene, On(*device_), AskForEverything(scene)).status(), absl::OkStatus());
}

// Shuffled particles make every chunk's box overlap every other's.
Scene CrowdedRobot(const char* precision) {
  Scene scene = Block(30);
  constexpr int64_t kParticles = 2115;
  Random random(9);
  std::vector<double> actuator(kParticles);
  for (size_t i = 0; i < actuator.size(); ++i) actuator[i] = static_cast<double>(i % 3) - 1;
  scene.Apply({.settings = {{"precision", std::string(precision)}, {"sensors", true}},
               .inputs = {{"x", random.Uniform({kParticles, 2}, 0.05, 0.45)},
                          {"v", Tensor({2}, {-0.3, -1})},
                          {"friction", Tensor(0.2)},
                          {"actuator", Tensor({kParticles}, actuator)},
                          {"policy_w0", random.Normal({2, 4})}}});
  return scene;
}

TEST_P(Mpm, ALargeSceneMatchesTheOtherKindOfExecutor) {
  const Scene scene = CrowdedRobot("float64");
  const VjpRequest request = AskForEverything(scene);
  const Evaluation got = Must(RunScene(scene, On(*device_), request));
  const auto other = OpenDevice(device_->traits().kind == "cpu" ? "gpu_like" : "cpu");
  const Evaluation expected = Must(RunScene(scene, On(*other), request));
  ExpectClose(got.outputs, expected.outputs, 1e-10);
  ExpectClose(got.gradients, expected.gradients, 1e-9);
}

TEST(MpmOnTheCpu, GivesTheSameBytesForAnyThreadsAndTapeBudget) {
  for (const char* precision : {"float32", "float64"}) {
    const Scene scene = CrowdedRobot(precision);
    const VjpRequest request = AskForEverything(scene);
    const Evaluation expected = Must(RunScene(scene, On(*NewCpuDevice({.threads = 1})), request));
    for (const int threads : {2, 3}) {
      for (const int64_t budget : {int64_t{1} << 20, int64_t{4} << 20, kAmpleTape}) {
        const std::unique_ptr<Device> device = NewCpuDevice({.threads = threads});
        const Evaluation got = Must(RunScene(scene, On(*device, budget), request));
        ExpectSameBytes(got.outputs, expected.outputs);
        ExpectSameBytes(got.gradients, expected.gradients);
      }
    }
  }
}

}  // namespace
}  // namespace pullback
