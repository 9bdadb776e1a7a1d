#ifndef PULLBACK_CORE_RUNTIME_LINES_H_
#define PULLBACK_CORE_RUNTIME_LINES_H_

// Sums of the chunks' copies, a cache line at a time.

#include <cstddef>
#include <cstdint>
#include <utility>

namespace pullback::runtime {

inline constexpr int kLineBytes = 64;
inline constexpr int64_t kBytesForAThread = int64_t{1} << 14;

// Adds a line of a copy to the total, and leaves it zero.
template <class Real>
void MoveLine(std::byte* __restrict total, std::byte* __restrict copy) {
  using Reals [[gnu::vector_size(16), gnu::may_alias]] = Real;
  for (int i = 0; i < kLineBytes / 16; ++i)
    reinterpret_cast<Reals*>(total)[i] += std::exchange(reinterpret_cast<Reals*>(copy)[i], Reals{});
}

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_LINES_H_
