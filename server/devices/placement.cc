#include "server/devices/placement.h"

#include <algorithm>

namespace pullback {
namespace {

// What a GPU takes to start the smallest step, as a share of a slice.
constexpr double kLeastGpuStep = 1.0 / 1024;
constexpr double kThreadsForACore = 32;  // Of a GPU, to be as fast as one of a CPU.
// Not the server's own number, on which no result may depend.
constexpr int64_t kUsualCores = 8;

}  // namespace

Runtime Placement::For(const Simulation& simulation, DeviceChoice choice) const {
  if (choice == DeviceChoice::kAuto) choice = usual;
  if (!gpu || choice != DeviceChoice::kAuto || !simulation.has_time()) return ForAnySize(choice);
  const absl::StatusOr<Footprint> on_cpu = simulation.simulator->Measure(simulation, cpu.device());
  const absl::StatusOr<Footprint> on_gpu = simulation.simulator->Measure(simulation, gpu->device());
  if (!on_cpu.ok() || !on_gpu.ok()) return on_gpu.ok() ? *gpu : cpu;
  // In slices, which take any device about as long.
  const auto time = [](int64_t work, const Runtime& runtime) {
    return static_cast<double>(work) / static_cast<double>(runtime.device().traits().slice_work);
  };
  const auto cores = static_cast<double>(std::min(kUsualCores, simulation.members));
  const double gpu_time = kLeastGpuStep + std::max(time(on_gpu->step_work, *gpu),
                                                   kThreadsForACore * time(on_gpu->serial_work, cpu));
  return time(on_cpu->step_work, cpu) / cores < gpu_time ? cpu : *gpu;
}

}  // namespace pullback
