// A batch that is evaluated a few members at a time.

#include "core/study/groups.h"

#include <atomic>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

constexpr int64_t kMembers = 5;

class Groups : public testing::Test {
 protected:
  Runtime InGroupsOf(int64_t members) {
    Runtime runtime = On(*device_);
    runtime.steps = &steps_;
    runtime.group_members = members;
    return runtime;
  }

  // Free particles that differ in their velocity.
  static Scene Particles() {
    Scene scene = FreeParticle(10);
    scene.Apply({.batch = {{"v", Random(1).Normal({kMembers, 2})}}});
    return scene;
  }

  const std::unique_ptr<Device> device_ = NewCpuDevice({.threads = 2});
  std::atomic<int64_t> steps_ = 0;
};

TEST_F(Groups, GiveTheBytesOfTheWholeBatch) {
  for (Scene scene : SamplesWithTime(*device_)) {
    SCOPED_TRACE(scene.simulator);
    const Simulation single = Must(Bind(scene));
    if (Must(single.simulator->Measure(single, *device_)).reports) continue;
    const std::string name = scene.inputs.contains("v") ? "v" : AskForEverything(scene).wrt[0];
    const Tensor given = single.inputs.at(name).AsGiven();
    std::vector<double> values;
    for (int member = 0; member < kMembers; ++member) {
      for (const double value : given.values()) values.push_back(value * (1 + 0.01 * member));
    }
    scene.Apply({.settings = {{"precision", std::string("float32")}},
                 .batch = {{name, Tensor(Concat({kMembers}, given.shape()), values)}}});
    const Selection selection{.frames = {{single.steps(), 1}}};
    VjpRequest request = AskForEverything(scene, selection);
    for (const bool by_member : {false, true}) {
      request.by_member = request.adjoint_norms = by_member;
      const Evaluation whole = Must(RunScene(scene, On(*device_), request, selection));
      const Simulation batch = Must(Bind(scene));
      const Evaluation grouped =
          Must(RunInGroups(batch, Must(MakeProbes(batch, selection)), request, nullptr, InGroupsOf(2), {}));
      ExpectSameBytes(grouped.outputs, whole.outputs);
      ExpectSameBytes(grouped.gradients, whole.gradients);
      EXPECT_EQ(grouped.adjoint_norms, whole.adjoint_norms);
    }
  }
}

TEST_F(Groups, ShareOutEachKindOfTerm) {
  Random random(2);
  Scene scene = Particles();
  scene.Apply({.batch = {{"signal", random.Normal({kMembers, 10, 2})}}});
  const Simulation batch = Must(Bind(scene));
  const Objective objective = Must(Objective::Make(
      batch,
      {{.squared = true,
        .output = "x",
        .weight = random.Normal({kMembers, 1, 1, 2}),
        .target = random.Normal({kMembers, 1, 1, 2}),
        .batch_mean = true},
       {.output = "v", .frames = {{1, 2, 3, 4, 5}}, .weight = random.Normal({5, 1, 2})},
       {.squared = true, .output = "x", .target_input = "signal"},
       {.squared = true, .input = "v", .target = random.Normal({kMembers, 2})},
       {.frames = {{4, 9}},
        .weight = random.Normal({kMembers, 2}),
        .expression = "x[0][0]^2 * inputs.v[0][1]"},
       {.frames = {{1, 2, 3, 4, 5}}, .weight = random.Normal({5}), .expression = "x[0][1]^3"},
       {.output = "x",
        .frames = {{4, 9}},
        .weight = random.Normal({kMembers, 2}),
        .shape = ShapeOptions{.target = random.Normal({kMembers, 2, 3, 2})}},
       {.output = "v",
        .frames = {{4, 9}},
        .batch_mean = true,
        .shape = ShapeOptions{.cell_size = 2, .targets = {random.Normal({3, 2}), random.Normal({4, 2})}}},
       {.expression = "gravity[0]^2"}}));
  const VjpRequest request{.wrt = {"v", "gravity", "signal"}};
  const std::vector<Probe> probes = Must(MakeProbes(batch, {.outputs = {{"x"}}}));
  const Evaluation whole = Must(Evaluate(batch, probes, request, &objective, On(*device_), {}));
  const Evaluation grouped = Must(Evaluate(batch, probes, request, &objective, InGroupsOf(2), {}));
  EXPECT_EQ(grouped.objective->loss, whole.objective->loss);
  ExpectSameBytes(grouped.outputs, whole.outputs);
  ExpectSameBytes(grouped.gradients, whole.gradients);
  EXPECT_EQ(steps_, 2 * kMembers * 10);
}

TEST_F(Groups, LeaveAFailureItsPlaceInTheBatch) {
  Scene scene = Particles();
  scene.batch["v"] = Tensor({kMembers, 2}, {0, 0, 1, 0, 0, 1, 400, 0, 1, 1});
  VjpRequest request = AskForEverything(scene);
  ExpectError(RunScene(scene, InGroupsOf(2), request).status(), reason::kMemberFailed, "member 3 failed");
  request.by_member = true;
  const Evaluation whole = Must(RunScene(scene, On(*device_), request));
  const Evaluation grouped = Must(RunScene(scene, InGroupsOf(2), request));
  EXPECT_EQ(grouped.member_statuses, whole.member_statuses);
  ExpectSameBytes(grouped.gradients, whole.gradients);
}

TEST_F(Groups, JudgeASumByItsTotalAsTheWholeBatchDoes) {
  Scene scene = Particles();
  scene.Apply({.settings = {{"precision", std::string("float32")}, {"steps", 0.0}}});
  const Selection x{.outputs = {{"x"}}};
  const auto seeded = [](double last) {
    return VjpRequest{{{"x", Tensor({kMembers, 1, 1, 2}, {2e38, 0, 2e38, 0, -2e38, 0, 0, 0, last, 0})}},
                      {"x"}};
  };
  for (const int64_t members : {0, 2}) {
    EXPECT_EQ(Must(RunScene(scene, InGroupsOf(members), seeded(-2e38), x)).gradients.at("x")[0], 0);
    ExpectError(RunScene(scene, InGroupsOf(members), seeded(2e38), x).status(), reason::kNotFinite,
                "the gradient of x");
  }
}

TEST_F(Groups, StopWhenCancelled) {
  const Scene scene = Particles();
  const Simulation batch = Must(Bind(scene));
  const YieldCallback yield = [&] { return steps_ < 40 ? absl::OkStatus() : absl::CancelledError(); };
  EXPECT_EQ(
      Evaluate(batch, Must(MakeProbes(batch, {})), AskForEverything(scene), nullptr, InGroupsOf(2), yield)
          .status(),
      absl::CancelledError());
  EXPECT_EQ(steps_, 40);
}

}  // namespace
}  // namespace pullback
