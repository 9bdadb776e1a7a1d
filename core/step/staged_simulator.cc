#include "core/step/staged_simulator.h"

#include <functional>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/rollout/step_rows.h"
#include "core/step/step_runner.h"

namespace pullback {
namespace {

using Kind = StepArray::Kind;

using Planner = std::function<absl::StatusOr<StepPlan>(const Problem&, const StepPlan* earlier)>;

// Runs a step program on a device. Each state holds the order of its particles, and the derivatives are in
// that of `derived_`.
class StagedStepper : public Stepper {
 public:
  StagedStepper(const Problem& problem, Planner planner, Mode mode)
      : problem_(problem), planner_(std::move(planner)), mode_(mode), statuses_(problem.members) {}

  absl::Status Prepare(ResidentArrays& resident, const Derivatives& derivatives) {
    ASSIGN_OR_RETURN(StepPlan plan, planner_(problem_, nullptr));
    ASSIGN_OR_RETURN(runner_, StepRunner::Open(resident.device(), problem_, derivatives));
    const ParticleOrder as_given(plan.members, plan.scattering_elements);
    ASSIGN_OR_RETURN(given_, runner_->Load(as_given, std::move(plan), resident, nullptr));
    advancing_ = derived_ = given_;
    return absl::OkStatus();
  }

  Footprint footprint() const override { return program().footprint; }

  absl::Status WriteInitialState(std::byte* state) override {
    for (size_t i = 0; i < plan().arrays.size(); ++i) {
      const StepArray& array = plan().arrays[i];
      if (array.kind != Kind::kState) continue;
      RETURN_IF_ERROR(Write(state + program().offsets[i], array.layout, array.values, array.parts));
    }
    if (!sorts()) return absl::OkStatus();
    RETURN_IF_ERROR(WriteOrder(state, given_->order));
    return Sort(state, given_->order);
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    if (Enters(step, advancing_period_)) status_.Update(AdvanceInOrderOf(from));
    if (!status_.ok()) return;
    runner_->Forward(*advancing_, step,
                     {from, to, trace, StateDerivative(current_), StateDerivative(1 - current_)});
    if (mode_ == Mode::kJvp) current_ = 1 - current_;
    if (sorts() && PeriodOf(step + 1) != PeriodOf(step)) status_.Update(Sort(to, advancing_->order));
  }

  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    if (Enters(step, reversing_period_)) status_.Update(DeriveInOrderOf(from));
    if (!status_.ok()) return;
    runner_->Backward(*derived_, step,
                      {from, to, trace, StateDerivative(1 - current_), StateDerivative(current_)});
    current_ = 1 - current_;
  }

  Later<std::vector<absl::Status>> MemberStatuses() override {
    RETURN_IF_ERROR(status_);
    return runner_->Faults(program()).Then<std::vector<absl::Status>>(
        [this, forward = advancing_, backward = derived_](const std::vector<uint64_t>& faults) {
          for (int64_t member = 0; member < std::ssize(faults); ++member) {
            if (faults[member] != 0 && statuses_[member].ok())
              statuses_[member] = DescribeFault(faults[member], member, *forward, *backward);
          }
          return statuses_;
        });
  }

  Later<Tensor> Output(const std::string& name, const std::byte* state) override {
    ASSIGN_OR_RETURN(ParticleOrder order, OrderOf(state));
    return ReadAsGiven(name, state + program().offsets[plan().Find(name)], std::move(order));
  }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override {
    const int array = plan().Find(name);
    if (array < 0) return absl::OkStatus();  // This step does not read it.
    return Write(Derivative(array), plan().arrays[array].layout, tangent.values,
                 tangent.batched ? plan().members : 1);
  }

  Later<Tensor> OutputTangent(const std::string& name, const std::byte* /*state*/) override {
    return ReadAsGiven(name, Derivative(plan().Find(name)), derived_->order);
  }

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* /*state*/) override {
    const int array = plan().Find(name);
    const bool moves = IsSorted(array) && !derived_->order.as_given();
    return AddToFields(
        stream(), Derivative(array), plan().arrays[array].layout,
        moves ? Whole(name, given_->order.Move(cotangent.values(), derived_->order)) : cotangent,
        plan().members);
  }

