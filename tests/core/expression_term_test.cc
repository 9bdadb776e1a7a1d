// Objectives that are expressions.

#include <cmath>

#include "core/study/gradient_check.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

class ExpressionObjective : public testing::Test {
 protected:
  ExpressionObjective() { scene_.inputs["v"] = Tensor({2}, {1, -1}); }

  absl::StatusOr<Evaluation> Run(const std::vector<Term>& terms, const std::vector<std::string>& wrt = {}) {
    const Simulation simulation = Must(Bind(scene_));
    ASSIGN_OR_RETURN(const Objective objective, Objective::Make(simulation, terms));
    return Evaluate(simulation, {}, {.wrt = wrt}, &objective, On(*device_), {});
  }
  absl::Status Refusal(const std::string& text) { return Run({{.expression = text}}).status(); }

  const std::unique_ptr<Device> device_ = OpenDevice("cpu");
  // At step n, a free particle is at 0.5 + 0.01 n v.
  Scene scene_ = FreeParticle(10);
};

TEST_F(ExpressionObjective, SumsOverFramesAndAddsToOtherTerms) {
  const Evaluation run = Must(Run({{.frames = {{5, 10}},
                                    .weight = Tensor({2}, {2, 3}),
                                    .expression = "(x[0][0] - 0.5)^2 + inputs.v[0][1] * outputs.x[0][1]"},
                                   {.output = "x", .weight = Tensor({2}, {1, 0})},
                                   {.input = "v"}},
                                  {"v"}));
  EXPECT_NEAR(run.objective->loss, 2 * (0.0025 - 0.45) + 3 * (0.01 - 0.4) + 0.6, 1e-12);
  ExpectClose(run.gradients, {{"v", Tensor({2}, {2 * 0.005 + 3 * 0.02 + 0.1 + 1, 2 * 0.4 + 3 * 0.3 + 1})}},
              1e-12);
}

TEST_F(ExpressionObjective, IndexesAnInputInItsFullShapeAndProbesOnlyWhatItReads) {
  scene_.inputs["x"] = Tensor({3, 2}, {0.3, 0.3, 0.5, 0.5, 0.7, 0.7});
  scene_.inputs["v"] = Tensor({2}, {0.1, -0.1});  // Slow enough to stay clear of the walls.
  scene_.inputs["mass"] = Tensor(2);
  const Term term{.expression =
                      "mass[0] * mass[2] * x[2][1] + x[0][0] - x[2][0] + gravity[1] * (actuator[1] + 4)"};
  const Evaluation run = Must(Run({term}, {"mass", "x"}));
  EXPECT_NEAR(run.objective->loss, 4 * 0.69 - 0.4, 1e-12);
  ExpectClose(run.gradients, {{"mass", Tensor(4 * 0.69)}, {"x", Tensor({3, 2}, {1, 0, 0, 0, -1, 4})}}, 1e-12);
  ExpectClose(run.objective->input_gradients, {{"gravity", Tensor({2}, {0, 3})}}, 0);

  const Objective objective = Must(Objective::Make(Must(Bind(scene_)), {term}));
  ASSERT_EQ(objective.probes().size(), 1);
  EXPECT_EQ(objective.probes()[0].pick.shape(), Shape({2, 2}));
}

TEST_F(ExpressionObjective, SumsOverMembersUnlessItReadsOnlyWhatTheyShare) {
  scene_.inputs.erase("v");
  scene_.inputs["mass"] = Tensor(2);
  scene_.batch["v"] = Tensor({3, 2}, {1, 0, 2, 0, -1, 0});
  // 33 points, so the last group of lanes is not full.
  const Evaluation moving =
      Must(Run({{.frames = {.every = 1}, .expression = "mass[0] * x[0][0]"}}, {"v", "mass"}));
  EXPECT_NEAR(moving.objective->loss, 2 * (16.5 + 0.55 * 2), 1e-12);
  ExpectClose(moving.gradients, {{"mass", Tensor(17.6)}, {"v", Tensor({3, 2}, {1.1, 0, 1.1, 0, 1.1, 0})}},
              1e-12);

  const Evaluation own =
      Must(Run({{.weight = Tensor({3}, {1, 1, 5}), .expression = "inputs.v[0][0]^2"}}, {"v"}));
  EXPECT_EQ(own.objective->loss, 10);
  ExpectClose(own.gradients, {{"v", Tensor({3, 2}, {2, 0, 4, 0, -10, 0})}}, 0);

  const Evaluation shared = Must(Run({{.expression = "mass[0]^3"}}, {"mass"}));
  EXPECT_EQ(shared.objective->loss, 8);
  ExpectClose(shared.gradients, {{"mass", Tensor(12)}}, 0);
}

