#ifndef PULLBACK_READER_ARRAYS_JPEG_FILE_H_
#define PULLBACK_READER_ARRAYS_JPEG_FILE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "reader/arrays/picture.h"

namespace pullback::reader {

inline constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";

// Reads a grey, colour or CMYK JPEG. Colour profiles are not applied.
absl::StatusOr<Picture> ParseJpeg(std::string_view bytes, const Budget& budget);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ARRAYS_JPEG_FILE_H_
