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
#include "core/rollout/array_stepper.h"

namespace pullback::program {
namespace {

using ir::Role;
using runtime::Fault;
using schedule::Pipeline;

class ProgramStepper : public ArrayStepper {
 public:
  ProgramStepper(const Problem& problem, std::shared_ptr<const Variant> variant, Storage storage,
                 const Derivatives& derivatives, Device& device)
      : ArrayStepper(problem, device, storage.width()),
        program_(static_cast<const language::Program&>(*problem.schema)),
        variant_(std::move(variant)),
        declared_(variant_->pipeline.step().arrays),
        forward_mode_(derivatives.mode == Mode::kJvp ? Mode::kJvp : Mode::kValue),
        storage_(std::move(storage)) {
    for (const std::string& name : derivatives.inputs) varied_.insert(Named(name));
    for (int id = 0; id < std::ssize(declared_); ++id) {
      ir::Array own = declared_[id];
      if (own.role != Role::kInput && own.role != Role::kState && own.role != Role::kOutput) continue;
      own.shared = false;
      Array array{storage_.LayoutOf(declared_[id]), storage_.LayoutOf(own), own.role == Role::kState};
      if (array.is_state) {
        array.start = storage_.PlaceOf(id).start;
        array.values.member_stride = storage_.state_bytes();
      }
      arrays_.try_emplace(own.name, std::move(array));
    }
  }
  ~ProgramStepper() override { stream_.reset(); }

  absl::Status Open(ResidentArrays& resident, const std::set<std::string>& driven) {
    RETURN_IF_ERROR(OpenStream());
    auto* const cpu = dynamic_cast<CpuDevice*>(&device_);
    ASSIGN_OR_RETURN(runner_, cpu != nullptr
                                  ? NewCpuRunner(*cpu, storage_, variant_->step_cost, program_.takes_model)
                                  : NewGpuRunner(static_cast<GpuDevice&>(device_), *stream_, storage_));
    for (size_t i = 0; footprint().fuses_steps && i < between_.size(); ++i) {
      ASSIGN_OR_RETURN(between_[i], Allocate(footprint().state_bytes, "the scene's state"));
    }
    for (const auto& [name, input] : problem_.inputs) {
      if (!input.spec->state && !declared_[Named(name)].constant)
        RETURN_IF_ERROR(Upload(name, input.values, input.batched, resident, driven.contains(name)));
    }
    for (const auto& [name, table] : variant_->tables)
      RETURN_IF_ERROR(Upload(name, table, !declared_[Named(name)].shared, resident, false));
    return absl::OkStatus();
  }

  Footprint footprint() const override { return storage_.footprint(); }

  void SetYieldCallback(const YieldCallback& yield) override { runner_->SetYieldCallback(yield_ = yield); }

  absl::Status WriteInitialState(std::byte* state) override {
    for (const auto& [name, input] : problem_.inputs) {
      if (input.spec->state)
        RETURN_IF_ERROR(transfers_.Write(*stream_, InState(name, state), input.values, input.batched));
    }
    return storage_.WriteAlive(*stream_, state, problem_.member_statuses);
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override {
    status_.Update(Run(Pipeline::kStep, forward_mode_, step, from, to, residuals));
    frame_ = step + 1;
    observed_ = nullptr;
  }

  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override {
    status_.Update(Run(Pipeline::kStep, Mode::kVjp, step, from, to, residuals));
    frame_ = step;
  }

  void AdvanceFused(int64_t step, int64_t count, std::byte* from, std::byte* to) override {
    for (int64_t taken = 0; taken < count; ++taken) {
      std::byte* const next = taken + 1 == count ? to : between_[taken % 2];
      Advance(step + taken, std::exchange(from, next), next, nullptr);
    }
  }

  bool is_linear() const override {
    return footprint().fuses_steps &&
           std::ranges::all_of(varied_, [this](int id) { return declared_[id].role == Role::kState; });
  }

  // Such steps read only which members are alive.
  void ReverseFused(int64_t step, int64_t count) override {
    status_.Update(Flush());
    status_.Update(storage_.WriteAlive(*stream_, between_[0], statuses_));
    for (const int64_t end = step - count; step > end;) Reverse(--step, between_[0], between_[0], nullptr);
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    RETURN_IF_ERROR(RequireRows(name));
    return ArrayStepper::SetInputAt(name, step, values);
  }

  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    RETURN_IF_ERROR(RequireRows(name));
    return ArrayStepper::GradientAt(name, step);
  }

