#include "core/events/event_simulator.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

#include "core/base/errors.h"
#include "core/events/event_layout.h"
#include "core/events/findings.h"
#include "core/exec/fault.h"
#include "core/rollout/array_stepper.h"
#include "core/rollout/watcher.h"

namespace pullback::events {
namespace {

using Kind = EventPlan::Array::Kind;

class EventStepper : public ArrayStepper {
 public:
  EventStepper(const Problem& problem, EventPlan plan, Device& device, const Derivatives& derivatives)
      : ArrayStepper(problem, device, 1),
        plan_(std::move(plan)),
        mode_(derivatives.mode),
        layout_(problem, plan_, device, derivatives) {}

  absl::Status Open(ResidentArrays& resident, const std::set<std::string>& driven) {
    for (const Mode mode : {Mode::kValue, mode_}) {
      KernelEntry& entry = entries_[static_cast<int>(mode)];
      entry = reinterpret_cast<KernelEntry>(plan_.host_tasks[static_cast<int>(mode)]);
      if (entry != nullptr && layout_.on_host) continue;
      ASSIGN_OR_RETURN(entry, device_.FindKernel(plan_.kernel, DType::kFloat64, mode));
    }
    ASSIGN_OR_RETURN(workspace_, Allocate(layout_.bytes, "the scene's working memory"));
    RETURN_IF_ERROR(OpenStream());
    RETURN_IF_ERROR(stream_->Zero(workspace_, layout_.zeroed_bytes));
    for (const EventPlan::State& part : plan_.state) DeclareState(part);
    std::vector<EventArray> arrays;
    for (size_t i = 0; i < plan_.arrays.size(); ++i) {
      ASSIGN_OR_RETURN(arrays.emplace_back(), Place(plan_.arrays[i], layout_.arrays[i], resident, driven));
    }
    return UploadTables(arrays);
  }

  Footprint footprint() const override { return layout_.footprint; }
  void SetYieldCallback(const YieldCallback& yield) override { watcher_.SetYieldCallback(yield_ = yield); }

