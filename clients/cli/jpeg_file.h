#ifndef PULLBACK_CLIENTS_CLI_JPEG_FILE_H_
#define PULLBACK_CLIENTS_CLI_JPEG_FILE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "clients/cli/picture.h"

namespace pullback::cli {

inline constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";

// Reads a grey, colour or CMYK JPEG. Colour profiles are not applied.
absl::StatusOr<Picture> ParseJpeg(std::string_view bytes);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_JPEG_FILE_H_
