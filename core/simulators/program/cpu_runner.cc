#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "core/simulators/program/runner.h"

namespace pullback::program {
namespace {

using ir::Role;

// In operations on one lane. Less is not worth waking a thread for.
constexpr int64_t kCostForAThread = 100'000;

uint64_t ReadAlive(const std::byte* state, int width) {
  uint64_t alive = 0;
  for (int lane = 0; lane < width; ++lane) alive |= static_cast<uint64_t>(state[lane]) << lane;
  return alive;
}

class CpuRunner : public Runner {
 public:
  CpuRunner(CpuDevice& device, const Storage& storage, int64_t step_cost)
      : device_(device), storage_(storage), step_cost_(step_cost), context_(device.team(), device.memory()) {}

  absl::StatusOr<Function> Load(std::shared_ptr<const Executable> executable,
                                const std::map<int, runtime::Place>& places) override {
    const auto& code = std::get<runtime::Code>(executable->code);
    int64_t bytes = code.zero_bytes + code.launch_bytes;
    std::map<int, int64_t> offsets;
    for (const int id : executable->used) {
      if (!places.contains(id)) offsets[id] = std::exchange(bytes, bytes + code.BytesOf(id));
    }
    // Threads take whole members if there are enough, and else share each one's loops.
    const int threads = device_.traits().threads;
    const bool shares_loops =
        storage_.groups() < threads &&
        std::ranges::any_of(code.launches, [](const schedule::Launch& launch) { return launch.chunks > 1; });
    const int64_t most = shares_loops ? 1 : std::min<int64_t>(storage_.groups(), threads);
    Loaded loaded{executable};
    for (const auto& [id, place] : places) loaded.arrays.push_back({id, executable->arrays[id].role, place});
    loaded.workspaces.resize(
        std::clamp<int64_t>(step_cost_ * storage_.groups() * code.lanes / kCostForAThread, 1, most));
    for (Workspace& workspace : loaded.workspaces) {
      ASSIGN_OR_RETURN(workspace.memory, device_.memory().Allocate(bytes, "the program's fields"));
      std::fill_n(workspace.memory.get(), code.zero_bytes, std::byte{0});
      workspace.arrays.resize(executable->arrays.size());
      for (const auto& [id, offset] : offsets) workspace.arrays[id] = workspace.memory.get() + offset;
    }
    return [this, loaded = std::move(loaded)](const Call& call) mutable {
      const int workers = static_cast<int>(loaded.workspaces.size());
      const auto work = [&](int worker) {
        for (int64_t group = storage_.groups() * worker / workers;
             group < storage_.groups() * (worker + 1) / workers; ++group)
          Run(loaded, loaded.workspaces[worker], call, group);
      };
      [[maybe_unused]] const FlushSubnormals flush;
      workers == 1 ? work(0) : device_.team().Run(workers, work);
      return context_.status();
    };
  }

  void SetPacer(const Pacer& pacer) override { context_.SetPacer(pacer); }

  Later<std::vector<MemberFault>> Faults() override {
    std::vector<MemberFault> faults;
    faults.reserve(faults_.size());
    for (const auto& [member, fault] : faults_) faults.push_back(fault);
    return faults;
  }

 private:
  // A thread's memory.
  struct Workspace {
    Buffer memory;  // For launches, and then the scratch arrays.
    std::vector<std::byte*> arrays;
    std::array<runtime::Fault, runtime::kMaxLanes> faults;
  };

  struct Placed {
    int id;
    Role role;
    runtime::Place place;
  };

  struct Loaded {
    std::shared_ptr<const Executable> executable;
    std::vector<Placed> arrays;
    std::vector<Workspace> workspaces;
  };

  void Run(const Loaded& loaded, Workspace& workspace, const Call& call, int64_t group) {
    for (const auto& [id, role, place] : loaded.arrays) {
      const std::byte* const base =
          role == Role::kState
              ? call.from
              : (role == Role::kNextState ? call.to : (role == Role::kTrace ? call.trace : nullptr));
      workspace.arrays[id] =
          std::bit_cast<std::byte*>(std::bit_cast<int64_t>(base) + place.start + group * place.stride);
    }
    const int width = storage_.width();
    const int64_t header = group * storage_.state_bytes();
    const uint64_t before = ReadAlive(call.deciding() + header, width);
    const uint64_t after =
        context_.Run(std::get<runtime::Code>(loaded.executable->code), loaded.executable->machine->kernel,
                     workspace.arrays.data(), call.parameters.data(), workspace.memory.get(), before,
                     workspace.faults.data());
    for (int lane = 0; call.advances && lane < width; ++lane)
      call.to[header + lane] = static_cast<std::byte>(after >> lane & 1);
    for (uint64_t failed = before & ~after; failed != 0; failed &= failed - 1) {
      const int lane = std::countr_zero(failed);
      const MemberFault fault{group * width + lane, call.parameters[0],
                              std::exchange(workspace.faults[lane], {})};
      const std::scoped_lock lock(mutex_);
      if (fault.fault.kind != runtime::Fault::kNone) faults_.try_emplace(fault.member, fault);
    }
  }

  CpuDevice& device_;
  const Storage& storage_;
  const int64_t step_cost_;
  runtime::Context context_;
  std::mutex mutex_;
  std::map<int64_t, MemberFault> faults_;
};

}  // namespace

std::unique_ptr<Runner> NewCpuRunner(CpuDevice& device, const Storage& storage, int64_t step_cost) {
  return std::make_unique<CpuRunner>(device, storage, step_cost);
}

}  // namespace pullback::program
