#include "core/study/sweep.h"

#include "core/exec/cpu/cpu_device.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

absl::Status Never() { return absl::OkStatus(); }

// Runs the rows in packs of `pack`, and counts the most members that one run had.
std::vector<DesignResult> RunPacks(const SweepTask& task, const std::vector<double>& rows, size_t pack,
                                   Device& device, int64_t* most_members = nullptr,
                                   int64_t member_limit = kMaxMembers) {
  const auto admit = [&](const Simulation& simulation, const auto& /*probes*/,
                         const auto& /*vjp*/) -> absl::StatusOr<Runtime> {
    if (simulation.members > member_limit) return absl::ResourceExhaustedError("too many");
    if (most_members != nullptr) *most_members = std::max(*most_members, simulation.members);
    return On(device);
  };
  const std::unique_ptr<Sweep> sweep =
      Must(Sweep::Start(task, nullptr, {[](const Scene& scene) { return Bind(scene); }, admit, Never}));
  std::vector<DesignResult> results;
  const size_t numbers = pack * task.columns.size();
  for (size_t first = 0; first < rows.size(); first += numbers) {
    for (DesignResult& result :
         Must(sweep->Run(std::span(rows).subspan(first, std::min(numbers, rows.size() - first)))))
      results.push_back(std::move(result));
  }
  return results;
}

void ExpectSame(const std::vector<DesignResult>& got, const std::vector<DesignResult>& expected) {
  ASSERT_EQ(got.size(), expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_EQ(got[i].evaluation.status(), expected[i].evaluation.status());
    if (!got[i].evaluation.ok()) continue;
    ExpectSameBytes(got[i].evaluation->outputs, expected[i].evaluation->outputs);
    ExpectSameBytes(got[i].evaluation->gradients, expected[i].evaluation->gradients);
    ExpectSameBytes(got[i].best.inputs, expected[i].best.inputs);
  }
}

// Moves the first number of each real input by up to a fiftieth.
std::pair<SweepTask, std::vector<double>> Vary(const Scene& scene, int designs) {
  const Simulation simulation = Must(Bind(scene));
  SweepTask task{.scene = scene, .vjp = AskForEverything(scene)};
  std::vector<double> firsts;
  for (const auto& [name, values] : scene.inputs) {
    if (simulation.inputs.at(name).spec->integer || values.size() == 0) continue;
    task.columns.push_back(name + IndexText(values.shape(), 0));
    firsts.push_back(values[0]);
  }
  std::vector<double> rows;
  for (int design = 0; design < designs; ++design) {
    for (const double first : firsts) rows.push_back(first * (1 - 0.02 * design / designs));
  }
  return {task, rows};
}

TEST(Sweep, GivesEverySimulatorsDesignsTheSameBytesInAnyPack) {
  const auto one = NewCpuDevice({.threads = 1});
  const auto two = NewCpuDevice({.threads = 2});
  for (const Simulator* simulator : AllSimulators()) {
    for (const Scene& scene : simulator->SampleScenes()) {
      if (!scene.batch.empty()) continue;
      SCOPED_TRACE(scene.simulator);
      const auto [task, rows] = Vary(scene, 11);
      const std::vector<DesignResult> together = RunPacks(task, rows, 11, *two);
      ExpectSame(RunPacks(task, rows, 1, *one), together);
      ExpectSame(RunPacks(task, rows, 4, *one), together);
      const Evaluation alone = Must(RunScene(scene, On(*one), task.vjp));
      ExpectClose(Must(together[0].evaluation).outputs, alone.outputs, 1e-12);
      ExpectClose(Must(together[0].evaluation).gradients, alone.gradients, 1e-10);
    }
  }
}

class SweepOn : public OnEachDevice {
 protected:
  // It ends at x = 0.5 + v, and the loss is (x - 0.6)^2 + v^2 / 100.
  static SweepTask Glide() {
    Scene scene;
    scene.simulator = "bounce";
    scene.settings = {{"steps", 1.0}, {"dt", 1.0}};
    scene.inputs = {
        {"x", Tensor({1, 2}, {0.5, 1})}, {"v", Tensor({2}, {0, 0})}, {"gravity", Tensor({2}, {0, 0})}};
    return {.scene = scene,
            .columns = {"v[0]", "restitution"},
            .vjp = {.wrt = {"v"}},
            .objective = {{.expression = "(x[0][0] - 0.6)^2 + inputs.v[0][0]^2 / 100"}}};
  }

  const std::vector<double> rows_ = {0.3, 0.5, -0.2, -1, 1e300, 0.5, 0, 0.5, 2, 0.5};
};
RUN_ON_EACH_DEVICE(SweepOn);

TEST_P(SweepOn, EachDesignHasItsOwnLossOrItsOwnFailure) {
  int64_t members = 0;
  const std::vector<DesignResult> results = RunPacks(Glide(), rows_, 5, *device_, &members);
  EXPECT_EQ(members, 5);
  ExpectError(results[1].evaluation.status(), reason::kInvalidValue, "inputs.restitution is -1");
  EXPECT_EQ(ReasonOf(results[2].evaluation.status()), reason::kNotFinite);
  for (const size_t i : {0, 3, 4}) {
    const double v = rows_[2 * i];
    const Evaluation evaluation = Must(results[i].evaluation);
    EXPECT_NEAR(evaluation.objective->loss, (v - 0.1) * (v - 0.1) + v * v / 100, 1e-14);
    EXPECT_NEAR(evaluation.gradients.at("v")[0], 2 * (v - 0.1) + v / 50, 1e-14);
  }
}

TEST_P(SweepOn, APackThatIsTooLargeIsHalved) {
  int64_t members = 0;
  ExpectSame(RunPacks(Glide(), rows_, 5, *device_, &members, 2), RunPacks(Glide(), rows_, 1, *device_));
  EXPECT_EQ(members, 2);
  EXPECT_THROW(RunPacks(Glide(), rows_, 5, *device_, nullptr, 0), std::runtime_error);
}

TEST_P(SweepOn, OptimisersRunInStepAndEndAsEachWouldAlone) {
  for (const Method method : {Method::kLbfgs, Method::kAdam}) {
    SweepTask task = Glide();
    task.optimization = {
        .objective = task.objective,
        .variables = {{"v"}},
        .options = {.method = method, .iterations = 300, .learning_rate = 0.1, .tolerance = 1e-6}};
    int64_t members = 0;
    const std::vector<DesignResult> results = RunPacks(task, rows_, 5, *device_, &members);
    EXPECT_GE(members, 3);
    EXPECT_FALSE(results[1].evaluation.ok() || results[2].evaluation.ok());
    for (const size_t i : {0, 3, 4}) {
      EXPECT_EQ(results[i].stop, Stop::kConverged);
      EXPECT_NEAR(results[i].best.inputs.at("v")[0], 0.1 / 1.01, 1e-6);
      task.scene.inputs["v"] = Tensor({2}, {rows_[2 * i], 0});
      task.scene.inputs["restitution"] = Tensor(0.5);
      Progress last;
      const auto keep = [&](const Progress& progress) { return last = progress, absl::OkStatus(); };
      ASSERT_EQ(Optimize(task.scene, *task.optimization, On(*device_), Never, keep), absl::OkStatus());
      EXPECT_EQ(results[i].iterations, last.iteration);
      EXPECT_EQ(Must(results[i].evaluation).objective->loss, last.best_loss);
    }
  }
}

}  // namespace
}  // namespace pullback
