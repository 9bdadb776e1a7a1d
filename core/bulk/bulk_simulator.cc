#include "core/bulk/bulk_simulator.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/bulk/workspace.h"
#include "core/exec/step_error.h"

namespace pullback::bulk {
namespace {

absl::Status Describe(const Problem& problem, const Plan& plan, const Fault& fault) {
  std::string tensor;
  int64_t rows = 0;
  for (const std::string& name : plan.state) {
    if (rows <= fault.row) tensor = name;
    rows += ElementCount(problem.inputs.at(name).full_shape) / plan.elements;
  }
  if (!plan.element_name.empty()) absl::StrAppend(&tensor, " of ", plan.element_name, " ", fault.element);
  switch (fault.kind) {
    case FaultKind::kNone:
      return absl::OkStatus();
    case FaultKind::kState:
      return StepError(reason::kNotFinite, fault.step, tensor + " is not finite" + plan.advice);
    case FaultKind::kDerivative:
      return StepError(reason::kNotFinite, fault.step, "the derivative of " + tensor + " is not finite");
    default:
      return StepError(reason::kSimulationFailed, fault.step, plan.describe(fault));
  }
}

// Steps wait in a queue until something needs their results, and then run in one launch.
class BulkStepper : public Stepper {
 public:
  BulkStepper(const Problem& problem, Plan plan, const Device& device, const Derivatives& derivatives)
      : problem_(problem),
        plan_(std::move(plan)),
        mode_(derivatives.mode),
        forward_(mode_ == Mode::kJvp ? Mode::kJvp : Mode::kValue),
        layout_(problem, plan_, device, derivatives),
        memory_(problem, plan_, layout_) {}

  absl::Status Prepare(ResidentArrays& resident) {
    for (const Mode mode : {Mode::kValue, mode_}) {
      ASSIGN_OR_RETURN(entries_[static_cast<int>(mode)],
                       resident.device().FindKernel(plan_.kernel, plan_.dtype, mode));
    }
    return memory_.Prepare(resident, watcher_);
  }

  Footprint footprint() const override { return layout_.footprint; }
  void SetPacer(const Pacer& pacer) override { watcher_.SetPacer(pacer); }

  absl::Status WriteInitialState(std::byte* state) override {
    for (const std::string& name : plan_.state)
      RETURN_IF_ERROR(Write(memory_.StateValues(name, state), problem_.inputs.at(name)));
    return absl::OkStatus();
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    Enqueue(forward_, {step, from, to, trace, 0, 0, side_});
    if (mode_ == Mode::kJvp) side_ = 1 - side_;
  }
  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    side_ = 1 - side_;
    Enqueue(Mode::kVjp, {step, from, to, trace, 0, 0, side_});
  }

  Later<std::vector<absl::Status>> MemberStatuses() override {
    RETURN_IF_ERROR(Flush());
    RETURN_IF_ERROR(watcher_.status());
    return memory_.Faults().Then<std::vector<absl::Status>>([this](const std::vector<Fault>& faults) {
      std::vector<absl::Status> statuses(faults.size());
      for (size_t member = 0; member < faults.size(); ++member) {
        if (faults[member].kind != FaultKind::kNone)
          statuses[member] = Describe(problem_, plan_, faults[member]);
      }
      return statuses;
    });
  }

  Later<Tensor> Output(const std::string& name, const std::byte* state) override {
    if (plan_.sums.contains(name)) return Observe(Mode::kValue, name, state);
    return Read(memory_.StateValues(name, state), problem_.outputs.at(name).shape);
  }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override {
    if (tangent.spec->state) return Write(memory_.StateDerivatives(name, side_), tangent);
    const int id = memory_.ArrayOf(name);
    return id < 0 ? absl::OkStatus() : Write(memory_.Derivatives(id), tangent);
  }

  Later<Tensor> OutputTangent(const std::string& name, const std::byte* state) override {
    if (plan_.sums.contains(name)) return Observe(Mode::kJvp, name, state);
    return Read(memory_.StateDerivatives(name, side_), problem_.outputs.at(name).shape);
  }

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* state) override {
    if (!plan_.sums.contains(name)) {
      RETURN_IF_ERROR(Flush());
      return Add(memory_.stream(), layout_.grouping, memory_.StateDerivatives(name, side_), cotangent);
    }
    for (const int id : plan_.sums.at(name))
      RETURN_IF_ERROR(Write(memory_.Derivatives(id), cotangent, problem_.members));
    return LaunchObserve(Mode::kVjp, state);
  }

