#include "core/step/staged_simulator.h"

#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/rollout/step_rows.h"
#include "core/step/step_program.h"

namespace pullback {
namespace {

using Kind = StepArray::Kind;

constexpr int kFaultTimeShift = kFaultElementBits + kFaultCheckBits;

// Runs a step program on a device.
class StagedStepper : public Stepper {
 public:
  StagedStepper(const Problem& problem, StepPlan plan, ScatterStyle style, const Derivatives& derivatives)
      : problem_(problem),
        plan_(std::move(plan)),
        program_(StepProgram::Compile(plan_, style, derivatives)),
        blocks_(StepProgram::kFirstResident + plan_.arrays.size()) {}

  absl::Status Prepare(ResidentArrays& resident, const std::set<std::string>& driven) {
    Device& device = resident.device();
    ASSIGN_OR_RETURN(workspace_,
                     device.memory().Allocate(program_.workspace_bytes, "the scene's working memory"));
    ASSIGN_OR_RETURN(stream_, device.NewStream());
    RETURN_IF_ERROR(stream_->Zero(workspace_.get(), program_.workspace_bytes));
    blocks_[StepProgram::kWorkspace] = workspace_.get();
    for (size_t i = 0; i < plan_.arrays.size(); ++i) {
      const StepArray& array = plan_.arrays[i];
      if (array.kind != Kind::kInput && array.kind != Kind::kTable) continue;
      ASSIGN_OR_RETURN(Buffer buffer,
                       driven.contains(array.name)
                           ? UploadDrivenInput(device, *stream_, array.layout, problem_.inputs.at(array.name),
                                               plan_.members)
                           : resident.Get(*stream_, array.name, array.layout, array.values, array.parts));
      blocks_[StepProgram::kFirstResident + i] = resident_.emplace_back(std::move(buffer)).get();
    }
    const Precision precision = plan_.dtype == DType::kFloat32 ? Precision::kFloat32 : Precision::kFloat64;
    for (auto* launches : {&program_.forward, &program_.backward}) {
      for (StepProgram::Launch& launch : *launches) {
        ASSIGN_OR_RETURN(launch.entry, device.FindKernel(launch.kernel, precision, launch.mode));
      }
    }
    return absl::OkStatus();
  }

  Footprint footprint() const override { return program_.footprint; }

  absl::Status WriteInitialState(std::byte* state) override {
    for (size_t i = 0; i < plan_.arrays.size(); ++i) {
      const StepArray& array = plan_.arrays[i];
      if (array.kind != Kind::kState) continue;
      RETURN_IF_ERROR(Write(state + program_.offsets[i], array.layout, array.values, array.parts));
    }
    return absl::OkStatus();
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    const bool with_tangents = program_.forward.back().mode == Mode::kJvp;
    Run(program_.forward, step, step,
        {from, to, trace, StateDerivative(current_), StateDerivative(1 - current_)});
    if (with_tangents) current_ = 1 - current_;
  }

  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    Run(program_.backward, step, plan_.steps - 1 - step,
        {from, to, trace, StateDerivative(1 - current_), StateDerivative(current_)});
    current_ = 1 - current_;
  }

  absl::StatusOr<std::vector<absl::Status>> MemberStatuses() override {
    std::vector<uint64_t> faults(plan_.members);
    RETURN_IF_ERROR(stream_->Download(faults.data(), workspace_.get() + program_.faults,
                                      plan_.members * int64_t{sizeof(uint64_t)}));
    std::vector<absl::Status> statuses(plan_.members);
    for (size_t member = 0; member < faults.size(); ++member) {
      if (faults[member] != 0) statuses[member] = Describe(~faults[member]);
    }
    return statuses;
  }

  absl::StatusOr<Tensor> Output(const std::string& name, const std::byte* state) override {
    const int array = plan_.Find(name);
    ASSIGN_OR_RETURN(std::vector<double> values,
                     Read(state + program_.offsets[array], plan_.arrays[array].layout));
    return Whole(name, std::move(values));
  }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override {
    const int array = plan_.Find(name);
    if (array < 0) return absl::OkStatus();  // This step does not read it.
    return Write(Derivative(array), plan_.arrays[array].layout, tangent.values,
                 tangent.batched ? plan_.members : 1);
  }

