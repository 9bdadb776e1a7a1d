#include "core/study/device_check.h"

#include <algorithm>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/random.h"
#include "core/simulators/registry.h"
#include "core/study/evaluate.h"

namespace pullback {
namespace {

constexpr int kRepeats = 3;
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

absl::Status CheckScene(const Scene& scene, Device& device, Device& reference) {
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(simulation, {}));
  Random random(0);
  VjpRequest request{.wrt = simulation.DifferentiableInputs()};
  for (const Probe& probe : probes)
    request.cotangents[probe.key] = random.Normal(probe.ResultShape(simulation));
  const auto run = [&](Device& on) {
    return Evaluate(simulation, probes, request, nullptr, {std::make_shared<ResidentArrays>(on), kTapeMemory},
                    {});
  };
  ASSIGN_OR_RETURN(const Evaluation expected, run(reference));
  const double tolerance = simulation.dtype() == DType::kFloat32 ? 1e-3 : 1e-9;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    ASSIGN_OR_RETURN(const Evaluation got, run(device));
    RETURN_IF_ERROR(Compare("output", got.outputs, expected.outputs, tolerance));
    RETURN_IF_ERROR(Compare("gradient of", got.gradients, expected.gradients, tolerance));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckDevice(Device& device, Device& reference) {
  for (const Simulator* simulator : AllSimulators()) {
    if (std::ranges::count(simulator->schema().devices, device.traits().kind) == 0) continue;
    for (Scene scene : simulator->SampleScenes()) {
      for (const std::string precision : {"float64", "float32"}) {
        scene.settings["precision"] = precision;
        RETURN_IF_ERROR(Prefixed(CheckScene(scene, device, reference),
                                 absl::StrCat("on a sample of ", scene.simulator, " in ", precision, ", ")));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace pullback
