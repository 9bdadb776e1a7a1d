#include "core/study/device_check.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/machine.h"
#include "core/base/random.h"
#include "core/exec/cpu/thread_pool.h"
#include "core/simulators/registry.h"
#include "core/study/evaluate.h"
#include "core/study/stacking.h"

namespace pullback {
namespace {

constexpr int kRepeats = 3;
constexpr size_t kMembers = 33;  // More than a warp.
constexpr int64_t kTapeMemory = int64_t{64} << 20;

absl::Status Compare(const char* kind, const TensorMap& got, const TensorMap& expected, double tolerance) {
  for (const auto& [name, tensor] : expected) {
    const double difference = RelativeDifference(got.at(name), tensor);
    if (difference <= tolerance) continue;
    return Error(absl::StatusCode::kInternal, reason::kDeviceFailed,
                 absl::StrCat("the ", kind, " ", name, " differs from the CPU's by ", difference));
  }
  return absl::OkStatus();
}

absl::Status CheckScene(const Scene& scene, bool is_thorough, Device& device, Device& reference) {
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(simulation, {}));
  Random random(0);
  VjpRequest request{.wrt = simulation.DifferentiableInputs()};
  for (const Probe& probe : probes)
    request.cotangents[probe.key] = random.Normal(probe.ResultShape(simulation));
  const auto runtime = [](Device& on) { return Runtime{std::make_shared<ResidentArrays>(on), kTapeMemory}; };
  const auto run = [&](Device& on) {
    return Evaluate(simulation, probes, request, nullptr, runtime(on), {});
  };
  ASSIGN_OR_RETURN(const Evaluation expected, run(reference));
  const double tolerance = simulation.dtype() == DType::kFloat32 ? 1e-3 : 1e-9;
  for (int repeat = 0; repeat < (is_thorough ? kRepeats : 1); ++repeat) {
    ASSIGN_OR_RETURN(const Evaluation got, run(device));
    RETURN_IF_ERROR(Compare("output", got.outputs, expected.outputs, tolerance));
    RETURN_IF_ERROR(Compare("gradient of", got.gradients, expected.gradients, tolerance));
  }
  if (!is_thorough) return absl::OkStatus();
  // A gradient has its input's shape, so it serves as a tangent.
  ASSIGN_OR_RETURN(const Evaluation wanted,
                   RunJvp(simulation, probes, expected.gradients, runtime(reference), {}));
  ASSIGN_OR_RETURN(const Evaluation got, RunJvp(simulation, probes, expected.gradients, runtime(device), {}));
  return Compare("tangent of", got.outputs, wanted.outputs, tolerance);
}

Scene Batched(Scene scene) {
  auto input = scene.inputs.extract(scene.inputs.begin());
  scene.batch[input.key()] = Stack(std::vector<const Tensor*>(kMembers, &input.mapped()));
  return scene;
}

Scene SpringsBetweenFarNodes(int64_t nodes) {
  std::vector<double> ends;
  for (int64_t node = 0; node < nodes; ++node)
    ends.insert(ends.end(), {static_cast<double>(node), static_cast<double>((node * 31 + 1) % nodes)});
  Scene scene;
  scene.simulator = "springs";
  scene.settings = {{"steps", 2.0}, {"dt", 0.01}};
  scene.inputs = {{"x", Random(1).Normal({nodes, 3})},
                  {"edges", Tensor({nodes, 2}, ends)},
                  {"rest_length", Tensor(1)},
                  {"stiffness", Tensor(1)}};
  return scene;
}

}  // namespace

absl::Status CheckDeviceBriefly(Device& device, Device& reference) {
  ASSIGN_OR_RETURN(const Simulator* const simulator, FindSimulator("wave"));
  return Prefixed(CheckScene(simulator->SampleScenes().front(), false, device, reference),
                  "on a sample of wave, ");
}

absl::Status CheckDevice(Device& device, Device& reference) {
  struct Check {
    Scene scene;
    bool is_thorough;
    std::string prefix;
    absl::Status status;
  };
  std::vector<Check> checks;
  for (const Simulator* simulator : AllSimulators()) {
    if (std::ranges::count(simulator->schema().devices, device.traits().kind) == 0) continue;
    for (Scene scene : simulator->SampleScenes()) {
      for (const std::string precision : {"float64", "float32"}) {
        scene.settings["precision"] = precision;
        checks.push_back(
            {scene, false, absl::StrCat("on a sample of ", scene.simulator, " in ", precision, ", ")});
      }
    }
    checks.push_back({Batched(simulator->SampleScenes().front()), true,
                      "on a batch of " + simulator->schema().name + ", "});
  }
  checks.push_back({Batched(SpringsBetweenFarNodes(200)), true, "on members in shared memory, "});
  // These scatter across a GPU's blocks, and are a large copy.
  checks.push_back({SpringsBetweenFarNodes(4096), true, "on a large scene, "});
  // Most of the time goes on compiling.
  ThreadPool(AvailableCores()).Run(static_cast<int>(checks.size()), [&](int task) {
    Check& check = checks[task];
    check.status = CheckScene(check.scene, check.is_thorough, device, reference);
  });
  for (const Check& check : checks) RETURN_IF_ERROR(Prefixed(check.status, check.prefix));
  return absl::OkStatus();
}

}  // namespace pullback
