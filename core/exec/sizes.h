#ifndef PULLBACK_CORE_EXEC_SIZES_H_
#define PULLBACK_CORE_EXEC_SIZES_H_

// Rounding of counts and bytes, for the host code that lays out memory. None may be negative.

#include <cstdint>

namespace pullback {

constexpr int64_t DivideUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t count, int64_t unit) { return DivideUp(count, unit) * unit; }

// So that no two threads share a cache line.
constexpr int64_t WholeLines(int64_t bytes) { return RoundUp(bytes, 64); }

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_SIZES_H_
