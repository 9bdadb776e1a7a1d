// Objectives, optimisers and the gradient checker.

#include <cmath>
#include <numeric>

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
  const auto minimizer = Minimizer::Start({start, {-HUGE_VAL, -HUGE_VAL}, upper, report}, options).value();
  absl::Status status;
  while (status.ok() && minimizer->wanted() != nullptr)
    status = minimizer->Take(function(*minimizer->wanted()));
  EXPECT_EQ(status, absl::OkStatus());
  return outcome;
}

Sample Rosenbrock(const std::vector<double>& x) {
  const double valley = x[1] - x[0] * x[0];
  return {
      x, std::pow(1 - x[0], 2) + 100 * valley * valley, {2 * (x[0] - 1) - 400 * x[0] * valley, 200 * valley}};
}

Sample Bowl(const std::vector<double>& x) { return {x, (x[0] * x[0] + x[1] * x[1]) / 2, x}; }

MATCHER_P2(IsAt, x, y, "") { return std::abs(arg.x[0] - x) < 1e-6 && std::abs(arg.x[1] - y) < 1e-6; }

TEST(Minimize, AnUpdateOfManyVariablesCanBeInterrupted) {
  constexpr size_t kSize = 1 << 20;
  const std::vector<double> ones(kSize, 1);
  for (const Method method : {Method::kAdam, Method::kGradientDescent, Method::kLbfgs}) {
    int paces_since_report = 0;
    int64_t reported = -1;
    Minimization problem{ones, std::vector(kSize, -HUGE_VAL), std::vector(kSize, HUGE_VAL)};
    problem.report = [&](const Iterate& iterate) {
      reported = iterate.iteration;
      return absl::OkStatus();
    };
    problem.pace = [&] {
      return reported == 1 && ++paces_since_report == 2 ? absl::CancelledError("stop") : absl::OkStatus();
    };
    const auto minimizer = Must(Minimizer::Start(problem, {.method = method, .learning_rate = 300}));
    absl::Status status;
    while (status.ok() && reported < 1) {
      const std::vector<double> x = *minimizer->wanted();
      status = minimizer->Take(Sample{x, std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / 2, x});
    }
    EXPECT_EQ(status, absl::CancelledError("stop"));
  }
}

TEST(Minimize, AdamMovesEveryOneOfManyVariables) {
  constexpr size_t kSize = (1 << 19) + 3;
  const std::vector<double> ones(kSize, 1);
  std::vector<double> lower(kSize, -HUGE_VAL);
  lower.back() = 0.75;
  const auto minimizer = Must(Minimizer::Start(
      {ones, lower, ones, [](const Iterate&) { return absl::OkStatus(); }}, {.learning_rate = 0.5}));
  ASSERT_EQ(minimizer->Take(Sample{ones, 0, ones}), absl::OkStatus());
  const std::vector<double>& x = *minimizer->wanted();
  EXPECT_EQ(std::ranges::count_if(x, [](double moved) { return std::abs(moved - 0.5) < 1e-7; }), kSize - 1);
  EXPECT_EQ(x.back(), 0.75);
}

TEST(Minimize, LbfgsSolvesRosenbrockAlsoAgainstABound) {
  const MinimizerOptions options{.method = Method::kLbfgs, .iterations = 60, .tolerance = 1e-7};
  const Outcome free = Descend(Rosenbrock, {-1.2, 1}, options);
  EXPECT_EQ(free.stop, Stop::kConverged);
  EXPECT_THAT(free.samples.back(), IsAt(1, 1));
  EXPECT_THAT(Descend(Rosenbrock, {-1.2, 1}, options, {0.5, INFINITY}).samples.back(), IsAt(0.5, 0.25));
}

TEST(Minimize, LbfgsStepsBackFromWhereTheFunctionFails) {
  for (const absl::Status& failure :
       {absl::FailedPreconditionError("diverged"), absl::InvalidArgumentError("overlaps")}) {
    const Function fragile = [&](const std::vector<double>& x) -> absl::StatusOr<Sample> {
      if (x[0] < -0.1) return failure;
      return Bowl(x);
    };
    EXPECT_THAT(Descend(fragile, {1, 1}, {.method = Method::kLbfgs, .learning_rate = 100}).samples.back(),
                IsAt(0, 0));
  }
}