  absl::Status WriteInitialState(std::byte* state) override {
    RETURN_IF_ERROR(stream_->Write({state, StateBytes(), problem_.members}, [&](const Runs& host) {
      for (int64_t member = 0; member < host.count; ++member) {
        // A state that is not finite is not stepped.
        std::fill_n(reinterpret_cast<double*>(host[member]), layout_.scene.state_size,
                    problem_.member_statuses[member].ok() ? 0 : std::numeric_limits<double>::infinity());
      }
    }));
    for (const EventPlan::State& part : plan_.state) {
      const BoundInput& input = problem_.inputs.at(part.name);
      RETURN_IF_ERROR(transfers_.Add(*stream_, InState(part.name, state), input.values, input.batched));
    }
    return absl::OkStatus();
  }

  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override {
    Launch(mode_ == Mode::kJvp ? Mode::kJvp : Mode::kValue, step, {from, to, residuals});
  }
  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override {
    Launch(Mode::kVjp, step, {from, to, residuals});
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

  // On the CPU, the chunks' parts are first added up in order.
  absl::StatusOr<Tensor> Gradient(const std::string& name) override {
    const size_t index =
        std::ranges::find(plan_.arrays, name, &EventPlan::Array::name) - plan_.arrays.begin();
    const int64_t parts = index < plan_.arrays.size() ? layout_.arrays[index].parts : 1;
    const Span memory = arrays_.at(name).derivatives;
    const int64_t count = memory.member_stride / parts / int64_t{sizeof(double)};
    for (int member = 0; parts > 1 && member < problem_.members; ++member) {
      auto* const sums = memory.Of<double>(member);
      for (int64_t first = count; first < parts * count; first += count) {
        for (int64_t i = 0; i < count; ++i) sums[i] += std::exchange(sums[first + i], 0);
      }
    }
    return ArrayStepper::Gradient(name);
  }

 private:
  std::byte* At(int64_t offset) const { return workspace_ + offset; }
  int64_t StateBytes() const { return layout_.scene.state_size * int64_t{sizeof(double)}; }

  absl::Status Flush() override {
    RETURN_IF_ERROR(compiled_.value_or(absl::OkStatus()));
    return watcher_.status();
  }

  Future<Failures> FindFailures() override {
    return stream_->Download<uint64_t>(At(layout_.faults), problem_.members)
        .Then<Failures>([this](const std::vector<uint64_t>& faults) {
          Failures failures;
          for (int64_t member = 0; member < std::ssize(faults); ++member) {
            if (faults[member] != 0 && statuses_[member].ok())
              failures.emplace_back(
                  member, DescribeFault(problem_, plan_.body_name, mode_, faults[member], plan_.stable_dt));
          }
          return failures;
        });
  }

  // A body's numbers lie together, so all the state inputs share one memory.
  void DeclareState(const EventPlan::State& part) {
    const Shape& shape = problem_.inputs.at(part.name).full_shape;
    const ArrayLayout layout{.shape = shape,
                             .dtype = DType::kFloat64,
                             .bytes = StateBytes(),
                             .component_axes = shape.size() > 1 ? 1 : 0,
                             .pitch = std::max<int64_t>(part.stride, 1),
                             .first = part.offset};
    arrays_[part.name] = {.layout = layout,
                          .derivative_layout = layout,
                          .is_state = true,
                          .values = {nullptr, StateBytes()},
                          .derivatives = {At(layout_.state_derivatives), StateBytes()}};
  }

  absl::StatusOr<EventArray> Place(const EventPlan::Array& planned, const EventLayout::Array& laid,
                                   ResidentArrays& resident, const std::set<std::string>& driven) {
    const std::string& name = planned.name;
    const Array& array = arrays_[name] = {laid.values, laid.derivatives};
    if (planned.kind == Kind::kTable) {
      RETURN_IF_ERROR(Upload(name, planned.table, !laid.values.shared, resident, false));
    } else if (planned.kind != Kind::kLog) {
      const BoundInput& input = problem_.inputs.at(name);
      RETURN_IF_ERROR(Upload(name, input.values, input.batched, resident, driven.contains(name)));
    } else if (laid.has_values) {
      RETURN_IF_ERROR(Find(name, false).status());
    }
    if (laid.has_derivatives) RETURN_IF_ERROR(Find(name, true).status());
    constexpr int64_t kBytes = sizeof(double);
    return EventArray{
        .values = array.values.Of<double>(0),
        .derivatives = array.derivatives.Of<double>(0),
        .value_stride = array.values.member_stride / kBytes,
        .derivative_stride = array.derivatives.member_stride / kBytes,
        .chunk_stride = laid.parts > 1 ? laid.values.bytes / kBytes : 0,
        .value_elements = std::max<int64_t>(ElementCount(laid.values.shape) / planned.components, 1),
        .pitch = laid.values.plane > 1 ? 1 : planned.components,
        .plane = laid.values.plane};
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
    RETURN_IF_ERROR(stream_->Upload(placed_arrays, arrays.data(), placed_settings - placed_arrays));
    return stream_->Upload(placed_settings, plan_.settings.data(), std::ssize(plan_.settings));
  }

  void Launch(Mode mode, int64_t step, const std::array<std::byte*, 3>& blocks) {
    if (!compiled_) compiled_ = plan_.compile ? plan_.compile(device_, mode_, yield_) : absl::OkStatus();
    if (!compiled_->ok()) return;
    KernelArgs& args = layout_.launch;
    args.values[kScene].data = At(layout_.tables);
    for (size_t i = 0; i < blocks.size(); ++i) args.values[kFrom + i].data = blocks[i];
    args.constants[kStepConstant] = static_cast<double>(step);
    args.first_fault = FaultTime(problem_, mode_, step) << pullback::Fault::kTimeShift;
    stream_->Launch(entries_[static_cast<int>(mode)], args);
  }

  const EventPlan plan_;
  const Mode mode_;
  EventLayout layout_;
  KernelEntry entries_[3] = {};  // By Mode.
  YieldCallback yield_;
  std::optional<absl::Status> compiled_;
  Watcher watcher_;
  std::byte* workspace_ = nullptr;
};

}  // namespace

absl::StatusOr<Footprint> EventSimulator::Measure(const Problem& problem, const Device& device) const {
  return EventLayout(problem, Plan(problem), device, {}).footprint;
}

absl::StatusOr<std::unique_ptr<Stepper>> EventSimulator::NewStepper(const Problem& problem,
                                                                    const Derivatives& derivatives,
                                                                    ResidentArrays& resident) const {
  auto stepper = std::make_unique<EventStepper>(problem, Plan(problem), resident.device(), derivatives);
  RETURN_IF_ERROR(stepper->Open(resident, derivatives.driven));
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
