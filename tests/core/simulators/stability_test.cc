// Unstable steps are refused with a dt that works, and stable ones run right up to their limit.

#include <cmath>
#include <regex>

#include "core/base/random.h"
#include "tests/support/small_scenes.h"

namespace pullback {
namespace {

using std::string;

class Stability : public SimulatorTest {
 protected:
  static Scene WithDt(const Scene& scene, double dt) { return With(scene, {{{"dt", dt}}}); }

  static double SuggestedDt(const absl::Status& status) {
    std::smatch found;
    const string message(status.message());
    EXPECT_TRUE(std::regex_search(message, found, std::regex("(at most|set dt to) ([0-9.e-]+)"))) << message;
    return found.empty() ? NAN : std::stod(found[2]);
  }

  double TopSpeed(const Scene& scene) const {
    const Tensor v = Run(scene, 1).at("v");
    return std::max(-std::ranges::min(v.values()), std::ranges::max(v.values()));
  }

  void ExpectLimit(const Scene& scene, double limit) const {
    EXPECT_EQ(Failure(WithDt(scene, 0.995 * limit)), absl::OkStatus());
    const absl::Status status = Failure(WithDt(scene, 1.01 * limit));
    ExpectError(status, reason::kInvalidValue, "settings.dt");
    EXPECT_GT(SuggestedDt(status), 0.3 * limit);
    EXPECT_LT(SuggestedDt(status), limit);
  }
};
RUN_ON_EACH_DEVICE(Stability);

const char* const kPair = "x: [[0, 0], [1.001, 0]], edges: [[0, 1]], rest_length: 1, stiffness: 1000";

TEST_P(Stability, SpringsRunUpToTheLimitOfTheirFastestMode) {
  for (const string precision : {"float64", "float32"}) {
    ExpectLimit(Make("springs", "steps: 50, dt: 1, precision: " + precision, kPair), 2 / std::sqrt(2000));
    // Well past the cheap bound, which takes the heavy ends to move too.
    ExpectLimit(Make("springs", "steps: 50, dt: 1, precision: " + precision,
                     "x: [[0, 0], [1.001, 0], [2, 0]], mass: [1e6, 1, 1e6], edges: [[0, 1], [1, 2]], "
                     "rest_length: 1, stiffness: 1000"),
                2 / std::sqrt(2000));
  }
}

TEST_P(Stability, BoxesRunUpToTheLimitThatTheirJointsLeave) {
  ExpectLimit(
      Make(
          "rigid", "steps: 50, dt: 1",
          "x: [[0, 0], [1.001, 0]], half_size: [0.5, 0.5], links: [[0, 1]], rest_length: 1, stiffness: 1000"),
      2 / std::sqrt(2000));
  // The light box alone would need a step ten times shorter, but it carries the heavy one.
  const Scene carried =
      Make("rigid", "steps: 50, dt: 0.06",
           "x: [[0, 0], [1.001, 0], [1.001, 0]], half_size: [0.5, 0.5], density: [1, 0.01, 1], "
           "pinned: [1, 0, 0], links: [[0, 1], [1, 2]], is_joint: [0, 1], rest_length: 1, "
           "stiffness: 1000");
  EXPECT_LT(TopSpeed(carried), 0.2);
  ExpectError(Failure(WithDt(carried, 0.066)), reason::kInvalidValue, "settings.dt");
}

TEST_P(Stability, MpmIsRefusedOnlyWhereItWouldBlowUp) {
  Scene block = SceneOf(R"(
simulator: mpm
settings: {grid: 16, dt: 1, steps: 150}
boxes: [{corner: [0.4, 0.4], size: [0.2, 0.2], count: [6, 6]}]
inputs: {lame_mu: 100, lame_lambda: 100})");
  block.inputs["v"] = Random(1).Normal({36, 2}, 0, 1e-9);
  int refused = 0;
  for (const double dt : {0.003, 0.0035, 0.004, 0.0045, 0.005, 0.006}) {
    const absl::Status status = Failure(WithDt(block, dt));
    const Scene allowed = With(block, {{{"dt", dt}, {"allow_unstable", true}}});
    const bool blows_up = !Failure(allowed).ok() || TopSpeed(allowed) > 1e-6;
    EXPECT_EQ(!status.ok(), blows_up) << dt;
    if (status.ok()) continue;
    ++refused;
    ExpectError(status, reason::kInvalidValue, "a density of 1 (mass / volume) and a wave speed of 17.3");
    EXPECT_LT(TopSpeed(WithDt(block, SuggestedDt(status))), 1e-8);
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(6)));
}

TEST_P(Stability, AForgottenVolumeIsNamed) {
  ExpectError(Failure(Make("mpm", "grid: 32, dt: 1e-4, steps: 3",
                           "x: [[0.5, 0.5], [0.51, 0.5]], mass: 1e-3, lame_mu: 1e4, lame_lambda: 1e4")),
              reason::kInvalidValue, "`volume` is not given");
}

TEST_P(Stability, ABodyThatStiffensOnTheWayFails) {
  // Side by side, the two springs of the light node are stiffer than at right angles, as they start.
  const Scene scene =
      Make("springs", "steps: 100, dt: 0.055",
           "x: [[-1, 0], [0, 1], [1, 0]], v: [[-0.1, 0], [0.01, 0], [0.1, 0]], mass: [1e9, 1, 1e9], "
           "edges: [[0, 1], [1, 2]], rest_length: 1.4142, stiffness: 1000");
  const absl::Status status = Failure(scene);
  ExpectError(status, reason::kSimulationFailed, "unstable");
  EXPECT_LT(TopSpeed(With(WithDt(scene, SuggestedDt(status)), {{{"steps", 400.0}}})), 5);
}

TEST_P(Stability, APassiveBodyThatGainsEnergyUnderTheLimitFails) {
  for (const Scene& scene :
       {Make("springs", "steps: 3000, dt: 0.043",
             "x: [[0, 0], [1.1, 0]], v: [[0, -5], [0, 5]], edges: [0, 1], rest_length: 1, stiffness: 1000"),
        Make("springs", "steps: 5000, dt: 0.01, ground: soft",
             "x: [[0, 1], [1, 1]], edges: [0, 1], rest_length: 1, stiffness: 10, gravity: [0, -10], "
             "ground_stiffness: 3.9e4"),
        Make("rigid", "steps: 50, dt: 0.025",
             "x: [[0, 0], [1.01, 0]], half_size: [0.2, 0.05], links: [0, 1], rest_length: 0.6, anchor_a: "
             "[0.2, 0], "
             "anchor_b: [-0.2, 0], stiffness: 100, omega: [5, 0]")}) {
    const absl::Status status = Failure(scene);
    ExpectError(status, reason::kSimulationFailed, "unstable");
    EXPECT_LT(TopSpeed(With(scene, {{{"dt", SuggestedDt(status)}, {"steps", 3000.0}}})), 6);
  }
}

TEST_P(Stability, AStiffSoftGroundFailsOnlyIfItIsMet) {
  const Scene scene =
      Make("springs", "steps: 30, dt: 0.01, ground: soft",
           "x: [[0, 1], [1, 1]], edges: [[0, 1]], rest_length: 1, stiffness: 1, gravity: [0, -10], "
           "ground_stiffness: 1e6");
  EXPECT_EQ(Failure(scene), absl::OkStatus());
  const absl::Status status = Failure(With(scene, {{{"steps", 100.0}}}));
  ExpectError(status, reason::kSimulationFailed, "ground_stiffness");
  EXPECT_LT(SuggestedDt(status), 0.002);
}

TEST_P(Stability, SoftContactFailsWhenItIsMet) {
  const Scene scene =
      Make("balls", "steps: 200, dt: 0.01, contact: soft",
           "x: [[0, 1]], radius: 0.1, gravity: [0, -10], wall_normal: [0, 1], contact_stiffness: 1e6");
  const absl::Status status = Failure(scene);
  ExpectError(status, reason::kSimulationFailed, "unstable");
  EXPECT_LT(TopSpeed(With(scene, {{{"dt", SuggestedDt(status)}, {"steps", 3000.0}}})), 4.5);
}

TEST_P(Stability, AMemberFailsAloneAndOneMayAskToRunUnstable) {
  const Scene scene = Make("springs", "steps: 20, dt: 0.05", kPair);
  const Evaluation batch =
      Must(RunScene(With(scene, {.batch = {{"mass", Tensor({2}, {4, 1})}}}), On(*device_)));
  EXPECT_EQ(batch.member_statuses[0], absl::OkStatus());
  ExpectError(batch.member_statuses[1], reason::kInvalidValue, "settings.dt");
  EXPECT_GT(TopSpeed(With(scene, {{{"allow_unstable", true}}})), 1e3);
}

TEST_P(Stability, OnlyTheDoubtfulMembersAreTriedAndOneStandsForItsLike) {
  const Scene scene = Make("springs", "steps: 20, dt: 0.05", kPair);
  const auto failures = [&](const TensorMap& batch) {
    std::vector<bool> failed;
    const Evaluation run = Must(RunScene(With(scene, {.batch = batch}), On(*device_)));
    failed.reserve(run.member_statuses.size());
    for (const absl::Status& status : run.member_statuses) failed.push_back(!status.ok());
    return failed;
  };
  // The third is past the cheap bound, which takes its heavy end to move too.
  EXPECT_THAT(failures({{"mass", Tensor({5, 2}, {4, 4, 1, 1, 1e6, 1, 4, 4, 0.9, 1})}}),
              testing::ElementsAre(false, true, false, false, true));
  EXPECT_THAT(failures({{"v", Tensor({3, 2}, {0, 0, 0.1, 0, 0, 0.2})}}),
              testing::ElementsAre(true, true, true));
}

}  // namespace
}  // namespace pullback
