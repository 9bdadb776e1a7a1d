#include "core/program/storage.h"

#include <algorithm>

#include "core/exec/sizes.h"

namespace pullback::program {
namespace {

using ir::Role;

// With fewer, scalar code is faster.
constexpr int64_t kLeastMembersInLanes = 3;
// The operations that the server counts as one element's update.
constexpr int64_t kCostOfAnUpdate = 100;

}  // namespace

Storage::Storage(const Problem& problem, const Variant& variant, const Device& device)
    : dtype_(variant.pipeline.dtype()), members_(problem.members) {
  const auto* const cpu = dynamic_cast<const CpuDevice*>(&device);
  if (variant.pipeline.lanes_span_members() &&
      members_ >= (cpu != nullptr ? kLeastMembersInLanes : runtime::kWarpThreads))
    width_ = cpu != nullptr ? codegen::LanesOf(cpu->instruction_set(), dtype_) : runtime::kWarpThreads;
  groups_ = DivideUp(members_, width_);
  const std::vector<ir::Array>& arrays = variant.pipeline.step().arrays;
  // A GPU takes more if it has the room.
  const int64_t workers = std::min<int64_t>(groups_, device.traits().threads);
  int64_t residual_bytes = 0;
  for (int id = 0; id < std::ssize(arrays); ++id) {
    const bool is_packed = cpu != nullptr && arrays[id].is_sparse();
    ir::Array array = is_packed ? schedule::PackedLike(arrays[id]) : arrays[id];
    array.role = arrays[id].role;
    if (array.role == Role::kState || array.role == Role::kResiduals) {
      int64_t& bytes = array.role == Role::kState ? state_bytes_ : residual_bytes;
      places_[id].start = std::exchange(bytes, bytes + BytesOf(array));
    }
    if (array.constant || (array.is_field() && !variant.pipeline.written().contains(id))) continue;
    // A Field has a derivative beside it, and a copy for a scatter.
    const bool is_declared = array.role == Role::kInput || array.role == Role::kOutput;
    footprint_.fixed_bytes +=
        BytesOf(array) * (is_declared
                              ? (array.shared ? 1 : groups_)
                              : (array.role == Role::kScratch && array.declared >= 0 ? 3 : 1) * workers);
  }
  for (auto& [id, place] : places_)
    place.stride = arrays[id].role == Role::kState ? state_bytes_ : residual_bytes;
  footprint_.state_bytes = state_bytes_ * groups_;
  footprint_.residual_bytes = residual_bytes * groups_;
  footprint_.launch_spans_steps = true;
  footprint_.members_at_once = width_;
  footprint_.fuses_steps = variant.pipeline.is_linear();
  if (footprint_.fuses_steps) footprint_.fixed_bytes += 2 * footprint_.state_bytes;
  footprint_.step_work =
      groups_ *
      DivideUp(cpu != nullptr ? variant.step_cost : variant.pipeline.dense_step_cost(), kCostOfAnUpdate);
  footprint_.serial_work = variant.step_depth / kCostOfAnUpdate;
}

absl::Status Storage::WriteAlive(Stream& stream, std::byte* state,
                                 const std::vector<absl::Status>& statuses) const {
  return stream.Write({state, width_, groups_, state_bytes_}, [&](const Runs& host) {
    for (int64_t member = 0; member < groups_ * width_; ++member)
      host[member / width_][member % width_] =
          static_cast<std::byte>(member < members_ && statuses[member].ok());
  });
}

ArrayLayout Storage::LayoutOf(const ir::Array& array) const {
  const schedule::Layout layout(array);
  return {.shape = array.shape,
          .dtype = array.type == ir::Type::kInt ? DType::kInt32 : dtype_,
          .bytes = BytesOf(array),
          .component_axes = array.component_axes,
          .pitch = layout.pitch,
          .plane = layout.plane,
          .shared = array.shared};
}

}  // namespace pullback::program
