#ifndef PULLBACK_CORE_BULK_GROUP_H_
#define PULLBACK_CORE_BULK_GROUP_H_

#include "core/bulk/operands.h"
#include "core/bulk/scene.h"

namespace pullback::bulk {

// One group's view of the scene.
template <class Crew>
class Group {
 public:
  using T = typename Crew::Real;

  PULLBACK_KERNEL Group(const DeviceScene& scene, int index) : scene_(scene), index_(index) {}

  PULLBACK_KERNEL const DeviceScene& scene() const { return scene_; }
  PULLBACK_KERNEL int index() const { return index_; }
  template <class Settings>
  PULLBACK_KERNEL const Settings& settings() const {
    return *reinterpret_cast<const Settings*>(scene_.settings);
  }

  template <int N = 1>
  PULLBACK_KERNEL Rows<T, N> Get(int id) const {
    const Array& array = scene_.arrays[id];
    return {Own(array.values, array.value_stride), Own(array.derivatives, array.derivative_stride), array.row,
            array.elements};
  }
  template <class Item = int32_t>
  PULLBACK_KERNEL const Item* Table(int id) const {
    return reinterpret_cast<const Item*>(Own(scene_.arrays[id].values, scene_.arrays[id].value_stride));
  }
  PULLBACK_KERNEL Rows<T> AtStep(int id, int64_t step) const {
    const Rows<T> all = Get(id);
    Rows<T> own = all.Part(step);
    if (!scene_.arrays[id].by_step) own.value = all.value;
    return own;
  }
  PULLBACK_KERNEL Rows<T> InTrace(int id, std::byte* trace) const {
    Rows<T> rows = Get(id);
    rows.value = Own(trace + scene_.arrays[id].trace_offset, scene_.trace_stride);
    return rows;
  }
  // The first row of a state, with one of the two copies of its derivative.
  PULLBACK_KERNEL Rows<T> State(std::byte* state, int64_t side) const {
    Rows<T> rows = Get(kState).Part(side * scene_.state_rows);
    rows.value = Own(state, scene_.state_stride);
    return rows;
  }

  // Calls `action` with the arithmetic whose numbers have the group's lanes.
  template <class Action>
  PULLBACK_KERNEL void WithLanes(const Action& action) const {
    if constexpr (Crew::Wide::kLanes > 1) {
      if (scene_.lanes > 1) return action(typename Crew::Wide{});
    }
    action(typename Crew::Scalar{});
  }

  // By one thread of the crew.
  PULLBACK_KERNEL void Report(int lane, const Fault& fault) const {
    Fault& first = scene_.faults[int64_t{index_} * scene_.lanes + lane];
    if (first.kind == FaultKind::kNone) first = fault;
  }
  PULLBACK_KERNEL bool Interrupted() const {
    if constexpr (Crew::kOnHost) return scene_.interrupted(scene_.watcher);
    return false;
  }

 private:
  PULLBACK_KERNEL T* Own(std::byte* memory, int64_t stride) const {
    return memory == nullptr ? nullptr : reinterpret_cast<T*>(memory + index_ * stride);
  }

  const DeviceScene& scene_;
  int index_;
};

// The states round a step. A VJP computes the step again from its tape, and then `to` has no values to write.
template <class T>
struct StepStates {
  int64_t step;
  Rows<T> from;
  Rows<T> to;
  Rows<T> reached;  // `to` with its values.
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_GROUP_H_