  absl::StatusOr<Tensor> OutputTangent(const std::string& name, const std::byte* /*state*/) override {
    return Output(name, StateDerivative(current_));
  }

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* /*state*/) override {
    const int array = plan_.Find(name);
    const FieldLayout& layout = plan_.arrays[array].layout;
    ASSIGN_OR_RETURN(std::vector<double> adjoint, Read(Derivative(array), layout));
    for (int64_t i = 0; i < cotangent.size(); ++i) adjoint[i] += cotangent[i];
    return Write(Derivative(array), layout, Whole(name, std::move(adjoint)), plan_.members);
  }

  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    const int array = plan_.Find(name);
    const int64_t count = ElementCount(problem_.inputs.at(name).full_shape);
    if (array < 0) return Whole(name, std::vector<double>(plan_.members * count));
    ASSIGN_OR_RETURN(std::vector<double> gradient, Read(Derivative(array), plan_.arrays[array].layout));
    for (const auto& [summed, layout, offset] : program_.accumulators) {
      for (int64_t member = 0; summed == array && member < plan_.members; ++member) {
        ASSIGN_OR_RETURN(const std::vector<double> terms,
                         Read(workspace_.get() + offset + member * layout.bytes(), layout, 1));
        for (int64_t i = 0; i < layout.count(); ++i) gradient[member * count + i % count] += terms[i];
      }
    }
    return Whole(name, std::move(gradient));
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    const int array = plan_.Find(name);
    if (array < 0) return absl::OkStatus();
    return Rows(array, blocks_[StepProgram::kFirstResident + array]).Write(*stream_, step, values);
  }

  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    const int array = plan_.Find(name);
    const Shape shape = Concat({plan_.members}, RowShape(problem_.inputs.at(name)));
    if (array < 0) return Tensor(shape, std::vector<double>(ElementCount(shape)));
    ASSIGN_OR_RETURN(std::vector<double> gradient, Rows(array, Derivative(array)).Read(*stream_, step));
    return Tensor(shape, std::move(gradient));
  }

 private:
  StepRows Rows(int array, std::byte* fields) const {
    return {fields, plan_.arrays[array].layout, plan_.members, plan_.steps};
  }

  void Run(std::vector<StepProgram::Launch>& launches, int64_t step, uint64_t time,
           const std::array<std::byte*, StepProgram::kWorkspace>& step_blocks) {
    std::ranges::copy(step_blocks, blocks_.begin());
    for (StepProgram::Launch& launch : launches) {
      if (launch.args.elements == 0) continue;
      for (const StepProgram::Pointer& pointer : launch.pointers) {
        auto* const span = reinterpret_cast<Span*>(reinterpret_cast<std::byte*>(&launch.args) + pointer.span);
        std::byte* const data = blocks_[pointer.block] + pointer.offset + step * pointer.step_stride;
        // A store would take the line from the other cores' caches even if it changed nothing.
        if (span->data != data) span->data = data;
      }
      launch.args.first_fault =
          time << kFaultTimeShift | (launch.args.first_fault & ((uint64_t{1} << kFaultTimeShift) - 1));
      stream_->Launch(launch.entry, launch.args);
    }
  }

  absl::Status Describe(uint64_t fault) const {
    const auto time = static_cast<int64_t>(fault >> kFaultTimeShift);
    const StepProgram::Check& check =
        program_.checks[(fault >> kFaultElementBits) % (uint64_t{1} << kFaultCheckBits)];
    return Error(absl::StatusCode::kFailedPrecondition, check.reason,
                 absl::StrCat("step ", check.reversed ? plan_.steps - 1 - time : time, ": ", check.before,
                              " ", fault % (uint64_t{1} << kFaultElementBits), check.after));
  }

  std::byte* StateDerivative(int which) const { return workspace_.get() + program_.state_derivatives[which]; }

  std::byte* Derivative(int array) const {
    if (plan_.arrays[array].kind == Kind::kState) return StateDerivative(current_) + program_.offsets[array];
    return workspace_.get() + program_.derivative_offsets[array];
  }

  Tensor Whole(const std::string& name, std::vector<double> values) const {
    return {Concat({plan_.members}, problem_.inputs.at(name).full_shape), std::move(values), plan_.dtype};
  }

  absl::Status Write(std::byte* fields, const FieldLayout& layout, const Tensor& values, int64_t parts) {
    return UploadFields(*stream_, fields, layout, values, parts, plan_.members);
  }

  // One field for each member, unless `count` says otherwise.
  absl::StatusOr<std::vector<double>> Read(const std::byte* fields, const FieldLayout& layout,
                                           int64_t count = 0) {
    return DownloadFields(*stream_, fields, layout, count > 0 ? count : plan_.members);
  }

  const Problem& problem_;
  const StepPlan plan_;
  StepProgram program_;
  std::vector<std::byte*> blocks_;  // By StepProgram::Block.
  int current_ = 0;                 // Which of the two state derivatives is the current one.
  Buffer workspace_;
  std::vector<Buffer> resident_;
  std::unique_ptr<Stream> stream_;  // After the memory that it uses, so that it goes first.
};

}  // namespace

absl::StatusOr<StepPlan> StagedSimulator::Plan(const Problem& problem) const {
  StepBuilder step(problem);
  BuildStep(step);
  return std::move(step).Finish();
}

absl::StatusOr<Footprint> StagedSimulator::Measure(const Problem& problem, const Device& device) const {
  ASSIGN_OR_RETURN(const StepPlan plan, Plan(problem));
  return StepProgram::Compile(plan, device.traits().scatter_style, {}).footprint;
}

absl::StatusOr<std::unique_ptr<Stepper>> StagedSimulator::NewStepper(const Problem& problem,
                                                                     const Derivatives& derivatives,
                                                                     ResidentArrays& resident) const {
  ASSIGN_OR_RETURN(StepPlan plan, Plan(problem));
  for (StepArray& array : plan.arrays) {
    if (derivatives.driven.contains(array.name)) array.parts = plan.members;
  }
  auto stepper = std::make_unique<StagedStepper>(problem, std::move(plan),
                                                 resident.device().traits().scatter_style, derivatives);
  RETURN_IF_ERROR(stepper->Prepare(resident, derivatives.driven));
  return stepper;
}

}  // namespace pullback
