#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <utility>

#include "core/program/runner.h"
#include "core/runtime/sparse_field.h"

namespace pullback::program {
namespace {

using ir::Role;

// In operations on one lane. Less is not worth waking a thread for.
constexpr int64_t kCostForAThread = 100'000;
// Tiny members go through the steps some groups at a time, so that a tape is read in long runs.
constexpr int64_t kLeastRunBytes = 4096;
// A member's steps lie far apart on a tape, where the processor's own prefetching misses a short run.
constexpr int64_t kMaxPrefetchBytes = 4096;
constexpr size_t kCallsAhead = 2;

void Prefetch(const std::byte* block, int64_t group, int64_t bytes) {
  for (int64_t at = 0; block != nullptr && bytes <= kMaxPrefetchBytes && at < bytes; at += 64)
    __builtin_prefetch(block + group * bytes + at);
}

uint64_t ReadAlive(const std::byte* state, int width) {
  uint64_t alive = 0;
  for (int lane = 0; lane < width; ++lane) alive |= static_cast<uint64_t>(state[lane]) << lane;
  return alive;
}

void WriteAlive(std::byte* state, int width, uint64_t alive) {
  for (int lane = 0; lane < width; ++lane) state[lane] = static_cast<std::byte>(alive >> lane & 1);
}

class CpuRunner : public Runner {
 public:
  CpuRunner(CpuDevice& device, const Storage& storage, int64_t step_cost, bool limits_work)
      : device_(device),
        storage_(storage),
        step_cost_(step_cost),
        context_(device.thread_pool(), device.memory(), limits_work) {}

  absl::StatusOr<Function> Load(std::shared_ptr<const Executable> executable,
                                const std::map<int, runtime::Place>& places) override {
    const auto& code = std::get<runtime::Code>(executable->code);
    int64_t bytes = code.zero_bytes + code.launch_bytes;
    std::map<int, int64_t> offsets;
    for (const int id : executable->used) {
      if (!places.contains(id) && !executable->arrays[id].is_sparse())
        offsets[id] = std::exchange(bytes, bytes + code.BytesOf(id));
    }
    // Threads take whole members if there are enough, and else share each one's loops.
    const int threads = device_.traits().threads;
    const bool shares_loops =
        storage_.groups() < threads &&
        std::ranges::any_of(code.launches, [](const schedule::Launch& launch) { return launch.chunks > 1; });
    const int64_t workers = shares_loops ? 1 : std::min<int64_t>(storage_.groups(), threads);
    Loaded& loaded = loaded_.emplace_back(executable);
    for (const auto& [id, place] : places) {
      const Role role = executable->arrays[id].role;
      const Block block =
          role == Role::kState
              ? &Call::from
              : (role == Role::kNextState ? &Call::to
                                          : (role == Role::kResiduals ? &Call::residuals : nullptr));
      (block != nullptr ? loaded.of_steps : loaded.fixed).push_back({id, block, place});
    }
    for (int64_t worker = 0; worker < workers; ++worker) {
      Workspace& workspace =
          loaded.workspaces.emplace_back(runtime::StencilQueue(workers == 1 ? threads : 1));
      ASSIGN_OR_RETURN(workspace.memory, device_.memory().Allocate(bytes, "the program's fields"));
      std::fill_n(workspace.memory.get(), code.zero_bytes, std::byte{0});
      workspace.arrays.resize(executable->arrays.size());
      for (const auto& [id, offset] : offsets) workspace.arrays[id] = workspace.memory.get() + offset;
      workspace.sparse_fields.resize(executable->arrays.size());
      for (const int id : executable->used) {
        if (!executable->arrays[id].is_sparse()) continue;
        ASSIGN_OR_RETURN(sparse_fields_.emplace_back(), runtime::SparseField::New(context_, code, id));
        workspace.sparse_fields[id] = sparse_fields_.back().get();
        workspace.arrays[id] = sparse_fields_.back()->data();
      }
    }
    return [this, &loaded](std::span<const Call> calls) { return RunAll(loaded, calls); };
  }

  void SetYieldCallback(const YieldCallback& yield) override { context_.SetYieldCallback(yield); }

  Future<std::vector<MemberFault>> Faults() override {
    std::vector<MemberFault> faults;
    faults.reserve(faults_.size());
    for (const auto& [member, fault] : faults_) faults.push_back(fault);
    return faults;
  }

 private:
  // A thread's memory.
  struct Workspace {
    runtime::StencilQueue queue;
    Buffer memory;  // For launches, and then the scratch arrays.
    std::vector<std::byte*> arrays;
    runtime::SparseSolvers sparse_solvers;
    std::vector<runtime::SparseField*> sparse_fields;  // By array.
    std::array<runtime::Fault, runtime::kMaxLanes> faults;
  };

  using Block = std::byte* Call::*;

