// What electric, rigid and springs promise about batches, and electric's closed form.

#include "tests/support/small_scenes.h"

#include <cmath>

#include "core/base/random.h"

namespace pullback {
namespace {

// Enough to fill some groups of SIMD lanes, and a part of one more.
constexpr int64_t kMembers = 19;

class SmallScenes : public SimulatorTest {};
RUN_ON_EACH_DEVICE(SmallScenes);

// Member 3 diverges, and the others meet the ground at steps of their own.
Scene InABatch(Scene scene) {
  Random random(8);
  for (const std::string name : {"x", "v", "policy_w0", "actuation"}) {
    const Tensor given = scene.inputs.at(name);
    std::vector<double> values =
        random.Normal(Concat({kMembers}, given.shape()), 0, name == "x" ? 0.005 : 0.1).values();
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] += given[i % given.size()];
    if (name == "actuation") std::fill_n(values.begin() + 3 * given.size(), given.size(), 3e38);
    scene.Apply({.batch = {{name, Tensor(Concat({kMembers}, given.shape()), values)}}});
  }
  return scene;
}

TEST_P(SmallScenes, AMemberHasTheSameBytesAsAloneThoughAnotherDiverges) {
  int diverged = 0;
  for (const std::string simulator : {"electric", "rigid", "springs"}) {
    for (Scene scene : Must(FindSimulator(simulator))->SampleScenes()) {
      for (const std::string precision : {"float64", "float32"}) {
        scene.settings["precision"] = precision;
        const Scene batch = InABatch(scene);
        VjpRequest request = AskForEverything(batch);
        request.by_member = true;
        const Evaluation together = Must(RunScene(batch, On(*device_), request));
        for (int64_t member = 0; member < kMembers; member += 3) {
          SCOPED_TRACE(testing::Message() << simulator << " " << precision << " " << member);
          const auto alone = RunScene(With(scene, {.inputs = OfMember(batch.batch, member)}), On(*device_),
                                      {OfMember(request.cotangents, member), request.wrt});
          ASSERT_EQ(together.member_statuses[member].message(), alone.status().message());
          ASSERT_TRUE(alone.ok() || member == 3) << alone.status();
          diverged += alone.ok() ? 0 : 1;
          if (!alone.ok()) continue;
          ExpectSameBytes(OfMember(together.outputs, member), alone->outputs);
          ExpectSameBytes(OfMember(together.gradients, member), alone->gradients);
        }
      }
    }
  }
  EXPECT_GE(diverged, 8);
}

// On a GPU its adjoints are summed by atomics, in any order.
TEST_P(SmallScenes, ALadderHasTheSameBytesAsAloneWhicheverWayItsSpringsPoint) {
  constexpr int64_t kNodes = 31;
  std::vector<double> edges;
  for (const auto& [first, last] : {std::pair{0, 1}, {2, 0}, {0, 5}}) {
    for (int node = 0; node + std::max(first, last) < kNodes; ++node)
      edges.insert(edges.end(), {static_cast<double>(node + first), static_cast<double>(node + last)});
  }
  for (const std::string precision : {"float64", "float32"}) {
    const Scene scene =
        With(Make("springs", "dt: 0.01, steps: 5, precision: " + precision, "rest_length: 1, stiffness: 3"),
             {.inputs = {{"edges", Tensor({std::ssize(edges) / 2, 2}, edges)}}});
    const Scene batch = With(scene, {.batch = {{"x", Random(3).Normal({kMembers, kNodes, 2}, 0, 1)}}});
    VjpRequest request = AskForEverything(batch);
    request.by_member = true;
    const Evaluation together = Must(RunScene(batch, On(*device_), request));
    const Evaluation alone = Must(RunScene(With(scene, {.inputs = OfMember(batch.batch, 4)}), On(*device_),
                                           {OfMember(request.cotangents, 4), request.wrt}));
    ExpectSameBytes(OfMember(together.outputs, 4), alone.outputs);
    if (device_->traits().kind == "cpu") ExpectSameBytes(OfMember(together.gradients, 4), alone.gradients);
    ExpectClose(OfMember(together.gradients, 4), alone.gradients, precision == "float64" ? 1e-14 : 1e-6);
  }
}

TEST_P(SmallScenes, AMemberWithABadEdgeFailsAlone) {
  Scene scene = Make("springs", "dt: 0.1, steps: 1", "x: [[0, 0], [2, 0]], rest_length: 1, stiffness: 1");
  scene.Apply({.batch = {{"edges", Tensor({2, 1, 2}, {0, 7, 1, 0})}}});
  const Evaluation result = Must(RunScene(scene, On(*device_)));
  ExpectError(result.member_statuses[0], reason::kInvalidValue, "batch.edges[0][0][1] is 7");
  EXPECT_NEAR(result.outputs.at("v")[4], 0.1, 1e-15);
}

TEST_P(SmallScenes, WeightsGetTheirGradientOverManyStepsWhateverTheTapeBudget) {
  Scene scene = Must(FindSimulator("electric"))->SampleScenes()[0];
  scene.Apply({.settings = {{"steps", 50.0}},
               .inputs = {{"actuation", Tensor(0.1)}, {"signal", Tensor({2}, {0.3, -1})}}});
  ExpectGradientsPass(scene, *device_, 1e-6, {"policy_w0", "policy_w1"});
  const VjpRequest request = AskForEverything(scene);
  ExpectSameBytes(Must(RunScene(scene, On(*device_, 4000), request)).gradients,
                  Must(RunScene(scene, On(*device_), request)).gradients);
}

TEST(SmallSceneLimits, ControlThatIsNotGivenByStepTakesNoRoomUntilItsGradientIsAskedFor) {
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  Scene scene =
      SceneOf("{simulator: electric, settings: {dt: 1, steps: 10000000}, inputs: {x: [0, 0], strength: 1}}");
  scene.inputs["electrode_position"] = Random(1).Normal({100, 2});
  const Simulation simulation = Must(Bind(scene));
  EXPECT_LT(Must(simulation.simulator->Measure(simulation, *device)).fixed_bytes, 100000);
  ExpectError(CheckVjpRequest(simulation, {}, {.wrt = {"actuation"}}), reason::kTooLarge,
              "the gradient of actuation");
  ExpectError(RunJvp(simulation, {}, {{"actuation", Tensor(1)}}, On(*device), {}).status(), reason::kTooLarge,
              "the tangent of actuation");
}

TEST(SmallSceneLimits, ACancelledCallStopsInsideOneStepOfALargeBatch) {
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  Scene scene = Must(FindSimulator("rigid"))->SampleScenes()[0];
  scene.Apply({.settings = {{"solver_iterations", 1000.0}},
               .batch = {{"friction", Random(1).Uniform({4096}, 0, 1)}}});
  const auto rollout = Must(Rollout::Start(Must(Bind(scene)), {}, On(*device), {}));
  EXPECT_EQ(rollout->RunSlice([] { return absl::CancelledError(); }), absl::CancelledError());
  EXPECT_EQ(rollout->step(), 1);
}

TEST_P(SmallScenes, TanhAndSinAreRightToRoundingOverTheirRange) {
  Random random(6);
  std::vector<double> numbers(400);
  for (int i = 0; i < 400; ++i) numbers[i] = static_cast<float>(random.Normal() * std::pow(10, i % 8 - 5));
  const auto count = std::ssize(numbers);
  // In one step the charge gains the control value as its speed, and the box that of its anchor's height.
  Scene charge = Make("electric", "dt: 1, steps: 1",
                      "x: [1, 0], electrode_position: [0, 0], strength: 1, signal: [0], policy_w0: [[0]]");
  charge.batch["policy_b0"] = Tensor({count, 1}, numbers);
  Scene box = Make("rigid", "dt: 1, steps: 1",
                   "x: [[0, 0], [0, 0]], half_size: [0.5, 0.5], pinned: [1, 0], links: [0, 1], anchor_a: [1, "
                   "0], stiffness: 1");
  box.batch["angle"] = Tensor({count}, numbers);
  for (const auto& [precision, rounding] : {std::pair{"float32", 4e-7}, {"float64", 1e-15}}) {
    const SceneValues chosen{.settings = {{"precision", std::string(precision)}}};
    const Tensor tanh = Run(With(charge, chosen)).at("v");
    const Tensor turn = Run(With(box, chosen)).at("v");
    for (int64_t i = 0; i < count; ++i) {
      EXPECT_NEAR(tanh[2 * i] / std::tanh(numbers[i]), 1, rounding) << numbers[i];
      EXPECT_NEAR(turn[4 * i + 2], std::cos(numbers[i]), rounding) << numbers[i];
      EXPECT_NEAR(turn[4 * i + 3], std::sin(numbers[i]), rounding) << numbers[i];
    }
  }
}

TEST_P(SmallScenes, AChargeLeavesAnElectrodeWithTheEnergyOfTheirPotential) {
  // v²/2 = strength · control · (1/r₀ − 1/r).
  const TensorMap end =
      Run(Make("electric", "dt: 1e-4, steps: 10000",
               "x: [0, 0.3, 0.4], electrode_position: [0, 0, 0], strength: 0.5, actuation: 0.6"));
  const Tensor& v = end.at("v");
  EXPECT_NEAR(Dot(v, v) / 2, 0.3 * (1 / 0.5 - 1 / std::sqrt(Dot(end.at("x"), end.at("x")))), 1e-4);
  EXPECT_NEAR(v[1] / v[2], 0.75, 1e-12);
}

}  // namespace
}  // namespace pullback
