// mpm in three dimensions, and its sparse grid.

#include <array>
#include <cmath>

#include "Eigen/Geometry"
#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using MpmInSpace = OnEachDevice;
RUN_ON_EACH_DEVICE(MpmInSpace);

using Matrix = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;
using Triple = Eigen::Vector3d;

Matrix Turn(double angle) { return Eigen::AngleAxisd(angle, Triple(1, 2, -2) / 3).toRotationMatrix(); }
Tensor TensorOf(const Matrix& m) { return {{3, 3}, {m.data(), m.data() + 9}}; }

// Particles of all materials, strewn in no order.
Scene Cloud(int64_t particles, int64_t dimensions, double grid, double steps) {
  Random random(5);
  std::vector<double> material(particles);
  for (int64_t i = 0; i < particles; ++i) material[i] = static_cast<double>(i % 3);
  return With(SceneOf("simulator: mpm"), {.settings = {{"grid", grid}, {"dt", 1e-3}, {"steps", steps}},
                                          .inputs = {{"x", random.Uniform({particles, dimensions}, 0.3, 0.7)},
                                                     {"v", random.Normal({particles, dimensions}, 0.2, 0.3)},
                                                     {"mass", random.Uniform({particles}, 0.5, 2)},
                                                     {"material", Tensor({particles}, material)},
                                                     {"lame_mu", random.Uniform({particles}, 1, 3)},
                                                     {"lame_lambda", Tensor(2)}}});
}

TEST_P(MpmInSpace, AFreeBodyKeepsItsLinearAndAngularMomentum) {
  constexpr int64_t kParticles = 1100;
  const Scene scene = Cloud(kParticles, 3, 20, 10);
  const TensorMap outputs = Must(RunScene(scene, On(*device_), {}, {.frames = {{0, 10}}})).outputs;
  std::array<Triple, 2> linear = {Triple::Zero(), Triple::Zero()};
  std::array<Triple, 2> angular = linear;
  for (int64_t n = 0; n < 2 * kParticles; ++n) {
    const double mass = scene.inputs.at("mass")[n % kParticles];
    const Triple x(&outputs.at("x").values()[3 * n]);
    const Triple v(&outputs.at("v").values()[3 * n]);
    const Matrix C(&outputs.at("C").values()[9 * n]);
    // A particle's own spin has the inertia dx²/4.
    const Triple spin(C(2, 1) - C(1, 2), C(0, 2) - C(2, 0), C(1, 0) - C(0, 1));
    linear[n / kParticles] += mass * v;
    angular[n / kParticles] += mass * (x.cross(v) + spin / (4 * 20 * 20));
  }
  EXPECT_LT((linear[1] - linear[0]).norm(), 1e-12 * linear[0].norm());
  EXPECT_LT((angular[1] - angular[0]).norm(), 1e-11 * angular[0].norm());
}

TEST_P(MpmInSpace, ARotatedBodyHasNoStress) {
  const Scene scene =
      With(Cloud(30, 3, 8, 5), {.inputs = {{"F", TensorOf(Turn(2.9))}, {"v", Tensor({3}, {0, 0, 0})}}});
  const Tensor v = Must(RunScene(scene, On(*device_))).outputs.at("v");
  EXPECT_LT(Dot(v, v), 1e-26);
}

// A lone particle at rest gains C = −4 n² dt τ. With F = U Σ Vᵀ, 2μ (F − R) Fᵀ is 2μ U (Σ − I) Σ Uᵀ.
TEST_P(MpmInSpace, TheCorotatedStressHasTheNearestRotationAndItsDerivative) {
  for (const Triple& stretch : {Triple(1, 1, 1), Triple(1.3, 1.3, 0.8), Triple(9, 1, 0.02), Triple(3, 0.4, 0),
                                Triple(1.5, 1, -0.3), Triple(1, 1, -0.9), Triple(2e-3, 1e-3, 1e-3)}) {
    SCOPED_TRACE(stretch.transpose());
    Scene scene = SceneOf(
        "{simulator: mpm, settings: {grid: 8, dt: 1.0e-3, steps: 1}, inputs: {x: [[0.51, 0.47, 0.53]], "
        "lame_mu: 1}}");
    scene.inputs["F"] = TensorOf(Turn(1) * stretch.asDiagonal() * Turn(-2.5).reverse());
    const Matrix stress =
        2 * Turn(1) * (stretch.array() * (stretch.array() - 1)).matrix().asDiagonal() * Turn(1).transpose();
    ExpectClose(Must(RunScene(scene, On(*device_))).outputs,
                {{"C", TensorOf(-0.256 * stress).Reshaped({1, 1, 3, 3})}}, 1e-10);
    ExpectGradientsPass(scene, *device_, 1e-5, {"F"});
  }
}