  absl::Status DropAdjoint() override {
    for (const std::string& name : plan_.state)
      RETURN_IF_ERROR(Write(memory_.StateDerivatives(name, side_), Tensor(0), 1));
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    const BoundInput& input = problem_.inputs.at(name);
    if (input.spec->state) return Read(memory_.StateDerivatives(name, side_), input.full_shape).Get();
    const int id = memory_.ArrayOf(name);
    const Shape shape = Concat({problem_.members}, input.full_shape);
    if (id < 0) return Tensor(shape, std::vector<double>(ElementCount(shape)));
    RETURN_IF_ERROR(Flush());
    if (id >= kOwnArrays && std::exchange(owes_preparation_, false)) Launch(Mode::kVjp, Task::kPrepare);
    return Read(memory_.Derivatives(id), input.full_shape).Get();
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    return Write(RowOf(memory_.Values(memory_.ArrayOf(name)), step), values, problem_.members);
  }
  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    const Region row = RowOf(memory_.Derivatives(memory_.ArrayOf(name)), step);
    return Read(row, {row.elements}).Get();
  }

 private:
  Region RowOf(Region region, int64_t row) const {
    region.data += layout_.grouping.Bytes(row, region.elements);
    region.rows = 1;
    return region;
  }

  absl::Status Write(const Region& region, const Tensor& values, int64_t parts) {
    RETURN_IF_ERROR(Flush());
    return Pack(memory_.stream(), layout_.grouping, region, values, parts);
  }
  absl::Status Write(const Region& region, const BoundInput& input) {
    return Write(region, input.values, input.batched ? problem_.members : 1);
  }
  Later<Tensor> Read(const Region& region, const Shape& shape) {
    RETURN_IF_ERROR(Flush());
    return Unpack(memory_.stream(), layout_.grouping, region, ElementCount(shape))
        .Then<Tensor>([whole = Concat({problem_.members}, shape)](std::vector<double> values) {
          return Tensor(whole, std::move(values));
        });
  }

  absl::Status LaunchObserve(Mode mode, const std::byte* state) {
    RETURN_IF_ERROR(Flush());
    const StepRecord record{.from = const_cast<std::byte*>(state), .side = side_};
    RETURN_IF_ERROR(memory_.SetRecords({&record, 1}));
    Launch(mode, Task::kObserve);
    return absl::OkStatus();
  }

  Later<Tensor> Observe(Mode mode, const std::string& name, const std::byte* state) {
    RETURN_IF_ERROR(LaunchObserve(mode, state));
    Later<Tensor> total = Tensor({problem_.members}, std::vector<double>(problem_.members));
    for (const int id : plan_.sums.at(name)) {
      auto add = [earlier = std::move(total)](const Tensor& sum) mutable -> absl::StatusOr<Tensor> {
        ASSIGN_OR_RETURN(const Tensor so_far, std::move(earlier).Get());
        return AddScaled(so_far, 1, sum);
      };
      total = Read(mode == Mode::kValue ? memory_.Values(id) : memory_.Derivatives(id), {})
                  .Then<Tensor>(std::move(add));
    }
    return total;
  }

  void Enqueue(Mode mode, StepRecord record) {
    if (mode != queued_mode_ || std::ssize(queue_) == memory_.most_records()) status_.Update(Flush());
    if (has_clock_) {
      const double phase = clock_omega_ * (start_step_ + static_cast<double>(record.step)) * dt_;
      record.clock_sin = std::sin(phase);
      record.clock_cos = std::cos(phase);
    }
    queued_mode_ = mode;
    queue_.push_back(record);
  }

  absl::Status Flush() {
    if (queue_.empty()) return status_;
    status_.Update(memory_.SetRecords(queue_));
    if (status_.ok()) Launch(queued_mode_, Task::kSteps);
    queue_.clear();
    return status_;
  }

  void Launch(Mode mode, Task task) {
    // This waits for the first launch, because a JVP's tangents are set by then.
    if (!std::exchange(prepared_, true)) Launch(forward_, Task::kPrepare);
    if (mode == Mode::kVjp && task != Task::kPrepare) owes_preparation_ = true;
    KernelArgs args{.members = static_cast<int32_t>(layout_.grouping.groups()),
                    .elements = 1,
                    .chunks = 1,
                    .crew_threads = plan_.crew_threads};
    args.values[0].data = memory_.scene();
    args.constants[kTaskConstant] = static_cast<double>(task);
    args.constants[kRecordCount] = static_cast<double>(queue_.size());
    memory_.stream().Launch(entries_[static_cast<int>(mode)], args);
  }

  const Problem& problem_;
  const Plan plan_;
  const Mode mode_;
  const Mode forward_;
  const Layout layout_;
  const bool has_clock_ = problem_.Count("clock_waves") > 0;
  const double clock_omega_ = problem_.Number("clock_omega");
  const double start_step_ = problem_.Number("start_step");
  const double dt_ = problem_.Number("dt");
  KernelEntry entries_[3] = {};  // By Mode.
  Watcher watcher_;
  Workspace memory_;

  std::vector<StepRecord> queue_;
  Mode queued_mode_ = Mode::kValue;
  absl::Status status_;
  int64_t side_ = 0;  // The copy of the state's derivative that is current.
  bool prepared_ = false;
  bool owes_preparation_ = false;  // The adjoints of derived arrays have yet to reach the inputs.
};

}  // namespace

Footprint Measure(const Problem& problem, Plan plan, const Device& device) {
  AddControlArrays(problem, plan);
  return Layout(problem, plan, device, {}).footprint;
}

absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, Plan plan,
                                                    const Derivatives& derivatives,
                                                    ResidentArrays& resident) {
  AddControlArrays(problem, plan);
  auto stepper = std::make_unique<BulkStepper>(problem, std::move(plan), resident.device(), derivatives);
  RETURN_IF_ERROR(stepper->Prepare(resident));
  return stepper;
}

}  // namespace pullback::bulk
