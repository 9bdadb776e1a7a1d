#include "core/bulk/layout.h"

#include <algorithm>
#include <utility>

#include "core/exec/sizes.h"

namespace pullback::bulk {
namespace {

using Kind = Plan::Array::Kind;

constexpr int64_t kMembersOfAGpu = 256;

Grouping ChooseGrouping(const Problem& problem, const Plan& plan, const Device& device) {
  Grouping grouping{problem.members, 1, 1, 1, plan.dtype};
  grouping.batch = std::max<int64_t>(device.VectorBytes(problem.schema->name) / grouping.number_bytes(), 1);
  const bool alike =
      std::ranges::all_of(plan.tables, [](const auto& table) { return table.second.size() == 1; });
  if (plan.lanes == Plan::Lanes::kFull) {
    grouping.lanes = grouping.batch;
    grouping.each = alike ? grouping.batch : 1;
  }
  return grouping;
}

}  // namespace

Layout::Layout(const Problem& problem, const Plan& plan, const Device& device, const Derivatives& derivatives)
    : grouping(ChooseGrouping(problem, plan, device)), state_rows(StateRows(problem, plan)) {
  const auto take = [&](int64_t& stride, int64_t rows, int64_t elements) {
    return std::exchange(stride, stride + grouping.Bytes(rows, elements));
  };
  const bool differentiates = derivatives.mode != Mode::kValue;
  const bool derives = std::ranges::any_of(plan.arrays, [&](const auto& entry) {
    return entry.first >= kOwnArrays && derivatives.inputs.contains(entry.second.input);
  });
  take(state_stride, state_rows, plan.elements);
  Place& state = places[kState];
  if (differentiates) state.derivatives = take(work_stride, 2 * state_rows, plan.elements);
  for (const auto& [id, array] : plan.arrays) {
    if (array.only_for_vjp && derivatives.mode != Mode::kVjp) continue;
    Place& place = places[id] = {.value_rows = array.rows};
    const bool own_values = array.input.empty() || derivatives.driven.contains(array.input);
    if (array.kind == Kind::kTrace) {
      place.trace = take(trace_stride, array.rows, array.elements);
    } else if (own_values) {
      place.values = take(work_stride, array.rows, array.elements);
    } else {
      const BoundInput& input = problem.inputs.at(array.input);
      if (array.kind == Kind::kByStep && std::ssize(input.OfMember(0)) <= array.elements)
        place.value_rows = std::min<int64_t>(array.rows, 1);
      footprint.fixed_bytes +=
          grouping.Bytes(place.value_rows, array.elements) * (input.batched ? grouping.groups() : 1);
    }
    const bool wanted = array.input.empty() ? array.kind != Kind::kDerived || derives
                                            : derivatives.inputs.contains(array.input);
    if (differentiates && wanted && array.kind != Kind::kScratch && array.kind != Kind::kSwapped)
      place.derivatives = take(work_stride, array.rows, array.elements);
  }
  for (int64_t* stride : {&state_stride, &trace_stride, &work_stride}) *stride = WholeLines(*stride);
  footprint.state_bytes = grouping.groups() * state_stride;
  footprint.trace_bytes = grouping.groups() * trace_stride;
  footprint.fixed_bytes += grouping.groups() * work_stride;
  for (const auto& [id, tables] : plan.tables) {
    for (const std::vector<int32_t>& table : tables)
      footprint.fixed_bytes += std::ssize(table) * int64_t{sizeof(table[0])};
  }
  // A GPU takes as long for one member as for some hundreds, and a CPU for a group as for two members.
  const int64_t turns = device.traits().kind == "cpu"
                            ? grouping.groups() * std::min<int64_t>(grouping.each, 2)
                            : std::max(problem.members, kMembersOfAGpu);
  footprint.step_work = turns * (plan.step_work + 8);
  footprint.fuses_steps = true;
}

}  // namespace pullback::bulk
