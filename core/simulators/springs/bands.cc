#include "core/simulators/springs/bands.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace pullback::springs {
namespace {

// None unless they would be a third full, on a mesh that is worth it.
Bands FindBands(const std::vector<int32_t>& ends, int nodes) {
  std::set<int> offsets;
  for (size_t i = 0; i < ends.size() && offsets.size() <= Bands::kMost; i += 2)
    offsets.insert(std::abs(ends[i + 1] - ends[i]));
  if (nodes < 64 || offsets.empty() || offsets.size() > Bands::kMost ||
      offsets.size() * nodes > ends.size() / 2 * 3)
    return {};
  const auto padded = [](int count) { return (count + 15) / 16 * 16; };
  Bands bands{
      .count = static_cast<int>(offsets.size()), .nodes = padded(nodes), .margin = padded(*offsets.rbegin())};
  std::ranges::copy(offsets, bands.offsets);
  return bands;
}

}  // namespace

void AddBands(const Meshes& meshes, bulk::Plan& plan) {
  int most_floats = 0;
  int most_rows = 0;
  for (const std::vector<int32_t>& ends : meshes.ends) {
    const Bands bands = meshes.symmetric ? FindBands(ends, meshes.nodes) : Bands{};
    std::vector<int32_t>& table = plan.tables[kBands].emplace_back(sizeof(bands) / sizeof(int32_t));
    std::memcpy(table.data(), &bands, sizeof(bands));
    const int row = bands.margin + bands.nodes;
    for (size_t i = 0; bands.count > 0 && i < ends.size(); i += 2) {
      const auto band =
          static_cast<int>(std::ranges::find(bands.offsets, std::abs(ends[i + 1] - ends[i])) - bands.offsets);
      table.push_back(band * Bands::BlockRows(meshes.dimensions) * row + std::min(ends[i], ends[i + 1]));
    }
    most_floats = std::max(most_floats, row);
    most_rows = std::max(most_rows, bands.Rows(meshes.dimensions) + 1);
  }
  // Two floats lie in each double.
  plan.Add(kBandRows, bulk::Plan::Array::Kind::kScratch, most_floats / 2, most_rows);
}

}  // namespace pullback::springs
