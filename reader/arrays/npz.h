#ifndef PULLBACK_READER_ARRAYS_NPZ_H_
#define PULLBACK_READER_ARRAYS_NPZ_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "reader/budget.h"

namespace pullback::reader {

inline constexpr std::string_view kNpzMagic = "PK";

// The .npy file of the array `name` in a NumPy archive, or of its only array.
absl::StatusOr<std::string> ExtractArray(std::string_view archive, const std::optional<std::string>& name,
                                         const Budget& budget);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ARRAYS_NPZ_H_
