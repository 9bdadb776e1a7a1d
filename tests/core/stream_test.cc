// Streams: copies, graphs, and a GPU that is never left waiting for the host.

#include <numeric>

#include "core/exec/cpu/cpu_device.h"
#include "core/study/device_check.h"
#include "tests/support/fixtures.h"
#include "tests/support/gpu_like_device.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

// Sets number i of each run to first + i, plus a half for each run before it.
auto Counting(double first) {
  return [first](const Runs& host) {
    for (int64_t run = 0; run < host.count; ++run) {
      auto* const numbers = reinterpret_cast<double*>(host[run]);
      std::iota(numbers, numbers + host.bytes / 8, first + 0.5 * static_cast<double>(run));
    }
  };
}

// Two runs with a number between them are written and added to many times, and every read is collected last.
void ExpectReadsToSeeTheirOwnMoment(Device& device, int64_t count) {
  const Buffer memory = Must(device.memory().Allocate((2 * count + 1) * 8, "a test"));
  const Runs runs{memory.get(), count * 8, 2, (count + 1) * 8};
  const std::unique_ptr<Stream> stream = Must(device.NewStream());
  ASSERT_TRUE(stream->Zero(memory.get(), (2 * count + 1) * 8).ok());
  std::vector<Future<double>> lasts;
  for (int round = 0; round < 12; ++round) {
    ASSERT_TRUE(stream->Write(runs, Counting(round)).ok());
    ASSERT_TRUE(stream->Add(runs, DType::kFloat64, Counting(100 * round)).ok());
    const Future<std::vector<double>> dropped = stream->Download<double>(memory.get(), count);
    lasts.push_back(stream->Read<double>(
        runs, [count](const Runs& host) { return reinterpret_cast<double*>(host[1])[count - 1]; }));
  }
  for (int round = 0; round < 12; ++round)
    EXPECT_EQ(Must(std::move(lasts[round]).Get()), int64_t{101} * round + 2 * count - 1);
  EXPECT_THAT(Must(stream->Download<double>(runs[1] - 8, 2).Get()), testing::ElementsAre(0, 1112));
}

using Streams = OnEachDevice;
RUN_ON_EACH_DEVICE(Streams);

TEST_P(Streams, AReadSeesTheWorkBeforeItAndNoneAfter) {
  for (const int64_t count : {3, 10000}) ExpectReadsToSeeTheirOwnMoment(*device_, count);
}

TEST_P(Streams, AResidentArrayIsWholeForAnotherStreamAtOnce) {
  ResidentArrays resident(*device_);
  const std::unique_ptr<Stream> first = Must(device_->NewStream());
  const Tensor values({2}, {3, 4});
  const Buffer array = Must(resident.Get(*first, "a", {}, values, 16, [&](std::byte* memory) {
    return first->Upload(memory, values.values().data(), 16);
  }));
  EXPECT_THAT(Must(Must(device_->NewStream())->Download<double>(array.get(), 2).Get()),
              testing::ElementsAre(3, 4));
}

TEST_P(Streams, TheFramesBeforeAFailureArriveAndNoneAfterIt) {
  Scene scene = FreeParticle(2000);
  scene.Apply({.settings = {{"dt", 1e-4}}, .inputs = {{"gravity", Tensor({2}, {1e9, 0})}}});
  const Simulation simulation = Must(Bind(scene));
  const auto rollout = Must(
      Rollout::Start(simulation, Must(MakeProbes(simulation, {{{"x"}}, {.every = 1}})), On(*device_), {}));
  ExpectError(RunToEnd(*rollout, {}), reason::kSimulationFailed, "step 0");
  const std::vector<Reading> readings = rollout->TakeReadings();
  ASSERT_EQ(readings.size(), 1);
  EXPECT_THAT(readings[0].values.values(), testing::ElementsAre(0.5, 0.5));
}

TEST(GpuStreams, LargeCopiesRunBesideTheKernelsAndSmallOnesAmongThem) {
  GpuLikeDevice device;
  ExpectReadsToSeeTheirOwnMoment(device, 3);
  EXPECT_EQ(device.overlapped_bytes(), 0);
  ExpectReadsToSeeTheirOwnMoment(device, 10000);
  EXPECT_EQ(device.overlapped_bytes(), 12 * 7 * 80000);
}

TEST(GpuStreams, CopiesAreRightWithLittleStagingMemoryOrNone) {
  for (const int64_t bytes : {0, 256 << 10, 1 << 20}) {
    GpuLikeDevice device({.staging_bytes = bytes});
    for (const int64_t count : {3, 10000, 20000}) ExpectReadsToSeeTheirOwnMoment(device, count);
    EXPECT_EQ(CheckDevice(device, *NewCpuDevice({})), absl::OkStatus());
  }
}