 private:
  int Named(const std::string& name) const {
    return static_cast<int>(std::ranges::find(declared_, name, &ir::Array::name) - declared_.begin());
  }

  // Calls wait, to run together. This must come before the stream or the caller touches their memory.
  absl::Status Flush() override {
    if (status_.ok() && !waiting_.empty()) status_ = (*waiting_for_)(waiting_);
    waiting_.clear();
    return status_;
  }

  Future<Failures> FindFailures() override {
    return runner_->Faults().Then<Failures>([this](const std::vector<Runner::MemberFault>& faults) {
      Failures failures;
      for (const auto& [member, fault] : faults) {
        if (statuses_[member].ok()) failures.emplace_back(member, Explain(fault));
      }
      return failures;
    });
  }

  absl::Status RequireRows(const std::string& name) const {
    if (variant_->read_by_row.contains(Named(name))) return absl::OkStatus();
    return Violates(
        reason::kInvalidValue, "driven", name,
        absl::StrCat("step(k, t) must read only ", name, "[k] of an input that is set step by step"));
  }

  absl::Status Observe(const std::string& output, const std::byte* state) override {
    const Pipeline::Entry entry = variant_->pipeline.EntryFor(Named(output));
    if (observed_ == state && (observed_by_ == entry || observed_by_ == Pipeline::kObserve)) return status_;
    observed_ = state;
    return Run(observed_by_ = entry, forward_mode_, frame_, state);
  }

  absl::Status PassBack(const std::string& output, const std::byte* state) override {
    RETURN_IF_ERROR(Run(variant_->pipeline.EntryFor(Named(output)), Mode::kVjp, frame_, state));
    RETURN_IF_ERROR(Flush());
    return Clear(arrays_.at(output).derivatives);
  }

  absl::StatusOr<Runner::Function> Load(Pipeline::Entry entry, Mode mode) {
    const Compiler::Request request{entry, mode, mode == Mode::kValue ? std::set<int>() : varied_,
                                    storage_.width()};
    ASSIGN_OR_RETURN(const std::shared_ptr<const Executable> executable,
                     Compiler::Shared().Compile(*variant_, request, device_, yield_));
    std::map<int, runtime::Place> places;
    for (const int id : executable->used) {
      const ir::Array& array = executable->arrays[id];
      if (array.role == Role::kState || array.role == Role::kNextState || array.role == Role::kResiduals) {
        places[id] = storage_.PlaceOf(array.declared);
      } else if (array.role != Role::kScratch) {
        ASSIGN_OR_RETURN(const Transfers::Part part,
                         Find(declared_[array.declared].name, array.role == Role::kDerivative));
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
                   std::byte* to = nullptr, std::byte* residuals = nullptr) {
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
                        residuals,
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

  const language::Program& program_;
  const std::shared_ptr<const Variant> variant_;
  const std::vector<ir::Array>& declared_;  // And the step's other arrays.
  const Mode forward_mode_;
  const int64_t start_step_ = problem_.start_step();
  const double dt_ = problem_.has_time() ? problem_.Number("dt") : 0;
  const double clock_omega_ = program_.control.empty() ? 0 : problem_.Number("clock_omega");
  const Storage storage_;
  YieldCallback yield_;
  std::set<int> varied_;

  std::unique_ptr<Runner> runner_;
  std::array<std::array<Runner::Function, 3>, 3> functions_;  // By entry and mode.
  const Runner::Function* waiting_for_ = nullptr;
  std::vector<Runner::Call> waiting_;
  absl::Status status_;
  std::array<std::byte*, 2> between_{};  // States between fused steps.
  int64_t frame_ = 0;
  const std::byte* observed_ = nullptr;  // The state that the outputs are of.
  Pipeline::Entry observed_by_ = Pipeline::kObserve;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stepper>> NewProgramStepper(const Problem& problem,
                                                           const Derivatives& derivatives,
                                                           ResidentArrays& resident) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Variant> variant,
                   Compiler::Shared().Specialize(problem, derivatives.driven));
  auto stepper = std::make_unique<ProgramStepper>(
      problem, variant, Storage(problem, *variant, resident.device()), derivatives, resident.device());
  RETURN_IF_ERROR(stepper->Open(resident, derivatives.driven));
  return stepper;
}

}  // namespace pullback::program
