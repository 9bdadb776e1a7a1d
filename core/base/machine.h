#ifndef PULLBACK_CORE_BASE_MACHINE_H_
#define PULLBACK_CORE_BASE_MACHINE_H_

// What this process may use, by the hardware, its affinity mask, and its own and its container's limits.

#include <cstdint>
#include <string>

namespace pullback {

// `root` goes before the paths of /proc and /sys.
int AvailableCores(const std::string& root = "");
int64_t AvailableMemory(const std::string& root = "");

}  // namespace pullback

#endif  // PULLBACK_CORE_BASE_MACHINE_H_