TEST_P(MpmInSpace, ABodyWithNoNearestRotationStaysFinite) {
  for (const Triple& stretch : {Triple(0, 0, 0), Triple(1, 0, 0), Triple(1, 1, -1)}) {
    for (const char* precision : {"float32", "float64"}) {
      const Scene scene = With(Cloud(2, 3, 8, 1),
                               {.settings = {{"precision", std::string(precision)}},
                                .inputs = {{"F", TensorOf(stretch.asDiagonal())}, {"material", Tensor(1)}}});
      EXPECT_EQ(RunScene(scene, On(*device_), AskForEverything(scene)).status(), absl::OkStatus());
    }
  }
}

TEST(MpmGrid, IsLimitedInSpaceAndTakesNoTapeWhereItIsEmpty) {
  ExpectError(Bind(Cloud(5, 3, 513, 1)).status(), reason::kInvalidValue, "settings.grid");
  const auto residual_bytes = [](double grid) {
    const Simulation simulation = Must(Bind(Cloud(100, 3, grid, 1)));
    return Must(simulation.simulator->Measure(simulation, *OpenDevice("cpu"))).residual_bytes;
  };
  EXPECT_EQ(residual_bytes(512), residual_bytes(32));
}

TEST(MpmGrid, TheRobotsGradientFitsIn512MiB) {
  const Simulation simulation =
      Must(Bind(With(Cloud(30000, 3, 64, 512), {.settings = {{"precision", std::string("float32")}}})));
  for (const char* device : {"cpu", "gpu_like"}) {
    const Footprint footprint = Must(simulation.simulator->Measure(simulation, *OpenDevice(device)));
    const CheckpointPlan plan = Must(PlanCheckpoints(512, footprint, int64_t{1} << 30));
    EXPECT_EQ(plan.recomputations, 1);
    EXPECT_LT(plan.bytes + 3 * footprint.fixed_bytes + 4 * footprint.state_bytes, int64_t{512} << 20);
  }
}

// These particles reach more nodes than the residuals hold.
TEST(MpmGrid, ASprayHasTheGradientOfAWholeGrid) {
  const Scene scene = Cloud(150, 3, 40, 3);
  const VjpRequest request = AskForEverything(scene);
  const Evaluation sparse = Must(RunScene(scene, On(*OpenDevice("cpu")), request));
  const Evaluation whole = Must(RunScene(scene, On(*OpenDevice("gpu_like")), request));
  ExpectClose(sparse.outputs, whole.outputs, 1e-10);
  ExpectClose(sparse.gradients, whole.gradients, 1e-8);
}

// Two threads take whole members, and five take the batch kernel by kernel. Only the clumps fit the
// residuals.
TEST(MpmGrid, ABatchHasTheSameBytesWhetherOrNotThreadsTakeWholeMembers) {
  constexpr int64_t kMembers = 9;
  const Scene spray = Cloud(150, 3, 40, 3);
  std::vector<double> x;
  for (int64_t member = 0; member < kMembers; ++member) {
    for (const double place : spray.inputs.at("x").values())
      x.push_back(member % 2 == 0 ? place : 0.5 + 0.1 * place);
  }
  const Scene batch = With(spray, {.batch = {{"x", Tensor({kMembers, 150, 3}, x)}}});
  const VjpRequest request = AskForEverything(batch);
  const auto run = [&](int threads) {
    const std::unique_ptr<Device> device = NewCpuDevice({.threads = threads});
    const Simulation simulation = Must(Bind(batch));
    const TensorMap tangents = {{"x", batch.batch.at("x")}};
    return std::pair(
        Must(RunScene(batch, On(*device), request)),
        Must(RunJvp(simulation, Must(MakeProbes(simulation, {})), tangents, On(*device), nullptr)));
  };
  const auto [whole, whole_tangents] = run(2);
  const auto [split, split_tangents] = run(5);
  for (const absl::Status& status : whole.member_statuses) EXPECT_TRUE(status.ok()) << status;
  ExpectSameBytes(whole.outputs, split.outputs);
  ExpectSameBytes(whole.gradients, split.gradients);
  ExpectSameBytes(whole_tangents.outputs, split_tangents.outputs);
}

TEST(MpmGrid, RunningOutOfMemoryForASprayIsAnError) {
  const std::unique_ptr<Device> device = NewCpuDevice({.threads = 2, .memory_limit = 12 << 20});
  ExpectError(RunScene(Cloud(3000, 3, 256, 2), On(*device)).status(), reason::kOutOfMemory,
              "the occupied part of the grid");
  EXPECT_EQ(device->memory().used(), 0);
}

// Strewn dust with muscles.
Scene Stirred() {
  constexpr int64_t kParticles = 1600;
  Scene scene = Cloud(kParticles, 2, 128, 140);
  std::vector<double> actuator(kParticles);
  for (int64_t i = 0; i < kParticles; ++i) actuator[i] = static_cast<double>(i % 5 - 1);
  scene.Apply({.settings = {{"start_step", 120.0}},
               .inputs = {{"actuator", Tensor({kParticles}, actuator)},
                          {"actuation", Tensor({4}, {0.01, -0.02, 0.03, 0})},
                          {"lame_mu", Random(1).Uniform({kParticles}, 0.01, 0.02)},
                          {"lame_lambda", Tensor(0.01)},
                          {"material", Tensor(1)},
                          {"v", Random(2).Normal({kParticles, 2}, 0, 0.4)}}});
  return scene;
}