  absl::Status DropAdjoint() override {
    return stream().Zero(StateDerivative(current_), footprint().state_bytes);
  }

  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    const int array = plan().Find(name);
    const int64_t count = ElementCount(problem_.inputs.at(name).full_shape);
    if (array < 0) return Whole(name, std::vector<double>(plan().members * count));
    ASSIGN_OR_RETURN(std::vector<double> gradient, Download(array, Derivative(array)).Get());
    gradient = AsGiven(array, std::move(gradient), derived_->order);
    for (const auto& [summed, layout, offset] : program().accumulators) {
      for (int64_t member = 0; summed == array && member < plan().members; ++member) {
        ASSIGN_OR_RETURN(
            const std::vector<double> terms,
            DownloadFields(stream(), runner_->workspace() + offset + member * layout.bytes(), layout, 1)
                .Get());
        for (int64_t i = 0; i < layout.count(); ++i) gradient[member * count + i % count] += terms[i];
      }
    }
    return Whole(name, std::move(gradient));
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    const int array = plan().Find(name);
    if (array < 0) return absl::OkStatus();
    return Rows(array, given_->resident[array].get()).Write(stream(), step, values);
  }

  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    const int array = plan().Find(name);
    const Shape shape = Concat({plan().members}, RowShape(problem_.inputs.at(name)));
    if (array < 0) return Tensor(shape, std::vector<double>(ElementCount(shape)));
    ASSIGN_OR_RETURN(std::vector<double> gradient, Rows(array, Derivative(array)).Read(stream(), step));
    return Tensor(shape, std::move(gradient));
  }

 private:
  const StepPlan& plan() const { return given_->plan; }
  const StepProgram& program() const { return given_->program; }
  Stream& stream() const { return runner_->stream(); }

  bool sorts() const { return !plan().sorted_by.empty(); }
  const std::string& sorted_axis() const { return problem_.inputs.at(plan().sorted_by).spec->leading[0]; }
  bool IsSorted(int array) const {
    const auto input = problem_.inputs.find(plan().arrays[array].name);
    return sorts() && input != problem_.inputs.end() &&
           input->second.spec->leading == std::vector{sorted_axis()};
  }

  // The states of one period have one order.
  int64_t PeriodOf(int64_t step) const { return (problem_.start_step() + step) / kStepsBetweenSorts; }
  bool Enters(int64_t step, int64_t& period) const {
    return sorts() && status_.ok() && std::exchange(period, PeriodOf(step)) != PeriodOf(step);
  }

  absl::StatusOr<ParticleOrder> OrderOf(const std::byte* state) const {
    RETURN_IF_ERROR(status_);
    if (!sorts()) return given_->order;
    const auto read = [&](int64_t count) {
      return stream().Download<int32_t>(state + program().order_offset, count).Get();
    };
    ASSIGN_OR_RETURN(std::vector<int32_t> words, read(1));
    if (words[0] == 0) return given_->order;
    ASSIGN_OR_RETURN(words, read(ParticleOrder::MostStoredWords(plan().members, plan().scattering_elements)));
    return given_->order.FromStored(words);
  }

  absl::Status WriteOrder(std::byte* state, const ParticleOrder& order) {
    const std::vector<int32_t> words = order.Stored();
    return stream().Upload(state + program().order_offset, words.data(), std::ssize(words) * 4);
  }

  absl::Status Move(int array, std::byte* fields, const ParticleOrder& from, const ParticleOrder& to) {
    const StepArray& spec = plan().arrays[array];
    ASSIGN_OR_RETURN(std::vector<double> values, Download(array, fields).Get());
    return Write(fields, spec.layout, Whole(spec.name, from.Move(std::move(values), to)), plan().members);
  }

  absl::Status Sort(std::byte* state, const ParticleOrder& order) {
    const int positions = plan().Find(plan().sorted_by);
    ASSIGN_OR_RETURN(const std::vector<double> x,
                     Download(positions, state + program().offsets[positions]).Get());
    const ParticleOrder better = order.Improved(x, plan().grid);
    if (better == order) return absl::OkStatus();
    for (int i = 0; i < std::ssize(plan().arrays); ++i) {
      if (plan().arrays[i].kind == Kind::kState && IsSorted(i))
        RETURN_IF_ERROR(Move(i, state + program().offsets[i], order, better));
    }
    return WriteOrder(state, better);
  }

  // Failures so far name particles by the orders that are about to go.
  absl::StatusOr<std::shared_ptr<LoadedStep>> StepInOrderOf(const std::byte* state) {
    RETURN_IF_ERROR(MemberStatuses().Get().status());
    ASSIGN_OR_RETURN(ParticleOrder order, OrderOf(state));
    for (const std::shared_ptr<LoadedStep>& loaded : {given_, advancing_, derived_}) {
      if (loaded->order == order) return loaded;
    }
    ASSIGN_OR_RETURN(StepPlan plan, planner_(order.Applied(problem_, sorted_axis()), &given_->plan));
    ResidentArrays own(runner_->device());
    return runner_->Load(std::move(order), std::move(plan), own, given_.get());
  }

  absl::Status AdvanceInOrderOf(const std::byte* state) {
    ASSIGN_OR_RETURN(advancing_, StepInOrderOf(state));
    return mode_ == Mode::kJvp ? DeriveInOrderOf(state) : absl::OkStatus();
  }

  absl::Status DeriveInOrderOf(const std::byte* state) {
    ASSIGN_OR_RETURN(std::shared_ptr<LoadedStep> next, StepInOrderOf(state));
    for (int i = 0; next != derived_ && i < std::ssize(plan().arrays); ++i) {
      const bool derived = plan().arrays[i].kind == Kind::kState || program().derivative_offsets[i] >= 0;
      if (derived && IsSorted(i)) RETURN_IF_ERROR(Move(i, Derivative(i), derived_->order, next->order));
    }
    derived_ = std::move(next);
    return absl::OkStatus();
  }

  StepRows Rows(int array, std::byte* fields) const {
    return {fields, plan().arrays[array].layout, plan().members, plan().steps};
  }

  std::byte* StateDerivative(int which) const {
    return runner_->workspace() + program().state_derivatives[which];
  }

  std::byte* Derivative(int array) const {
    if (plan().arrays[array].kind == Kind::kState)
      return StateDerivative(current_) + program().offsets[array];
    return runner_->workspace() + program().derivative_offsets[array];
  }

  Tensor Whole(const std::string& name, std::vector<double> values) const {
    return {Concat({plan().members}, problem_.inputs.at(name).full_shape), std::move(values), plan().dtype};
  }

  absl::Status Write(std::byte* fields, const FieldLayout& layout, const Tensor& values, int64_t parts) {
    return UploadFields(stream(), fields, layout, values, parts, plan().members);
  }

  Later<std::vector<double>> Download(int array, const std::byte* fields) const {
    return DownloadFields(stream(), fields, plan().arrays[array].layout, plan().members);
  }

  std::vector<double> AsGiven(int array, std::vector<double> values, const ParticleOrder& order) const {
    return IsSorted(array) ? order.Move(std::move(values), given_->order) : std::move(values);
  }

  Later<Tensor> ReadAsGiven(const std::string& name, const std::byte* fields, ParticleOrder order) const {
    const int array = plan().Find(name);
    return Download(array, fields)
        .Then<Tensor>([this, name, array, order = std::move(order)](std::vector<double> values) {
          return Whole(name, AsGiven(array, std::move(values), order));
        });
  }

  const Problem& problem_;
  const Planner planner_;
  const Mode mode_;
  absl::Status status_;
  std::vector<absl::Status> statuses_;
  int current_ = 0;  // Which of the two state derivatives is the current one.
  int64_t advancing_period_ = -1;
  int64_t reversing_period_ = -1;
  std::shared_ptr<LoadedStep> given_;
  std::shared_ptr<LoadedStep> advancing_;
  std::shared_ptr<LoadedStep> derived_;
  std::unique_ptr<StepRunner> runner_;  // After the memory that its stream uses, so that it goes first.
};

}  // namespace

