// What only the GPU's back end has: workgroups of any size, sums in fixed point, and stacks of a fixed depth.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/random.h"
#include "core/rollout/rollout.h"
#include "tests/support/fixtures.h"
#include "tests/support/gpu_like_device.h"

namespace pullback {
namespace {

// A loop around parallel loops that depends on their sum, a scatter beside a read of what the iteration has
// written, and serial code that overwrites.
constexpr char kRelaxation[] = R"(
u: State[N]
level: State = 0
gain: Input = 0.3
pair: Field[N, 2]
spread: Field[N]
total: Field
def step(k, t):
    for n in range(5):
        spread = 0
        total = 0
        for i in parallel(N):
            pair[i, int(2 * abs(sin(u[i]))) % 2] += u[i]
            a = pair[i, 0] - gain * pair[i, 1]
            while abs(a) > 0.5:
                a *= gain
            spread[i * i % N] += atan2(a, 1 + level**2)
            total += a * a / N
        for i in parallel(N):
            u[i] = tanh(u[i] + spread[i] * total)
        level = sin(level + total)
        if total < 0.05 * n:
            break
)";

Scene Relaxation(int64_t size, int64_t members) {
  Scene scene;
  scene.simulator = "program";
  scene.model = {{"source", std::string(kRelaxation)}};
  scene.settings = {{"steps", 2.0}, {"dt", 0.1}};
  scene.batch = {{"u", Random(1).Normal({members, size})}};
  return scene;
}

std::vector<std::unique_ptr<Device>> Gpus() {
  std::vector<std::unique_ptr<Device>> gpus;
  for (const int blocks : {1, 6})
    gpus.push_back(std::make_unique<GpuLikeDevice>(GpuLikeDevice::Options{.resident_blocks = blocks}));
  if (TestDevices().back() == "cuda") gpus.push_back(OpenDevice("cuda"));
  return gpus;
}

// A workgroup is one thread, with its members apart or side by side; one block; and several. Some take
// several members.
TEST(ProgramOnGpu, WorkgroupsOfAnySizeGiveTheSameBytesAndMatchTheCpu) {
  for (const auto& [size, members] : {std::pair{7, 3}, {7, 70}, {100, 8}, {1500, 2}}) {
    const Scene scene = Relaxation(size, members);
    const VjpRequest request = AskForEverything(scene);
    const Evaluation expected = Must(RunScene(scene, On(*OpenDevice("cpu")), request));
    std::vector<Evaluation> runs;
    for (const std::unique_ptr<Device>& gpu : Gpus()) {
      const Evaluation& run = runs.emplace_back(Must(RunScene(scene, On(*gpu), request)));
      ExpectClose(run.outputs, expected.outputs, 1e-12);
      ExpectClose(run.gradients, expected.gradients, 1e-10);
    }
    ExpectSameBytes(runs[1].outputs, runs[0].outputs);
  }
}

TEST(ProgramOnGpu, CompilesForEachArchitecture) {
  Scene scene = Relaxation(1500, 1);
  scene.settings["precision"] = std::string("float32");
  const Evaluation expected = Must(RunScene(scene, On(*OpenDevice("cpu"))));
  for (const int architecture : {75, 80, 86, 89, 120}) {
    GpuLikeDevice gpu({.architecture = architecture});
    ExpectClose(Must(RunScene(scene, On(gpu))).outputs, expected.outputs, 1e-4);
  }
}

TEST(ProgramOnGpu, AFaultEndsAllBlocksOfItsMemberAlone) {
  Scene scene = Relaxation(1500, 3);
  scene.model["source"] = std::string(R"(
u: State[N]
last: IntInput
def step(k, t):
    for n in range(1000000000):
        for i in parallel(N):
            assert i < last or n < 2, "too late"
            u[i] += 1
        if last == N:
            break
)");
  scene.batch["last"] = Tensor({3}, {1500, 1234, 1500});
  for (const std::unique_ptr<Device>& gpu : Gpus()) {
    const Evaluation run = Must(RunScene(scene, On(*gpu)));
    ExpectError(run.member_statuses[1], reason::kSimulationFailed, "in iteration 1234: too late");
    EXPECT_EQ(run.outputs.at("u")[1500], 0);
    EXPECT_EQ(run.outputs.at("u")[3000], scene.batch.at("u")[3000] + 1 + 1);
  }
}

// One launch takes all these steps, and with a small tape takes them again.
TEST(ProgramOnGpu, AMemberThatFailsInsideALaunchKeepsItsFirstFault) {
  for (const int size : {7, 100, 1500}) {
    Scene scene = Relaxation(size, 3);
    scene.model["source"] = std::string(R"(
u: State[N]
last: IntInput
def step(k, t):
    for i in parallel(N):
        assert k < last or i + k < 9, "too late"
        u[i] = sin(u[i]) + t
)");
    scene.settings["steps"] = 12.0;
    scene.batch["last"] = Tensor({3}, {99, 5, 99});
    const VjpRequest request = AskForEverything(scene);
    const Evaluation expected = Must(RunScene(scene, On(*OpenDevice("cpu")), request));
    for (const std::unique_ptr<Device>& gpu : Gpus()) {
      const int64_t state = Must(Must(Bind(scene)).simulator->Measure(Must(Bind(scene)), *gpu)).state_bytes;
      for (const int64_t states : {4, 100}) {
        const Evaluation run = Must(RunScene(scene, On(*gpu, states * state), request));
        ExpectError(run.member_statuses[1], reason::kSimulationFailed, "in iteration 4: too late");
        EXPECT_EQ(run.member_statuses, expected.member_statuses);
        ExpectClose(run.outputs, expected.outputs, 1e-12);
        ExpectClose(run.gradients, expected.gradients, 1e-12);
      }
    }
  }
}

// More sums than a warp has lanes, and more arrays than its shared memory holds.
TEST(ProgramOnGpu, ManySumsOfALayerMatchTheCpu) {
  for (const int size : {50, 300}) {
    Scene scene = Relaxation(size, 2);
    scene.model["source"] = std::string(R"(
u: State[N]
w: Input[N, 37]
total: Field[37]
def step(k, t):
    for i in parallel(N):
        for j in range(37):
            total[j] += w[i, j] * u[i]
    for i in parallel(N):
        u[i] = tanh(dot(w[i], total) / N)
)");
    scene.batch["w"] = Random(2).Normal({2, size, 37});
    const VjpRequest request = AskForEverything(scene);
    const Evaluation expected = Must(RunScene(scene, On(*OpenDevice("cpu")), request));
    for (const std::unique_ptr<Device>& gpu : Gpus()) {
      const Evaluation run = Must(RunScene(scene, On(*gpu), request));
      ExpectClose(run.outputs, expected.outputs, 1e-12);
      ExpectClose(run.gradients, expected.gradients, 1e-10);
    }
  }
}

TEST(ProgramOnGpu, ALargeBatchComesBackInSeveralCopies) {
  for (const std::string shape : {"N", "N, 3"}) {
    for (const auto& [size, members] : {std::pair{40, 40001}, {150000, 21}}) {
      Scene scene = Relaxation(1, 1);
      scene.model["source"] =
          "u: State[" + shape + "]\ndef step(k, t):\n    for i in parallel(N):\n        u[i] *= 2";
      scene.settings["steps"] = 0.0;
      scene.batch["u"] =
          Random(1).Normal(shape == "N" ? Shape{members, int64_t{3} * size} : Shape{members, size, 3});
      GpuLikeDevice gpu;
      EXPECT_TRUE(Must(RunScene(scene, On(gpu))).outputs.at("u").values() == scene.batch.at("u").values());
    }
  }
}

// Elements of one to four numbers, in lanes or not, with a mean of several rows and an element that is picked
// twice.
TEST(ProgramOnGpu, PicksMatchTheCpu) {
  for (const auto& [shape, members] :
       {std::pair{Shape{1500}, 2}, {{700, 3}, 1}, {{9, 2, 2}, 40}, {{11, 40}, 3}}) {
    Scene scene = Relaxation(1, 1);
    scene.model["source"] =
        absl::StrCat("u: State[", absl::StrJoin(shape, ", "), "]\ndef step(k, t):\n    pass");
    scene.batch["u"] = Random(1).Normal(Concat({members}, shape));
    for (const OutputRequest& choice :
         {OutputRequest{"u", {}, true}, {"u", {8, 2, 8}, false}, {"u", {8, 2, 8}, true}}) {
      const Selection selection{{choice}, {.every = 1}};
      const VjpRequest request = AskForEverything(scene, selection);
      const Evaluation expected = Must(RunScene(scene, On(*OpenDevice("cpu")), request, selection));
      for (const std::unique_ptr<Device>& gpu : Gpus()) {
        const Evaluation run = Must(RunScene(scene, On(*gpu), request, selection));
        ExpectClose(run.outputs, expected.outputs, 1e-13);
        ExpectClose(run.gradients, expected.gradients, 1e-13);
      }
    }
  }
}

TEST(ProgramOnGpu, AMeanLeavesItsArrayOnTheGpu) {
  Scene scene = Relaxation(100000, 1);
  scene.model["source"] = std::string("u: State[N]\ndef step(k, t):\n    pass");
  scene.settings["steps"] = 5.0;
  GpuLikeDevice gpu;
  ASSERT_TRUE(RunScene(scene, On(gpu), {}, {{{"u", {}, true}}, {.every = 1}}).ok());
  // The initial state alone.
  EXPECT_LT(gpu.overlapped_bytes(), 900000);
}

// Each step starts from sums that the one before has cleared.
TEST(ProgramOnGpu, ASumThatIsNotFiniteKeepsItsSign) {
  for (const std::string precision : {"float32", "float64"}) {
    Scene scene = Relaxation(1500, 1);
    scene.settings["precision"] = precision;
    scene.model["source"] = std::string(R"(
u: State[N]
seen: State[5, 2] = 0
zero: Input = 0
sums: Field[5, 2]
def step(k, t):
    for i in parallel(N):
        sign = 1 if i % 5 == 0 or i == 2 else -1
        sums[i * i * i * i * i % 5] += vec(sign / zero if k == 0 and i < 8 and i % 5 < 3 else 1, 1)
    for j in parallel(5):
        seen[j, 0] += 7 if sums[j, 0] != sums[j, 0] else clamp(sums[j, 0], -1000, 1000)
        seen[j, 1] += sums[j, 1]
)");
    for (const std::unique_ptr<Device>& gpu : Gpus()) {
      EXPECT_THAT(Must(RunScene(scene, On(*gpu))).outputs.at("seen").values(),
                  testing::ElementsAre(1300, 600, -700, 600, 307, 600, 600, 600, 600, 600));
    }
  }
}

// With no barrier between two steps, the threads that are ahead must not fail first.
TEST(ProgramOnGpu, AFaultAtAStepsEndComesBeforeOneAtTheNextStart) {
  Scene scene = Relaxation(1500, 1);
  scene.settings["steps"] = 4.0;
  for (const std::string place : {"i", "i * i % N"}) {
    scene.model["source"] = R"(
u: State[N]
spread: Field[N]
def step(k, t):
    for i in parallel(N):
        assert k < 2 or u[i] > 100, "early in the step"
        spread[)" + place + R"(] += u[i]
    for i in parallel(N):
        u[i] += spread[(i + 7) % N]
        assert k < 1 or i != 1400 or u[i] > 100, "late in the step"
)";
    for (const std::unique_ptr<Device>& gpu : Gpus())
      ExpectError(Must(RunScene(scene, On(*gpu))).member_statuses[0], reason::kSimulationFailed,
                  "late in the step");
  }
}

