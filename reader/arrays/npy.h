#ifndef PULLBACK_READER_ARRAYS_NPY_H_
#define PULLBACK_READER_ARRAYS_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/array.h"
#include "reader/budget.h"

namespace pullback::reader {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr size_t kMaxArrayBytes = size_t{2} << 30;  // Of its file.

// Reads the bytes of a NumPy .npy file of version 1, 2 or 3 that holds reals, integers or booleans, in
// either byte order and either axis order. The result is row-major.
absl::StatusOr<client::Array> ParseNpy(std::string_view bytes, const Budget& budget = NoLimit);

// The bytes of a .npy file of version 1 that holds `array` in its dtype.
std::string FormatNpy(const client::Array& array);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ARRAYS_NPY_H_
