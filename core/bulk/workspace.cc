#include "core/bulk/workspace.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "core/base/errors.h"
#include "core/exec/sizes.h"
#include "core/step/control.h"

namespace pullback::bulk {
namespace {

using Kind = Plan::Array::Kind;

// Host bytes that go to the device in one piece.
class Image {
 public:
  // Returns the offset of `bytes` more, which are zero.
  int64_t Reserve(int64_t bytes) {
    const int64_t offset = size();
    bytes_.resize(offset + RoundUp(bytes, 16));
    return offset;
  }
  template <class Item>
  void Put(int64_t offset, const std::vector<Item>& items) {
    if (!items.empty()) std::memcpy(bytes_.data() + offset, items.data(), items.size() * sizeof(Item));
  }
  template <class Item>
  int64_t Append(const std::vector<Item>& items) {
    const int64_t offset = Reserve(std::ssize(items) * int64_t{sizeof(Item)});
    Put(offset, items);
    return offset;
  }

  const std::byte* data() const { return bytes_.data(); }
  int64_t size() const { return std::ssize(bytes_); }

 private:
  std::vector<std::byte> bytes_;
};

std::vector<double> WavePhases(int64_t waves) {
  std::vector<double> phases;
  for (int wave = 0; wave < waves; ++wave) {
    const double phase = 2 * std::numbers::pi * wave / static_cast<double>(waves);
    phases.insert(phases.end(), {std::cos(phase), std::sin(phase)});
  }
  return phases;
}

}  // namespace

int64_t Workspace::most_records() const { return std::clamp<int64_t>(problem_.steps(), 1, 4096); }

absl::Status Workspace::Prepare(ResidentArrays& resident, Watcher& watcher) {
  Device& device = resident.device();
  const int64_t bytes = layout_.grouping.groups() * layout_.work_stride;
  ASSIGN_OR_RETURN(work_, device.memory().Allocate(bytes, "the scene's working memory"));
  ASSIGN_OR_RETURN(stream_, device.NewStream());
  RETURN_IF_ERROR(stream_->Zero(work_.get(), bytes));
  const int last_table = plan_.tables.empty() ? 0 : plan_.tables.rbegin()->first;
  std::vector<Array> arrays(std::max(plan_.arrays.rbegin()->first, last_table) + 1);
  for (const auto& [id, place] : layout_.places) {
    ASSIGN_OR_RETURN(arrays[id], Place(id, resident));
  }
  return UploadTables(std::move(arrays), device, watcher);
}

absl::StatusOr<Array> Workspace::Place(int id, ResidentArrays& resident) {
  const Grouping& grouping = layout_.grouping;
  const Layout::Place& place = layout_.places.at(id);
  const int64_t elements = id == kState ? plan_.elements : plan_.arrays.at(id).elements;
  Array array{At(place.values),
              At(place.derivatives),
              layout_.work_stride,
              layout_.work_stride,
              place.trace,
              static_cast<int32_t>(grouping.Row(elements)),
              static_cast<int32_t>(elements),
              place.value_rows > 1};
  if (id == kState || plan_.arrays.at(id).input.empty()) return array;

  const BoundInput& input = problem_.inputs.at(plan_.arrays.at(id).input);
  Region region = Values(id);
  const auto write = [&](std::byte* data) {
    region.data = data;
    return Pack(*stream_, grouping, region, input.values, input.batched ? problem_.members : 1);
  };
  if (array.values != nullptr) {
    RETURN_IF_ERROR(write(array.values));
    return array;
  }
  const int64_t bytes = grouping.Bytes(region.rows, elements);
  region.stride = array.value_stride = input.batched ? bytes : 0;
  const std::vector<int64_t> arrangement{
      region.rows,    elements,      region.stride,          grouping.members,
      grouping.lanes, grouping.each, grouping.number_bytes()};
  ASSIGN_OR_RETURN(
      Buffer buffer,
      resident.Get(*stream_, plan_.arrays.at(id).input + (region.swapped ? " by row" : ""), arrangement,
                   input.values, bytes * (input.batched ? grouping.groups() : 1), write));
  array.values = resident_.emplace_back(std::move(buffer)).get();
  return array;
}

absl::Status Workspace::UploadTables(std::vector<Array> arrays, Device& device, Watcher& watcher) {
  const Grouping& grouping = layout_.grouping;
  Image image;
  image.Reserve(sizeof(DeviceScene));
  const int64_t arrays_at = image.Append(arrays);
  const int64_t settings_at = image.Append(plan_.settings);
  const int64_t faults_at = image.Reserve(grouping.groups() * grouping.lanes * int64_t{sizeof(Fault)});
  std::map<int, int64_t> tables_at{{kWavePhases, image.Append(WavePhases(problem_.Count("clock_waves")))}};
  for (const auto& [id, tables] : plan_.tables) {
    const int64_t bytes = std::ssize(*std::ranges::max_element(tables, {}, &std::vector<int32_t>::size)) * 4;
    tables_at[id] = image.Reserve(bytes * std::ssize(tables));
    for (int64_t i = 0; i < std::ssize(tables); ++i) image.Put(tables_at[id] + i * bytes, tables[i]);
    arrays[id].value_stride = tables.size() > 1 ? bytes : 0;
  }
  ASSIGN_OR_RETURN(tables_,
                   device.memory().Allocate(image.size() + most_records() * int64_t{sizeof(StepRecord)},
                                            "the scene's tables"));
  std::byte* const base = tables_.get();
  for (const auto& [id, offset] : tables_at) arrays[id].values = base + offset;
  const int64_t sensors = SensorCount(plan_.elements, layout_.state_rows, plan_.centred_rows);
  scene_ = {.arrays = reinterpret_cast<Array*>(base + arrays_at),
            .settings = base + settings_at,
            .records = reinterpret_cast<StepRecord*>(base + image.size()),
            .faults = reinterpret_cast<Fault*>(base + faults_at),
            .state_stride = layout_.state_stride,
            .trace_stride = layout_.trace_stride,
            .lanes = static_cast<int32_t>(grouping.lanes),
            .state_rows = static_cast<int32_t>(layout_.state_rows),
            .layers = PolicyLayers(problem_),
            .waves = static_cast<int32_t>(problem_.Count("clock_waves")),
            .sensors = static_cast<int32_t>(ControlReadsSensors(problem_) ? sensors : 0),
            .centred_rows = plan_.centred_rows,
            .sensor_scale = problem_.Number("sensor_scale"),
            .dt = problem_.Number("dt"),
            .interrupted = &Watcher::InterruptedNow,
            .watcher = &watcher};
  image.Put(0, std::vector{scene_});
  image.Put(arrays_at, arrays);
  return stream_->Upload(base, image.data(), image.size());
}

absl::Status Workspace::SetRecords(std::span<const StepRecord> records) {
  return stream_->Upload(reinterpret_cast<std::byte*>(scene_.records), records.data(),
                         static_cast<int64_t>(records.size_bytes()));
}

Later<std::vector<Fault>> Workspace::Faults() {
  const Grouping& grouping = layout_.grouping;
  return stream_
      ->Download<Fault>(reinterpret_cast<std::byte*>(scene_.faults), grouping.groups() * grouping.lanes)
      .Then<std::vector<Fault>>([&grouping](std::vector<Fault> faults) {
        for (int64_t member = 0; grouping.each < grouping.lanes && member < grouping.members; ++member)
          faults[member] = faults[member * grouping.lanes];
        faults.resize(grouping.members);
        return faults;
      });
}

int Workspace::ArrayOf(const std::string& input) const {
  const auto found =
      std::ranges::find_if(plan_.arrays, [&](const auto& entry) { return entry.second.input == input; });
  return found == plan_.arrays.end() ? -1 : found->first;
}

Region Workspace::Values(int id) const {
  const Plan::Array& array = plan_.arrays.at(id);
  const Layout::Place& place = layout_.places.at(id);
  return {At(place.values),
          layout_.work_stride,
          place.value_rows,
          array.elements,
          array.kind == Kind::kByStep || array.kind == Kind::kSwapped,
          array.padding};
}

Region Workspace::Derivatives(int id) const {
  const Plan::Array& array = plan_.arrays.at(id);
  return {At(layout_.places.at(id).derivatives),
          layout_.work_stride,
          array.rows,
          array.elements,
          array.kind == Kind::kByStep,
          0};
}

Region Workspace::StateRegion(const std::string& input, std::byte* data, int64_t stride) const {
  Region region{data, stride, 0, plan_.elements, false, 0};
  for (const std::string& name : plan_.state) {
    region.data += layout_.grouping.Bytes(region.rows, region.elements);
    region.rows = ElementCount(problem_.inputs.at(name).full_shape) / plan_.elements;
    if (name == input) break;
  }
  return region;
}

Region Workspace::StateValues(const std::string& input, const std::byte* state) const {
  return StateRegion(input, const_cast<std::byte*>(state), layout_.state_stride);
}

Region Workspace::StateDerivatives(const std::string& input, int64_t side) const {
  const int64_t copy = layout_.grouping.Bytes(layout_.state_rows, plan_.elements);
  return StateRegion(input, At(layout_.places.at(kState).derivatives) + side * copy, layout_.work_stride);
}

}  // namespace pullback::bulk
