// The engine: checkpoints, tapes, slices, batches and memory.

#include <thread>

#include "core/exec/cpu/cpu_device.h"
#include "core/exec/cpu/thread_pool.h"
#include "server/sessions/sessions.h"
#include "tests/support/fixtures.h"
#include "tests/support/gpu_like_device.h"

namespace pullback {
namespace {

// A simulator whose state is its step number. It checks what the engine hands it, and counts the work.
class Counter : public Simulator {
 public:
  static constexpr Footprint kFootprint{.state_bytes = 8, .residual_bytes = 8, .step_work = 1};

  Counter()
      : Simulator({.name = "counter",
                   .devices = {"cpu"},
                   .settings = TimeSettings(),
                   .inputs = {{.name = "n", .state = true}}}) {}

  absl::Status Check(Problem& /*problem*/) const override { return absl::OkStatus(); }
  std::vector<Scene> SampleScenes() const override { return {}; }
  absl::StatusOr<Footprint> Measure(const Problem& /*problem*/, const Device& /*device*/) const override {
    return kFootprint;
  }
  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& /*problem*/,
                                                      const Derivatives& /*derivatives*/,
                                                      ResidentArrays& /*resident*/) const override {
    return std::make_unique<Steps>(*this);
  }

  mutable std::map<int64_t, int64_t> advances;  // By step.
  mutable std::vector<int64_t> reversed;

 private:
  struct Steps : Stepper {
    explicit Steps(const Counter& owner) : counter(owner) {}
    static int64_t& At(std::byte* memory) { return *reinterpret_cast<int64_t*>(memory); }

    Footprint footprint() const override { return kFootprint; }
    absl::Status WriteInitialState(std::byte* state) override {
      At(state) = 0;
      return absl::OkStatus();
    }
    void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override {
      ASSERT_NE(from, to);
      ASSERT_EQ(At(from), step);
      At(to) = step + 1;
      At(residuals) = -step;
      ++counter.advances[step];
    }
    void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override {
      if (At(from) == step && At(to) == step + 1 && At(residuals) == -step) counter.reversed.push_back(step);
    }
    Future<std::vector<absl::Status>> MemberStatuses() override { return std::vector<absl::Status>(1); }
    Future<Tensor> Output(const std::string& /*name*/, const std::byte* /*state*/) override {
      return Tensor(0);
    }
    absl::Status SetTangent(const std::string& /*name*/, const BoundInput& /*tangent*/) override {
      return absl::OkStatus();
    }
    Future<Tensor> OutputTangent(const std::string& /*name*/, const std::byte* /*state*/) override {
      return Tensor(0);
    }
    absl::Status AddCotangent(const std::string& /*name*/, const Tensor& /*cotangent*/,
                              const std::byte* /*state*/) override {
      return absl::OkStatus();
    }
    absl::Status DropAdjoint() override { return absl::OkStatus(); }
    absl::StatusOr<Tensor> Gradient(const std::string& /*name*/) override { return Tensor(0); }

