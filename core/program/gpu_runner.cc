#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "core/exec/gpu_stream.h"
#include "core/program/runner.h"

namespace pullback::program {
namespace {

using runtime::GpuCode;
using runtime::GpuFault;

// In slots, for a stack whose use has no bound: the least that each thread is sure of, and the most that it
// gets.
constexpr double kLeastDepth = 1 << 13;
constexpr double kMostSharedDepth = 1 << 17;
constexpr double kMostLoneDepth = 1 << 22;
constexpr double kUsualSaves = 1000;     // Of an array, in a loop with no bound.
constexpr int64_t kShareForStacks = 32;  // Of the device's memory, where their use has no bound.
constexpr int64_t kLaunchesBetweenPaces = 8;
constexpr double kLaunchWork = 1 << 22;  // Of a thread, which takes about 20 ms for it.
constexpr size_t kCallsInATable = 4096;

int64_t Word(const std::byte* address) { return std::bit_cast<int64_t>(address); }

// The threads of a launch, and their stacks.
struct Workgroups {
  int64_t blocks_each = 1;
  int64_t threads_each = 1;
  int64_t count;
  int64_t blocks;
  int64_t thread_depth;
  int64_t leader_depth = 0;

  int64_t threads() const { return count * threads_each; }
  int64_t stack_bytes() const { return 8 * (threads() * thread_depth + count * leader_depth); }
};

// As many as the card, the scene and the memory allow. Only an adjoint's rounding depends on that, and how
// far past kLeastDepth a stack with no bound may grow.
Workgroups ChooseWorkgroups(const GpuCode& code, int64_t members, int64_t resident_blocks,
                            const MemoryPool& memory) {
  const int64_t room = (memory.limit() - memory.used()) / 4;
  const bool is_bounded = std::isfinite(code.iteration_pushes + code.serial_pushes + code.saved_numbers);
  const auto slots =
      static_cast<double>(is_bounded ? room : std::min(memory.limit() / kShareForStacks, room)) / 8;
  const auto bounded = [](double bound, double otherwise) {
    return std::isfinite(bound) ? std::ceil(bound) : otherwise;
  };
  // How many there are slots for, up to `most`.
  const auto fitting = [](double slots, double each, int64_t most) {
    return static_cast<int64_t>(std::clamp(slots / std::max(each, 1.0), 1.0, static_cast<double>(most)));
  };
  const double own =
      code.iteration_pushes + code.saves + (code.runs_alone ? code.serial_pushes + code.saved_numbers : 0);
  const double block_slots = bounded(own, kLeastDepth) * code.block_threads;
  const int64_t most_workgroups = std::min(
      members, std::max<int64_t>(room / std::max<int64_t>(code.control_bytes + code.scratch_bytes, 1), 1) *
                   code.members);

  Workgroups workgroups;
  if (code.runs_alone) {
    workgroups.blocks =
        fitting(slots, block_slots, std::min(resident_blocks, DivideUp(most_workgroups, code.block_threads)));
    workgroups.count = std::min(members, workgroups.blocks * code.block_threads);
    workgroups.thread_depth = static_cast<int64_t>(
        std::min(bounded(own, kMostLoneDepth), slots / static_cast<double>(workgroups.count)));
    return workgroups;
  }
  const double leader_slots = bounded(code.serial_pushes, kLeastDepth);
  const double workgroup_slots =
      leader_slots + bounded(code.saved_numbers, kUsualSaves * static_cast<double>(code.widest));
  workgroups.count = fitting(slots, workgroup_slots + block_slots + code.block_threads,
                             std::min(most_workgroups, resident_blocks));
  const double share = slots / static_cast<double>(workgroups.count);
  if (!code.in_one_block) {
    workgroups.blocks_each =
        fitting(share - workgroup_slots, block_slots + code.block_threads,
                std::min({resident_blocks / workgroups.count, DivideUp(code.widest, code.block_threads),
                          int64_t{runtime::kMaxWorkgroupThreads / code.block_threads}}));
  }
  workgroups.threads_each = workgroups.blocks_each * code.block_threads;
  workgroups.blocks = workgroups.count * workgroups.blocks_each;
  const auto threads = static_cast<double>(workgroups.threads_each);
  const double leader =
      std::min(bounded(code.serial_pushes, std::clamp(share / 8, kLeastDepth, kMostLoneDepth)),
               std::max(share - block_slots - (workgroup_slots - leader_slots), share / 2));
  workgroups.leader_depth = static_cast<int64_t>(leader);
  workgroups.thread_depth = static_cast<int64_t>(
      std::min(bounded(own + code.saved_numbers / threads, kMostSharedDepth), (share - leader) / threads));
  return workgroups;
}

class GpuRunner : public Runner {
 public:
  GpuRunner(GpuDevice& device, GpuStream& stream, const Storage& storage, Buffer faults, Buffer table)
      : device_(device),
        stream_(stream),
        storage_(storage),
        faults_(std::move(faults)),
        table_(std::move(table)) {}

