#ifndef PULLBACK_CORE_RUNTIME_CALL_H_
#define PULLBACK_CORE_RUNTIME_CALL_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace pullback::runtime {

// One run of a compiled function, for all members.
struct Call {
  // The step, the first step's number, and the bits of the time and of the clock's phase.
  std::array<int64_t, 4> parameters;
  std::byte* from;
  std::byte* to;         // Null for observe().
  std::byte* residuals;  // Likewise.
  bool advances;         // It writes `to`.

  // The state that says which members run.
  std::byte* deciding() const { return advances || to == nullptr ? from : to; }
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_CALL_H_
