// wave against closed forms and a plain loop, and its errors.

#include <cmath>
#include <numbers>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using Wave = OnEachDevice;
RUN_ON_EACH_DEVICE(Wave);

constexpr double kDt = 0.04;
constexpr double kDx = 0.1;

Scene Pool(int steps, const TensorMap& inputs) {
  return With(
      SceneOf("simulator: wave"),
      {.settings = {{"dt", kDt}, {"dx", kDx}, {"steps", static_cast<double>(steps)}}, .inputs = inputs});
}

// Large enough for two of the CPU's chunks.
Scene Choppy(int steps) {
  Random random(1);
  return Pool(steps, {{"height", random.Normal({259, 35})},
                      {"speed", random.Uniform({259, 35}, 0.2, 1.5)},
                      {"damping", Tensor(0.004)}});
}

// A mode with Laplacian −k h follows h′ = (2 − (a + b) k) h − (1 − b k) h_old, for a = (c dt)² and b = c α
// dt. So it is rⁿ cos nθ, with r² = 1 − b k and 2 r cos θ = 2 − (a + b) k.
TEST_P(Wave, AStandingWaveHasTheSchemesFrequencyAndDecay) {
  constexpr int kRows = 12;
  constexpr int kColumns = 21;
  constexpr int kSteps = 150;
  constexpr double kSpeed = 1.2;
  const double along_rows = 2 * std::numbers::pi / (kRows + 1);
  const double along_columns = 3 * std::numbers::pi / (kColumns + 1);
  std::vector<double> values;
  for (int i = 1; i <= kRows; ++i) {
    for (int j = 1; j <= kColumns; ++j)
      values.push_back(std::sin(i * along_rows) * std::sin(j * along_columns));
  }
  const Tensor mode({kRows, kColumns}, values);
  const auto times = [&](double amplitude) { return AddScaled(mode, amplitude - 1, mode); };
  const double k = (4 - 2 * std::cos(along_rows) - 2 * std::cos(along_columns)) / (kDx * kDx);
  for (const double damping : {0.0, 0.002}) {
    const double b = kSpeed * damping * kDt;
    const double r = std::sqrt(1 - b * k);
    const double theta = std::acos((2 - (std::pow(kSpeed * kDt, 2) + b) * k) / (2 * r));
    const Scene scene = Pool(kSteps, {{"height", mode},
                                      {"previous_height", times(std::cos(theta) / r)},
                                      {"speed", Tensor(kSpeed)},
                                      {"damping", Tensor(damping)}});
    ExpectClose(
        Must(RunScene(scene, On(*device_))).outputs,
        {{"height", times(std::pow(r, kSteps) * std::cos(kSteps * theta)).Reshaped({1, kRows, kColumns})}},
        1e-11);
  }
}

TEST_P(Wave, FusedStepsMatchAPlainLoop) {
  constexpr int kSteps = 23;
  const Scene scene = Choppy(kSteps);
  const Tensor& speed = scene.inputs.at("speed");
  const int64_t rows = speed.shape()[0];
  const int64_t columns = speed.shape()[1];
  const auto laplacian = [&](const std::vector<double>& h, int64_t n) {
    return ((n >= columns ? h[n - columns] : 0) + (n / columns + 1 < rows ? h[n + columns] : 0) +
            (n % columns > 0 ? h[n - 1] : 0) + (n % columns + 1 < columns ? h[n + 1] : 0) - 4 * h[n]) /
           (kDx * kDx);
  };
  std::vector<double> h = scene.inputs.at("height").values();
  std::vector<double> old = h;
  for (int step = 0; step < kSteps; ++step) {
    std::vector<double> next(h.size());
    for (int64_t n = 0; n < speed.size(); ++n) {
      next[n] = 2 * h[n] - old[n] + std::pow(speed[n] * kDt, 2) * laplacian(h, n) +
                speed[n] * 0.004 * kDt * (laplacian(h, n) - laplacian(old, n));
    }
    old = std::exchange(h, next);
  }
  ExpectClose(
      Must(RunScene(scene, On(*device_))).outputs,
      {{"height", Tensor({1, rows, columns}, h)}, {"previous_height", Tensor({1, rows, columns}, old)}},
      1e-12);
  ExpectGradientsPass(scene, *device_, 1e-7);
}

