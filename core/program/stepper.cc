#include "core/program/stepper.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/exec/step_error.h"
#include "core/ir/builder.h"
#include "core/program/runner.h"

namespace pullback::program {
namespace {

using ir::Role;
using runtime::Fault;
using schedule::Pipeline;

class ProgramStepper : public Stepper {
 public:
  ProgramStepper(const Problem& problem, std::shared_ptr<const Variant> variant,
                 const Derivatives& derivatives, Device& device)
      : problem_(problem),
        program_(static_cast<const language::Program&>(*problem.schema)),
        variant_(std::move(variant)),
        arrays_(variant_->pipeline.step().arrays),
        forward_mode_(derivatives.mode == Mode::kJvp ? Mode::kJvp : Mode::kValue),
        device_(device),
        storage_(problem, *variant_, device),
        statuses_(problem.member_statuses) {
    for (const std::string& name : derivatives.inputs) varied_.insert(Named(name));
  }

  absl::Status Open(ResidentArrays& resident, const std::set<std::string>& driven) {
    ASSIGN_OR_RETURN(stream_, device_.NewStream());
    auto* const cpu = dynamic_cast<CpuDevice*>(&device_);
    ASSIGN_OR_RETURN(runner_, cpu != nullptr
                                  ? NewCpuRunner(*cpu, storage_, variant_->step_cost, program_.takes_model)
                                  : NewGpuRunner(static_cast<GpuDevice&>(device_), *stream_, storage_));
    for (size_t i = 0; footprint().leaps && i < between_.size(); ++i) {
      ASSIGN_OR_RETURN(Buffer state, device_.memory().Allocate(footprint().state_bytes, "the scene's state"));
      between_[i] = buffers_.emplace_back(std::move(state)).get();
    }
    for (const auto& [name, input] : problem_.inputs) {
      if (!input.spec->state)
        RETURN_IF_ERROR(Upload(name, input.values, resident, input.batched, driven.contains(name)));
    }
    for (const auto& [name, table] : variant_->tables)
      RETURN_IF_ERROR(Upload(name, table, resident, !arrays_[Named(name)].shared, false));
    return absl::OkStatus();
  }

  Footprint footprint() const override { return storage_.footprint(); }

  void SetPacer(const Pacer& pacer) override { runner_->SetPacer(pacer_ = pacer); }

  absl::Status WriteInitialState(std::byte* state) override {
    for (const auto& [name, input] : problem_.inputs) {
      const int id = Named(name);
      if (input.spec->state)
        RETURN_IF_ERROR(storage_.Write(*stream_, {arrays_[id], storage_.InState(state, id)}, input.values,
                                       input.batched));
    }
    return storage_.WriteAlive(*stream_, state, problem_.member_statuses);
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    status_.Update(Run(Pipeline::kStep, forward_mode_, step, from, to, trace));
    frame_ = step + 1;
    observed_ = nullptr;
  }

  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    status_.Update(Run(Pipeline::kStep, Mode::kVjp, step, from, to, trace));
    frame_ = step;
  }

  void Leap(int64_t step, int64_t count, std::byte* from, std::byte* to) override {
    for (int64_t taken = 0; taken < count; ++taken) {
      std::byte* const next = taken + 1 == count ? to : between_[taken % 2];
      Advance(step + taken, std::exchange(from, next), next, nullptr);
    }
  }

  bool is_linear() const override {
    return footprint().leaps &&
           std::ranges::all_of(varied_, [this](int id) { return arrays_[id].role == Role::kState; });
  }

  // Such steps read only which members are alive.
  void LeapBack(int64_t step, int64_t count) override {
    status_.Update(Flush());
    status_.Update(storage_.WriteAlive(*stream_, between_[0], statuses_));
    for (const int64_t end = step - count; step > end;) Reverse(--step, between_[0], between_[0], nullptr);
  }

  Later<Tensor> Output(const std::string& name, const std::byte* state) override {
    return ReadOutput(name, state, false);
  }
  Later<Tensor> OutputTangent(const std::string& name, const std::byte* state) override {
    return ReadOutput(name, state, true);
  }

  Later<std::vector<absl::Status>> MemberStatuses() override {
    RETURN_IF_ERROR(Flush());
    return runner_->Faults().Then<std::vector<absl::Status>>(
        [this](const std::vector<Runner::MemberFault>& faults) {
          for (const auto& [member, fault] : faults) {
            if (statuses_[member].ok()) statuses_[member] = Explain(fault);
          }
          return statuses_;
        });
  }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override {
    ASSIGN_OR_RETURN(const Storage::Part part, Derivative(Named(name)));
    return storage_.Write(*stream_, part, tangent.values, tangent.batched);
  }

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* state) override {
    ASSIGN_OR_RETURN(const Storage::Part part, Derivative(Named(name)));
    RETURN_IF_ERROR(storage_.Add(*stream_, part, cotangent));
    return PassToState(part, state);
  }

