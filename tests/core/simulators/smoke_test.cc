// smoke against closed forms, and its errors.

#include <cmath>
#include <numbers>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using Smoke = OnEachDevice;
RUN_ON_EACH_DEVICE(Smoke);

Scene Fluid(double steps, double dt, double sweeps, const TensorMap& inputs) {
  return With(
      SceneOf("simulator: smoke"),
      {.settings = {{"dt", dt}, {"steps", steps}, {"pressure_iterations", sweeps}}, .inputs = inputs});
}

// Large enough for four of the CPU's chunks, with rows longer than a run of batches, and a wind across the
// chunks.
Scene Gale() {
  Random random(4);
  return Fluid(2, 1, 5,
               {{"density", random.Normal({193, 139})}, {"velocity", random.Normal({193, 139, 2}, 70, 3)}});
}

double Divergence(const Tensor& u, int64_t rows, int64_t columns) {
  const auto at = [&](int64_t i, int64_t j, int axis) {
    return u[((i + rows) % rows * columns + (j + columns) % columns) * 2 + axis];
  };
  double squares = 0;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j)
      squares += std::pow((at(i + 1, j, 0) - at(i - 1, j, 0) + at(i, j + 1, 1) - at(i, j - 1, 1)) / 2, 2);
  }
  return std::sqrt(squares);
}

TEST_P(Smoke, AWindOfWholeCellsRollsTheDensityRoundTheTorus) {
  const Tensor density = Random(1).Normal({5, 9});
  std::vector<double> rolled(45);
  for (int n = 0; n < 45; ++n) rolled[(n / 9 + 3) % 5 * 9 + (n % 9 + 3) % 9] = density[n];
  const Scene scene = Fluid(3, 0.5, 10, {{"density", density}, {"velocity", Tensor({2}, {2, -22})}});
  ExpectClose(Must(RunScene(scene, On(*device_))).outputs, {{"density", Tensor({1, 5, 9}, rolled)}}, 0);
}

TEST_P(Smoke, ASlowWindMovesEveryColumnAlikeInFloat32) {
  std::vector<double> stripes(4096);
  for (size_t j = 1; j < stripes.size(); j += 2) stripes[j] = 1;
  Scene scene = Fluid(1, 1, 0, {{"density", Tensor({4096}, stripes)}, {"velocity", Tensor({2}, {0, 1e-4})}});
  scene.settings["precision"] = std::string("float32");
  EXPECT_NEAR(Must(RunScene(scene, On(*device_))).outputs.at("density")[4094], 1e-4, 1e-7);
  ExpectError(Bind(With(scene, {.settings = {{"dt", 1e39}}})).status(), reason::kInvalidValue, "settings.dt");
}

// Of u₁ = sin θj, K sweeps leave 1 − sin²θ/4 · Σ ρᵏ, where a sweep multiplies by ρ = (1 + cos θ)/2.
TEST_P(Smoke, TheProjectionLowersDivergenceAsJacobisMethodSays) {
  constexpr int kColumns = 13;
  const double theta = 4 * std::numbers::pi / kColumns;
  std::vector<double> values;
  for (int j = 0; j < kColumns; ++j) values.insert(values.end(), {0, std::sin(theta * j)});
  const Tensor velocity({1, kColumns, 2}, values);
  const double rho = (1 + std::cos(theta)) / 2;
  for (const double sweeps : {0, 1, 2, 13, 14, 40}) {
    const Scene scene = Fluid(1, 1e-13, sweeps, {{"density", Tensor(0)}, {"velocity", velocity}});
    const double left = 1 - std::pow(std::sin(theta), 2) / 4 * (1 - std::pow(rho, sweeps)) / (1 - rho);
    const Tensor projected = Must(RunScene(scene, On(*device_))).outputs.at("velocity");
    EXPECT_NEAR(Divergence(projected, 1, kColumns) / Divergence(velocity, 1, kColumns), left, 1e-10)
        << sweeps;
  }
}

TEST_P(Smoke, MoreSweepsLeaveLessDivergenceInARandomFlow) {
  const Tensor velocity = Random(2).Normal({16, 18, 2});
  double before = INFINITY;
  for (const double sweeps : {0, 2, 10, 50}) {
    const Scene scene = Fluid(1, 0.1, sweeps, {{"density", Tensor(0)}, {"velocity", velocity}});
    const double divergence = Divergence(Must(RunScene(scene, On(*device_))).outputs.at("velocity"), 16, 18);
    EXPECT_LT(divergence, std::exchange(before, divergence));
  }
}

TEST_P(Smoke, AnyFiniteVelocityRunsOrFailsByName) {
  for (const char* precision : {"float32", "float64"}) {
    Random random(3);
    Scene scene =
        Fluid(2, 1, 3, {{"density", random.Normal({4, 5})}, {"velocity", random.Normal({4, 5, 2}, 0, 1e9)}});
    scene.settings["precision"] = std::string(precision);
    EXPECT_TRUE(RunScene(scene, On(*device_), AskForEverything(scene)).ok());
    scene.settings["dt"] = Must(Bind(scene)).dtype() == DType::kFloat32 ? 1e35 : 1e305;
    ExpectError(RunScene(scene, On(*device_)).status(), reason::kNotFinite, "step 0: velocity is not finite");
  }
}

TEST(SmokeOnTheCpu, ALargeSceneMatchesAGpusThreadsAndGivesTheSameBytesForAnyOfItsOwn) {
  const Scene scene = Gale();
  const VjpRequest request = AskForEverything(scene);
  const Evaluation one = Must(RunScene(scene, On(*NewCpuDevice({.threads = 1})), request));
  const Evaluation three = Must(RunScene(scene, On(*NewCpuDevice({.threads = 3})), request));
  const Evaluation threads = Must(RunScene(scene, On(*OpenDevice("gpu_like")), request));
  ExpectSameBytes(three.outputs, one.outputs);
  ExpectSameBytes(three.gradients, one.gradients);
  ExpectClose(threads.outputs, one.outputs, 1e-10);
  ExpectClose(threads.gradients, one.gradients, 1e-9);
}

}  // namespace
}  // namespace pullback