TEST(ProgramOnGpu, AStackThatIsFullIsAnError) {
  Scene scene = Relaxation(64, 1);
  scene.model["source"] = std::string(R"(
u: State[N]
def step(k, t):
    for i in parallel(N):
        a, n = u[i], 0
        while n < (300000 if i == 9 else 3):
            a, n = a * (1 - 1e-7 * a * a), n + 1
        u[i] = a
)");
  GpuLikeDevice gpu;
  ExpectError(Must(RunScene(scene, On(gpu), AskForEverything(scene))).member_statuses[0],
              reason::kSimulationFailed, "no room for what its loops overwrite");
}

Scene WithSource(const std::string& body, int64_t size, int64_t members) {
  Scene scene = Relaxation(size, members);
  scene.model["source"] = "u: State[N]\ndef step(k, t):\n" + body;
  scene.settings["steps"] = 1.0;
  return scene;
}

TEST(ProgramOnGpu, StacksWithNoBoundLeaveRoomForSeveralBlocks) {
  const Scene scene = WithSource(
      "    for i in parallel(N):\n        while abs(u[i]) > 0.1:\n            u[i] *= sin(u[i])", 1500, 1);
  GpuLikeDevice gpu;
  ASSERT_TRUE(RunScene(scene, On(gpu), AskForEverything(scene)).ok());
  EXPECT_GE(gpu.blocks(), 3);
}

