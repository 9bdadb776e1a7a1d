#include "core/events/event_layout.h"

#include <algorithm>
#include <utility>

#include "core/events/engine.h"
#include "core/exec/sizes.h"
#include "core/rollout/step_rows.h"

namespace pullback::events {
namespace {

using Kind = EventPlan::Array::Kind;

constexpr int64_t kSpareJournalBytes = int64_t{64} << 20;
constexpr int64_t kMostChunks = 64;
constexpr int64_t kBodiesInAChunk = 32;

ArrayLayout InRows(Shape shape) {
  const int64_t bytes = WholeLines(std::max<int64_t>(ElementCount(shape), 1) * int64_t{sizeof(double)});
  return {std::move(shape), DType::kFloat64, bytes};
}

ArrayLayout InPlanes(Shape shape, int components) {
  const int64_t elements = ElementCount(shape) / components;
  const int64_t plane = RoundUp(std::max<int64_t>(elements, 1), kBlock);
  return {.shape = std::move(shape),
          .dtype = DType::kFloat64,
          .bytes = plane * components * int64_t{sizeof(double)},
          .component_axes = components > 1 ? 1 : 0,
          .plane = plane,
          .spare = elements > 0 ? plane - elements : 0};
}

EventLayout::Array LayOut(const Problem& problem, const EventPlan::Array& array,
                          const Derivatives& derivatives) {
  if (array.kind == Kind::kLog) {
    const ArrayLayout log = InRows(problem.outputs.at(array.name).shape);
    return {log, log, 1, derivatives.mode != Mode::kVjp, derivatives.mode != Mode::kValue};
  }
  EventLayout::Array laid{.has_values = true, .has_derivatives = derivatives.inputs.contains(array.name)};
  if (array.kind == Kind::kTable) {
    laid.values = InPlanes({array.table.shape()[1] / array.components, array.components}, array.components);
    laid.values.shared = array.table.shape()[0] == 1;
    return laid;
  }
  const BoundInput& input = problem.inputs.at(array.name);
  const bool is_driven = derivatives.driven.contains(array.name);
  laid.values = laid.derivatives = array.kind == Kind::kSharedInput
                                       ? InPlanes(input.full_shape, array.components)
                                       : InRows(input.full_shape);
  if (!is_driven && HasStepRows(input) && problem.steps() > 0 &&
      std::ssize(input.OfMember(0)) <= ElementCount(RowShape(input)))
    laid.values = InRows(RowShape(input));
  laid.values.shared = !is_driven && !input.batched;
  return laid;
}

}  // namespace

EventLayout::EventLayout(const Problem& problem, const EventPlan& plan, const Device& device,
                         const Derivatives& derivatives)
    : on_host(device.traits().kind == "cpu") {
  const bool by_lanes = plan.kernel.empty();
  launch.members = static_cast<int32_t>(by_lanes ? 1 : problem.members);
  launch.elements = static_cast<int32_t>(by_lanes ? DivideUp(problem.members, plan.lanes) : plan.bodies);
  launch.chunks = static_cast<int32_t>(
      std::clamp<int64_t>(launch.elements / (by_lanes ? 1 : kBodiesInAChunk), 1, kMostChunks));
  const int64_t threads = int64_t{launch.members} * launch.elements;
  const int64_t worker_count = on_host ? int64_t{launch.members} * launch.chunks : threads;

  const int64_t real_bytes = plan.lanes * int64_t{sizeof(double)};
  const int64_t record_bytes = (kSegmentSize + plan.width) * real_bytes;
  scene.state_size = plan.bodies * plan.stored_size;
  scene.members = problem.members;
  scene.residual_records = std::min({1 + plan.usual_segments / std::max<int64_t>(problem.steps(), 1),
                                     plan.most_segments, by_lanes ? int64_t{256} : 64});
  scene.residual_bytes = real_bytes + scene.residual_records * record_bytes;
  scene.spare_count = on_host ? std::min<int64_t>(worker_count, device.traits().threads) : threads;
  if (derivatives.mode == Mode::kVjp && scene.residual_records < plan.most_segments) {
    scene.spare_records = std::min(
        std::max<int64_t>(kSpareJournalBytes / scene.spare_count / record_bytes, 8), plan.most_segments);
  }
  scene.spare_bytes = WholeLines(scene.spare_records * record_bytes);
  scene.worker_bytes = WholeLines(plan.work_size * real_bytes);
  scene.dt = problem.Number("dt");
  scene.start_step = problem.Number("start_step");
  scene.steps = problem.steps();
  scene.edge_distance = problem.Number("edge_distance");
  footprint.state_bytes = WholeLines(problem.members * scene.state_size * int64_t{sizeof(double)});
  footprint.residual_bytes = WholeLines(threads * scene.residual_bytes);
  footprint.reports = true;
  footprint.step_work = problem.members * plan.bodies * plan.body_work;
  footprint.serial_work = plan.body_work;
  // Events can make any step long, and a GPU cannot be interrupted inside a slice.
  if (!on_host) footprint.step_work = std::max(footprint.step_work, device.traits().slice_work / 16);

  const auto take = [&](int64_t more) { return std::exchange(bytes, bytes + WholeLines(more)); };
  faults = take(problem.members * int64_t{sizeof(uint64_t)});
  findings = take(problem.members * plan.bodies * int64_t{sizeof(Findings)});
  state_derivatives = take(derivatives.mode == Mode::kValue ? 0 : footprint.state_bytes);
  spare_claims = take(on_host ? scene.spare_count : 0);
  for (const EventPlan::Array& planned : plan.arrays) {
    Array& array = arrays.emplace_back(LayOut(problem, planned, derivatives));
    if (planned.kind == Kind::kSharedInput && derivatives.mode == Mode::kVjp && on_host)
      array.derivatives.bytes *= array.parts = launch.chunks;
    if (array.has_values)
      footprint.fixed_bytes += array.values.bytes * (array.values.shared ? 1 : problem.members);
    if (array.has_derivatives) footprint.fixed_bytes += array.derivatives.bytes * problem.members;
  }
  zeroed_bytes = bytes;
  tables = take(
      static_cast<int64_t>(sizeof(EventScene) + arrays.size() * sizeof(EventArray) + plan.settings.size()));
  workers = take(worker_count * scene.worker_bytes);
  spares = take(scene.spare_count * scene.spare_bytes);
  footprint.fixed_bytes += bytes;
}

}  // namespace pullback::events