TEST(Minimize, AnIterateKeepsItsOwnNoteThoughLaterTrialsWereMade) {
  // The slope never flattens, so the search goes on past its best point, towards the cliff.
  std::vector<double> latest;
  const Function cliff = [&](const std::vector<double>& x) {
    latest = x;
    return Sample{x, x[0] <= 1 ? -x[0] : 1, {-1, 0}, x[0]};
  };
  const Sample last =
      Descend(cliff, {0, 0}, {.method = Method::kLbfgs, .iterations = 1, .learning_rate = 1}).samples.back();
  ASSERT_NE(last.x, latest);
  EXPECT_EQ(std::any_cast<double>(last.note), last.x[0]);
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
  ExpectError(
      CompareWithDifferences({[](double t) { return LossPoint{t}; }, {0}, 1e-15, false}, 1e-5, comparison),
      reason::kNotFinite, "x");
}

enum Verdict { kAgrees, kDiscontinuity, kWrong };

Verdict VerdictOf(const GradientComparison& comparison) {
  EXPECT_FALSE(comparison.passed && comparison.discontinuous);
  if (comparison.passed) return kAgrees;
  return comparison.discontinuous ? kDiscontinuity : kWrong;
}

// The line of a loss of about 1, with no events. It has no value where `loss` is NaN.
LossLine LineOf(const std::function<double(double)>& loss, bool one_sided = false) {
  const auto at = [loss](double t) -> absl::StatusOr<LossPoint> {
    if (std::isnan(loss(t))) return absl::InvalidArgumentError("under the terrain");
    return LossPoint{loss(t)};
  };
  return {at, {loss(0)}, 1e-15, one_sided};
}

Verdict Judge(const LossLine& line, double vjp, std::optional<double> jvp = std::nullopt) {
  GradientComparison comparison{"x", vjp, jvp.value_or(vjp)};
  EXPECT_EQ(CompareWithDifferences(line, 1e-5, comparison), absl::OkStatus());
  return VerdictOf(comparison);
}

double Smooth(double t) { return std::exp(2 * t); }

TEST(GradientChecker, PassesARightGradientAndCatchesAWrongOne) {
  for (const bool one_sided : {false, true}) {
    const LossLine line = LineOf(Smooth, one_sided);
    EXPECT_EQ(Judge(line, 2), kAgrees);
    for (const double wrong : {2.0001, 2.002, -2.0, 0.0}) EXPECT_EQ(Judge(line, wrong), kWrong) << wrong;
    EXPECT_EQ(Judge(line, 2, 2.0001), kWrong);
  }
}

TEST(GradientChecker, CurvatureFlatnessAndNoiseHideNoWrongGradient) {
  EXPECT_EQ(Judge(LineOf([](double t) { return Smooth(t) + 1e7 * t * t; }), 2.002), kWrong);
  EXPECT_EQ(Judge(LineOf([](double t) { return std::cos(t); }), 0.01), kWrong);
  // Noise of a thousand times the stated rounding.
  const LossLine noisy = LineOf([](double t) { return Smooth(t) + 1e-12 * std::sin(1e12 * t + 1); });
  EXPECT_EQ(Judge(noisy, 2), kAgrees);
  EXPECT_EQ(Judge(noisy, 2.002), kWrong);
}

TEST(GradientChecker, AJumpAtOrNextToThePointIsADiscontinuity) {
  for (const bool one_sided : {false, true}) {
    for (const double place : {0.0, 1e-12}) {
      for (const double height : {1.0, 1e-4}) {
        const LossLine line =
            LineOf([=](double t) { return Smooth(t) + (t > place ? height : 0); }, one_sided);
        EXPECT_EQ(Judge(line, 2), kDiscontinuity) << height << " at " << place;
        EXPECT_EQ(Judge(line, 2, 3), kWrong);
      }
    }
  }
  // At any one step, its three points lie on a line.
  EXPECT_EQ(Judge(LineOf([](double t) { return Smooth(t) + (t > 0) - (t < 0); }), 2), kDiscontinuity);
}