// The stacks have room for two of these members at once.
TEST(ProgramOnGpu, ABatchTakesFewerWorkgroupsWhereTheirStacksAreLarge) {
  const Scene scene = WithSource(
      "    for n in range(3000):\n        for i in parallel(N):\n            u[i] = sin(u[i])", 1000, 3);
  GpuLikeDevice gpu({.memory = 256 << 20});
  EXPECT_THAT(Must(RunScene(scene, On(gpu), AskForEverything(scene))).member_statuses,
              testing::Each(absl::OkStatus()));
  EXPECT_EQ(gpu.blocks(), 2);
}

TEST(ProgramOnGpu, ALoopThatIsCutOffIsBlamedAndNotWhatFollows) {
  const Scene scene = WithSource(
      "    n = 0\n    while u[0] < 100:\n        n = 1 - n\n    for i in parallel(N):\n        assert n > 5 "
      "+ u[i]",
      64, 1);
  GpuLikeDevice gpu;
  ExpectError(Must(RunScene(scene, On(gpu))).member_statuses[0], reason::kSimulationFailed,
              "line 4, column 5: this loop");
}

// One workgroup takes these in turn, and each is within its own limit of work.
TEST(ProgramOnGpu, ALaunchHasADeadline) {
  const Scene scene = WithSource(
      "    a = 0\n    for n in range(70000000):\n        a = 1 - a\n    for i in parallel(N):\n        u[i] "
      "+= a + 1",
      1025, 20);
  GpuLikeDevice gpu({.resident_blocks = 1});
  const std::vector<absl::Status> statuses = Must(RunScene(scene, On(gpu))).member_statuses;
  EXPECT_TRUE(statuses.front().ok());
  ExpectError(statuses.back(), reason::kSimulationFailed, "limit of work");
}

TEST(ProgramOnGpu, FewStepsWithLoopsWaitWhereNothingCanCancelThem) {
  Scene scene = Relaxation(7, 1);
  scene.settings["steps"] = 1000.0;
  GpuLikeDevice gpu({.slice_work = int64_t{1} << 40});
  const auto rollout = Must(Rollout::Start(Must(Bind(scene)), {}, On(gpu), {}));
  int paces = 0;
  EXPECT_TRUE(absl::IsCancelled(
      rollout->RunSlice([&] { return ++paces < 3 ? absl::OkStatus() : absl::CancelledError(); })));
}

}  // namespace
}  // namespace pullback
