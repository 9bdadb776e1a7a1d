// Binding scenes and requests: shapes, defaults and the errors for bad ones.

#include <cmath>

#include "core/base/random.h"
#include "core/scene/bodies.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

absl::Status BindWith(const SceneValues& changes) {
  Scene scene = FreeParticle(3);
  scene.Apply(changes);
  return Bind(scene).status();
}

TEST(Bind, SettingsAreChecked) {
  ExpectError(BindWith({{{"stpes", 1.0}}}), reason::kUnknownName, "nearest is \"steps\"");
  ExpectError(BindWith({{{"steps", 1.5}}}), reason::kInvalidValue,
              "settings.steps is 1.5, but must be a whole number");
  ExpectError(BindWith({{{"dt", 0.0}}}), reason::kInvalidValue, "settings.dt is 0, but must be more than 0");
  ExpectError(BindWith({{{"dt", double{NAN}}}}), reason::kInvalidValue, "settings.dt is nan");
  ExpectError(BindWith({{{"grid", 2e9}}}), reason::kInvalidValue, "settings.grid is 2000000000");
  ExpectError(BindWith({{{"walls", std::string("soft")}}}), reason::kInvalidValue, "separating, sticky");
  ExpectError(BindWith({{{"sensors", 1.0}}}), reason::kInvalidValue, "true or false");
  ExpectError(BindWith({{{"gravity", 1.0}}}), reason::kUnknownName, "must go under `inputs`");
  ExpectError(Bind({.simulator = "mpm"}).status(), reason::kMissingField, "settings.steps");
  ExpectError(Bind({.simulator = "MPM"}).status(), reason::kUnknownName, "nearest is \"mpm\"");
}

TEST(Bind, InputsAreChecked) {
  const auto with = [](const std::string& name, const Tensor& value) {
    return BindWith({.inputs = {{name, value}}});
  };
  ExpectError(with("mu", Tensor(1)), reason::kUnknownName, "nearest is \"lame_mu\"");
  ExpectError(with("dt", Tensor(1)), reason::kUnknownName, "must go under `settings`");
  ExpectError(with("gravity", Tensor(-9.8)), reason::kWrongShape,
              "inputs.gravity is of shape [], but must have shape [D = 2]");
  ExpectError(with("mass", Tensor({2}, {1, 1})), reason::kWrongShape, "[N = 1]");
  ExpectError(with("x", Tensor({0, 2}, {})), reason::kWrongShape, "N must be at least 1");
  ExpectError(with("mass", Tensor({1}, {0})), reason::kInvalidValue,
              "inputs.mass[0] is 0, but must be more than 0");
  ExpectError(with("v", Tensor({2}, {0, INFINITY})), reason::kInvalidValue,
              "inputs.v[1] is inf, but must be finite");
  ExpectError(with("material", Tensor(6)), reason::kInvalidValue, "at most 5");
  ExpectError(with("actuator", Tensor(0.5)), reason::kInvalidValue, "whole number");
  ExpectError(BindWith({{{"precision", std::string("float32")}}, {{"lame_mu", Tensor(1e100)}}}),
              reason::kInvalidValue, "finite in float32");
  ExpectError(BindWith({{{"precision", std::string("float32")}}, {{"mass", Tensor(1e-100)}}}),
              reason::kInvalidValue, "from 1e-18 to 1e+18");
  ExpectError(BindWith({.inputs = {{"colour", Tensor(1)}}}), reason::kUnknownName,
              "policy_b0, policy_w0, signal");
  ExpectError(BindWith({.inputs = {{"actuator", Tensor(65536)}}}), reason::kInvalidValue, "inputs.actuator");
  ExpectError(BindWith({.batch = {{"mass", Tensor({2}, {1, 1})}, {"volume", Tensor({3}, {1, 1, 1})}}}),
              reason::kWrongShape, "2 members");
}

TEST(Bind, AViolationNamesTheFieldTheValueAndTheRule) {
  const Violation violation = ViolationOf(BindWith({.inputs = {{"volume", Tensor({1}, {-2})}}})).value();
  EXPECT_EQ(violation.field, "inputs.volume[0]");
  EXPECT_EQ(violation.value, "-2");
  EXPECT_EQ(violation.rule, "must be more than 0");
}

TEST(Bind, APolicyMustFitItsFeaturesAndActuators) {
  const auto with = [](TensorMap inputs) {
    inputs["actuator"] = Tensor(1);
    return BindWith({{{"clock_waves", 3.0}}, inputs});
  };
  const auto zeros = [](const Shape& shape) {
    return Tensor(shape, std::vector<double>(ElementCount(shape)));
  };
  EXPECT_TRUE(with({{"policy_w0", zeros({5, 3})}, {"policy_w1", zeros({2, 5})}}).ok());
  ExpectError(with({{"policy_w0", zeros({2, 4})}}), reason::kWrongShape, "must have shape [2, 3]");
  ExpectError(with({{"policy_w0", zeros({5, 3})}, {"policy_w1", zeros({2, 4})}}), reason::kWrongShape,
              "the rows of policy_w0");
  ExpectError(with({{"policy_w0", zeros({2, 3})}, {"policy_b0", zeros({3})}}), reason::kWrongShape,
              "inputs.policy_b0");
  ExpectError(with({{"policy_w1", zeros({2, 3})}}), reason::kMissingField, "inputs.policy_w0");
}