    const Counter& counter;
  };
};

TEST(Checkpoints, EveryPlanReversesEachStepOnceInsideItsBudgetAndItsRecomputations) {
  const std::unique_ptr<Device> device = NewCpuDevice({.threads = 1});
  for (const int64_t steps : {0, 1, 2, 7, 64, 65, 1000}) {
    for (int64_t budget = LeastTapeBytes(steps, Counter::kFootprint); budget < 40 * steps + 20;
         budget += budget / 5 + 8) {
      SCOPED_TRACE(std::to_string(steps) + " steps in " + std::to_string(budget));
      const Counter counter;
      const Scene scene{{.settings = {{"steps", static_cast<double>(steps)}, {"dt", 1.0}}}};
      const Simulation simulation{Must(BindToSchema(Must(counter.SchemaOf({})), scene)), &counter};
      Must(Evaluate(simulation, Must(MakeProbes(simulation, {})), {{{"n", Tensor({1}, {1})}}, {"n"}}, nullptr,
                    On(*device, budget), {}));

      const CheckpointPlan plan = Must(PlanCheckpoints(steps, Counter::kFootprint, budget));
      EXPECT_LE(plan.bytes, budget);
      ASSERT_EQ(std::ssize(counter.reversed), steps);
      for (int64_t step = 0; step < steps; ++step) {
        ASSERT_EQ(counter.reversed[step], steps - 1 - step);
        ASSERT_LE(counter.advances[step], 1 + plan.recomputations);
      }
    }
  }
}

TEST(Checkpoints, OneRecomputationTakesTheSquareRootOfTheHorizon) {
  const CheckpointPlan plan =
      Must(PlanCheckpoints(1000000, {.state_bytes = 1000, .residual_bytes = 0}, 100000000));
  EXPECT_EQ(plan.recomputations, 1);
  EXPECT_EQ(plan.bytes, 2000000);
}

TEST(Checkpoints, ABudgetThatIsTooSmallSaysWhatWouldDo) {
  ExpectError(PlanCheckpoints(10, Counter::kFootprint, 31).status(), reason::kOutOfMemory,
              "needs at least 32 bytes");
  EXPECT_TRUE(PlanCheckpoints(10, Counter::kFootprint, 32).ok());
}

using Engine = OnEachDevice;
RUN_ON_EACH_DEVICE(Engine);

Scene Drifting(int steps) {
  Scene scene = FreeParticle(steps);
  scene.Apply({.settings = {{"dt", 1e-4}}, .inputs = {{"v", Tensor({2}, {1, 0})}}});
  return scene;
}

std::shared_ptr<const Tape> Record(const Scene& scene, const Runtime& runtime) {
  const Simulation simulation = Must(Bind(scene));
  const auto rollout =
      Must(Rollout::Start(simulation, Must(MakeProbes(simulation, {})), runtime, {.keep_tape = true}));
  Must(CollectResults(*rollout, {}));
  return rollout->tape();
}

TEST_P(Engine, ATapeServesVjpsAtOnceAfterTheSceneHasChanged) {
  for (const int64_t budget : {kAmpleTape, int64_t{100000}}) {
    const Runtime runtime = On(*device_, budget);
    Scene scene = Must(FindSimulator("mpm"))->SampleScenes()[0];
    const VjpRequest request = AskForEverything(scene);
    const std::shared_ptr<const Tape> tape = Record(scene, runtime);
    const TensorMap first = Must(RunVjp(tape, request, {})).gradients;
    for (const std::string& name : request.wrt)
      scene.inputs[name] = AddScaled(scene.inputs[name], 0.01, scene.inputs[name]);
    Record(scene, runtime);
    std::vector<std::jthread> callers;
    callers.reserve(3);
    for (int i = 0; i < 3; ++i)
      callers.emplace_back([&] { ExpectClose(Must(RunVjp(tape, request, {})).gradients, first, 1e-13); });
  }
}

TEST_P(Engine, OtherWorkPassesBetweenSlicesAndACancelledJobFreesItsMemory) {
  // A program would take all of these steps in one slice.
  Scene scene = Drifting(1000);
  scene.simulator = "bounce";
  scene.settings.erase("grid");
  scene.inputs.insert({{"restitution", Tensor(1)}, {"gravity", Tensor({2}, {0, 0})}});
  const Simulation simulation = Must(Bind(scene));
  int slices = 0;
  const auto pass = [&] {
    ++slices;
    return RunScene(FreeParticle(1), On(*device_)).status();
  };
  const VjpRequest request{{{"x", Tensor({1, 1, 2}, {1, 0})}}, {"v"}};
  const std::vector<Probe> probes = Must(MakeProbes(simulation, {}));
  const Evaluation run = Must(Evaluate(simulation, probes, request, nullptr, On(*device_, 1 << 20), pass));
  EXPECT_GE(slices, 8);
  ExpectClose(run.gradients, {{"v", Tensor({2}, {0.1, 0})}}, 1e-9);

  const auto cancel_while_recomputing = [&] {
    return --slices == 2 ? absl::CancelledError() : absl::OkStatus();
  };
  EXPECT_TRUE(absl::IsCancelled(
      Evaluate(simulation, probes, request, nullptr, On(*device_, 1 << 20), cancel_while_recomputing)
          .status()));
  EXPECT_EQ(device_->memory().used(), 0);
}

TEST_P(Engine, CotangentsSitOnAnyFrameAndOnChosenElements) {
  Scene scene = Drifting(10);
  scene.inputs["x"] = Tensor({3, 2}, {0.3, 0.5, 0.5, 0.5, 0.7, 0.5});
  const Selection selection{{{"x", {2, 0, 2}, true, "centre"}}, {{4, 0, 4}}};
  const Evaluation run = Must(RunScene(
      scene, On(*device_), {{{"centre", Tensor({3, 2}, {3, 0, 30, 0, 300, 0})}}, {"x", "v"}}, selection));
  const double start = 1.7 / 3;
  ExpectClose(run.outputs, {{"centre", Tensor({3, 2}, {start + 4e-4, 0.5, start, 0.5, start + 4e-4, 0.5})}},
              1e-13);
  ExpectClose(run.gradients,
              {{"x", Tensor({3, 2}, {111, 0, 0, 0, 222, 0})}, {"v", Tensor({2}, {303 * 4e-4, 0})}}, 1e-12);
}

TEST_P(Engine, AMemberFailsAloneAndIsNeverLeftOutOfASumSilently) {
  Scene scene = FreeParticle(4);
  scene.Apply({.batch = {{"v", Tensor({3, 2}, {500, 0, 1, 0, 0, 0})}, {"mass", Tensor({3}, {1, 1, -1})}}});
  VjpRequest request{{{"x", Tensor({3, 1, 1, 2}, {1, 0, 1, 0, 1, 0})}}, {"v"}};
  const Evaluation run = Must(RunScene(scene, On(*device_), request));
  ExpectError(run.member_statuses[0], reason::kSimulationFailed, "step 0: particle 0");
  EXPECT_TRUE(run.member_statuses[1].ok());
  ExpectError(run.member_statuses[2], reason::kInvalidValue, "batch.mass[2] is -1");
  ExpectClose(run.outputs, {{"x", Tensor({3, 1, 1, 2}, {0, 0, 0.54, 0.5, 0, 0})}}, 1e-13);
  ExpectClose(run.gradients, {{"v", Tensor({3, 2}, {0, 0, 0.04, 0, 0, 0})}}, 1e-13);

  request.wrt = {"gravity"};
  ExpectError(RunScene(scene, On(*device_), request).status(), reason::kMemberFailed, "member 0 failed");
  request.by_member = true;
  ExpectClose(Must(RunScene(scene, On(*device_), request)).gradients,
              {{"gravity", Tensor({3, 2}, {0, 0, 1e-3, 0, 0, 0})}}, 1e-13);
}

TEST_P(Engine, ABatchWithNoMemberLeftStillReportsEach) {
  Scene scene = FreeParticle(1000);
  scene.Apply({.batch = {{"v", Tensor({2, 2}, {500, 0, 0, 500})}}});
  const Evaluation run =
      Must(RunScene(scene, On(*device_), {{{"x", Tensor({2, 1, 1, 2}, {1, 1, 1, 1})}}, {"v"}}));
  for (const absl::Status& status : run.member_statuses)
    ExpectError(status, reason::kSimulationFailed, "step 0");
  ExpectClose(run.gradients, {{"v", Tensor({2, 2}, {0, 0, 0, 0})}}, 0);
}

TEST(Memory, ASceneThatDoesNotFitIsRefusedAndTakesNothing) {
  const std::unique_ptr<Device> device = NewCpuDevice({.memory_limit = 1 << 20});
  Scene scene = FreeParticle(1);
  scene.inputs["x"] = Tensor({20000, 2}, std::vector(40000, 0.5));
  ExpectError(RunScene(scene, On(*device)).status(), reason::kOutOfMemory, "--device-memory");
  EXPECT_EQ(device->memory().used(), 0);
  EXPECT_TRUE(RunScene(FreeParticle(1), On(*device)).ok());
}

TEST(Memory, ATapeShrinksToWhatIsFree) {
  const std::unique_ptr<Device> device = NewCpuDevice({.memory_limit = 4 << 20});
  const VjpRequest request{{{"x", Tensor({1, 1, 2}, {1, 0})}}, {"v"}};
  ExpectClose(Must(RunScene(Drifting(1000), On(*device), request)).gradients, {{"v", Tensor({2}, {0.1, 0})}},
              1e-9);
}

TEST(Devices, ASimulatorIsRefusedOnOneThatItDoesNotRunOn) {
  const Counter counter;
  GpuLikeDevice device;
  const Simulation simulation{
      Must(BindToSchema(Must(counter.SchemaOf({})), {{.settings = {{"steps", 1.0}, {"dt", 1.0}}}})),
      &counter};
  ExpectError(Rollout::Start(simulation, {}, On(device), {}).status(), reason::kInvalidValue,
              "does not run on this server's cuda");
}

TEST(Sessions, ARolloutThatEndsAfterAnUpdateDoesNotUndoIt) {
  const std::unique_ptr<Device> device = NewCpuDevice({});
  Session session("id", "", {FreeParticle(1)}, {.cpu = On(*device)},
                  std::make_shared<Budget>("", "", Bytes{}));
  const Session::Departure start = Must(session.Depart({}, /*resume=*/false, std::nullopt));
  const SceneValues end{.settings = {{"start_step", 1.0}}};
  ASSERT_TRUE(session.Update({}, {}, /*reset_state=*/true, std::nullopt).ok());
  Must(session.MoveState(start, end));
  EXPECT_TRUE(session.Read().state.settings.empty());
  Must(session.MoveState(Must(session.Depart({}, /*resume=*/false, std::nullopt)), end));
  EXPECT_FALSE(session.Read().state.settings.empty());
}

TEST(ThreadPool, SeveralCallersEachRunEveryTaskOnce) {
  ThreadPool thread_pool(3);
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&thread_pool] {
      for (int tasks = 0; tasks < 2000; ++tasks) {
        std::vector<int> runs(tasks % 9);
        thread_pool.Run(tasks % 9, [&](int task) { ++runs[task]; });
        ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
      }
    });
  }
}

}  // namespace
}  // namespace pullback
