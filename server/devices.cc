#include "server/devices.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/base/machine.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/exec/cpu/team.h"
#include "core/study/device_check.h"
#include "cuda/cuda_device.h"

namespace pullback {
namespace {

absl::StatusOr<std::unique_ptr<Device>> OpenCheckedGpu(int64_t memory_limit) {
  ASSIGN_OR_RETURN(std::unique_ptr<Device> gpu, NewCudaDevice(memory_limit));
  RETURN_IF_ERROR(
      Prefixed(CheckDevice(*gpu, *NewCpuDevice({.threads = 1})), "the GPU failed its start-up check: "));
  return gpu;
}

}  // namespace

absl::StatusOr<ChosenDevice> ChooseDevice(const ServerOptions& options) {
  if (options.threads < 0 || options.threads > Team::kMaxThreads) {
    return InvalidValue("--threads", options.threads, "must be at most " + std::to_string(Team::kMaxThreads));
  }
  if (options.device != "auto" && options.device != "cpu" && options.device != "cuda") {
    return Violates(reason::kInvalidValue, "--device", options.device, "must be auto, cpu or cuda");
  }
  std::string remark;
  if (options.device != "cpu") {
    absl::StatusOr<std::unique_ptr<Device>> gpu = OpenCheckedGpu(options.device_memory);
    if (gpu.ok()) return ChosenDevice{*std::move(gpu)};
    if (options.device == "cuda") return Prefixed(gpu.status(), "--device cuda: ");
    remark = std::string(gpu.status().message());
  }
  return ChosenDevice{NewCpuDevice({.threads = options.threads, .memory_limit = options.device_memory}),
                      remark};
}

Devices::Devices(std::unique_ptr<Device> chosen, const ServerOptions& options)
    : chosen_(std::move(chosen)), options_(options) {}

Device& Devices::For(const Schema& schema) {
  return std::ranges::count(schema.devices, chosen_->traits().kind) > 0 ? *chosen_ : Cpu();
}

std::vector<Device*> Devices::All() {
  if (&Cpu() == chosen_.get()) return {chosen_.get()};
  return {chosen_.get(), &Cpu()};
}

Device& Devices::Cpu() {
  if (chosen_->traits().kind == "cpu") return *chosen_;
  std::call_once(cpu_opened_, [this] {
    // A limit that suits the GPU may be more than the machine has.
    const int64_t limit = std::min(options_.device_memory, AvailableMemory() / 2);
    cpu_beside_ = NewCpuDevice({.threads = options_.threads, .memory_limit = limit});
  });
  return *cpu_beside_;
}

}  // namespace pullback
