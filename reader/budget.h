#ifndef PULLBACK_READER_BUDGET_H_
#define PULLBACK_READER_BUDGET_H_

#include <functional>

#include "absl/status/status.h"

namespace pullback::reader {

// Hears of memory before it is taken: bytes that last until the scene is read, and bytes that last only until
// the next call. It stops the reading by failing.
using Budget = std::function<absl::Status(double lasting_bytes, double passing_bytes)>;

// A number from a file is held in its array, and then in a stack or a message.
inline constexpr double kBytesPerNumber = 2 * sizeof(double);

inline absl::Status NoLimit(double /*lasting_bytes*/, double /*passing_bytes*/) { return absl::OkStatus(); }

}  // namespace pullback::reader

#endif  // PULLBACK_READER_BUDGET_H_
