#ifndef PULLBACK_CLIENTS_CLI_EXIF_H_
#define PULLBACK_CLIENTS_CLI_EXIF_H_

#include <string_view>

namespace pullback::cli {

// The orientation, 1 to 8, in EXIF data from its TIFF header on. It is 1, upright, if none can be read.
int ExifOrientation(std::string_view tiff);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_EXIF_H_
