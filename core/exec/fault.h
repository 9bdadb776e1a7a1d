#ifndef PULLBACK_CORE_EXEC_FAULT_H_
#define PULLBACK_CORE_EXEC_FAULT_H_

#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback {

// The parts of a fault word, for the host.
struct Fault {
  static constexpr int kTimeShift = kFaultElementBits + kFaultCheckBits;

  static Fault Of(uint64_t word) {
    return {static_cast<int64_t>(~word >> kTimeShift),
            (~word >> kFaultElementBits) % (uint64_t{1} << kFaultCheckBits),
            static_cast<int64_t>(~word % (uint64_t{1} << kFaultElementBits))};
  }

  // As KernelArgs::first_fault holds it.
  uint64_t Packed() const {
    return static_cast<uint64_t>(time) << kTimeShift | check << kFaultElementBits | element;
  }

  int64_t time;
  uint64_t check;
  int64_t element = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_FAULT_H_
