#ifndef PULLBACK_CORE_BASE_MACHINE_H_
#define PULLBACK_CORE_BASE_MACHINE_H_

// What this process may use, by the hardware, its affinity mask, and its own and its container's limits.

#include <cstdint>

namespace pullback {

int AvailableCores();
int64_t AvailableMemory();

}  // namespace pullback

#endif  // PULLBACK_CORE_BASE_MACHINE_H_