// A slope of s along axis 1 shifts the view by refraction · s cells.
TEST_P(Wave, ATiltedSurfaceShiftsTheBottom) {
  const Scene scene =
      Pool(0, {{"height", Tensor({6}, {0, 0.1, 0.2, 0.3, 0.4, 0.5})},
               {"speed", Tensor({3, 6}, std::vector<double>(18, 1))},
               {"bottom", Tensor({6, 3}, {0, 0, 7, 1, 0, 7, 2, 0, 7, 3, 8, 7, 4, 0, 7, 5, 0, 7})},
               {"refraction", Tensor(1.25)}});
  const Evaluation run = GradientOf(scene, *device_, "image", (6 + 4) * 3 + 1);
  const auto pixel = run.outputs.at("image").values().begin() + int64_t{6 + 4} * 3;
  EXPECT_THAT(std::vector(pixel, pixel + 3),
              testing::Pointwise(testing::DoubleNear(1e-12), {2.75, 6.0, 7.0}));
  EXPECT_NEAR(run.gradients.at("refraction")[0], -8, 1e-12);
}

TEST_P(Wave, TheLargestStableStepIsNamedAndRuns) {
  Scene scene = Pool(
      3, {{"height", Tensor({1, 2}, {1, 0})}, {"speed", Tensor({2}, {1, 4})}, {"damping", Tensor(0.01)}});
  const double limit = (std::sqrt(0.01 * 0.01 + kDx * kDx / 2) - 0.01) / 4;
  ExpectError(Bind(scene).status(), reason::kInvalidValue,
              "settings.dt is 0.04, but must be at most 0.01535357");
  EXPECT_TRUE(RunScene(With(scene, {.settings = {{"dt", limit}}}), On(*device_)).ok());
  scene.Apply({.batch = {{"speed", Tensor({2}, {1, 4})}}});
  const std::vector<absl::Status> statuses = Must(RunScene(scene, On(*device_))).member_statuses;
  EXPECT_TRUE(statuses[0].ok());
  ExpectError(statuses[1], reason::kInvalidValue, "settings.dt");
}

TEST_P(Wave, ErrorsNameWhatIsMissingOrNotFinite) {
  const Scene scene = Pool(40, {{"height", Tensor({1, 2}, {1, 0})}, {"speed", Tensor(1)}});
  ExpectError(RunScene(scene, On(*device_), {}, {{{"image"}}}).status(), reason::kMissingField,
              "inputs.bottom");
  ExpectError(Bind(With(scene, {.inputs = {{"bottom", Tensor({3}, {0, 0, 1})}}})).status(),
              reason::kMissingField, "inputs.refraction");
  const Scene huge = With(scene, {.inputs = {{"height", Tensor({1, 2}, {1e308, -1e308})}}});
  ExpectError(RunScene(huge, On(*device_)).status(), reason::kNotFinite, "height is not finite");
}

TEST(WaveOnTheCpu, GivesTheSameBytesForAnyThreadsAndTapeBudget) {
  Random random(2);
  Scene scene =
      With(Choppy(150), {.inputs = {{"bottom", random.Normal({35, 3})}, {"refraction", Tensor(0.1)}}});
  scene.settings["precision"] = std::string("float32");
  const Selection selection{.frames = {{3, 70, 71, 149}}};
  const std::unique_ptr<Device> one = NewCpuDevice({.threads = 1});
  const std::unique_ptr<Device> three = NewCpuDevice({.threads = 3});
  const Simulation simulation = Must(Bind(scene));
  const Footprint footprint = Must(simulation.simulator->Measure(simulation, *one));
  for (const std::vector<std::string>& wrt : {std::vector<std::string>{"height"}, {"height", "speed"}}) {
    const VjpRequest request{AskForEverything(scene, selection).cotangents, wrt};
    const Evaluation ample = Must(RunScene(scene, On(*one), request, selection));
    const Evaluation tight = Must(RunScene(scene, On(*three, 5 * footprint.state_bytes), request, selection));
    ExpectSameBytes(tight.outputs, ample.outputs);
    ExpectSameBytes(tight.gradients, ample.gradients);
  }
  EXPECT_EQ(Must(PlanCheckpoints(150, footprint, kAmpleTape)).kept, 3);
}

}  // namespace
}  // namespace pullback
