#include "core/simulators/program/storage.h"

#include <algorithm>

#include "core/exec/sizes.h"

namespace pullback::program {
namespace {

using ir::Role;

// With fewer, scalar code is faster.
constexpr int64_t kLeastMembersInLanes = 3;
// The operations that the server counts as one element's update.
constexpr int64_t kCostOfAnUpdate = 100;
constexpr int64_t kNumbersForAThread = int64_t{1} << 15;

}  // namespace

Storage::Storage(const Problem& problem, const Variant& variant, const CpuDevice& device)
    : dtype_(problem.dtype()),
      members_(problem.members),
      width_(variant.pipeline.lanes_span_members() && members_ >= kLeastMembersInLanes
                 ? codegen::LanesOf(device.instruction_set(), dtype_)
                 : 1),
      groups_(DivideUp(members_, width_)) {
  const std::vector<ir::Array>& arrays = variant.pipeline.step().arrays;
  const int64_t workers = std::min<int64_t>(groups_, device.traits().threads);
  for (int id = 0; id < std::ssize(arrays); ++id) {
    const ir::Array& array = arrays[id];
    if (array.role == Role::kState || array.role == Role::kTrace) {
      int64_t& bytes = array.role == Role::kState ? state_bytes_ : trace_bytes_;
      offsets_[id] = std::exchange(bytes, bytes + BytesOf(array));
    }
    // Scratch has a derivative beside it, and a copy for a scatter.
    const bool is_declared = array.role == Role::kInput || array.role == Role::kOutput;
    footprint_.fixed_bytes +=
        BytesOf(array) *
        (is_declared ? (array.shared ? 1 : groups_) : (array.role == Role::kScratch ? 3 : 1) * workers);
  }
  footprint_.state_bytes = state_bytes_ * groups_;
  footprint_.trace_bytes = trace_bytes_ * groups_;
  footprint_.step_work = members_ * DivideUp(variant.step_cost, kCostOfAnUpdate);
}

// Calls visit(number, member, offset in the part).
template <class Number, class Visit>
void Storage::ForEach(Team& team, const Part& part, Visit visit) const {
  const schedule::Layout layout(part.array);
  const int64_t width = part.array.shared ? 1 : width_;
  const int64_t members = part.array.shared ? 1 : members_;
  const int64_t groups = DivideUp(members, width);
  const int64_t tasks = std::clamp<int64_t>(members * part.count / kNumbersForAThread, 1, groups);
  team.Run(static_cast<int>(tasks), [&](int task) {
    for (int64_t member = groups * task / tasks * width;
         member < std::min(groups * (task + 1) / tasks * width, members); ++member) {
      Number* const numbers = part.memory.Of<Number>(static_cast<int>(member / width)) + member % width;
      const int64_t components = layout.components;
      if (components == 1) {
        for (int64_t i = 0; i < part.count; ++i) visit(numbers[(part.first + i) * width], member, i);
        continue;
      }
      for (int64_t i = 0; i < part.count;) {
        const int64_t element = (part.first + i) / components;
        for (int64_t component = (part.first + i) % components; component < components && i < part.count;
             ++component)
          visit(numbers[(component * layout.plane + element) * width], member, i++);
      }
    }
  });
}

void Storage::Write(Team& team, const Part& part, const Tensor& values, bool batched, bool adds) const {
  const double* const given = values.values().data();
  const int64_t each = values.size() / (batched ? members_ : 1);
  const int64_t stride = batched ? each : 0;
  const auto write = [=]<class Number>(Number& number, int64_t member, int64_t i) {
    const auto value =
        static_cast<Number>(given[member * stride + (i < each ? i : (each == 1 ? 0 : i % each))]);
    number = adds ? number + value : value;
  };
  if (part.array.type == ir::Type::kInt) return ForEach<int32_t>(team, part, write);
  dtype_ == DType::kFloat32 ? ForEach<float>(team, part, write) : ForEach<double>(team, part, write);
}

std::vector<double> Storage::Read(Team& team, const Part& part) const {
  std::vector<double> values = WithRoomFor(members_ * part.count);
  values.resize(members_ * part.count);
  const auto read = [to = values.data(), count = part.count](double number, int64_t member, int64_t i) {
    to[member * count + i] = number;
  };
  dtype_ == DType::kFloat32 ? ForEach<float>(team, part, read) : ForEach<double>(team, part, read);
  return values;
}

}  // namespace pullback::program
