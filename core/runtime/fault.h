#ifndef PULLBACK_CORE_RUNTIME_FAULT_H_
#define PULLBACK_CORE_RUNTIME_FAULT_H_

#include <cstdint>

namespace pullback::runtime {

// What has passed forwards must not fail backwards, where each level of loops is computed again.
inline constexpr int64_t kReversalWork = 16;

// Why compiled code has stopped for a member.
struct Fault {
  enum Kind { kNone, kCheck, kWork, kStack };

  Kind kind = kNone;
  int site = -1;
  int64_t value = 0;     // An index, or a loop's iterations.
  int64_t element = -1;  // Of a parallel loop.
  int64_t step = 0;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_FAULT_H_