  struct Placed {
    int id;
    Block block;
    runtime::Place place;
  };

  struct Loaded {
    std::shared_ptr<const Executable> executable;
    std::vector<Placed> fixed;
    std::vector<Placed> of_steps;
    std::deque<Workspace> workspaces;
  };

  static const runtime::Code& CodeOf(const Loaded& loaded) {
    return std::get<runtime::Code>(loaded.executable->code);
  }

  absl::Status RunAll(Loaded& loaded, std::span<const Call> all) {
    const int64_t groups = storage_.groups();
    const double cost = static_cast<double>(step_cost_) *
                        static_cast<double>(groups * std::ssize(all) * CodeOf(loaded).lanes);
    const auto workers = static_cast<int>(
        std::clamp(cost / kCostForAThread, 1.0, static_cast<double>(loaded.workspaces.size())));
    const Footprint& footprint = storage_.footprint();
    const int64_t together = std::max<int64_t>(
        kLeastRunBytes * groups / (footprint.state_bytes + footprint.residual_bytes + footprint.fixed_bytes),
        1);
    const auto work = [&](int worker) {
      Workspace& workspace = loaded.workspaces[worker];
      const int64_t end = groups * (worker + 1) / workers;
      for (int64_t first = groups * worker / workers; first < end; first += together) {
        const size_t calls = together == 1 || groups == 1 ? all.size() : 1;
        for (size_t call = 0; call < all.size(); call += calls) {
          for (int64_t group = first; group < std::min(first + together, end); ++group)
            Run(loaded, workspace, all.subspan(call, calls), group);
        }
      }
    };
    [[maybe_unused]] const FlushSubnormals flush;
    workers == 1 ? work(0) : device_.thread_pool().Run(workers, work);
    return context_.status();
  }

  void Run(const Loaded& loaded, Workspace& workspace, std::span<const Call> calls, int64_t group) {
    const int width = storage_.width();
    const int64_t header = group * storage_.state_bytes();
    const int64_t residual_bytes = storage_.footprint().residual_bytes / storage_.groups();
    for (const auto& [id, block, place] : loaded.fixed)
      workspace.arrays[id] = std::bit_cast<std::byte*>(place.start + group * place.stride);
    // One task takes calls for as long as the same members run.
    while (!calls.empty()) {
      const uint64_t before = ReadAlive(calls[0].deciding() + header, width);
      std::atomic<int64_t> work = 0;
      runtime::Task task(context_, CodeOf(loaded), work, before, workspace.faults.data());
      task.memory = workspace.memory.get();
      task.queue = &workspace.queue;
      task.sparse_solvers = &workspace.sparse_solvers;
      task.sparse_fields = workspace.sparse_fields.data();
      size_t taken = 0;
      do {
        if (storage_.groups() > 1 && taken + kCallsAhead < calls.size()) {
          const Call& ahead = calls[taken + kCallsAhead];
          Prefetch(ahead.advances ? ahead.to : ahead.from, group, storage_.state_bytes());
          Prefetch(ahead.residuals, group, residual_bytes);
        }
        const Call& call = calls[taken++];
        for (const auto& [id, block, place] : loaded.of_steps)
          workspace.arrays[id] = call.*block + place.start + group * place.stride;
        if (before != 0 && !context_.stopped())
          task.RunStep(loaded.executable->machine->kernel, workspace.arrays.data(), call.parameters.data());
        if (call.advances) WriteAlive(call.to + header, width, task.alive);
      } while (taken < calls.size() && task.alive == before &&
               ReadAlive(calls[taken].deciding() + header, width) == before);
      task.RunQueue();
      for (uint64_t failed = before & ~task.alive; failed != 0; failed &= failed - 1) {
        const int lane = std::countr_zero(failed);
        const MemberFault fault{group * width + lane, std::exchange(workspace.faults[lane], {})};
        // A stencil that has waited may fail some steps late.
        for (const Call& call : calls.first(taken)) {
          if (call.advances && call.parameters[0] >= fault.fault.step) call.to[header + lane] = std::byte{0};
        }
        const std::scoped_lock lock(mutex_);
        if (fault.fault.kind != runtime::Fault::kNone) faults_.try_emplace(fault.member, fault);
      }
      calls = calls.subspan(taken);
    }
  }

  CpuDevice& device_;
  const Storage& storage_;
  const int64_t step_cost_;
  runtime::Context context_;
  std::deque<Loaded> loaded_;
  std::vector<std::unique_ptr<runtime::SparseField>> sparse_fields_;
  std::mutex mutex_;
  std::map<int64_t, MemberFault> faults_;
};

}  // namespace

std::unique_ptr<Runner> NewCpuRunner(CpuDevice& device, const Storage& storage, int64_t step_cost,
                                     bool limits_work) {
  return std::make_unique<CpuRunner>(device, storage, step_cost, limits_work);
}

}  // namespace pullback::program
