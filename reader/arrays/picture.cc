#include "reader/arrays/picture.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::reader {
namespace {

// Shares of red, green and blue. Whole numbers keep sums exact, so equal pictures give equal bits.
using Mix = std::array<int64_t, 3>;
constexpr int64_t kWhole = 1000;
constexpr Mix kLuma = {299, 587, 114};  // ITU-R BT.601

// Four samples of 16 bits, and as much again twice: in the decoder, and then as planes.
constexpr double kBytesPerPixel = 24;

struct Plane {
  int64_t height;
  int64_t width;
  std::vector<double> values;
};

int64_t PixelCount(const Picture& picture) { return picture.height * picture.width; }

Mix RgbAt(const Picture& picture, int64_t pixel) {
  const uint16_t* first = &picture.samples[pixel * picture.channels];
  return picture.channels < 3 ? Mix{*first, *first, *first} : Mix{first[0], first[1], first[2]};
}

int64_t AlphaAt(const Picture& picture, int64_t pixel) {
  return picture.channels % 2 == 0 ? picture.samples[(pixel + 1) * picture.channels - 1] : picture.full;
}

bool IsGrey(const Picture& picture) {
  for (int64_t pixel = 0; pixel < PixelCount(picture); ++pixel) {
    const auto [red, green, blue] = RgbAt(picture, pixel);
    if ((red != green || green != blue) && AlphaAt(picture, pixel) != 0) return false;
  }
  return true;
}

// Such a drawing looks fine in a viewer, but over black nothing is left of it.
bool IsBlackOnTransparent(const Picture& picture) {
  bool alpha_varies = false;
  for (int64_t pixel = 0; pixel < PixelCount(picture); ++pixel) {
    if (RgbAt(picture, pixel) != Mix{} && AlphaAt(picture, pixel) != 0) return false;
    alpha_varies |= AlphaAt(picture, pixel) != AlphaAt(picture, 0);
  }
  return alpha_varies;
}

// The mix of colours over black, or with no mix the opacity, upright and in units of 1 / (kWhole full²).
Plane UprightPlane(const Picture& picture, const std::optional<Mix>& mix) {
  const int turn = picture.orientation;
  const bool transposed = turn >= 5;
  const bool rows_reversed = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  const bool columns_reversed = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  Plane plane{picture.height, picture.width, std::vector<double>(PixelCount(picture))};
  if (transposed) std::swap(plane.height, plane.width);
  for (int64_t row = 0, pixel = 0; row < picture.height; ++row) {
    const int64_t i = rows_reversed ? picture.height - 1 - row : row;
    for (int64_t column = 0; column < picture.width; ++column, ++pixel) {
      const int64_t j = columns_reversed ? picture.width - 1 - column : column;
      const auto [red, green, blue] = RgbAt(picture, pixel);
      const int64_t level =
          mix ? (*mix)[0] * red + (*mix)[1] * green + (*mix)[2] * blue : kWhole * picture.full;
      plane.values[transposed ? j * plane.width + i : i * plane.width + j] =
          static_cast<double>(level * AlphaAt(picture, pixel));
    }
  }
  return plane;
}

// Cuts an axis of n cells into m. A new cell is the sum of the old ones, each times their overlap in units
// of 1 / m of an old cell, and so is n times their mean.
Plane SumOverlaps(const Plane& plane, int axis, int64_t m) {
  const int64_t n = axis == 0 ? plane.height : plane.width;
  const int64_t outer = axis == 0 ? 1 : plane.height;
  const int64_t inner = axis == 0 ? plane.width : 1;
  Plane sums{axis == 0 ? m : outer, axis == 0 ? inner : m, std::vector<double>(outer * m * inner)};
  for (int64_t line = 0; line < outer; ++line) {
    for (int64_t i = 0; i < m; ++i) {
      double* sum = &sums.values[(line * m + i) * inner];
      for (int64_t j = i * n / m; j * m < (i + 1) * n; ++j) {
        const auto overlap = static_cast<double>(std::min((i + 1) * n, (j + 1) * m) - std::max(i * n, j * m));
        const double* old = &plane.values[(line * n + j) * inner];
        for (int64_t k = 0; k < inner; ++k) sum[k] += overlap * old[k];
      }
    }
  }
  return sums;
}

Plane SumOverlaps(const Plane& plane, const std::pair<int64_t, int64_t>& size) {
  const auto [height, width] = size;
  // In this order the plane between is no larger than both of the others.
  return height * plane.width <= plane.height * width ? SumOverlaps(SumOverlaps(plane, 0, height), 1, width)
                                                      : SumOverlaps(SumOverlaps(plane, 1, width), 0, height);
}

}  // namespace

absl::Status CheckPixelCount(int64_t height, int64_t width) {
  if (height <= kMaxPixels / std::max<int64_t>(width, 1)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("it has ", height, " by ", width, " pixels, but must have at most ", kMaxPixels));
}

absl::Status AdmitPixels(int64_t height, int64_t width, const Budget& budget) {
  RETURN_IF_ERROR(CheckPixelCount(height, width));
  return budget(0, kBytesPerPixel * static_cast<double>(height * width));
}

absl::StatusOr<client::Array> ToArray(const Picture& picture, const PictureOptions& options,
                                      const Budget& budget) {
  if (!options.color && IsBlackOnTransparent(picture)) {
    return absl::InvalidArgumentError(
        "it is black on transparent, so it would be 0 everywhere; `color: alpha` reads its opacity");
  }
  const Color color = options.color ? *options.color : IsGrey(picture) ? Color::kGrey : Color::kRgb;
  std::vector<std::optional<Mix>> mixes = {kLuma};
  if (color == Color::kRgb) mixes = {Mix{kWhole, 0, 0}, Mix{0, kWhole, 0}, Mix{0, 0, kWhole}};
  if (color == Color::kAlpha) mixes = {std::nullopt};
  const auto one = static_cast<double>(kWhole * picture.full * picture.full) *
                   static_cast<double>(options.size ? PixelCount(picture) : 1);
  const auto [low, high] = options.range.value_or(std::pair(0.0, 1.0));

  const auto [height, width] = options.size.value_or(std::pair(picture.height, picture.width));
  // A stack may turn grey into colour.
  RETURN_IF_ERROR(budget(3 * kBytesPerNumber * static_cast<double>(height * width),
                         kBytesPerPixel * static_cast<double>(PixelCount(picture))));
  client::Array array;
  for (size_t channel = 0; channel < mixes.size(); ++channel) {
    Plane plane = UprightPlane(picture, mixes[channel]);
    if (options.size) plane = SumOverlaps(plane, *options.size);
    array.shape = {plane.height, plane.width};
    array.values.resize(plane.values.size() * mixes.size());
    for (size_t i = 0; i < plane.values.size(); ++i) {
      const double share = std::min(plane.values[i] / one, 1.0);
      // Rounding must not take a value out of the range, which may be that of an input.
      array.values[i * mixes.size() + channel] =
          std::clamp((1 - share) * low + share * high, std::min(low, high), std::max(low, high));
    }
  }
  if (color == Color::kRgb) array.shape.push_back(3);
  return array;
}

}  // namespace pullback::reader
