#include "core/simulators/program/stepper.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/exec/step_error.h"
#include "core/ir/builder.h"
#include "core/simulators/program/storage.h"

namespace pullback::program {
namespace {

using ir::Role;
using runtime::Fault;
using schedule::Pipeline;

// In operations on one lane. Less is not worth waking a thread for.
constexpr int64_t kCostForAThread = 100'000;

class ProgramStepper : public Stepper {
 public:
  ProgramStepper(Compiler& compiler, const Problem& problem, std::shared_ptr<const Variant> variant,
                 const Derivatives& derivatives, CpuDevice& device)
      : compiler_(compiler),
        problem_(problem),
        program_(static_cast<const language::Program&>(*problem.schema)),
        variant_(std::move(variant)),
        arrays_(variant_->pipeline.step().arrays),
        mode_(derivatives.mode),
        device_(device),
        storage_(problem, *variant_, device),
        context_(device.team(), device.memory()),
        statuses_(problem.members) {
    for (const std::string& name : derivatives.inputs) varied_.insert(Named(name));
  }

  absl::Status UploadInputs(ResidentArrays& resident, const std::set<std::string>& driven) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device_.NewStream());
    for (const auto& [name, input] : problem_.inputs) {
      if (input.spec->state) continue;
      const int id = Named(name);
      const ir::Array& array = arrays_[id];
      const int64_t stride = array.shared ? 0 : storage_.BytesOf(array);
      const int64_t bytes = storage_.BytesOf(array) * (array.shared ? 1 : storage_.groups());
      const auto write = [&, &input = input](std::byte* memory) {
        // The code counts on the bounds of an integer, even one that it reads after a fault.
        if (array.type == ir::Type::kInt) std::memset(memory, 0, bytes);
        storage_.Write(device_.team(), Storage::Whole(array, {memory, stride}), input.values, input.batched);
        return absl::OkStatus();
      };
      const std::vector<int64_t> key = Concat({bytes, stride, storage_.width(), array.component_axes,
                                               static_cast<int64_t>(problem_.DTypeOf(input))},
                                              array.shape);
      const bool is_own = driven.contains(name);
      ASSIGN_OR_RETURN(Buffer buffer, is_own ? device_.memory().Allocate(bytes, name.c_str())
                                             : resident.Get(*stream, name, key, input.values, bytes, write));
      if (is_own) RETURN_IF_ERROR(write(buffer.get()));
      values_[id] = {buffers_.emplace_back(std::move(buffer)).get(), stride};
    }
    return absl::OkStatus();
  }

  Footprint footprint() const override { return storage_.footprint(); }

  void SetPacer(const Pacer& pacer) override { context_.SetPacer(pacer_ = pacer); }

