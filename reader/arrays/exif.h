#ifndef PULLBACK_READER_ARRAYS_EXIF_H_
#define PULLBACK_READER_ARRAYS_EXIF_H_

#include <string_view>

namespace pullback::reader {

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

// The orientation, 1 to 8, in EXIF data from its TIFF header on. It is 1, upright, if none can be read.
int ExifOrientation(std::string_view tiff);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ARRAYS_EXIF_H_
