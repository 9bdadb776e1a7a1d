// Objectives, optimisers and the gradient checker.

#include <cmath>

#include "core/study/gradient_check.h"
#include "core/study/optimize.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

using Function = std::function<absl::StatusOr<Sample>(const std::vector<double>&)>;

struct Outcome {
  std::vector<Sample> samples;
  Stop stop = Stop::kNotYet;
};

Outcome Descend(const Function& function, const std::vector<double>& start, const MinimizerOptions& options,
                const std::vector<double>& upper = {INFINITY, INFINITY}) {
  Outcome outcome;
  const auto report = [&](const Iterate& iterate) {
    outcome.samples.push_back(iterate.sample);
    outcome.stop = iterate.stop;
    return absl::OkStatus();
  };
  EXPECT_EQ(Minimize({start, {-INFINITY, -INFINITY}, upper, function, report}, options), absl::OkStatus());
  return outcome;
}

Sample Rosenbrock(const std::vector<double>& x) {
  const double valley = x[1] - x[0] * x[0];
  return {
      x, std::pow(1 - x[0], 2) + 100 * valley * valley, {2 * (x[0] - 1) - 400 * x[0] * valley, 200 * valley}};
}

Sample Bowl(const std::vector<double>& x) { return {x, (x[0] * x[0] + x[1] * x[1]) / 2, x}; }

MATCHER_P2(IsAt, x, y, "") { return std::abs(arg.x[0] - x) < 1e-6 && std::abs(arg.x[1] - y) < 1e-6; }

TEST(Minimize, LbfgsSolvesRosenbrockAlsoAgainstABound) {
  const MinimizerOptions options{.method = Method::kLbfgs, .iterations = 60, .tolerance = 1e-7};
  const Outcome free = Descend(Rosenbrock, {-1.2, 1}, options);
  EXPECT_EQ(free.stop, Stop::kConverged);
  EXPECT_THAT(free.samples.back(), IsAt(1, 1));
  EXPECT_THAT(Descend(Rosenbrock, {-1.2, 1}, options, {0.5, INFINITY}).samples.back(), IsAt(0.5, 0.25));
}

TEST(Minimize, LbfgsStepsBackFromWhereTheFunctionFails) {
  const Function fragile = [](const std::vector<double>& x) -> absl::StatusOr<Sample> {
    if (x[0] < -0.1) return absl::FailedPreconditionError("diverged");
    return Bowl(x);
  };
  EXPECT_THAT(Descend(fragile, {1, 1}, {.method = Method::kLbfgs, .learning_rate = 100}).samples.back(),
              IsAt(0, 0));
}

TEST(Minimize, LbfgsSaysWhenNoStepGoesDown) {
  const Function misleading = [](const std::vector<double>& x) {
    return Sample{x, Bowl(x).loss, {-x[0], -x[1]}};
  };
  EXPECT_EQ(Descend(misleading, {1, 1}, {.method = Method::kLbfgs}).stop, Stop::kNoDescent);
}

TEST(Minimize, GradientDescentTakesItsRateAndClips) {
  MinimizerOptions options{.method = Method::kGradientDescent, .iterations = 2, .learning_rate = 0.5};
  EXPECT_THAT(Descend(Bowl, {3, 4}, options).samples,
              testing::ElementsAre(IsAt(3, 4), IsAt(1.5, 2), IsAt(0.75, 1)));
  options.clip_norm = 1;
  EXPECT_THAT(Descend(Bowl, {3, 4}, options).samples[1], IsAt(2.7, 3.6));
}

TEST(Minimize, AdamFollowsItsUpdateRuleAndBounds) {
  const Outcome outcome = Descend(Bowl, {3, -4}, {.iterations = 400, .learning_rate = 0.1}, {INFINITY, -1});
  EXPECT_THAT(outcome.samples[1], IsAt(2.9, -3.9));
  const double mean = (0.09 * 3 + 0.1 * 2.9) / (1 - 0.81);
  const double square = (0.000999 * 9 + 0.001 * 2.9 * 2.9) / (1 - 0.999 * 0.999);
  EXPECT_NEAR(outcome.samples[2].x[0], 2.9 - 0.1 * mean / std::sqrt(square), 1e-8);
  EXPECT_THAT(outcome.samples.back(), IsAt(0, -1));
}

class Study : public testing::Test {
 protected:
  absl::StatusOr<SceneValues> Best(const Scene& scene, const Optimization& optimization) {
    SceneValues best;
    RETURN_IF_ERROR(Optimize(scene, optimization, On(*device_), {}, [&](const Progress& progress) {
      best = progress.best.value_or(best);
      return absl::OkStatus();
    }));
    return best;
  }

  const std::unique_ptr<Device> device_ = OpenDevice("cpu");
  // A free particle's x after 0.1 is 0.5 + 0.1 v.
  const Term reach_{.squared = true, .output = "x", .target = Tensor({2}, {0.6, 0.7})};
};

