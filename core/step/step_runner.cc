#include "core/step/step_runner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/exec/fault.h"
#include "core/exec/step_error.h"
#include "core/rollout/step_rows.h"
#include "core/step/kernels.h"

namespace pullback {
namespace {

// A store would take the line from the other cores' caches even if it changed nothing.
void Repoint(Span& span, Span to) {
  if (span.data != to.data) span = to;
}

// With this many members for each thread, whole members share out the work evenly enough.
constexpr int kMembersForAThread = 4;

using MemberWork = absl::FunctionRef<void(int member)>;

// A CpuTask that calls the host's own function.
void RunMemberWork(const KernelArgs& args, int member, int /*chunk*/) {
  (*args.values[0].Of<MemberWork>(0))(member);
}

}  // namespace

// Members that go through a step's kernels together: all of them on the stream, or one on the calling thread.
class StepRunner::Party {
 public:
  Party(Stream& stream, int members) : stream_(&stream), end_(members) {}
  explicit Party(int member) : first_(member), end_(member + 1) {}

  auto members() const { return std::views::iota(first_, end_); }

  void Run(const StepProgram::Launch& launch) const {
    if (launch.args.elements == 0) return;
    if (stream_ != nullptr) return stream_->Launch(launch.entry, launch.args);
    for (int chunk = 0; chunk < launch.args.chunks; ++chunk)
      reinterpret_cast<CpuTask>(launch.entry)(launch.args, first_, chunk);
  }

