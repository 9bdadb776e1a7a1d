#include "core/events/event_simulator.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "core/base/errors.h"
#include "core/events/event_layout.h"
#include "core/events/findings.h"
#include "core/exec/fault.h"
#include "core/rollout/step_rows.h"
#include "core/rollout/watcher.h"

namespace pullback::events {
namespace {

using Kind = EventPlan::Array::Kind;

class EventStepper : public Stepper {
 public:
  EventStepper(const Problem& problem, EventPlan plan, const Device& device, const Derivatives& derivatives)
      : problem_(problem),
        plan_(std::move(plan)),
        device_(device),
        mode_(derivatives.mode),
        layout_(problem, plan_, device, derivatives) {}

  absl::Status Prepare(ResidentArrays& resident) {
    Device& device = resident.device();
    for (const Mode mode : {Mode::kValue, mode_}) {
      KernelEntry& entry = entries_[static_cast<int>(mode)];
      entry = reinterpret_cast<KernelEntry>(plan_.host_tasks[static_cast<int>(mode)]);
      if (entry != nullptr && layout_.on_host) continue;
      ASSIGN_OR_RETURN(entry, device.FindKernel(plan_.kernel, DType::kFloat64, mode));
    }
    ASSIGN_OR_RETURN(workspace_, device.memory().Allocate(layout_.bytes, "the scene's working memory"));
    ASSIGN_OR_RETURN(stream_, device.NewStream());
    RETURN_IF_ERROR(stream_->Zero(workspace_.get(), layout_.zeroed_bytes));
    std::vector<EventArray> arrays;
    for (size_t i = 0; i < plan_.arrays.size(); ++i) {
      ASSIGN_OR_RETURN(arrays.emplace_back(), Place(plan_.arrays[i], layout_.arrays[i], resident));
    }
    return UploadTables(arrays);
  }

  Footprint footprint() const override { return layout_.footprint; }
  void SetPacer(const Pacer& pacer) override { watcher_.SetPacer(pacer_ = pacer); }

  absl::Status WriteInitialState(std::byte* state) override {
    std::vector<double> numbers(StateCount());
    for (const EventPlan::State& part : plan_.state)
      AddInput(part, problem_.inputs.at(part.name), numbers.data());
    // A state that is not finite is not stepped.
    for (int64_t at = 0; at < StateCount(); at += plan_.stored_size) {
      if (!problem_.member_statuses[at / layout_.scene.state_size].ok())
        numbers[at] = std::numeric_limits<double>::infinity();
    }
    return Upload(state, numbers);
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    Launch(mode_ == Mode::kJvp ? Mode::kJvp : Mode::kValue, step, {from, to, trace});
  }
  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* trace) override {
    Launch(Mode::kVjp, step, {from, to, trace});
  }

  Later<std::vector<absl::Status>> MemberStatuses() override {
    RETURN_IF_ERROR(compiled_.value_or(absl::OkStatus()));
    RETURN_IF_ERROR(watcher_.status());
    return stream_->Download<uint64_t>(At(layout_.faults), problem_.members)
        .Then<std::vector<absl::Status>>([this](const std::vector<uint64_t>& faults) {
          std::vector<absl::Status> statuses(problem_.members);
          for (size_t member = 0; member < faults.size(); ++member) {
            if (faults[member] != 0)
              statuses[member] =
                  DescribeFault(problem_, plan_.body_name, mode_, faults[member], plan_.stable_dt);
          }
          return statuses;
        });
  }

  absl::StatusOr<Report> MakeReport() override {
    ASSIGN_OR_RETURN(
        const auto findings,
        stream_->Download<Findings>(At(layout_.findings), problem_.members * plan_.bodies).Get());
    ASSIGN_OR_RETURN(const std::vector<absl::Status> statuses, MemberStatuses().Get());
    Report report = Summarize(problem_, plan_.body_name, findings, statuses);
    report.warnings.insert(report.warnings.end(), plan_.warnings.begin(), plan_.warnings.end());
    report.accuracy = plan_.accuracy;
    return report;
  }

