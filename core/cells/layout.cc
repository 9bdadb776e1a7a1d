#include "core/cells/layout.h"

#include <algorithm>
#include <span>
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

template <class T, class Given>
void PackAs(const Layout& layout, std::span<const Given> values, T* memory, int64_t cleared_bytes) {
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
    const bool is_dense = layout.column_places.empty() && layout.ghost_columns.empty();
    clear_up_to(is_dense ? offset : offset + width);
    clean = std::max(clean, memory + offset + width);
    T* const to = memory + offset;
    const int64_t first = index * layout.columns % given;
    const Given* const from = values.data() + first;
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

template <class Sum, class T>
Tensor UnpackAs(const Layout& layout, const Runs& memory, const Shape& shape) {
  const auto scale = static_cast<Sum>(layout.scale);
  const int64_t count = layout.rows * layout.columns;
  const bool is_plain =
      layout.numbers == count && layout.rows == 1 && layout.column_places.empty() && scale == 1;
  std::vector<Sum> values = WithRoomFor<Sum>(memory.count * count);
  for (int64_t member = 0; member < memory.count; ++member) {
    const auto* const own = reinterpret_cast<const T*>(memory[member]);
    if (is_plain) {
      values.insert(values.end(), own, own + count);
      continue;
    }
    for (const auto [index, offset] : layout.row_places) {
      // A row is cleared just before its first use, and is then still in the cache.
      values.resize(std::max(std::ssize(values), member * count + (index + 1) * layout.columns));
      const T* const from = own + offset;
      Sum* const to = values.data() + member * count + index * layout.columns;
      ForColumns(layout, [=](int64_t column, int64_t at) { to[column] += scale * from[at]; });
    }
    values.resize((member + 1) * count);
  }
  return Tensor::Of(Concat({memory.count}, shape), std::move(values));
}

}  // namespace

Layout Layout::Plain(int64_t count) { return {.columns = count, .row_places = {{0, 0}}, .numbers = count}; }

void Layout::Pack(const BoundInput& input, int64_t member, DType dtype, std::byte* memory,
                  int64_t cleared_bytes) const {
  input.values.Visit([&](auto values) {
    if (input.batched) values = values.subspan(member * ElementCount(input.shape), ElementCount(input.shape));
    if (dtype == DType::kFloat32)
      return PackAs(*this, values, reinterpret_cast<float*>(memory), cleared_bytes);
    PackAs(*this, values, reinterpret_cast<double*>(memory), cleared_bytes);
  });
}

Tensor Layout::Unpack(const Runs& memory, DType dtype, const Shape& shape) const {
  if (dtype == DType::kFloat64) return UnpackAs<double, double>(*this, memory, shape);
  // Long sums, and scales, need the room of float64.
  return terms == 1 && scale == 1 ? UnpackAs<float, float>(*this, memory, shape)
                                  : UnpackAs<double, float>(*this, memory, shape).As(dtype);
}

}  // namespace pullback::cells