TEST_F(ExpressionObjective, AFramelessOutputIsTheSameInEveryFrame) {
  Simulation problem = Must(Bind(scene_));
  problem.outputs["time"] = {{}, true, DType::kFloat64};
  problem.outputs["count"] = {{2}, true, DType::kInt32};
  const Objective objective =
      Must(Objective::Make(problem, {{.frames = {{1, 2}}, .expression = "time * x[0][1] * count[1]"}}));
  std::map<std::string, std::string> keys;
  for (const Probe& probe : objective.probes()) keys[probe.output] = probe.key;
  const Objective::Value value = Must(objective.Evaluate(problem,
                                                         {{keys["time"], Tensor(3)},
                                                          {keys["count"], Tensor({1}, {2})},
                                                          {keys["x"], Tensor({2, 1, 2}, {0, 4, 0, 5})}},
                                                         *device_, {}));
  EXPECT_EQ(value.loss, 54);
  ExpectSameBytes(value.cotangents, {{keys["time"], Tensor(18)},
                                     {keys["count"], Tensor({1}, {0})},
                                     {keys["x"], Tensor({2, 1, 2}, {0, 6, 0, 6})}});

  for (const Term& term :
       {Term{.output = "time", .frames = {{1}}}, Term{.frames = {.every = 2}, .expression = "time"},
        Term{.frames = {{1}}, .expression = "mass[0]"}}) {
    ExpectError(Objective::Make(problem, {term}).status(), reason::kInvalidValue,
                "objective[0].frames is given");
  }
}

TEST_F(ExpressionObjective, PassesTheGradientCheck) {
  const GradientCheck check{
      .objective = {{.frames = {.every = 3},
                     .expression = "atan2(x[0][1], v[0][0]) * exp(gravity[0]) + mass[0]^x[0][0]"}},
      .wrt = {"x", "v", "gravity", "mass"}};
  const std::vector<GradientComparison> comparisons = Must(CheckGradient(scene_, check, On(*device_), {}));
  ASSERT_EQ(comparisons.size(), 4);
  for (const GradientComparison& comparison : comparisons) {
    EXPECT_TRUE(comparison.passed && comparison.vjp != 0) << comparison.input;
  }
}

TEST_F(ExpressionObjective, SaysWhatIsWrong) {
  ExpectError(Refusal("1 + x[0]"), reason::kWrongShape,
              "objective[0].expression, column 5, near \"1 + x[0]\": the output x has shape [1, 2], so it "
              "takes 2 indices, not 1");
  ExpectError(Refusal("mass[0][0]"), reason::kWrongShape,
              "the input mass has shape [1], so it takes 1 index, not 2");
  ExpectError(Refusal("v[0][2]"), reason::kInvalidValue, "the index 2 on axis 1 is out of range");
  ExpectError(Refusal("gravty[0]"), reason::kUnknownName, "the nearest is \"gravity\"");
  ExpectError(Refusal("outputs.mass[0]"), reason::kUnknownName, "is no output");
  ExpectError(Refusal("inputs.pi"), reason::kUnknownName, "is no input");
  ExpectError(Run({{.output = "x", .expression = "pi"}}).status(), reason::kInvalidValue,
              "objective[0].output is given");
  ExpectError(Run({{.weight = Tensor({2}, {1, 2}), .expression = "x[0][0]"}}).status(), reason::kWrongShape,
              "objective[0].weight");
}

TEST_F(ExpressionObjective, NamesTheTermStepAndMemberThatAreNotFinite) {
  ExpectError(Refusal("exp(1500 * x[0][0] - 192)"), reason::kNotFinite,
              "objective[0]: the expression's derivative by x is not finite at step 10");
  scene_.inputs.erase("v");
  scene_.batch["v"] = Tensor({2, 2}, {1, 0, -1, 0});
  ExpectError(Run({{.output = "x"}, {.frames = {.every = 1}, .expression = "log(x[0][0] - 0.465)"}}).status(),
              reason::kNotFinite, "objective[1]: the expression is not finite at step 4 for member 1");
}

TEST_F(ExpressionObjective, BoundsItsWork) {
  scene_.settings["steps"] = 1e6;
  std::string text = "x[0][0]";
  for (int i = 1; i < 200; ++i) text += "+sin(x[0][0]*" + std::to_string(i) + ")";
  ExpectError(Run({{.frames = {.every = 1}, .expression = text}}).status(), reason::kTooLarge, "operations");
}

}  // namespace
}  // namespace pullback
