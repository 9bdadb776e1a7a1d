#ifndef PULLBACK_READER_ARRAYS_PICTURE_H_
#define PULLBACK_READER_ARRAYS_PICTURE_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/array.h"
#include "reader/budget.h"

namespace pullback::reader {

// A file's pixels as it stores them.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int channels = 1;               // Grey, grey and alpha, RGB, or RGB and alpha.
  int full = 255;                 // The sample that stands for 1.
  int orientation = 1;            // As in EXIF.
  std::vector<uint16_t> samples;  // [height, width, channels]
};

enum class Color { kGrey, kRgb, kAlpha };

// The keys beside `file`; docs/files.md gives their meaning.
struct PictureOptions {
  std::optional<Color> color;
  std::optional<std::pair<int64_t, int64_t>> size;
  std::optional<std::pair<double, double>> range;
};

inline constexpr int64_t kMaxPixels = int64_t{1} << 26;

absl::Status CheckPixelCount(int64_t height, int64_t width);
// For a decoder to call before it takes memory.
absl::Status AdmitPixels(int64_t height, int64_t width, const Budget& budget);

// The upright picture as [H, W] or [H, W, 3].
absl::StatusOr<client::Array> ToArray(const Picture& picture, const PictureOptions& options,
                                      const Budget& budget);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ARRAYS_PICTURE_H_
