#include "core/cells/layout.h"

#include <algorithm>
#include <utility>

namespace pullback::cells {
namespace {

// Calls `move(index, offset)` for each place of a row.
template <class Move>
void ForColumns(const Layout& layout, const Move& move) {
  if (layout.column_places.empty()) {
    for (int64_t column = 0; column < layout.columns; ++column) move(column, column);
    for (int64_t term = 1; term < layout.terms; ++term) move(0, term);
  }
  for (const auto [index, offset] : layout.column_places) move(index, offset);
  for (const auto [index, offset] : layout.ghost_columns) move(index, offset);
}

template <class T>
void PackAs(const Layout& layout, std::span<const double> values, T* memory, int64_t cleared_bytes) {
  const double scale = layout.scale;
  const int64_t given = std::ssize(values);
  int64_t width = layout.column_places.empty() ? std::max(layout.columns, layout.terms) : 0;
  for (const auto& places : {std::span(layout.column_places), std::span(layout.ghost_columns)}) {
    for (const Layout::Place& place : places) width = std::max<int64_t>(width, place.offset + 1);
  }
  T* clean = memory;
  const auto clear_up_to = [&](int64_t offset) {
    T* const end = std::max(clean, memory + std::min<int64_t>(offset, cleared_bytes / sizeof(T)));
    std::fill(std::exchange(clean, end), end, T{});
  };
  for (const auto [index, offset] : layout.row_places) {
    // Row by row, so that memory is passed over once.
    clear_up_to(offset + width);
    T* const to = memory + offset;
    const int64_t first = index * layout.columns % given;
    const double* const from = values.data() + first;
    if (first + layout.columns <= given) {
      ForColumns(layout, [=](int64_t column, int64_t at) { to[at] = static_cast<T>(scale * from[column]); });
    } else {
      ForColumns(layout, [=](int64_t column, int64_t at) {
        to[at] = static_cast<T>(scale * values[(first + column) % given]);
      });
    }
  }
  clear_up_to(cleared_bytes);
}

template <class T>
void UnpackAs(const Layout& layout, const T* memory, std::vector<double>& values) {
  const double scale = layout.scale;
  const int64_t start = std::ssize(values);
  for (const auto [index, offset] : layout.row_places) {
    // A row is cleared just before its first use, and is then still in the cache.
    values.resize(std::max(std::ssize(values), start + (index + 1) * layout.columns));
    const T* const from = memory + offset;
    double* const to = values.data() + start + index * layout.columns;
    ForColumns(layout, [=](int64_t column, int64_t at) { to[column] += scale * from[at]; });
  }
  values.resize(start + layout.rows * layout.columns);
}

}  // namespace

Layout Layout::Plain(int64_t count) { return {.columns = count, .row_places = {{0, 0}}, .numbers = count}; }

void Layout::Pack(std::span<const double> values, DType dtype, std::byte* memory,
                  int64_t cleared_bytes) const {
  if (dtype == DType::kFloat32) {
    PackAs(*this, values, reinterpret_cast<float*>(memory), cleared_bytes);
  } else {
    PackAs(*this, values, reinterpret_cast<double*>(memory), cleared_bytes);
  }
}

void Layout::Unpack(const std::byte* memory, DType dtype, std::vector<double>& values) const {
  if (dtype == DType::kFloat32) {
    UnpackAs(*this, reinterpret_cast<const float*>(memory), values);
  } else {
    UnpackAs(*this, reinterpret_cast<const double*>(memory), values);
  }
}

}  // namespace pullback::cells