TEST(GpuStreams, AnIdleStreamLeavesTheStagingMemoryToOthers) {
  constexpr int64_t kCount = 80000;  // More than half of the staging memory.
  GpuLikeDevice device({.staging_bytes = 1 << 20});
  const Buffer memory = Must(device.memory().Allocate(kCount * 8, "a test"));
  const std::unique_ptr<Stream> streams[] = {Must(device.NewStream()), Must(device.NewStream())};
  for (int round = 0; round < 4; ++round) {
    Stream& stream = *streams[round % 2];
    ASSERT_TRUE(stream.Write({memory.get(), kCount * 8}, Counting(round)).ok());
    if (round == 0) {
      ASSERT_TRUE(stream.Finish().ok());
    } else {
      EXPECT_EQ(Must(stream.Download<double>(memory.get(), kCount).Get())[0], round);
    }
  }
  EXPECT_EQ(device.overlapped_bytes(), 7 * kCount * 8);
}

class HeapAllocator : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override { return new std::byte[bytes]; }
  void Free(std::byte* data, int64_t /*bytes*/) override { delete[] data; }
};

TEST(Staging, LargeStagesLeaveRoomForSmallOnesAndNoneOverlap) {
  constexpr int64_t kBlock = Staging::kBlockBytes;
  Staging staging(std::make_unique<HeapAllocator>(), std::make_unique<HeapAllocator>(), 16 * kBlock);
  EXPECT_FALSE(staging.Take(14 * kBlock + 1));
  Stage large = staging.Take(13 * kBlock + 1).value_or(Stage{});
  EXPECT_FALSE(staging.Take(kBlock + 1));
  const Stage last = staging.Take(1).value_or(Stage{});
  const Stage other = staging.Take(kBlock).value_or(Stage{});
  EXPECT_FALSE(staging.Take(1));
  EXPECT_EQ(last.host.get(), large.host.get() + 15 * kBlock);
  EXPECT_EQ(other.device.get(), large.device.get() + 14 * kBlock);
  large = {};
  EXPECT_TRUE(staging.Take(14 * kBlock));
}

// Every step is a slice and a frame, and the VJP computes steps again and truncates.
TEST(GpuStreams, KernelsNeverWaitForTheHostInsideARolloutOrItsVjp) {
  const std::unique_ptr<Device> cpu = NewCpuDevice({});
  GpuLikeDevice device({.slice_work = 1});
  for (const Scene& scene : Samples(device)) {
    SCOPED_TRACE(scene.simulator);
    const Simulation simulation = Must(Bind(scene));
    const Selection selection{.frames = {.every = simulation.has_time() ? 1 : 0}};
    const Footprint footprint = Must(simulation.simulator->Measure(simulation, device));
    const Runtime runtime = On(device, LeastTapeBytes(simulation.steps(), footprint));
    VjpRequest request = AskForEverything(scene, selection);
    request.truncate = 3;
    const Evaluation expected = Must(RunScene(scene, On(*cpu), request, selection));

    const int64_t before = device.stalls();
    const auto rollout = Must(
        Rollout::Start(simulation, Must(MakeProbes(simulation, selection)), runtime, {.keep_tape = true}));
    ExpectClose(Must(CollectResults(*rollout, {})), expected.outputs, 1e-9);
    const auto vjp = Must(Vjp::Start(rollout->tape(), request));
    ASSERT_TRUE(RunToEnd(*vjp, {}).ok());
    EXPECT_EQ(device.stalls(), before);
    ExpectClose(Must(vjp->Gradients()), expected.gradients, 1e-8);
  }
}

TEST(GpuStreams, KernelsDoWaitWhereThereIsNoStagingMemory) {
  GpuLikeDevice device({.slice_work = 1, .staging_bytes = 0});
  Must(RunScene(FreeParticle(5), On(device)));
  EXPECT_EQ(device.stalls(), 4);
}

TEST(GpuStreams, ARepeatedRequestIsReplayedAsGraphsWithItsNewInputs) {
  GpuLikeDevice device;
  const Runtime runtime = On(device);
  Scene scene = SceneOf(
      "{simulator: bounce, settings: {steps: 20, dt: 1.0e-4}, inputs: {x: [[0, 5]], restitution: 1}}");
  for (int round = 0; round < 4; ++round) {
    scene.inputs["gravity"] = Tensor({2}, {0, -1.0 * round});
    const Evaluation run = Must(RunScene(scene, runtime, {{{"x", Tensor({1, 1, 2}, {1, 0})}}, {"v"}}));
    EXPECT_NEAR(run.outputs.at("v")[1], -2e-3 * round, 1e-15);
  }
  EXPECT_GE(device.graph_replays(), 4);
}

TEST(GpuStreams, ADeviceFailureIsAStatusAndFailsTheStartUpCheck) {
  GpuLikeDevice device;
  device.Break();
  ExpectError(RunScene(FreeParticle(1), On(device)).status(), reason::kDeviceFailed, "broke");
  ExpectError(CheckDevice(device, *NewCpuDevice({})), reason::kDeviceFailed, "on a sample of");
}

}  // namespace
}  // namespace pullback
