#ifndef PULLBACK_CORE_EVENTS_BODY_H_
#define PULLBACK_CORE_EVENTS_BODY_H_

#include "core/events/event_scene.h"
#include "core/events/pass.h"

namespace pullback::events {

// One particle or member during one step: its inputs, its allowance of work, and what it has to report.
template <class TargetMachine>
class Body {
 public:
  using Machine = TargetMachine;

  Body() = default;
  PULLBACK_KERNEL Body(const KernelArgs& args, int64_t member, int index, int bodies, int chunk)
      : scene_(args.values[kScene].Of<EventScene>(0)),
        findings_(scene_->findings + member * bodies + index),
        step_(static_cast<int64_t>(args.constants[kStepConstant])),
        member_(member),
        index_(index),
        chunk_(chunk) {}

  PULLBACK_KERNEL const EventScene& scene() const { return *scene_; }
  template <class Settings>
  PULLBACK_KERNEL const Settings& settings() const {
    return *static_cast<const Settings*>(scene_->settings);
  }
  PULLBACK_KERNEL int index() const { return index_; }
  PULLBACK_KERNEL int64_t step() const { return step_; }
  PULLBACK_KERNEL double dt() const { return scene_->dt; }
  // The clock at `time` into the step. It ends exactly where the next step's begins, so no event falls
  // between.
  PULLBACK_KERNEL double Clock(double time) const {
    const double step = scene_->start_step + static_cast<double>(step_);
    const double end = (step + 1) * dt();
    return time < dt() ? Min(step * dt() + time, end) : end;
  }
  PULLBACK_KERNEL bool IsLastStep() const { return step_ + 1 == scene_->steps; }
  // Until the rollout's end.
  PULLBACK_KERNEL double TimeLeft(double time) const {
    return static_cast<double>(scene_->steps - step_) * dt() - time;
  }

  template <int N, bool kShared = false>
  PULLBACK_KERNEL Operand<N, kShared> Element(int array, int64_t element = 0) const {
    const EventArray& fields = scene_->arrays[array];
    const int64_t repeated = element < fields.value_elements ? element : element % fields.value_elements;
    return {fields.values == nullptr
                ? nullptr
                : fields.values + member_ * fields.value_stride + repeated * fields.pitch,
            fields.derivatives == nullptr ? nullptr
                                          : fields.derivatives + member_ * fields.derivative_stride +
                                                chunk_ * fields.chunk_stride + element * fields.pitch,
            fields.plane};
  }

  // Counts work, in units of some ten nanoseconds. False if the step must end.
  PULLBACK_KERNEL bool Spend(int64_t units) {
    // Nothing can interrupt a GPU's thread, and it is slow.
    constexpr int64_t kMostWork = int64_t{1} << (Machine::kOnHost ? 32 : 24);
    constexpr int64_t kWorkBetweenPolls = 1 << 12;
    work_ += units;
    if (work_ < next_poll_) return fault_ == kNone;
    next_poll_ = work_ + kWorkBetweenPolls;
    if (work_ > kMostWork) Fail(kTooMuchWork);
    if constexpr (Machine::kOnHost) {
      if (scene_->interrupted(scene_->watcher)) Fail(kTooMuchWork);
    }
    return fault_ == kNone;
  }

  // For a step that is run again.
  PULLBACK_KERNEL void Restart() {
    work_ = next_poll_ = 0;
    fault_ = kNone;
  }

  PULLBACK_KERNEL bool failed() const { return fault_ != kNone; }
  PULLBACK_KERNEL void Fail(Fault fault) { Fail(fault, index_); }
  // For a member that is one body, and has parts that an error can name.
  PULLBACK_KERNEL void Fail(Fault fault, int64_t culprit) {
    if (fault_ != kNone) return;
    fault_ = fault;
    culprit_ = static_cast<int>(culprit);
  }
  PULLBACK_KERNEL void RequireFinite(const double* numbers, int64_t count, Fault fault) {
    for (int64_t i = 0; i < count; ++i) {
      if (!IsFinite(numbers[i])) Fail(fault);
    }
  }
  PULLBACK_KERNEL void ReportFault(const KernelArgs& args) const {
    if (failed()) Machine::Max(scene_->faults + member_, args.Fault(fault_, culprit_));
  }

  // Anything that a small change of the inputs could add, remove or reorder.
  PULLBACK_KERNEL void NoteSwitch(int64_t id) const {
    findings_->order = (findings_->order ^ static_cast<uint64_t>(id + 1)) * 0x9E3779B97F4A7C15U + 1;
  }

  PULLBACK_KERNEL void NoteEdge(Edge edge, double time) const {
    if ((findings_->edges >> edge & 1U) == 0) findings_->first_time[edge] = Clock(time);
    findings_->edges |= uint64_t{1} << edge;
  }

  // Only a limit that the scene has set may freeze the state.
  PULLBACK_KERNEL void ReachLimit(int64_t limit, double time) {
    if (limit == kMostEvents) Fail(kCountOverflows);
    NoteEdge(kEventLimit, time);
  }

  PULLBACK_KERNEL void CountEvent(int64_t id, double rate) const {
    findings_->slowest =
        findings_->events++ == 0 ? std::fabs(rate) : Min(findings_->slowest, std::fabs(rate));
    NoteSwitch(id);
  }

  // An event whose gap closes at `rate`, and bends back open by `curvature`.
  PULLBACK_KERNEL void NoteEvent(int64_t id, double time, double rate, double curvature) const {
    const double speed = std::fabs(rate);
    CountEvent(id, rate);
    // Without the event, the gap would reach −speed² / (2 curvature).
    if (speed * speed < 2 * curvature * scene_->edge_distance) NoteEdge(kGraze, time);
    const double left = TimeLeft(time);
    if (left < 1e-3 * TimeLeft(-static_cast<double>(step_) * dt()) &&
        (speed + 0.5 * std::fabs(curvature) * left) * left < scene_->edge_distance)
      NoteEdge(kNearEnd, time);
  }

 private:
  const EventScene* scene_ = nullptr;
  Findings* findings_ = nullptr;
  int64_t step_ = 0;
  int64_t member_ = 0;
  int index_ = 0;
  int chunk_ = 0;
  int64_t work_ = 0;
  int64_t next_poll_ = 0;
  Fault fault_ = kNone;
  int culprit_ = 0;
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_BODY_H_