  absl::Status WriteInitialState(std::byte* state) override {
    for (const auto& [name, input] : problem_.inputs) {
      const int id = Named(name);
      if (input.spec->state)
        storage_.Write(device_.team(), Storage::Whole(arrays_[id], storage_.InState(state, id)), input.values,
                       input.batched);
    }
    for (int64_t group = 0; group < storage_.groups(); ++group) storage_.Alive(state, group) = 0;
    for (int64_t member = 0; member < problem_.members; ++member) {
      if (problem_.member_statuses[member].ok())
        storage_.Alive(state, member / storage_.width()) |= uint64_t{1} << (member % storage_.width());
    }
    return absl::OkStatus();
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    status_.Update(
        Run(Pipeline::kStep, mode_ == Mode::kJvp ? Mode::kJvp : Mode::kValue, {step, from, to, trace}));
    frame_ = step + 1;
    observed_ = nullptr;
  }

  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    status_.Update(Run(Pipeline::kStep, Mode::kVjp, {step, from, to, trace}));
    frame_ = step;
  }

  Later<Tensor> Output(const std::string& name, const std::byte* state) override {
    return ReadOutput(name, state, false);
  }
  Later<Tensor> OutputTangent(const std::string& name, const std::byte* state) override {
    return ReadOutput(name, state, true);
  }

  Later<std::vector<absl::Status>> MemberStatuses() override {
    RETURN_IF_ERROR(status_);
    return statuses_;
  }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override {
    return WithDerivative(Named(name), [&](const Storage::Part& part) {
      storage_.Write(device_.team(), part, tangent.values, tangent.batched);
    });
  }

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* state) override {
    const int id = Named(name);
    const bool is_state = arrays_[id].role == Role::kState;
    RETURN_IF_ERROR(WithDerivative(
        id, [&](const Storage::Part& part) { storage_.Write(device_.team(), part, cotangent, true, true); }));
    if (is_state) return absl::OkStatus();
    RETURN_IF_ERROR(Run(Pipeline::kObserve, Mode::kVjp, {frame_, state}));
    Clear(derivatives_.at(id));
    return absl::OkStatus();
  }

  absl::Status DropAdjoint() override {
    for (const auto& [id, memory] : derivatives_) {
      if (arrays_[id].role == Role::kState) Clear(memory);
    }
    return absl::OkStatus();
  }

  // An input that is given without some axes has its gradient summed over them already.
  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    const int id = Named(name);
    std::vector<double> values;
    RETURN_IF_ERROR(
        WithDerivative(id, [&](const Storage::Part& part) { values = storage_.Read(device_.team(), part); }));
    return ForEachMember(arrays_[id].shape, std::move(values));
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    ASSIGN_OR_RETURN(const int id, RowArray(name));
    storage_.Write(device_.team(), RowOf(Storage::Whole(arrays_[id], values_.at(id)), step), values, true);
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    ASSIGN_OR_RETURN(const int id, RowArray(name));
    std::vector<double> values;
    RETURN_IF_ERROR(WithDerivative(
        id, [&](const Storage::Part& part) { values = storage_.Read(device_.team(), RowOf(part, step)); }));
    return ForEachMember({arrays_[id].shape.begin() + 1, arrays_[id].shape.end()}, std::move(values));
  }

 private:
  struct Call {
    int64_t step;
    const std::byte* from;
    const std::byte* to = nullptr;
    std::byte* trace = nullptr;
  };

  // A thread's memory for one executable.
  struct Workspace {
    Buffer memory;  // For launches and solvers, and then the scratch arrays.
    std::vector<std::byte*> arrays;
  };

  struct Loaded {
    std::shared_ptr<const Executable> executable;
    std::vector<Workspace> workspaces;
    std::vector<std::pair<int, Span>> spans;  // Of the arrays that are not scratch, for the present call.
  };

  int Named(const std::string& name) const {
    return static_cast<int>(std::ranges::find(arrays_, name, &ir::Array::name) - arrays_.begin());
  }

  Tensor ForEachMember(const Shape& shape, std::vector<double> values) const {
    return {Concat({problem_.members}, shape), std::move(values), problem_.dtype()};
  }

  void Clear(Span memory) const { std::memset(memory.data, 0, memory.member_stride * storage_.groups()); }

  ir::Array ForAllMembers(int id) const {
    ir::Array array = arrays_[id];
    array.shared = false;
    return array;
  }

  // Memory for a declared array that starts as zeros, and is taken when it is first needed.
  absl::StatusOr<Span> Find(std::map<int, Span>& memories, int id) {
    if (!memories.contains(id)) {
      const int64_t bytes = storage_.BytesOf(ForAllMembers(id));
      ASSIGN_OR_RETURN(Buffer buffer,
                       device_.memory().Allocate(bytes * storage_.groups(), arrays_[id].name.c_str()));
      Clear(memories[id] = {buffers_.emplace_back(std::move(buffer)).get(), bytes});
    }
    return memories[id];
  }

  absl::Status WithDerivative(int id, absl::FunctionRef<void(const Storage::Part&)> use) {
    ASSIGN_OR_RETURN(const Span memory, Find(derivatives_, id));
    use(Storage::Whole(ForAllMembers(id), memory));
    return absl::OkStatus();
  }

  absl::StatusOr<int> RowArray(const std::string& name) const {
    if (variant_->read_by_row.contains(Named(name))) return Named(name);
    return Violates(
        reason::kInvalidValue, "driven", name,
        absl::StrCat("step(k, t) must read only ", name, "[k] of an input that is set step by step"));
  }

  Storage::Part RowOf(Storage::Part part, int64_t step) const {
    part.count /= problem_.steps();
    part.first = step * part.count;
    return part;
  }

  absl::StatusOr<Tensor> ReadOutput(const std::string& name, const std::byte* state, bool tangent) {
    RETURN_IF_ERROR(status_);
    const int id = Named(name);
    const bool is_state = arrays_[id].role == Role::kState;
    if (!is_state && std::exchange(observed_, state) != state)
      RETURN_IF_ERROR(
          Run(Pipeline::kObserve, mode_ == Mode::kJvp ? Mode::kJvp : Mode::kValue, {frame_, state}));
    ASSIGN_OR_RETURN(const Span memory, is_state && !tangent ? storage_.InState(state, id)
                                                             : Find(tangent ? derivatives_ : values_, id));
    std::vector<double> values = storage_.Read(device_.team(), Storage::Whole(arrays_[id], memory));
    const int64_t each = ElementCount(arrays_[id].shape);
    for (int64_t member = 0; member < problem_.members; ++member) {
      // What a failed member has not written may be another call's.
      if (!statuses_[member].ok() || !problem_.member_statuses[member].ok())
        std::fill_n(values.begin() + member * each, each, 0);
    }
    return ForEachMember(arrays_[id].shape, std::move(values));
  }

  absl::Status Load(Loaded& loaded, Pipeline::Entry entry, Mode mode) {
    const Compiler::Request request{entry, mode, mode == Mode::kValue ? std::set<int>() : varied_,
                                    problem_.dtype(), storage_.width()};
    ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable,
                     compiler_.Compile(*variant_, request, device_, pacer_));
    const runtime::Code& code = executable->code;
    int64_t bytes = code.launch_bytes + code.solver_bytes;
    std::map<int, int64_t> offsets;
    for (const int id : executable->used) {
      const ir::Array& array = executable->arrays[id];
      if (array.role == Role::kScratch) {
        offsets[id] = std::exchange(bytes, bytes + code.BytesOf(id));
        continue;
      }
      Span& span = loaded.spans.emplace_back(id, Span{}).second;
      if (array.role == Role::kInput || array.role == Role::kOutput || array.role == Role::kDerivative) {
        ASSIGN_OR_RETURN(span,
                         Find(array.role == Role::kDerivative ? derivatives_ : values_, array.declared));
      }
    }
    // Threads take whole members if there are enough, and else share each one's loops.
    const int threads = device_.traits().threads;
    const bool shares_loops =
        storage_.groups() < threads &&
        std::ranges::any_of(code.launches, [](const schedule::Launch& launch) { return launch.chunks > 1; });
    const int64_t most = shares_loops ? 1 : std::min<int64_t>(storage_.groups(), threads);
    loaded.workspaces.resize(
        std::clamp<int64_t>(variant_->step_cost * storage_.groups() * code.lanes / kCostForAThread, 1, most));
    for (Workspace& workspace : loaded.workspaces) {
      ASSIGN_OR_RETURN(workspace.memory, device_.memory().Allocate(bytes, "the program's fields"));
      workspace.arrays.resize(executable->arrays.size());
      for (const auto& [id, offset] : offsets) workspace.arrays[id] = workspace.memory.get() + offset;
    }
    loaded.executable = std::move(executable);
    return absl::OkStatus();
  }

  absl::Status Run(Pipeline::Entry entry, Mode mode, const Call& call) {
    RETURN_IF_ERROR(status_);
    Loaded& loaded = loaded_[entry][static_cast<int>(mode)];
    if (loaded.executable == nullptr) RETURN_IF_ERROR(status_ = Load(loaded, entry, mode));
    const Executable& executable = *loaded.executable;
    for (auto& [id, span] : loaded.spans) {
      const ir::Array& array = executable.arrays[id];
      if (array.role == Role::kState || array.role == Role::kNextState)
        span = storage_.InState(array.role == Role::kState ? call.from : call.to, array.declared);
      if (array.role == Role::kTrace) span = storage_.InTrace(call.trace, id);
    }
    const std::array<int64_t, 3> values = {
        call.step, start_step_, std::bit_cast<int64_t>(static_cast<double>(start_step_ + call.step) * dt_)};
    const int workers = static_cast<int>(loaded.workspaces.size());
    const auto work = [&](int worker) {
      Workspace& workspace = loaded.workspaces[worker];
      std::array<Fault, runtime::kMaxLanes> faults;
      for (int64_t group = storage_.groups() * worker / workers;
           group < storage_.groups() * (worker + 1) / workers; ++group) {
        for (const auto& [id, span] : loaded.spans)
          workspace.arrays[id] = span.Of<std::byte>(static_cast<int>(group));
        const bool advances = entry == Pipeline::kStep && mode != Mode::kVjp;
        const uint64_t before = storage_.Alive(advances || call.to == nullptr ? call.from : call.to, group);
        const uint64_t after =
            context_.Run(executable.code, executable.machine->kernel, workspace.arrays.data(), values.data(),
                         workspace.memory.get(), before, faults.data());
        if (advances) storage_.Alive(call.to, group) = after;
        for (uint64_t failed = before & ~after; failed != 0; failed &= failed - 1) {
          const int lane = std::countr_zero(failed);
          absl::Status& status = statuses_[group * storage_.width() + lane];
          if (const Fault fault = std::exchange(faults[lane], {}); status.ok() && fault.kind != Fault::kNone)
            status = Explain(fault, call.step);
        }
      }
    };
    [[maybe_unused]] const FlushSubnormals flush;
    workers == 1 ? work(0) : device_.team().Run(workers, work);
    return status_ = context_.status();
  }

  absl::Status Explain(const Fault& fault, int64_t step) const {
    if (fault.site < 0) return StepError(reason::kSimulationFailed, step, fault.problem);
    const language::Site& site = variant_->sites[fault.site];
    std::string problem = site.problem;
    if (fault.kind == Fault::kOther) problem = fault.problem;
    if (fault.kind == Fault::kWork)
      problem =
          "this loop has passed the limit of work for one step; see that it ends, or spread its work over "
          "more steps";
    if (problem.starts_with("is outside")) problem = absl::StrCat("the index ", fault.value, " ", problem);
    if (fault.element >= 0 && !site.extents.empty())
      problem = absl::StrCat("in iteration ", absl::StrJoin(ir::Unravel(site.extents, fault.element), ", "),
                             ": ", problem);
    return StepError(site.reason, step, program_.source.Describe(site.offset, problem));
  }

  Compiler& compiler_;
  const Problem& problem_;
  const language::Program& program_;
  const std::shared_ptr<const Variant> variant_;
  const std::vector<ir::Array>& arrays_;
  const Mode mode_;
  const int64_t start_step_ = problem_.start_step();
  const double dt_ = problem_.Number("dt");
  CpuDevice& device_;
  const Storage storage_;
  runtime::Context context_;
  Pacer pacer_;
  std::set<int> varied_;

  std::vector<Buffer> buffers_;
  std::map<int, Span> values_;                   // Of inputs and outputs.
  std::map<int, Span> derivatives_;              // Of those, and of states.
  std::array<std::array<Loaded, 3>, 2> loaded_;  // By entry and mode.
  absl::Status status_;
  std::vector<absl::Status> statuses_;
  int64_t frame_ = 0;
  const std::byte* observed_ = nullptr;  // The state that the outputs are of.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stepper>> NewProgramStepper(Compiler& compiler, const Problem& problem,
                                                           const Derivatives& derivatives,
                                                           ResidentArrays& resident) {
  ASSIGN_OR_RETURN(std::shared_ptr<const Variant> variant, compiler.Specialize(problem, derivatives.driven));
  auto stepper = std::make_unique<ProgramStepper>(compiler, problem, std::move(variant), derivatives,
                                                  static_cast<CpuDevice&>(resident.device()));
  RETURN_IF_ERROR(stepper->UploadInputs(resident, derivatives.driven));
  return stepper;
}

}  // namespace pullback::program