TEST_F(Study, AnObjectiveSumsItsTermsOverFramesAndInputs) {
  Scene scene = FreeParticle(10);
  scene.inputs["v"] = Tensor({2}, {1, -1});
  const Simulation simulation = Must(Bind(scene));
  const Objective objective = Must(Objective::Make(
      simulation,
      {reach_,
       {.output = "x", .mean = true, .frames = {{5, 10}}, .weight = Tensor({2}, {2, 0})},
       {.squared = true, .input = "v", .elements = {1}, .weight = Tensor(0.5), .target = Tensor(2)}}));
  const Evaluation run = Must(Evaluate(simulation, {}, {.wrt = {"v"}}, &objective, On(*device_), {}));
  EXPECT_NEAR(run.objective->loss, 0.09 + 2 * (0.55 + 0.6) + 4.5, 1e-12);
  ExpectClose(run.gradients, {{"v", Tensor({2}, {0.3, -0.06 - 3})}}, 1e-12);
}

TEST_F(Study, AnOptimiserMovesOnlyItsElementsInsideTheirBounds) {
  const MinimizerOptions lbfgs{.method = Method::kLbfgs};
  ExpectClose(Must(Best(FreeParticle(10), {{reach_}, {{"v"}}, lbfgs})).inputs, {{"v", Tensor({2}, {1, 2})}},
              1e-7);
  ExpectClose(Must(Best(FreeParticle(10), {{reach_}, {{"v", {0}}}, lbfgs})).inputs,
              {{"v", Tensor({2}, {1, 0})}}, 1e-7);
  ExpectClose(Must(Best(FreeParticle(10), {{reach_}, {{.input = "v", .upper = Tensor(1.5)}}, lbfgs})).inputs,
              {{"v", Tensor({2}, {1, 1.5})}}, 1e-7);
}

TEST_F(Study, AnOptimiserMovesEachMemberOfABatch) {
  Scene scene = FreeParticle(10);
  scene.Apply(
      {.batch = {{"x", Tensor({2, 1, 2}, {0.5, 0.5, 0.6, 0.6})}, {"v", Tensor({2, 2}, {0, 0, 0, 0})}}});
  ExpectClose(Must(Best(scene, {{reach_}, {{"v"}}, {.method = Method::kLbfgs}})).batch,
              {{"v", Tensor({2, 2}, {1, 2, 0, 1})}}, 1e-7);
}

TEST_F(Study, AnOptimiserKeepsAnInputInsideItsOwnRange) {
  const Optimization lighten{{{.input = "mass"}}, {{"mass"}}, {.iterations = 5, .learning_rate = 1}};
  EXPECT_EQ(Must(Best(FreeParticle(1), lighten)).inputs.at("mass")[0], 1e-6);
}

TEST_F(Study, BadOptimisationsNameTheirField) {
  const auto fails = [&](const Optimization& optimization) {
    return Best(FreeParticle(10), optimization).status();
  };
  ExpectError(fails({{}, {{"v"}}}), reason::kMissingField, "objective");
  ExpectError(fails({{reach_}}), reason::kMissingField, "optimizer.variables");
  ExpectError(fails({{reach_}, {{"material"}}}), reason::kInvalidValue, "no gradient");
  ExpectError(fails({{reach_}, {{"v"}, {"v", {1}}}}), reason::kInvalidValue, "only once");
  ExpectError(fails({{reach_}, {{"v", {}, Tensor(2), Tensor(1)}}}), reason::kInvalidValue,
              "variables[0].lower is 2");
  ExpectError(fails({{reach_}, {{"v"}}, {.learning_rate = -1}}), reason::kInvalidValue,
              "optimizer.learning_rate");
  ExpectError(fails({{{.output = "x", .weight = Tensor({3}, {1, 1, 1})}}, {{"v"}}}), reason::kWrongShape,
              "objective[0].weight");
  ExpectError(fails({{reach_}, {{"v"}}, {.learning_rate = 100}}), reason::kSimulationFailed,
              "iteration 1: step 0: particle 0");
}

TEST_F(Study, AnOverflowIsNoSuccess) {
  ExpectError(Best(FreeParticle(10), {{{.output = "x", .weight = Tensor(1e200)}}, {{"v"}}}).status(),
              reason::kNotFinite, "square");
  GradientComparison comparison{"x", 1, NAN};
  ExpectError(CompareWithDifferences({[](double t) { return t; }, 0, 1e-15, false}, 1e-5, comparison),
              reason::kNotFinite, "x");
}

TEST(GradientChecker, PassesARightGradientAndCatchesAWrongOne) {
  for (const bool one_sided : {false, true}) {
    const auto passes = [&](double vjp, double jvp) {
      GradientComparison comparison{"x", vjp, jvp};
      const LossLine line{[](double t) { return std::exp(2 * t); }, 1, 1e-15, one_sided};
      EXPECT_TRUE(CompareWithDifferences(line, 1e-5, comparison).ok());
      return comparison.passed;
    };
    EXPECT_TRUE(passes(2, 2));
    EXPECT_FALSE(passes(2.0001, 2.0001));
    EXPECT_FALSE(passes(2, 2.0001));
    EXPECT_FALSE(passes(0, 0));
  }
}

TEST_F(Study, TheGradientCheckStaysInsideAnInputsRange) {
  Scene scene = FreeParticle(1);
  scene.Apply({.inputs = {{"x", Tensor({1, 2}, {0.5, 0.06})}, {"v", Tensor({2}, {2, -1})}}});
  const GradientComparison friction =
      Must(CheckGradient(scene, {.wrt = {"friction"}}, On(*device_), {})).at(0);
  EXPECT_TRUE(friction.passed);
  EXPECT_GT(std::abs(friction.finite_difference), 1e-3);
}

}  // namespace
}  // namespace pullback
