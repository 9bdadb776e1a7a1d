#ifndef PULLBACK_READER_ARRAYS_PNG_FILE_H_
#define PULLBACK_READER_ARRAYS_PNG_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "reader/arrays/picture.h"

namespace pullback::reader {

inline constexpr std::string_view kPngMagic = "\x89PNG";

// Reads any kind of PNG at its full depth. Gamma and colour profiles are not applied.
absl::StatusOr<Picture> ParsePng(std::string_view bytes, const Budget& budget);

// The bytes of a PNG of an upright grey or RGB picture, whose `full` is 255 or 65535.
absl::StatusOr<std::string> FormatPng(const Picture& picture);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ARRAYS_PNG_FILE_H_