TEST(MpmGrid, ADriveTakesNoRoomForTheDefaultActuation) {
  // The default actuation takes 32 MB.
  const Simulation simulation =
      Must(Bind(With(Cloud(1600, 2, 128, 1e5), {.inputs = {{"actuator", Tensor(39)}}})));
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  const auto rollout = Must(Rollout::Start(simulation, {}, On(*device), {}));
  ASSERT_EQ(rollout->TakeStep({}, {}), absl::OkStatus());
  EXPECT_LT(device->memory().used(), 40 << 20);
}

TEST_P(MpmInSpace, StrewnParticlesKeepTheirNumbersAndDerivatives) {
  const Scene scene =
      With(Stirred(), {.settings = {{"steps", 12.0}, {"dt", 4e-3}}, .inputs = {{"v", Tensor({2}, {2, 1})}}});
  const Tensor x = Must(RunScene(scene, On(*device_))).outputs.at("x");
  for (int64_t i = 0; i < x.size(); ++i)
    ASSERT_NEAR(x[i], scene.inputs.at("x")[i] + (i % 2 == 0 ? 0.096 : 0.048), 5e-3);
  ExpectGradientsPass(scene, *device_, 1e-5, {"v", "mass", "actuation", "lame_lambda"});

  std::vector<double> F;
  for (int64_t i = 0; i < 1600; ++i) F.insert(F.end(), {i == 1234 ? -1.0 : 1.0, 0, 0, 1});
  const Scene inverted = With(scene, {.inputs = {{"F", Tensor({1600, 2, 2}, F)}, {"material", Tensor(2)}}});
  ExpectError(RunScene(inverted, On(*device_)).status(), reason::kSimulationFailed,
              "step 0: particle 1234 has turned");
}

// Its 8 members reach a few hundred nodes each, of 135 million.
TEST(MpmGrid, ABatchIsChargedOnlyForWhatItReaches) {
  const Scene scene =
      With(Cloud(500, 3, 512, 20),
           {.settings = {{"dt", 1e-4}}, .batch = {{"x", Random(3).Uniform({8, 500, 3}, 0.5, 0.52)}}});
  const std::unique_ptr<Device> device = NewCpuDevice({.threads = 2, .memory_limit = 96 << 20});
  ExpectGradientsPass(scene, *device, 1e-5, {"lame_lambda"});
}

// The grid's pages that it has left behind would take 40 MiB.
TEST(MpmGrid, AMovingBodyGivesItsMemoryBack) {
  const Scene scene = With(Cloud(64, 3, 512, 400), {.inputs = {{"x", Random(3).Uniform({64, 3}, 0.1, 0.12)},
                                                               {"v", Tensor({3}, {2, 2, 0})},
                                                               {"lame_mu", Tensor(0.01)},
                                                               {"lame_lambda", Tensor(0.01)}}});
  const std::unique_ptr<Device> device = NewCpuDevice({.threads = 1, .memory_limit = 20 << 20});
  const Tensor x = Must(RunScene(scene, On(*device))).outputs.at("x");
  for (int64_t i = 0; i < x.size(); ++i)
    ASSERT_NEAR(x[i], scene.inputs.at("x")[i] + (i % 3 < 2 ? 0.8 : 0), 1e-9);
}

TEST(MpmGrid, ChangesNoByteWithTheThreadsTheTapeOrOtherMembers) {
  const Scene scene = With(Stirred(), {.inputs = {{"gravity", Tensor({2}, {9, 5})}}});
  const Selection selection{.frames = {{5, 140}}};
  VjpRequest request = AskForEverything(scene, selection);
  const Evaluation ample = Must(RunScene(scene, On(*NewCpuDevice({.threads = 1})), request, selection));
  const Evaluation tight =
      Must(RunScene(scene, On(*NewCpuDevice({.threads = 3}), 2 << 20), request, selection));
  ExpectSameBytes(tight.outputs, ample.outputs);
  ExpectSameBytes(tight.gradients, ample.gradients);

  request.by_member = true;
  for (auto& [key, cotangent] : request.cotangents) {
    std::vector<double> twice = cotangent.values();
    twice.insert(twice.end(), cotangent.values().begin(), cotangent.values().end());
    cotangent = Tensor(Concat({2}, cotangent.shape()), twice);
  }
  const Scene batch = With(scene, {.batch = {{"gravity", Tensor({2, 2}, {0, 0, 9, 5})}}});
  for (const auto& [name, gradient] :
       Must(RunScene(batch, On(*OpenDevice("cpu")), request, selection)).gradients) {
    EXPECT_EQ(std::vector(gradient.values().begin() + gradient.size() / 2, gradient.values().end()),
              ample.gradients.at(name).values())
        << name;
  }
}

}  // namespace
}  // namespace pullback