  Later<Tensor> Output(const std::string& name, const std::byte* state) override {
    if (const EventPlan::State* part = FindState(name)) return ReadState(*part, state);
    const EventLayout::Array& log = FindArray(name);
    return ReadFields(log.log_offset, log, problem_.outputs.at(name).shape);
  }

  Later<Tensor> OutputTangent(const std::string& name, const std::byte* /*state*/) override {
    return Derivative(name, problem_.outputs.at(name).shape);
  }
  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    return Derivative(name, problem_.inputs.at(name).full_shape).Get();
  }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override {
    if (const EventPlan::State* part = FindState(name)) return AddStateDerivative(*part, tangent);
    const EventLayout::Array& array = FindArray(name);
    return UploadFields(*stream_, At(array.derivative_offset), array.derivatives, tangent.values,
                        tangent.batched ? problem_.members : 1, problem_.members);
  }

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* /*state*/) override {
    const BoundOutput& output = problem_.outputs.at(name);
    if (output.dtype == DType::kInt32) return absl::OkStatus();
    if (const EventPlan::State* part = FindState(name)) {
      return AddStateDerivative(*part, {.values = cotangent, .batched = true, .shape = output.shape});
    }
    const EventLayout::Array& log = FindArray(name);
    return AddToFields(*stream_, At(log.derivative_offset), log.derivatives, cotangent, problem_.members);
  }

  absl::Status DropAdjoint() override {
    return stream_->Zero(At(layout_.state_derivatives), layout_.footprint.state_bytes);
  }

  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override {
    const StepRows rows{driven_.at(name).get(), FindArray(name).values, problem_.members, problem_.steps()};
    return rows.Write(*stream_, step, values);
  }

  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override {
    const EventLayout::Array& array = FindArray(name);
    const StepRows rows{At(array.derivative_offset), array.derivatives, problem_.members * array.parts,
                        problem_.steps()};
    ASSIGN_OR_RETURN(std::vector<double> parts, rows.Read(*stream_, step));
    return SumParts(std::move(parts), array, RowShape(problem_.inputs.at(name)));
  }

 private:
  std::byte* At(int64_t offset) const {
    return offset == EventLayout::kAbsent ? nullptr : workspace_.get() + offset;
  }
  int64_t StateCount() const { return problem_.members * layout_.scene.state_size; }

  const EventPlan::State* FindState(const std::string& name) const {
    const auto found = std::ranges::find(plan_.state, name, &EventPlan::State::name);
    return found == plan_.state.end() ? nullptr : &*found;
  }
  const EventLayout::Array& FindArray(const std::string& name) const {
    return layout_.arrays.at(std::ranges::find(plan_.arrays, name, &EventPlan::Array::name) -
                             plan_.arrays.begin());
  }

  absl::StatusOr<EventArray> Place(const EventPlan::Array& planned, const EventLayout::Array& array,
                                   ResidentArrays& resident) {
    EventArray placed{.values = reinterpret_cast<double*>(At(array.log_offset)),
                      .derivatives = reinterpret_cast<double*>(At(array.derivative_offset)),
                      .value_stride = array.values.padded_count(),
                      .derivative_stride = array.parts * array.derivatives.padded_count(),
                      .chunk_stride = array.parts > 1 ? array.derivatives.padded_count() : 0,
                      .value_elements = std::max<int64_t>(array.values.elements, 1)};
    if (planned.kind == Kind::kLog) return placed;
    if (array.driven) {
      ASSIGN_OR_RETURN(driven_[planned.name],
                       UploadDrivenInput(resident.device(), *stream_, array.values,
                                         problem_.inputs.at(planned.name), problem_.members));
      placed.values = reinterpret_cast<double*>(driven_[planned.name].get());
      return placed;
    }
    const BoundInput* const input =
        planned.kind == Kind::kTable ? nullptr : &problem_.inputs.at(planned.name);
    const bool batched = input != nullptr ? input->batched : planned.table.shape()[0] > 1;
    ASSIGN_OR_RETURN(Buffer buffer, resident.Get(*stream_, planned.name, array.values,
                                                 input != nullptr ? input->values : planned.table,
                                                 batched ? problem_.members : 1));
    placed.values = reinterpret_cast<double*>(resident_.emplace_back(std::move(buffer)).get());
    if (!batched) placed.value_stride = 0;
    return placed;
  }

  absl::Status UploadTables(const std::vector<EventArray>& arrays) {
    std::byte* const placed_arrays = At(layout_.tables) + sizeof(EventScene);
    std::byte* const placed_settings = placed_arrays + arrays.size() * sizeof(EventArray);
    EventScene scene = layout_.scene;
    scene.arrays = reinterpret_cast<EventArray*>(placed_arrays);
    scene.settings = placed_settings;
    scene.faults = reinterpret_cast<uint64_t*>(At(layout_.faults));
    scene.findings = reinterpret_cast<Findings*>(At(layout_.findings));
    scene.state_derivatives = reinterpret_cast<double*>(At(layout_.state_derivatives));
    scene.workers = At(layout_.workers);
    scene.spares = At(layout_.spares);
    scene.spare_claims = reinterpret_cast<uint8_t*>(At(layout_.spare_claims));
    scene.interrupted = layout_.on_host ? &Watcher::Interrupted : nullptr;
    scene.watcher = &watcher_;
    RETURN_IF_ERROR(stream_->Upload(At(layout_.tables), &scene, sizeof(scene)));
    RETURN_IF_ERROR(Upload(placed_arrays, arrays));
    return Upload(placed_settings, plan_.settings);
  }

  void Launch(Mode mode, int64_t step, const std::array<std::byte*, 3>& blocks) {
    if (!compiled_) compiled_ = plan_.compile ? plan_.compile(device_, mode_, pacer_) : absl::OkStatus();
    if (!compiled_->ok()) return;
    KernelArgs& args = layout_.launch;
    args.values[kScene].data = At(layout_.tables);
    for (size_t i = 0; i < blocks.size(); ++i) args.values[kFrom + i].data = blocks[i];
    args.constants[kStepConstant] = static_cast<double>(step);
    args.first_fault = FaultTime(problem_, mode_, step) << pullback::Fault::kTimeShift;
    stream_->Launch(entries_[static_cast<int>(mode)], args);
  }

  template <class T>
  absl::Status Upload(std::byte* device, const std::vector<T>& items) {
    return stream_->Upload(device, items.data(), std::ssize(items) * int64_t{sizeof(T)});
  }

  // Calls action(member, index in the member's tensor, offset in the state) for each number of a state input.
  template <class Action>
  void ForEachNumber(const EventPlan::State& part, const Action& action) const {
    const Shape& shape = problem_.inputs.at(part.name).full_shape;
    const int64_t elements = shape.empty() ? 1 : shape[0];
    const int64_t components = ElementCount(shape) / elements;
    for (int64_t member = 0; member < problem_.members; ++member) {
      const int64_t first = member * layout_.scene.state_size + part.offset;
      for (int64_t e = 0; e < elements; ++e) {
        for (int64_t c = 0; c < components; ++c)
          action(member, e * components + c, first + e * part.stride + c);
      }
    }
  }

  void AddInput(const EventPlan::State& part, const BoundInput& input, double* state) const {
    const std::vector<double>& values = input.values.values();
    const int64_t each = std::ssize(values) / (input.batched ? problem_.members : 1);
    ForEachNumber(part, [&](int64_t member, int64_t index, int64_t offset) {
      state[offset] += values[(input.batched ? member * each : 0) + (index < each ? index : index % each)];
    });
  }

  Runs RunsOf(const std::byte* state) const {
    return {const_cast<std::byte*>(state), StateCount() * int64_t{sizeof(double)}};
  }

  absl::Status AddStateDerivative(const EventPlan::State& part, const BoundInput& derivative) {
    return stream_->Add(RunsOf(At(layout_.state_derivatives)), DType::kFloat64, [&](const Runs& host) {
      AddInput(part, derivative, reinterpret_cast<double*>(host.data));
    });
  }

  Later<Tensor> ReadState(const EventPlan::State& part, const std::byte* state) {
    return stream_->Read<Tensor>(RunsOf(state), [this, &part](const Runs& host) {
      const Shape shape = Concat({problem_.members}, problem_.inputs.at(part.name).full_shape);
      std::vector<double> values;
      values.reserve(ElementCount(shape));
      ForEachNumber(part, [&](int64_t /*member*/, int64_t /*index*/, int64_t offset) {
        values.push_back(reinterpret_cast<const double*>(host.data)[offset]);
      });
      return Tensor(shape, std::move(values));
    });
  }

  Later<Tensor> ReadFields(int64_t offset, const EventLayout::Array& array, const Shape& shape) {
    return DownloadFields(*stream_, At(offset), array.derivatives, problem_.members * array.parts)
        .Then<Tensor>([this, &array, shape](std::vector<double> parts) {
          return SumParts(std::move(parts), array, shape);
        });
  }

  // Adds up each member's parts, in order.
  Tensor SumParts(std::vector<double> parts, const EventLayout::Array& array, const Shape& shape) const {
    const int64_t count = ElementCount(shape);
    for (int64_t part = 1; array.parts > 1 && part < problem_.members * array.parts; ++part) {
      double* const sum = parts.data() + part / array.parts * count;
      for (int64_t i = 0; i < count; ++i)
        sum[i] = (part % array.parts == 0 ? 0 : sum[i]) + parts[part * count + i];
    }
    parts.resize(problem_.members * count);
    return {Concat({problem_.members}, shape), std::move(parts)};
  }

  Later<Tensor> Derivative(const std::string& name, const Shape& shape) {
    if (const EventPlan::State* part = FindState(name))
      return ReadState(*part, At(layout_.state_derivatives));
    const EventLayout::Array& array = FindArray(name);
    return ReadFields(array.derivative_offset, array, shape);
  }

  const Problem& problem_;
  const EventPlan plan_;
  const Device& device_;
  const Mode mode_;
  EventLayout layout_;
  KernelEntry entries_[3] = {};  // By Mode.
  Pacer pacer_;
  std::optional<absl::Status> compiled_;
  Watcher watcher_;
  Buffer workspace_;
  std::vector<Buffer> resident_;
  std::map<std::string, Buffer> driven_;
  std::unique_ptr<Stream> stream_;  // After the memory that it uses, so that it goes first.
};

}  // namespace

absl::StatusOr<Footprint> EventSimulator::Measure(const Problem& problem, const Device& device) const {
  return EventLayout(problem, Plan(problem), device, {}).footprint;
}

absl::StatusOr<std::unique_ptr<Stepper>> EventSimulator::NewStepper(const Problem& problem,
                                                                    const Derivatives& derivatives,
                                                                    ResidentArrays& resident) const {
  auto stepper = std::make_unique<EventStepper>(problem, Plan(problem), resident.device(), derivatives);
  RETURN_IF_ERROR(stepper->Prepare(resident));
  return stepper;
}

std::vector<SettingSpec> EventSettings() {
  std::vector<SettingSpec> settings = TimeSettings();
  for (SettingSpec& spec : settings) {
    if (spec.name == "dt") spec.help = "The time between frames. Events happen at their own times.";
    if (spec.name == "precision") spec.help = "The type of the results. The simulation computes in float64.";
  }
  settings.push_back({.name = "edge_distance",
                      .type = SettingType::kReal,
                      .default_value = 1e-5,
                      .range = kNotNegative,
                      .help = "Warns where a gap comes this near to adding, removing or swapping events."});
  return settings;
}

}  // namespace pullback::events