  bool PicksInPlace(const std::string& name) const override {
    const ir::Array& array = arrays_[Named(name)];
    return std::ssize(array.shape) > array.component_axes;
  }

  Later<Tensor> Picked(const std::string& name, const Pick& pick, const std::byte* state,
                       bool tangent) override {
    ASSIGN_OR_RETURN(const Storage::Part part, Observe(name, state, tangent));
    return storage_.Read(*stream_, part, pick);
  }

  absl::Status AddPickedCotangent(const std::string& name, const Pick& pick, const Tensor& cotangent,
                                  const std::byte* state) override {
    ASSIGN_OR_RETURN(const Storage::Part part, Derivative(Named(name)));
    RETURN_IF_ERROR(storage_.Add(*stream_, part, pick, cotangent));
    return PassToState(part, state);
  }

  absl::Status DropAdjoint() override {
    RETURN_IF_ERROR(Flush());
    for (const auto& [id, memory] : derivatives_) {
      if (arrays_[id].role == Role::kState) RETURN_IF_ERROR(Clear(memory));
    }
    return absl::OkStatus();
  }

  // An input that is given without some axes has its gradient summed over them already.
  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    ASSIGN_OR_RETURN(const Storage::Part part, Derivative(Named(name)));
    return storage_.Read(*stream_, part).Get();
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    RETURN_IF_ERROR(Flush());
    ASSIGN_OR_RETURN(const int id, RowArray(name));
    return storage_.Write(*stream_, {arrays_[id], values_.at(id), step}, values, true);
  }

  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    ASSIGN_OR_RETURN(const int id, RowArray(name));
    ASSIGN_OR_RETURN(Storage::Part part, Derivative(id));
    part.row = step;
    return storage_.Read(*stream_, part).Get();
  }

 private:
  int Named(const std::string& name) const {
    return static_cast<int>(std::ranges::find(arrays_, name, &ir::Array::name) - arrays_.begin());
  }

  // Other steppers share the memory, unless it is this one's own.
  absl::Status Upload(const std::string& name, const Tensor& values, ResidentArrays& resident, bool batched,
                      bool is_own) {
    const int id = Named(name);
    const ir::Array& array = arrays_[id];
    if (array.constant) return absl::OkStatus();
    const int64_t stride = array.shared ? 0 : storage_.BytesOf(array);
    const int64_t bytes = storage_.BytesOf(array) * (array.shared ? 1 : storage_.groups());
    const auto write = [&](std::byte* memory) {
      return storage_.Write(*stream_, {array, {memory, stride}}, values, batched);
    };
    const DType dtype = array.type == ir::Type::kInt ? DType::kInt32 : variant_->pipeline.dtype();
    const std::vector<int64_t> key = Concat({bytes, stride, storage_.width(), array.component_axes,
                                             array.interleaves ? 1 : 0, static_cast<int64_t>(dtype)},
                                            array.shape);
    ASSIGN_OR_RETURN(Buffer buffer, is_own ? device_.memory().Allocate(bytes, name.c_str())
                                           : resident.Get(*stream_, name, key, values, bytes, write));
    values_[id] = {buffers_.emplace_back(std::move(buffer)).get(), stride};
    return is_own ? write(values_[id].data) : absl::OkStatus();
  }

  // Calls wait, to run together. This must come before the stream or the caller touches their memory.
  absl::Status Flush() {
    if (status_.ok() && !waiting_.empty()) status_ = (*waiting_for_)(waiting_);
    waiting_.clear();
    return status_;
  }

  absl::Status Clear(Span memory) const {
    return stream_->Zero(memory.data, memory.member_stride * storage_.groups());
  }

  // Memory for each member's copy of a declared array. It is taken when it is first needed, and starts as
  // zeros.
  absl::StatusOr<Storage::Part> Find(std::map<int, Span>& memories, int id) {
    ir::Array array = arrays_[id];
    array.shared = false;
    if (!memories.contains(id)) {
      const int64_t bytes = storage_.BytesOf(array);
      ASSIGN_OR_RETURN(Buffer buffer,
                       device_.memory().Allocate(bytes * storage_.groups(), array.name.c_str()));
      RETURN_IF_ERROR(Clear(memories[id] = {buffers_.emplace_back(std::move(buffer)).get(), bytes}));
    }
    return Storage::Part{std::move(array), memories[id]};
  }

  absl::StatusOr<Storage::Part> Derivative(int id) {
    RETURN_IF_ERROR(Flush());
    return Find(derivatives_, id);
  }

  absl::StatusOr<int> RowArray(const std::string& name) const {
    if (variant_->read_by_row.contains(Named(name))) return Named(name);
    return Violates(
        reason::kInvalidValue, "driven", name,
        absl::StrCat("step(k, t) must read only ", name, "[k] of an input that is set step by step"));
  }

  // The adjoint of an Output.
  absl::Status PassToState(const Storage::Part& adjoint, const std::byte* state) {
    if (adjoint.array.role == Role::kState) return absl::OkStatus();
    RETURN_IF_ERROR(Run(Pipeline::kObserve, Mode::kVjp, frame_, state));
    RETURN_IF_ERROR(Flush());
    return Clear(adjoint.memory);
  }

  absl::StatusOr<Storage::Part> Observe(const std::string& name, const std::byte* state, bool tangent) {
    RETURN_IF_ERROR(status_);
    const int id = Named(name);
    const bool is_state = arrays_[id].role == Role::kState;
    if (!is_state && std::exchange(observed_, state) != state)
      RETURN_IF_ERROR(Run(Pipeline::kObserve, forward_mode_, frame_, state));
    RETURN_IF_ERROR(Flush());
    return is_state && !tangent ? Storage::Part({arrays_[id], storage_.InState(state, id)})
                                : Find(tangent ? derivatives_ : values_, id);
  }

  Later<Tensor> ReadOutput(const std::string& name, const std::byte* state, bool tangent) {
    ASSIGN_OR_RETURN(const Storage::Part part, Observe(name, state, tangent));
    Later<std::vector<absl::Status>> later = MemberStatuses();
    return storage_.Read(*stream_, part)
        .Then<Tensor>([later = std::move(later)](Tensor whole) mutable -> absl::StatusOr<Tensor> {
          ASSIGN_OR_RETURN(const std::vector<absl::Status> statuses, std::move(later).Get());
          if (std::ranges::all_of(statuses, &absl::Status::ok)) return whole;
          // What a failed member has not written may be another call's.
          std::vector<double> values = whole.InDoubles().values();
          const int64_t each = whole.size() / std::ssize(statuses);
          for (int64_t member = 0; member < std::ssize(statuses); ++member) {
            if (!statuses[member].ok()) std::fill_n(values.begin() + member * each, each, 0);
          }
          return Tensor(whole.shape(), std::move(values), whole.dtype());
        });
  }

  absl::StatusOr<Runner::Function> Load(Pipeline::Entry entry, Mode mode) {
    const Compiler::Request request{entry, mode, mode == Mode::kValue ? std::set<int>() : varied_,
                                    storage_.width()};
    ASSIGN_OR_RETURN(const std::shared_ptr<const Executable> executable,
                     Compiler::Shared().Compile(*variant_, request, device_, pacer_));
    std::map<int, runtime::Place> places;
    for (const int id : executable->used) {
      const ir::Array& array = executable->arrays[id];
      if (array.role == Role::kState || array.role == Role::kNextState || array.role == Role::kTrace) {
        places[id] = storage_.PlaceOf(array.declared);
      } else if (array.role != Role::kScratch) {
        ASSIGN_OR_RETURN(const Storage::Part part,
                         Find(array.role == Role::kDerivative ? derivatives_ : values_, array.declared));
        places[id] = {std::bit_cast<int64_t>(part.memory.data), part.memory.member_stride};
      }
    }
    return runner_->Load(executable, places);
  }

  absl::Status Prepare(Pipeline::Entry entry, Mode mode) {
    Runner::Function& function = functions_[entry][static_cast<int>(mode)];
    if (function != nullptr || !status_.ok()) return status_;
    absl::StatusOr<Runner::Function> loaded = Load(entry, mode);
    status_ = loaded.status();
    if (loaded.ok()) function = *std::move(loaded);
    return status_;
  }

  absl::Status Run(Pipeline::Entry entry, Mode mode, int64_t step, const std::byte* from,
                   std::byte* to = nullptr, std::byte* trace = nullptr) {
    RETURN_IF_ERROR(Prepare(entry, mode));
    const Runner::Function& function = functions_[entry][static_cast<int>(mode)];
    const double time = static_cast<double>(start_step_ + step) * dt_;
    // In float64, so that a late phase keeps its accuracy in a float32 scene.
    const double phase = clock_omega_ == 0
                             ? 0
                             : std::remainder(clock_omega_ * static_cast<double>(start_step_ + step) * dt_,
                                              2 * std::numbers::pi);
    const bool advances = entry == Pipeline::kStep && mode != Mode::kVjp;
    // A GPU looks only at the first step's state for the members that run.
    if (waiting_for_ != &function ||
        (advances && !waiting_.empty() && waiting_.back().to != from && waiting_.back().from != from))
      RETURN_IF_ERROR(Flush());
    waiting_for_ = &function;
    waiting_.push_back({{step, start_step_, std::bit_cast<int64_t>(time), std::bit_cast<int64_t>(phase)},
                        const_cast<std::byte*>(from),
                        to,
                        trace,
                        advances});
    return absl::OkStatus();
  }

  absl::Status Explain(const Fault& fault) const {
    const int64_t step = fault.step;
    if (fault.kind == Fault::kStack) {
      return StepError(reason::kSimulationFailed, step,
                       "the derivative of one step has no room for what its loops overwrite; move the outer "
                       "loop's work into more steps, or use solve");
    }
    const std::string overrun =
        "this loop has passed the limit of work for one step; see that it ends, or spread its work over more "
        "steps";
    if (fault.site < 0) return StepError(reason::kSimulationFailed, step, overrun);
    const language::Site& site = variant_->sites[fault.site];
    std::string problem = fault.kind == Fault::kWork ? overrun : site.problem;
    if (problem.starts_with("is outside"))
      problem = absl::StrCat("the index ", fault.value, " ", problem,
                             fault.value < 0 ? "; no index counts from the end" : "");
    if (site.shown != 0 && fault.kind == Fault::kCheck)
      problem.replace(problem.find({'%', site.shown}), 2,
                      site.shown == 'd'
                          ? absl::StrCat(fault.value)
                          : absl::StrCat(std::bit_cast<float>(static_cast<int32_t>(fault.value))));
    const std::string element =
        fault.element >= 0 ? absl::StrJoin(ir::Unravel(site.extents, fault.element), ", ") : "";
    // Whoever runs a built-in simulator has not seen its text.
    if (!program_.takes_model)
      return StepError(site.reason, step,
                       problem.insert(std::min(problem.find(';'), problem.size()),
                                      element.empty() || (site.shown == 'd' && fault.value == fault.element)
                                          ? ""
                                          : " at [" + element + "]"));
    if (!element.empty()) problem = absl::StrCat("in iteration ", element, ": ", problem);
    return StepError(site.reason, step, program_.source.Describe(site.offset, problem));
  }

  const Problem& problem_;
  const language::Program& program_;
  const std::shared_ptr<const Variant> variant_;
  const std::vector<ir::Array>& arrays_;
  const Mode forward_mode_;
  const int64_t start_step_ = problem_.start_step();
  const double dt_ = problem_.has_time() ? problem_.Number("dt") : 0;
  const double clock_omega_ = program_.control.empty() ? 0 : problem_.Number("clock_omega");
  Device& device_;
  const Storage storage_;
  Pacer pacer_;
  std::set<int> varied_;

  std::vector<Buffer> buffers_;
  std::map<int, Span> values_;       // Of inputs and outputs.
  std::map<int, Span> derivatives_;  // Of those, and of states.
  std::unique_ptr<Runner> runner_;
  std::array<std::array<Runner::Function, 3>, 2> functions_;  // By entry and mode.
  const Runner::Function* waiting_for_ = nullptr;
  std::vector<Runner::Call> waiting_;
  std::unique_ptr<Stream> stream_;
  absl::Status status_;
  std::vector<absl::Status> statuses_;
  std::array<std::byte*, 2> between_{};  // States inside a leap.
  int64_t frame_ = 0;
  const std::byte* observed_ = nullptr;  // The state that the outputs are of.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stepper>> NewProgramStepper(const Problem& problem,
                                                           const Derivatives& derivatives,
                                                           ResidentArrays& resident) {
  ASSIGN_OR_RETURN(std::shared_ptr<const Variant> variant,
                   Compiler::Shared().Specialize(problem, derivatives.driven));
  auto stepper =
      std::make_unique<ProgramStepper>(problem, std::move(variant), derivatives, resident.device());
  RETURN_IF_ERROR(stepper->Open(resident, derivatives.driven));
  return stepper;
}

}  // namespace pullback::program
