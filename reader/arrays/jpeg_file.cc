#include "reader/arrays/jpeg_file.h"

#include <array>
#include <csetjmp>
#include <cstdio>
#include <vector>

// These need <cstdio> before them, and in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "reader/arrays/exif.h"

namespace pullback::reader {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;

struct Failure {
  std::jmp_buf exit;
  std::array<char, JMSG_LENGTH_MAX> message;
};

[[noreturn]] void OnError(j_common_ptr jpeg) {
  Failure& failure = *static_cast<Failure*>(jpeg->client_data);
  jpeg->err->format_message(jpeg, failure.message.data());
  std::longjmp(failure.exit, 1);
}

// libjpeg only warns when it makes up pixels for data that it cannot read.
void OnMessage(j_common_ptr jpeg, int /*level*/) {
  const int code = jpeg->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC) {
    OnError(jpeg);
  }
}

// A scan of a few bytes takes a pass over the whole picture. Encoders make about ten.
void OnProgress(j_common_ptr jpeg) {
  constexpr int kMaxScans = 100;
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans)
    ERREXIT1(jpeg, JERR_BAD_SCAN_SCRIPT, kMaxScans);
}

// libjpeg leaves `calls` by longjmp on an error, so they must hold nothing that has a destructor.
template <class Calls>
bool Try(Failure& failure, const Calls& calls) {
  if (setjmp(failure.exit) != 0) return false;
  calls();
  return true;
}

int Orientation(const jpeg_decompress_struct& jpeg) {
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifPrefix)) return ExifOrientation(data.substr(kExifPrefix.size()));
  }
  return 1;
}

// A file stores 255 less each ink, so red is the product of its samples for cyan and black.
void AppendInks(const std::vector<JSAMPLE>& row, Picture& picture) {
  for (size_t i = 0; i < row.size(); i += 4) {
    for (size_t ink = 0; ink < 3; ++ink) picture.samples.push_back(row[i + ink] * row[i + 3]);
  }
}

}  // namespace

absl::StatusOr<Picture> ParseJpeg(std::string_view bytes, const Budget& budget) {
  Failure failure{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = OnProgress};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg.client_data = &failure;
  errors.error_exit = OnError;
  errors.emit_message = OnMessage;
  const absl::Cleanup tidy = [&] { jpeg_destroy_decompress(&jpeg); };
  const auto damaged = [&] {
    return absl::InvalidArgumentError(
        absl::StrCat("it is a damaged or unsupported JPEG: ", failure.message.data()));
  };

  const auto read_header = [&] {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg, kExifMarker, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
  };
  if (!Try(failure, read_header)) return damaged();
  if (absl::Status status = AdmitPixels(jpeg.image_height, jpeg.image_width, budget); !status.ok())
    return status;
  if (jpeg.out_color_space == JCS_UNKNOWN) {
    return absl::InvalidArgumentError("it is a JPEG that is not grey, RGB or CMYK");
  }
  const bool inks = jpeg.out_color_space == JCS_CMYK;
  Picture picture{.height = jpeg.image_height,
                  .width = jpeg.image_width,
                  .channels = inks ? 3 : jpeg.num_components,
                  .full = inks ? 255 * 255 : 255,
                  .orientation = Orientation(jpeg)};
  picture.samples.reserve(picture.height * picture.width * picture.channels);
  std::vector<JSAMPLE> row(picture.width * jpeg.num_components);
  const auto read_pixels = [&] {
    jpeg_start_decompress(&jpeg);
    for (JSAMPROW start = row.data(); jpeg.output_scanline < jpeg.output_height;) {
      jpeg_read_scanlines(&jpeg, &start, 1);
      if (inks) {
        AppendInks(row, picture);
      } else {
        picture.samples.insert(picture.samples.end(), row.begin(), row.end());
      }
    }
    jpeg_finish_decompress(&jpeg);
  };
  if (!Try(failure, read_pixels)) return damaged();
  return picture;
}

}  // namespace pullback::reader
