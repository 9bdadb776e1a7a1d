#include "tests/support/fixtures.h"

#include <cstring>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "cuda/cuda_device.h"
#include "tests/support/gpu_like_device.h"

namespace pullback {

const std::vector<std::string>& TestDevices() {
  static const std::vector<std::string> kDevices = [] {
    std::vector<std::string> devices = {"cpu", "baseline", "gpu_like"};
    if (WidestInstructionSet() == InstructionSet::kAvx512) devices.emplace_back("avx2");
    if (!absl::IsUnavailable(NewCudaDevice(0).status())) devices.emplace_back("cuda");
    return devices;
  }();
  return kDevices;
}

std::unique_ptr<Device> OpenDevice(const std::string& name) {
  if (name == "cuda") return Must(NewCudaDevice(0));
  if (name == "gpu_like") return std::make_unique<GpuLikeDevice>();
  if (name == "avx2") return NewCpuDevice({.threads = 2, .widest = InstructionSet::kAvx2});
  return NewCpuDevice(
      {.threads = 2, .widest = name == "baseline" ? InstructionSet::kBaseline : InstructionSet::kAvx512});
}

std::vector<std::unique_ptr<Device>> OpenDevices(const std::string& name, int count) {
  std::vector<std::unique_ptr<Device>> devices(count);
  for (std::unique_ptr<Device>& device : devices) device = OpenDevice(name);
  return devices;
}

absl::StatusOr<Evaluation> RunScene(const Scene& scene, const Runtime& runtime, const VjpRequest& request,
                                    const Selection& selection) {
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(simulation, selection));
  return Evaluate(simulation, probes, request, nullptr, runtime, {});
}

VjpRequest AskForEverything(const Scene& scene, const Selection& selection) {
  const Simulation simulation = Must(Bind(scene));
  Random random(11);
  VjpRequest request{.wrt = simulation.DifferentiableInputs()};
  for (const Probe& probe : Must(MakeProbes(simulation, selection))) {
    request.cotangents[probe.key] = random.Normal(probe.ResultShape(simulation));
  }
  return request;
}

std::vector<Scene> Samples(const Device& device) {
  std::vector<Scene> scenes;
  for (const Simulator* simulator : AllSimulators()) {
    if (std::ranges::count(simulator->schema().devices, device.traits().kind) == 0) continue;
    for (const Scene& scene : simulator->SampleScenes()) scenes.push_back(scene);
  }
  return scenes;
}

std::vector<Scene> SamplesWithTime(const Device& device) {
  std::vector<Scene> scenes = Samples(device);
  std::erase_if(scenes, [](const Scene& scene) { return !Must(Bind(scene)).has_time(); });
  return scenes;
}

TensorMap OfMember(const TensorMap& tensors, int64_t member) {
  TensorMap own;
  for (const auto& [name, tensor] : tensors) {
    const int64_t each = tensor.size() / tensor.shape()[0];
    const auto first = tensor.values().begin() + member * each;
    own[name] = Tensor({tensor.shape().begin() + 1, tensor.shape().end()}, {first, first + each});
  }
  return own;
}

Scene FreeParticle(int steps) {
  Scene scene;
  scene.simulator = "mpm";
  scene.settings = {{"grid", 16.0}, {"dt", 0.01}, {"steps", static_cast<double>(steps)}};
  scene.inputs = {{"x", Tensor({1, 2}, {0.5, 0.5})}, {"v", Tensor({2}, {0, 0})}};
  return scene;
}

void ExpectClose(const TensorMap& got, const TensorMap& expected, double tolerance) {
  for (const auto& [name, tensor] : expected) {
    ASSERT_EQ(got.at(name).shape(), tensor.shape()) << name;
    EXPECT_LE(RelativeDifference(got.at(name), tensor), tolerance) << name;
  }
}

void ExpectSameBytes(const TensorMap& got, const TensorMap& expected) {
  ASSERT_EQ(KeysOf(got), KeysOf(expected));
  for (const auto& [name, tensor] : expected) {
    ASSERT_EQ(got.at(name).size(), tensor.size()) << name;
    if (tensor.size() == 0) continue;
    EXPECT_EQ(
        std::memcmp(got.at(name).values().data(), tensor.values().data(), tensor.size() * sizeof(double)), 0)
        << name;
  }
}

void ExpectError(const absl::Status& status, const std::string& reason, const std::string& words) {
  EXPECT_EQ(ReasonOf(status), reason) << status;
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr(words));
}

}  // namespace pullback
