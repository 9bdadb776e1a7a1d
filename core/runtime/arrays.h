#ifndef PULLBACK_CORE_RUNTIME_ARRAYS_H_
#define PULLBACK_CORE_RUNTIME_ARRAYS_H_

// The memory that compiled code expects for an array.

#include <algorithm>
#include <cstdint>

#include "core/exec/sizes.h"
#include "core/schedule/launches.h"

namespace pullback::runtime {

// A gather or scatter may take this many numbers at once, and so run past an array's end.
inline constexpr int kWindow = 8;

// Where an array is. That of a state or a residual starts so far into its step's memory, and any other at an
// address.
struct Place {
  int64_t start;
  int64_t stride;  // From one group of members to the next.
};

inline int64_t NumberBytes(const ir::Array& array, DType dtype) {
  return array.type == ir::Type::kInt ? 4 : BytesOf(dtype);
}

// For so many members, whose copies of an element lie side by side.
inline int64_t ArrayBytes(const ir::Array& array, DType dtype, int members) {
  const schedule::Layout layout(array);
  const int64_t numbers = members > 1 || array.shape.empty()
                              ? layout.size * (array.shared ? 1 : members)
                              : std::max(layout.size, layout.end + kWindow - 1);
  return WholeLines(numbers * NumberBytes(array, dtype));
}

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_ARRAYS_H_