TEST(GradientChecker, AKinkIsADiscontinuityUnlessTheGradientIsFarFromBothSlopes) {
  const LossLine line = LineOf([](double t) { return Smooth(t) + 1e-3 * std::max(t, 0.0); });
  EXPECT_EQ(Judge(line, 2), kDiscontinuity);
  EXPECT_EQ(Judge(line, 2.001), kDiscontinuity);
  EXPECT_EQ(Judge(line, -2), kWrong);
  EXPECT_EQ(Judge(LineOf([](double t) { return 1 + std::abs(t); }), 1), kDiscontinuity);
}

TEST(GradientChecker, ASquareRootsFootIsADiscontinuity) {
  for (const bool one_sided : {false, true}) {
    for (const double depth : {1e-10, 1e-12, 1e-15}) {
      const auto graze = [=](double t) { return Smooth(t) + std::sqrt(std::max(t + depth, 0.0)); };
      EXPECT_EQ(Judge(LineOf(graze, one_sided), 2 + 0.5 / std::sqrt(depth)), kDiscontinuity) << depth;
    }
  }
}

TEST(GradientChecker, ShortStepsJudgeAGradientWithAJumpFurtherOff) {
  for (const bool one_sided : {false, true}) {
    const LossLine line = LineOf([](double t) { return Smooth(t) + (t >= 1e-5 ? 1 : 0); }, one_sided);
    EXPECT_EQ(Judge(line, 2), kAgrees);
    EXPECT_EQ(Judge(line, 2.002), kWrong);
    EXPECT_EQ(Judge(line, -2), kWrong);
  }
}

TEST(GradientChecker, PointsWithOtherEventsAreNoEvidenceAgainstAGradient) {
  LossLine line = LineOf(Smooth);
  line.centre.event_order = 1;
  EXPECT_EQ(Judge(line, 2), kAgrees);
  EXPECT_EQ(Judge(line, 3), kDiscontinuity);
}

TEST(GradientChecker, UsesTheSideThatHasValues) {
  for (const double side : {-1, 1}) {
    const LossLine line = LineOf([=](double t) { return side * t >= 0 ? Smooth(t) : NAN; });
    EXPECT_EQ(Judge(line, 2), kAgrees);
    EXPECT_EQ(Judge(line, 2.002), kWrong);
  }
  const LossLine point = LineOf([](double t) { return t == 0 ? 1 : NAN; });
  EXPECT_EQ(Judge(point, 2), kDiscontinuity);
  EXPECT_EQ(Judge(point, 2, 3), kWrong);
}

TEST(GradientChecker, ACancellationStopsIt) {
  GradientComparison comparison{"x", 1, 1};
  const LossLine line{[](double) { return absl::CancelledError(); }, {1}, 1e-15, false};
  EXPECT_EQ(CompareWithDifferences(line, 1e-5, comparison), absl::CancelledError());
}

TEST_F(Study, TheGradientCheckStaysInsideAnInputsRange) {
  Scene scene = FreeParticle(1);
  scene.Apply({.inputs = {{"x", Tensor({1, 2}, {0.5, 0.06})}, {"v", Tensor({2}, {2, -1})}}});
  const GradientComparison friction =
      Must(CheckGradient(scene, {.wrt = {"friction"}}, On(*device_), {})).at(0);
  EXPECT_TRUE(friction.passed);
  EXPECT_GT(std::abs(friction.finite_difference), 1e-3);
}

// It falls from y = 1.25 and lands at t = 0.5.
Scene Drop(double duration) {
  Scene scene;
  scene.simulator = "bounce";
  scene.settings = {{"steps", 1.0}, {"dt", duration}};
  scene.inputs = {
      {"x", Tensor({1, 2}, {0, 1.25})}, {"restitution", Tensor(0.8)}, {"gravity", Tensor({2}, {0, -10})}};
  return scene;
}

