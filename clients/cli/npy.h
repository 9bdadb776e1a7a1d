#ifndef PULLBACK_CLIENTS_CLI_NPY_H_
#define PULLBACK_CLIENTS_CLI_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "clients/cpp/array.h"

namespace pullback::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads the bytes of a NumPy .npy file of version 1, 2 or 3 that holds reals, integers or booleans, in
// either byte order and either axis order. The result is row-major.
absl::StatusOr<client::Array> ParseNpy(std::string_view bytes);

// The bytes of a .npy file of version 1 that holds `array` in its dtype.
std::string FormatNpy(const client::Array& array);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_NPY_H_