TEST(Bind, AGradientHasTheGivenShapeOrADefaultsFullOne) {
  Scene scene = FreeParticle(2);
  scene.inputs["x"] = Tensor({3, 2}, {0.3, 0.5, 0.5, 0.5, 0.7, 0.5});
  const TensorMap gradients =
      Must(RunScene(scene, On(*OpenDevice("cpu")), AskForEverything(scene))).gradients;
  EXPECT_EQ(gradients.at("v").shape(), (Shape{2}));
  EXPECT_EQ(gradients.at("F").shape(), (Shape{3, 2, 2}));
  EXPECT_EQ(gradients.at("mass").shape(), (Shape{3}));
}

TEST(Requests, SelectionsAndCotangentsAreChecked) {
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  const auto run = [&](const VjpRequest& request, const Selection& selection) {
    return RunScene(FreeParticle(3), On(*device), request, selection).status();
  };
  ExpectError(run({}, {.frames = {{0, 4}}}), reason::kInvalidValue,
              "frames[1] is 4, but must be from 0 to 3");
  ExpectError(run({}, {{{"y"}}}), reason::kUnknownName, "no output of mpm; there are C, F, v, x");
  ExpectError(run({}, {{{"x", {1}}}}), reason::kInvalidValue, "outputs[0].elements[0] is 1");
  ExpectError(run({}, {{{"x"}, {"x"}}}), reason::kInvalidValue, "label");
  ExpectError(run({{{"x", Tensor({1, 2}, {0, 0})}}, {"v"}}, {}), reason::kWrongShape,
              "must have shape [1, 1, 2]");
  ExpectError(run({{{"x", Tensor({1, 1, 2}, {0, NAN})}}, {"v"}}, {}), reason::kInvalidValue,
              "cotangents.x[0][0][1]");
  ExpectError(run({.wrt = {"v"}}, {}), reason::kMissingField, "cotangents");
  EXPECT_EQ(Must(ResolveFrames("", {.every = 4}, 10)), (std::vector<int64_t>{0, 4, 8, 10}));
}

TEST(Requests, AFewBytesCannotAskForUnboundedMemory) {
  ExpectError(BindWith({.batch = {{"actuator", Tensor({4096}, std::vector<double>(4096, 65535))}}}),
              reason::kTooLarge, "[members, A]");

  Scene scene = FreeParticle(1000000);
  scene.Apply({.batch = {{"mass", Tensor({16384}, std::vector<double>(16384, 1))}}});
  const Simulation simulation = Must(Bind(scene));
  const auto copies = [](const OutputRequest& output) {
    std::vector<OutputRequest> outputs(8, output);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].label += std::to_string(i);
    return outputs;
  };
  ExpectError(MakeProbes(simulation, {copies({"x"}), {.every = 1}}).status(), reason::kTooLarge, "frames");
  ExpectError(MakeProbes(simulation, {copies({"F", std::vector<int64_t>(1024)})}).status(), reason::kTooLarge,
              "one frame");
  ExpectError(MakeProbes(simulation, {copies({.name = "x", .label = std::string(64, 'a')})}).status(),
              reason::kTooLarge, "label");
  ExpectError(FillBodies(*simulation.schema, {{{0, 0}, {1, 1}, 0, {4097, 4097}}}, {}, scene),
              reason::kTooLarge, "particles");
}

TEST(Boxes, FillPositionsAndTheirOwnInputs) {
  const Schema& schema = Must(FindSimulator("mpm"))->schema();
  Scene scene{{.inputs = {{"mass", Tensor(2)}}}};
  const std::vector<Box> boxes = {{{0, 0}, {1, 0.5}, 0.5, {}, {{"mass", Tensor(3)}}},
                                  {{0.5, 0.5}, {0.25, 0.5}, 0, {1, 2}, {{"actuator", Tensor(0)}}}};
  ASSERT_TRUE(FillBodies(schema, boxes, {}, scene).ok());
  ExpectClose(scene.inputs,
              {{"x", Tensor({4, 2}, {0.25, 0.25, 0.75, 0.25, 0.625, 0.625, 0.625, 0.875})},
               {"mass", Tensor({4}, {3, 3, 2, 2})},
               {"actuator", Tensor({4}, {-1, -1, 0, 0})}},
              0);

  ExpectError(FillBodies(schema, {boxes[0]}, {}, scene), reason::kWrongShape, "inputs.x");
  ExpectError(FillBodies(schema, {{{0, 0}, {1, 1}, 1e-9}}, {}, scene), reason::kTooLarge, "boxes[0]");
  ExpectError(FillBodies(schema, {{{0, 0}, {1, -1}, 0.1}}, {}, scene), reason::kInvalidValue,
              "boxes[0].size[1]");
  ExpectError(FillBodies(schema, {{{0, 0}, {1, 1}}}, {}, scene), reason::kInvalidValue, "boxes[0].spacing");
  ExpectError(FillBodies(schema, {{{0, 0}, {1, 1}, 1, {}, {{"gravity", Tensor(0)}}}}, {}, scene),
              reason::kUnknownName, "per-particle");
}

// Scene files name seeds, so these numbers may never change. The C++ standard gives the engine's 10,000th
// output.
TEST(Random, ASeedGivesTheSameNumbersForever) {
  EXPECT_EQ(Random(5489).Uniform({10000}, 0, 1)[9999],
            static_cast<double>(9981545732273789042U >> 11U) * 0x1p-53);
  const Tensor uniform = Random(1).Uniform({2}, 0, 1);
  EXPECT_NEAR(Random(1).Normal(), std::sqrt(-2 * std::log(1 - uniform[0])) * std::cos(2 * M_PI * uniform[1]),
              1e-15);
}

}  // namespace
}  // namespace pullback
