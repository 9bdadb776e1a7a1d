#include "server/devices/devices.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/base/machine.h"
#include "core/codegen/disk_cache.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/exec/cpu/thread_pool.h"
#include "core/simulators/registry.h"
#include "core/study/device_check.h"
#include "cuda/cuda_device.h"

namespace pullback {
namespace {

// Of all that a check's outcome depends on: this program, the card and its driver.
absl::StatusOr<std::string> CheckKey(int ordinal) {
  ASSIGN_OR_RETURN(const std::string gpu, CudaIdentity(ordinal));
  struct stat program{};
  if (stat("/proc/self/exe", &program) != 0) return absl::ErrnoToStatus(errno, "/proc/self/exe");
  return absl::StrCat("checked-", gpu, "-", program.st_size, "-", program.st_mtim.tv_sec, "-",
                      program.st_mtim.tv_nsec);
}

absl::StatusOr<std::unique_ptr<Device>> OpenCheckedGpu(const ServerOptions& options, int ordinal) {
  const CompilerOptions compiler{options.compiler, options.program_cache};
  ASSIGN_OR_RETURN(std::unique_ptr<Device> gpu, NewCudaDevice(options.device_memory, ordinal, compiler));
  ASSIGN_OR_RETURN(const std::string key, CheckKey(ordinal));
  // The code has not changed since it passed, but the card may have broken.
  const bool has_passed = codegen::ReadCached(options.program_cache, key).has_value();
  RETURN_IF_ERROR(Prefixed((has_passed ? CheckDeviceBriefly : CheckDevice)(
                               *gpu, *NewCpuDevice({.threads = 1, .compiler = compiler})),
                           absl::StrCat("GPU ", ordinal, " failed its start-up check: ")));
  if (!has_passed) codegen::WriteCached(options.program_cache, key, "");
  return gpu;
}

ChosenDevices OpenGpus(const ServerOptions& options) {
  const absl::StatusOr<int> count = CountCudaDevices();
  if (!count.ok()) return {{}, {std::string(count.status().message())}};
  ChosenDevices chosen;
  for (int ordinal = 0; ordinal < *count; ++ordinal) {
    absl::StatusOr<std::unique_ptr<Device>> gpu = OpenCheckedGpu(options, ordinal);
    if (gpu.ok()) {
      chosen.devices.push_back(*std::move(gpu));
    } else {
      chosen.remarks.emplace_back(gpu.status().message());
    }
  }
  return chosen;
}

// Nothing if there is no set of that name.
std::optional<InstructionSet> InstructionSetNamed(const std::string& name) {
  if (name == "auto") return WidestInstructionSet();
  if (name == "avx512") return InstructionSet::kAvx512;
  if (name == "avx2") return InstructionSet::kAvx2;
  return name == "baseline" ? std::optional(InstructionSet::kBaseline) : std::nullopt;
}

// The system would end the server before a larger budget refused anything.
absl::Status CheckFitsMachine(const std::string& flag, int64_t bytes) {
  const int64_t most = AvailableMemory();
  if (bytes <= most) return absl::OkStatus();
  return Violates(reason::kInvalidValue, flag, absl::StrCat(bytes >> 20, "MiB"),
                  absl::StrCat("this process may use only ", most >> 20, "MiB of the machine's memory"));
}

std::unique_ptr<Device> OpenCpu(const ServerOptions& options, int64_t memory_limit) {
  return NewCpuDevice(
      {.threads = options.threads,
       .memory_limit = memory_limit,
       .widest = InstructionSetNamed(options.instruction_set).value_or(WidestInstructionSet()),
       .compiler = {options.compiler, options.program_cache}});
}

}  // namespace

absl::StatusOr<ChosenDevices> ChooseDevices(const ServerOptions& options) {
  if (options.threads < 0 || options.threads > ThreadPool::kMaxThreads) {
    return InvalidValue("--threads", options.threads,
                        "must be at most " + std::to_string(ThreadPool::kMaxThreads));
  }
  if (options.device != "auto" && options.device != "cpu" && options.device != "cuda") {
    return Violates(reason::kInvalidValue, "--device", options.device, "must be auto, cpu or cuda");
  }
  // One that is named is for bytes that repeat, so a narrower one must not stand in.
  if (const auto set = InstructionSetNamed(options.instruction_set); !set || *set > WidestInstructionSet()) {
    return Violates(reason::kInvalidValue, "--instruction-set", options.instruction_set,
                    set ? "this processor lacks it" : "must be auto, avx512, avx2 or baseline");
  }
  RETURN_IF_ERROR(CheckFitsMachine("--host-memory", options.limits.host_memory));
  ChosenDevices chosen = options.device == "cpu" ? ChosenDevices{} : OpenGpus(options);
  if (!chosen.devices.empty()) return chosen;
  if (options.device == "cuda")
    return absl::UnavailableError("--device cuda: " + absl::StrJoin(chosen.remarks, "; "));
  RETURN_IF_ERROR(CheckFitsMachine("--device-memory", options.device_memory));
  chosen.devices.push_back(OpenCpu(options, options.device_memory));
  return chosen;
}

int64_t Devices::TapeMemory(Device& device) const {
  if (tape_memory_ > 0) return tape_memory_;
  return std::max(int64_t{1} << 30, device.traits().kind == "cpu" ? 0 : device.memory().limit() / 4);
}

Devices::Devices(std::vector<std::unique_ptr<Device>> chosen, const ServerOptions& options)
    : tape_memory_(options.tape_memory),
      runs_programs_(!options.no_programs),
      usual_(options.device == "auto" ? DeviceChoice::kAuto : DeviceChoice::kGpu) {
  for (std::unique_ptr<Device>& device : chosen) Add(std::move(device));
  if (entries_.front().name == "cpu") return;
  // A limit that suits a GPU may be more than the machine has.
  Add(OpenCpu(options, std::min(options.device_memory, AvailableMemory() / 2)));
}

void Devices::Add(std::unique_ptr<Device> device) {
  const Device::Traits& traits = device->traits();
  const auto is_taken = [this](const std::string& name) {
    return std::ranges::count(entries_, name, &Entry::name) > 0;
  };
  std::string name = traits.kind;
  for (int ordinal = traits.ordinal; name == "cuda" || is_taken(name); ++ordinal)
    name = absl::StrCat(traits.kind, ":", ordinal);
  Entry& entry = entries_.emplace_back(Entry{std::move(device), name});
  for (const Simulator* simulator : AllSimulators()) {
    if (std::ranges::count(simulator->schema().devices, traits.kind) > 0)
      entry.steps[simulator->schema().name] = 0;
  }
}

absl::StatusOr<Placement> Devices::Place(const std::string& simulator) {
  RETURN_IF_ERROR(FindSimulator(simulator).status());
  if (simulator == "program" && !runs_programs_)
    return Violates(reason::kInvalidValue, "simulator", simulator,
                    "this server runs no programs (--no-programs)");
  const auto merit = [](const Entry& entry) {
    const MemoryPool& memory = entry.device->memory();
    return std::tuple(entry.name != "cpu", entry.device->failure().ok(), memory.limit() - memory.used());
  };
  Entry* best = &entries_.back();
  for (Entry& entry : entries_) {
    if (entry.steps.contains(simulator) && merit(entry) > merit(*best)) best = &entry;
  }
  const auto runtime_of = [&](Entry& entry) {
    return Runtime{std::make_shared<ResidentArrays>(*entry.device), TapeMemory(*entry.device),
                   &entry.steps.at(simulator)};
  };
  return Placement{best->name == "cpu" ? std::nullopt : std::optional(runtime_of(*best)),
                   runtime_of(entries_.back()), usual_};
}

absl::StatusOr<DeviceChoice> Devices::ReadChoice(const std::string& name) const {
  if (name == "auto") return DeviceChoice::kAuto;
  if (name == "cpu") return DeviceChoice::kCpu;
  if (name == "cuda" && entries_.front().name != "cpu") return DeviceChoice::kGpu;
  return Violates(reason::kInvalidValue, "device", name,
                  name == "cuda" ? "this server has no GPU" : "must be auto, cpu or cuda");
}

const std::string& Devices::NameOf(const Device& device) const {
  return std::ranges::find(entries_, &device, [](const Entry& entry) { return entry.device.get(); })->name;
}

double Devices::ChosenMemory() const {
  double bytes = 0;
  for (const Entry& entry : entries_) {
    if (entry.name != "cpu" || entries_.size() == 1)
      bytes += static_cast<double>(entry.device->memory().limit());
  }
  return bytes;
}

absl::Status CheckSound(const Device& device) {
  return Prefixed(device.failure(),
                  "the device has failed, and is of no use until the server restarts; its sessions can still "
                  "be exported: ");
}

}  // namespace pullback