absl::StatusOr<StepPlan> StagedSimulator::Plan(const Problem& problem, const Device& device,
                                               const StepPlan* earlier) const {
  StepBuilder step(problem, earlier);
  BuildStep(step);
  ASSIGN_OR_RETURN(StepPlan plan, std::move(step).Finish());
  // Atomics work in any order, and a GPU would wait longer for the host's sort than it would save.
  if (device.traits().scatter_style == ScatterStyle::kAtomics) plan.sorted_by.clear();
  return plan;
}

absl::StatusOr<Footprint> StagedSimulator::Measure(const Problem& problem, const Device& device) const {
  ASSIGN_OR_RETURN(const StepPlan plan, Plan(problem, device, nullptr));
  return StepProgram::Compile(plan, device.traits().scatter_style, {}).footprint;
}

absl::StatusOr<std::unique_ptr<Stepper>> StagedSimulator::NewStepper(const Problem& problem,
                                                                     const Derivatives& derivatives,
                                                                     ResidentArrays& resident) const {
  auto stepper = std::make_unique<StagedStepper>(
      problem,
      [this, &device = resident.device()](const Problem& ordered, const StepPlan* earlier) {
        return Plan(ordered, device, earlier);
      },
      derivatives.mode);
  RETURN_IF_ERROR(stepper->Prepare(resident, derivatives));
  return stepper;
}

}  // namespace pullback