  absl::StatusOr<Function> Load(std::shared_ptr<const Executable> executable,
                                const std::map<int, runtime::Place>& places) override {
    using enum runtime::GpuArgument;
    const auto& code = std::get<GpuCode>(executable->code);
    const LoadedKernel& kernel = *executable->machine->on_gpu;
    ASSIGN_OR_RETURN(const int resident_blocks, device_.ResidentBlocks(kernel, code.block_threads));
    const Workgroups workgroups =
        ChooseWorkgroups(code, storage_.members(), resident_blocks, device_.memory());
    const int64_t scratch = workgroups.count * code.control_bytes;
    const int64_t stacks = scratch + DivideUp(workgroups.count, code.members) * code.scratch_bytes;
    ASSIGN_OR_RETURN(const Buffer memory,
                     device_.memory().Allocate(stacks + workgroups.stack_bytes(), "the program's fields"));
    buffers_.push_back(memory);
    if (scratch > 0 && !code.has_control_on_chip) RETURN_IF_ERROR(stream_.Zero(memory.get(), scratch));

    LoadedLaunch launch{&kernel, static_cast<int>(workgroups.blocks), code.block_threads,
                        workgroups.blocks_each > 1, std::vector<int64_t>(kPlaces)};
    std::vector<int64_t>& arguments = launch.arguments;
    arguments[kStateBytes] = storage_.state_bytes();
    arguments[kMembers] = storage_.members();
    arguments[kFaults] = Word(faults_.get());
    arguments[kThreadWork] =
        std::min(runtime::kLeastThreadWork +
                     1000 * std::min(code.pass_cost / workgroups.threads_each, runtime::kMostThreadWork),
                 runtime::kMostThreadWork) *
        (code.reverses ? runtime::kReversalWork : 1);
    arguments[kWorkgroupBlocks] = workgroups.blocks_each;
    arguments[kControl] = Word(memory.get());
    arguments[kScratch] = Word(memory.get() + scratch);
    arguments[kStacks] = Word(memory.get() + stacks);
    arguments[kStackThreads] = workgroups.threads();
    arguments[kThreadDepth] = workgroups.thread_depth;
    arguments[kLeaderDepth] = workgroups.leader_depth;
    for (const int id : code.placed)
      arguments.insert(arguments.end(), {places.at(id).start, places.at(id).stride});

    const double work = (code.most_depth + code.most_work / static_cast<double>(workgroups.threads_each)) *
                        static_cast<double>(DivideUp(storage_.members(), workgroups.count));
    // The limits on work and time are for one step.
    const auto together =
        static_cast<size_t>(code.counts_work ? 1 : std::max(kLaunchWork / std::max(work, 1.0), 1.0));
    return [this, executable, launch, together](std::span<const Call> calls) mutable {
      for (size_t first = 0; first < calls.size(); first += kCallsInATable)
        RETURN_IF_ERROR(
            Run(launch, calls.subspan(first, std::min(kCallsInATable, calls.size() - first)), together));
      return absl::OkStatus();
    };
  }

  void SetYieldCallback(const YieldCallback& yield) override { yield_ = yield; }

  Future<std::vector<MemberFault>> Faults() override {
    return stream_.Download<GpuFault>(faults_.get(), storage_.members())
        .Then<std::vector<MemberFault>>([](const std::vector<GpuFault>& all) {
          std::vector<MemberFault> faults;
          for (int64_t member = 0; member < std::ssize(all); ++member) {
            if (all[member].serial != 0) faults.push_back({member, all[member].Decoded()});
          }
          return faults;
        });
  }

 private:
  absl::Status Run(LoadedLaunch& launch, std::span<const Call> calls, size_t together) {
    RETURN_IF_ERROR(stream_.Upload(table_.get(), calls.data(), std::ssize(std::as_bytes(calls))));
    for (size_t first = 0; first < calls.size(); first += together) {
      const auto count = static_cast<int64_t>(std::min(together, calls.size() - first));
      launch.arguments[runtime::kCalls] = Word(table_.get() + first * sizeof(Call));
      launch.arguments[runtime::kCallCount] = count;
      launch.arguments[runtime::kSerial] = std::exchange(serial_, serial_ + count);
      RETURN_IF_ERROR(stream_.Run(launch));
      if (std::cmp_equal(count, together) && ++unpaced_ == kLaunchesBetweenPaces) RETURN_IF_ERROR(Pace());
    }
    return absl::OkStatus();
  }

  // A step with serial loops may take seconds, so few launches may wait in the queue, where nothing can
  // cancel them. The host waits for those before the latest, so that the GPU never runs dry.
  absl::Status Pace() {
    unpaced_ = 0;
    std::optional<Future<std::vector<std::byte>>> earlier =
        std::exchange(mark_, stream_.Download<std::byte>(faults_.get(), 1));
    if (earlier) RETURN_IF_ERROR(std::move(*earlier).Get().status());
    return yield_ ? yield_() : absl::OkStatus();
  }

  GpuDevice& device_;
  GpuStream& stream_;
  const Storage& storage_;
  const Buffer faults_;
  const Buffer table_;  // Of calls.
  std::vector<Buffer> buffers_;
  YieldCallback yield_;
  int64_t serial_ = 1;
  int64_t unpaced_ = 0;
  std::optional<Future<std::vector<std::byte>>> mark_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> NewGpuRunner(GpuDevice& device, Stream& stream,
                                                     const Storage& storage) {
  const int64_t bytes = storage.members() * int64_t{sizeof(GpuFault)};
  ASSIGN_OR_RETURN(Buffer faults, device.memory().Allocate(bytes, "the members' faults"));
  RETURN_IF_ERROR(stream.Zero(faults.get(), bytes));
  ASSIGN_OR_RETURN(Buffer table,
                   device.memory().Allocate(kCallsInATable * sizeof(runtime::Call), "the steps"));
  return std::make_unique<GpuRunner>(device, static_cast<GpuStream&>(stream), storage, std::move(faults),
                                     std::move(table));
}

}  // namespace pullback::program
