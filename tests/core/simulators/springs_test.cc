// springs against closed forms, its integrators' promises, and its solvers against each other.

#include <cmath>

#include "core/base/random.h"
#include "tests/support/small_scenes.h"

namespace pullback {
namespace {

using std::string;

class Springs : public SimulatorTest {
 protected:
  static Scene Triangle(const string& integrator, const string& potential,
                        const string& more = "steps: 10000") {
    return Make("springs", "dt: 0.033, integrator: " + integrator + ", potential: " + potential + ", " + more,
                "x: [[0, 0], [1, 0], [2, 0.5]], edges: [[0, 1], [1, 2], [2, 0]], rest_length: [1, 1.3, 1.4], "
                "stiffness: 80");
  }

  // The largest change of the energy, as a share of it.
  double Drift(const Scene& scene) const {
    const Tensor energy = Run(scene, 100).at("energy");
    double drift = 0;
    for (const double value : energy.values()) drift = std::max(drift, std::abs(value / energy[0] - 1));
    return drift;
  }
};
RUN_ON_EACH_DEVICE(Springs);

// A grid with both diagonals, pinned at two corners.
Scene Cloth(int columns, int rows, const string& integrator, double stiffness, double squeeze = 1) {
  std::vector<double> x;
  std::vector<double> edges;
  std::vector<double> lengths;
  const int nodes = columns * rows;
  for (int node = 0; node < nodes; ++node) {
    const int i = node / columns;
    const int j = node % columns;
    x.insert(x.end(), {0.1 * j * squeeze, 1e-3 * std::sin(node), 0.1 * i});
    for (const auto& [down, right] : {std::pair{0, 1}, {1, 0}, {1, 1}, {1, -1}}) {
      if (i + down >= rows || j + right < 0 || j + right >= columns) continue;
      edges.insert(edges.end(), {1.0 * node, 1.0 * node + down * columns + right});
      lengths.push_back(0.1 * std::hypot(down, right));
    }
  }
  std::vector<double> pinned(nodes);
  pinned[0] = pinned[columns - 1] = 1;
  Scene scene;
  scene.simulator = "springs";
  scene.settings = {{"dt", 0.01}, {"steps", 4.0}, {"integrator", integrator}, {"tolerance", 1e-12}};
  scene.inputs = {{"x", Tensor({nodes, 3}, x)},
                  {"pinned", Tensor({nodes}, pinned)},
                  {"mass", Random(1).Uniform({nodes}, 0.01, 0.03)},
                  {"edges", Tensor({std::ssize(lengths), 2}, edges)},
                  {"rest_length", Tensor({std::ssize(lengths)}, lengths)},
                  {"stiffness", Tensor(stiffness)},
                  {"gravity", Tensor({3}, {0, -9.8, 1})}};
  return scene;
}

TEST_P(Springs, ConservingIntegratorsKeepTheStiffTrianglesEnergyFor10000Steps) {
  EXPECT_LT(Drift(Triangle("avf", "stvk")), 1e-10);
  EXPECT_LT(Drift(Triangle("discrete_gradient", "stvk")), 1e-10);
  EXPECT_LT(Drift(Triangle("discrete_gradient", "hookean")), 1e-10);
}

TEST_P(Springs, TheOthersExplodeOrDampIt) {
  ExpectError(Failure(Triangle("symplectic_euler", "stvk", "steps: 10000, allow_unstable: true")),
              reason::kNotFinite, "an implicit integrator");
  const Tensor energy = Run(Triangle("backward_euler", "stvk", "steps: 100"), 100).at("energy");
  EXPECT_LT(energy[1], 0.01 * energy[0]);
  EXPECT_GT(Drift(Triangle("avf", "hookean", "steps: 1000")), 1e-7);
}

TEST_P(Springs, ALooseToleranceAndFloat32LetTheEnergyDrift) {
  const double loose = Drift(Triangle("avf", "stvk", "steps: 1000, tolerance: 0.1"));
  const double moderate = Drift(Triangle("avf", "stvk", "steps: 1000, tolerance: 1e-4"));
  EXPECT_GT(loose, 1e-4);
  EXPECT_LT(moderate, 0.01 * loose);
  const double rounded = Drift(Triangle("avf", "stvk", "steps: 1000, precision: float32"));
  EXPECT_GT(rounded, 1e-7);
  EXPECT_LT(rounded, 1e-4);
}

TEST_P(Springs, EachIntegratorHasItsOrderOfAccuracy) {
  // A mass of 2 circles a pin at distance 1.5, where the spring's pull is m ω² r.
  for (const auto& [potential, pull] :
       {std::pair{"hookean", 6 * 0.5}, {"stvk", 2 * 6 * (1.5 * 1.5 - 1) * 1.5}}) {
    const double omega = std::sqrt(pull / (2 * 1.5));
    for (const auto& [integrator, order] :
         {std::pair{"symplectic_euler", 1}, {"backward_euler", 1}, {"avf", 2}, {"discrete_gradient", 2}}) {
      Scene scene = Make(
          "springs",
          string("dt: 1, steps: 1, tolerance: 1e-13, potential: ") + potential +
              ", integrator: " + integrator,
          "x: [[0, 0], [1.5, 0]], pinned: [1, 0], mass: 2, edges: [[0, 1]], rest_length: 1, stiffness: 6");
      scene.inputs["v"] = Tensor({2}, {0, 1.5 * omega});
      const auto error = [&](double steps) {
        const Tensor x = Run(With(scene, {.settings = {{"steps", steps}, {"dt", 1 / steps}}})).at("x");
        return std::hypot(x[2] - 1.5 * std::cos(omega), x[3] - 1.5 * std::sin(omega));
      };
      EXPECT_NEAR(std::log2(error(400) / error(800)), order, 0.05) << potential << " " << integrator;
    }
  }
}

TEST_P(Springs, AHangingMassSettlesWhereHookeSays) {
  const Scene scene = Make("springs", "dt: 0.5, steps: 100, integrator: backward_euler",
                           "x: [[0, 0], [0, -1]], pinned: [1, 0], mass: 2, edges: [[0, 1]], rest_length: 1, "
                           "stiffness: 50, gravity: [0, -10]");
  const Evaluation result = GradientOf(scene, *device_, "x", 3);
  EXPECT_NEAR(result.outputs.at("x")[3], -1 - 2.0 * 10 / 50, 1e-10);
  EXPECT_NEAR(result.gradients.at("stiffness")[0], 2.0 * 10 / (50 * 50), 1e-10);
  EXPECT_NEAR(result.gradients.at("mass")[0], -10.0 / 50, 1e-9);
  EXPECT_NEAR(result.gradients.at("rest_length")[0], -1, 1e-9);
}

TEST_P(Springs, ASolveThatDoesNotConvergeNamesItsStepAndResidual) {
  const absl::Status status = Failure(Triangle("avf", "stvk", "steps: 5, max_iterations: 2"));
  ExpectError(status, reason::kSimulationFailed,
              "step 0: Newton's method did not converge: the residual is ");
}

TEST_P(Springs, AllLinearSolversAgree) {
  // The first is on bands where that is possible, and the second is too stiff for their float32.
  for (const double stiffness : {3e3, 3e6}) {
    for (const string integrator : {"backward_euler", "avf", "discrete_gradient"}) {
      Scene scene = Cloth(11, 7, integrator, stiffness);
      scene.settings["steps"] = 2.0;
      const VjpRequest request = AskForEverything(scene);
      const Evaluation direct = Must(RunScene(
          With(scene, {.settings = {{"linear_solver", string("direct")}}}), On(*OpenDevice("cpu")), request));
      for (const string solver : {"auto", "iterative"}) {
        SCOPED_TRACE(testing::Message() << stiffness << " " << integrator << " " << solver);
        const Evaluation other =
            Must(RunScene(With(scene, {.settings = {{"linear_solver", solver}}}), On(*device_), request));
        ExpectClose(other.outputs, direct.outputs, 1e-8);
        ExpectClose(other.gradients, direct.gradients, 1e-6);
      }
    }
  }
}

TEST_P(Springs, AClothHasTheSameBytesBesideAMemberWithOtherEdges) {
  const Scene scene = Cloth(11, 7, "avf", 3e3);
  const Tensor& edges = scene.inputs.at("edges");
  std::vector<double> both = edges.values();
  both.insert(both.end(), edges.values().begin(), edges.values().end());
  both[1] = 2;
  const Tensor alone = Run(scene).at("v");
  const std::vector<double> together =
      Run(With(scene, {.batch = {{"edges", Tensor(Concat({2}, edges.shape()), both)}}})).at("v").values();
  EXPECT_EQ(std::vector(together.begin() + alone.size(), together.end()), alone.values());
}

TEST_P(Springs, ASqueezedClothBucklesAndKeepsItsEnergy) {
  EXPECT_LT(Drift(Cloth(6, 5, "discrete_gradient", 1e4, 0.7)), 1e-9);
}

TEST(SpringsAtSize, AClothOf100By100HasTheGradientOfItsDifferences) {
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  ExpectGradientsPass(With(Cloth(100, 100, "avf", 1e3), {.settings = {{"steps", 2.0}}}), *device, 1e-5,
                      {"stiffness"});
}

TEST_P(Springs, BadScenesNameTheirFault) {
  const string pair = "x: [[0, 0], [1, 0]], rest_length: 1, stiffness: 1, ";
  const string once = "dt: 0.1, steps: 1";
  ExpectError(Failure(Make("springs", once, pair + "edges: [[0, 2]]")), reason::kInvalidValue,
              "inputs.edges[0][1] is 2");
  ExpectError(Failure(Make("springs", once, pair + "edges: [[1, 1]]")), reason::kInvalidValue, "other end");
  ExpectError(Failure(Make("springs", once, pair + "edges: [[0, 1, 1]]")), reason::kWrongShape, "[A, 2]");
  ExpectError(Failure(Make("springs", once + ", ground: soft", pair + "edges: [0, 1]")),
              reason::kMissingField, "ground_stiffness");
  ExpectError(Failure(Make("springs", once + ", ground: sticky, integrator: avf", pair + "edges: [0, 1]")),
              reason::kInvalidValue, "settings.ground");
}

// It lands at t = 0.5 with speed 5, and 0.3 remains.
TEST_P(Springs, AHardGroundHasTheGradientOfTheTrueMotion) {
  const auto drop = [&](const string& ground, const string& inputs, int64_t element) {
    return GradientOf(Make("springs", "dt: 0.000137, steps: 5839, ground: " + ground,
                           "x: [[0, 1.25], [9, 99]], v: [4, 0], edges: [0, 1], rest_length: 1, stiffness: 0, "
                           "gravity: [0, -10], " +
                               inputs),
                      *device_, "x", element);
  };
  EXPECT_NEAR(drop("coulomb", "restitution: 0.8", 1).gradients.at("x")[1], 0.28, 2e-3);
  // x = 4 t + (4 − 0.2 · 1.8 · 10 t)(0.8 − t), and dt/dy = 1/5.
  const Evaluation rubbed = drop("coulomb", "restitution: 0.8, friction: 0.2", 0);
  EXPECT_NEAR(rubbed.gradients.at("x")[1], 3.6 * (2 * 0.5 - 0.8) / 5, 2e-3);
  EXPECT_NEAR(rubbed.gradients.at("friction")[0], -9 * 0.3, 5e-3);
  const Evaluation stuck = drop("sticky", "", 0);
  EXPECT_NEAR(stuck.outputs.at("x")[0], 2, 2e-3);
  EXPECT_NEAR(stuck.gradients.at("x")[1], 4 / 5.0, 2e-3);
  EXPECT_NEAR(stuck.gradients.at("v")[0], 0.5, 2e-3);
}

// It stops after v² / 2μg, and a slope that friction can hold does not move it.
TEST_P(Springs, EveryGroundWithFrictionStopsASlideWhereCoulombSays) {
  for (const auto& [settings, inputs] : std::vector<std::pair<string, string>>{
           {"ground: coulomb", "ground_height: -0.01"},
           {"ground: soft", "ground_stiffness: 1000"},
           {"ground: soft, integrator: backward_euler", "ground_stiffness: 1000"},
           {"ground: soft, integrator: avf", "ground_stiffness: 1000"}}) {
    const Scene scene =
        Make("springs", "dt: 0.001, steps: 1000, " + settings,
             "x: [[0, -0.01, 0], [1, -0.01, 0]], v: [1.2, 0, 1.6], edges: [0, 1], rest_length: 1, "
             "stiffness: 10, gravity: [0, -10, 0], friction: 0.5, " +
                 inputs);
    const Evaluation slide = GradientOf(scene, *device_, "x", 2);
    EXPECT_NEAR(slide.outputs.at("x")[2], 0.8 * 0.4, 5e-3) << settings;
    EXPECT_NEAR(slide.gradients.at("friction")[0], -0.8 * 0.4 / 0.5, 2e-2) << settings;
    const Scene held =
        With(scene, {.inputs = {{"v", Tensor({3}, {0, 0, 0})}, {"gravity", Tensor({3}, {4, -10, 0})}}});
    EXPECT_NEAR(Run(held).at("x")[0], 0, 1e-4) << settings;
  }
}

}  // namespace
}  // namespace pullback