 private:
  Stream* stream_ = nullptr;
  int first_ = 0;
  int end_;
};

absl::StatusOr<std::unique_ptr<StepRunner>> StepRunner::Open(Device& device, const Problem& problem,
                                                             const Derivatives& derivatives) {
  std::unique_ptr<StepRunner> runner(new StepRunner(device, problem, derivatives));
  ASSIGN_OR_RETURN(runner->stream_, device.NewStream());
  ASSIGN_OR_RETURN(runner->copy_words_,
                   device.FindKernel(step::CopyWords::kName, DType::kFloat32, Mode::kValue));
  return runner;
}

absl::Status StepRunner::TakeMemory(const StepProgram& program) {
  ASSIGN_OR_RETURN(workspace_,
                   device_.memory().Allocate(program.workspace_bytes, "the scene's working memory"));
  if (program.blocks) {
    ASSIGN_OR_RETURN(grids_, device_.memory().Allocate(program.grids_bytes, "the grid"));
    block_grid_.emplace(*program.blocks, device_.memory());
  }
  return stream_->Zero(workspace_.get(), program.workspace_bytes);
}

absl::StatusOr<std::shared_ptr<LoadedStep>> StepRunner::Load(ParticleOrder order, StepPlan plan,
                                                             ResidentArrays& resident,
                                                             const LoadedStep* other) {
  for (StepArray& array : plan.arrays) {
    if (derivatives_.driven.contains(array.name)) array.parts = plan.members;
  }
  StepProgram program = StepProgram::Compile(plan, device_.traits().scatter_style, derivatives_);
  if (workspace_ == nullptr) RETURN_IF_ERROR(TakeMemory(program));
  std::vector<Buffer> buffers(plan.arrays.size());
  for (size_t i = 0; i < plan.arrays.size(); ++i) {
    const StepArray& array = plan.arrays[i];
    if (array.kind != StepArray::Kind::kInput && array.kind != StepArray::Kind::kTable) continue;
    if (other != nullptr && other->plan.arrays[i].values == array.values) {
      buffers[i] = other->resident[i];
      continue;
    }
    ASSIGN_OR_RETURN(
        buffers[i],
        derivatives_.driven.contains(array.name)
            ? UploadDrivenInput(device_, *stream_, array.layout, problem_.inputs.at(array.name), plan.members)
            : resident.Get(*stream_, array.name, array.layout, array.values, array.parts));
  }
  for (auto* launches : {&program.forward, &program.backward}) {
    for (StepProgram::Launch& launch : *launches) {
      ASSIGN_OR_RETURN(launch.entry, device_.FindKernel(launch.kernel, plan.dtype, launch.mode));
    }
  }
  return std::make_shared<LoadedStep>(
      LoadedStep{std::move(order), std::move(plan), std::move(program), std::move(buffers)});
}

void StepRunner::Aim(const LoadedStep& loaded, StepProgram::Launch& launch, int64_t step,
                     const StepBlocks& blocks) {
  KernelArgs& args = launch.args;
  if (args.elements == 0) return;
  const auto start = [&](int block) {
    if (block >= StepProgram::kFirstResident)
      return loaded.resident[block - StepProgram::kFirstResident].get();
    if (block == StepProgram::kGrids) return grids_.get();
    return block == StepProgram::kWorkspace ? workspace_.get() : blocks[block];
  };
  for (const StepProgram::Pointer& pointer : launch.pointers) {
    auto& span = *reinterpret_cast<Span*>(reinterpret_cast<std::byte*>(&args) + pointer.span);
    Repoint(span, {start(pointer.block) + pointer.offset + step * pointer.step_stride, span.member_stride});
  }
  if (args.grid.nodes > 0 && block_grid_) {
    Repoint(args.scatter, block_grid_->work());
  } else if (args.grid.nodes > 0) {
    const StepProgram& program = loaded.program;
    args.marks = {workspace_.get() + program.marks[current_marks_], program.marks_bytes};
    args.old_marks = {workspace_.get() + program.marks[1 - current_marks_], program.marks_bytes};
    if (launch.domain == Domain::kNodes) current_marks_ = 1 - current_marks_;
  }
  const int64_t time = launch.mode == Mode::kVjp ? loaded.plan.steps - 1 - step : step;
  args.first_fault = Fault{time, Fault::Of(~args.first_fault).check}.Packed();
}

// In a large or even batch on the CPU a thread takes a member through the whole step, which keeps its
// particles in the cache, and lists its blocks too. No result depends on this.
void StepRunner::ForParties(int members, absl::FunctionRef<void(const Party&)> work) {
  const int threads = device_.traits().threads;
  if (!block_grid_ || (members < kMembersForAThread * threads && members % threads != 0))
    return work(Party(*stream_, members));
  const auto alone = [work](int member) { work(Party(member)); };
  MemberWork task = alone;
  KernelArgs args{.members = members, .elements = 1, .chunks = 1};
  args.values[0].data = reinterpret_cast<std::byte*>(&task);
  stream_->Launch(reinterpret_cast<KernelEntry>(&RunMemberWork), args);
}

void StepRunner::Forward(LoadedStep& loaded, int64_t step, const StepBlocks& blocks) {
  for (StepProgram::Launch& launch : loaded.program.forward) Aim(loaded, launch, step, blocks);
  ForParties(static_cast<int>(loaded.plan.members), [&](const Party& party) {
    for (const StepProgram::Launch& launch : loaded.program.forward) {
      if (block_grid_ && launch.domain == Domain::kNodes) {
        for (const int member : party.members()) {
          if (launch.mode == Mode::kValue) {
            block_grid_->PlanValues(member, blocks[StepProgram::kTrace] + loaded.program.blocks_offset);
          } else {
            block_grid_->PlanDerivatives(member);
          }
        }
      }
      party.Run(launch);
    }
  });
  if (loaded.plan.sorted_by.empty()) return;
  KernelArgs args{};
  args.values[step::CopyWords::kIn].data = blocks[StepProgram::kFrom] + loaded.program.order_offset;
  args.values[step::CopyWords::kOut].data = blocks[StepProgram::kTo] + loaded.program.order_offset;
  args.members = 1;
  args.elements = static_cast<int32_t>(loaded.order.StoredWords());
  args.chunks = loaded.order.as_given() ? 1 : 8;
  stream_->Launch(copy_words_, args);
}

// Updates the grid again, from the trace or else from a fresh scatter.
void StepRunner::RestoreGrid(const Party& party, const StepProgram::Launch& scatter,
                             const StepProgram::Launch& update, std::byte* trace) {
  if (!std::ranges::all_of(party.members(),
                           [&](int member) { return block_grid_->Restore(member, trace); })) {
    party.Run(scatter);
    for (const int member : party.members()) block_grid_->PlanValues(member, nullptr);
  }
  party.Run(update);
}

void StepRunner::Backward(LoadedStep& loaded, int64_t step, const StepBlocks& blocks) {
  StepProgram& program = loaded.program;
  const auto update = std::ranges::find(program.forward, Domain::kNodes, &StepProgram::Launch::domain);
  if (block_grid_) {
    StepBlocks scratch = blocks;
    scratch[StepProgram::kTo] = blocks[StepProgram::kFromDerivative];
    Aim(loaded, *(update - 1), step, scratch);
    Aim(loaded, *update, step, blocks);
  }
  for (StepProgram::Launch& launch : program.backward) Aim(loaded, launch, step, blocks);
  ForParties(static_cast<int>(loaded.plan.members), [&](const Party& party) {
    if (block_grid_)
      RestoreGrid(party, *(update - 1), *update, blocks[StepProgram::kTrace] + program.blocks_offset);
    for (const StepProgram::Launch& launch : program.backward) {
      if (block_grid_ && launch.domain == Domain::kNodes) {
        for (const int member : party.members()) block_grid_->PlanDerivatives(member);
      }
      party.Run(launch);
    }
  });
}

Later<std::vector<uint64_t>> StepRunner::Faults(const StepProgram& program) {
  if (block_grid_) RETURN_IF_ERROR(block_grid_->status());
  return stream_->Download<uint64_t>(workspace_.get() + program.faults, problem_.members);
}

absl::Status DescribeFault(uint64_t word, int64_t member, const LoadedStep& forward,
                           const LoadedStep& backward) {
  auto [time, number, element] = Fault::Of(word);
  const StepProgram::Check& check = forward.program.checks[number];
  if (check.sorted) element = (check.reversed ? backward : forward).order.GivenIndex(member, element);
  return StepError(check.reason, check.reversed ? forward.plan.steps - 1 - time : time,
                   absl::StrCat(check.before, " ", element, check.after));
}

}  // namespace pullback