class EventStudy : public Study {
 protected:
  Verdict Check(const Scene& scene, const std::string& input, uint64_t seed = 0) {
    const GradientCheck check{.selection = {{{"x"}, {"v"}, {"impacts"}}}, .wrt = {input}, .seed = seed};
    return VerdictOf(Must(CheckGradient(scene, check, On(*device_), {})).at(0));
  }
};

TEST_F(EventStudy, AnImpactAtTheLastInstantIsADiscontinuity) {
  for (const char* input : {"x", "v", "gravity", "ground_height"}) {
    EXPECT_EQ(Check(Drop(0.5), input), kDiscontinuity) << input;
    EXPECT_EQ(Check(Drop(0.5001), input), kAgrees) << input;
  }
}

TEST_F(EventStudy, AGrazeAgreesOrIsADiscontinuityAndIsNeverWrong) {
  Scene scene = Drop(0.2);
  scene.Apply({.inputs = {{"v", Tensor({2}, {5, 0})},
                          {"gravity", Tensor({2}, {0, 0})},
                          {"bump_height", Tensor({1}, {0.3})},
                          {"bump_center", Tensor({1, 1}, {0.5})},
                          {"bump_width", Tensor({1}, {0.05})}}});
  for (const double depth : {1e-4, 1e-6, 1e-8, 1e-10, 1e-12, -1e-12}) {
    scene.inputs["x"] = Tensor({1, 2}, {0, 0.3 - depth});
    for (const uint64_t seed : {0, 1, 2}) {
      for (const char* input : {"x", "v", "bump_height"}) {
        const Verdict verdict = Check(scene, input, seed);
        EXPECT_NE(verdict, kWrong) << input << " at " << depth;
        EXPECT_TRUE(depth < 1e-4 || verdict == kAgrees) << input;
        EXPECT_TRUE(depth > 1e-12 || verdict == kDiscontinuity) << input << " at " << depth;
      }
    }
  }
}

TEST_F(EventStudy, AParticleOnTheTerrainIsCheckedFromAboveAloneOrInABatch) {
  Scene scene = Drop(0.8);
  scene.Apply({.inputs = {{"x", Tensor({1, 2}, {0, 0})}, {"v", Tensor({2}, {1, 3})}}});
  Scene batch = scene;
  batch.Apply({.batch = {{"x", Tensor({2, 1, 2}, {0, 1, 0, 0})}}});
  for (const uint64_t seed : {0, 1, 2, 3}) {
    EXPECT_EQ(Check(scene, "x", seed), kAgrees);
    EXPECT_EQ(Check(batch, "x", seed), kAgrees);
  }
}

TEST_F(EventStudy, LbfgsStepsBackFromUnderTheTerrainAndReportsEachIteratesOwnEvents) {
  // The first trial starts at y = −5.75.
  const Optimization lower{
      {{.squared = true, .output = "impact_time", .weight = Tensor({2}, {1, 0}), .target = Tensor(0.1)}},
      {{"x"}},
      {.method = Method::kLbfgs, .learning_rate = 7}};
  Scene scene = Drop(0.55);
  scene.settings["max_impacts"] = 2.0;
  Progress last;
  const auto on_progress = [&](const Progress& progress) {
    scene.Apply(progress.best.value_or(SceneValues{}));
    const Report own = Must(RunScene(scene, On(*device_))).report;
    EXPECT_EQ(progress.report.events, own.events);
    EXPECT_EQ(progress.report.smallest_approach_speed, own.smallest_approach_speed);
    last = progress;
    return absl::OkStatus();
  };
  ASSERT_EQ(Optimize(Scene(scene), lower, On(*device_), {}, on_progress), absl::OkStatus());
  EXPECT_LT(last.loss, 1e-20);
  EXPECT_NEAR(scene.inputs.at("x")[1], 0.05, 1e-9);
}

}  // namespace
}  // namespace pullback
