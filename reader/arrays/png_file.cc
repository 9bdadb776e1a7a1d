#include "reader/arrays/png_file.h"

#include <png.h>

#include <csetjmp>
#include <cstring>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "reader/arrays/exif.h"

namespace pullback::reader {
namespace {

constexpr png_byte kExifChunk[] = "eXIf";

[[noreturn]] void OnError(png_structp png, const char* message) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = message;
  png_longjmp(png, 1);
}

void IgnoreWarning(png_structp /*png*/, const char* /*message*/) {}

// libpng leaves `calls` by longjmp on an error, so they must hold nothing that has a destructor.
template <class Calls>
bool Try(png_structp png, const Calls& calls) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  calls();
  return true;
}

void TakeBytes(png_structp png, png_bytep out, size_t count) {
  std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "it ends early");
  std::memcpy(out, rest.data(), count);
  rest.remove_prefix(count);
}

void AppendBytes(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), count);
}

int Orientation(png_structp png, png_infop info) {
  png_unknown_chunkp chunks = nullptr;
  if (png_get_unknown_chunks(png, info, &chunks) == 0) return 1;
  return ExifOrientation({reinterpret_cast<const char*>(chunks->data), chunks->size});
}

}  // namespace

absl::StatusOr<Picture> ParsePng(std::string_view bytes, const Budget& budget) {
  std::string fault;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &fault, OnError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup tidy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) return absl::ResourceExhaustedError("out of memory");
  const auto damaged = [&] {
    return absl::InvalidArgumentError(absl::StrCat("it is a damaged PNG: ", fault));
  };

  const auto read_header = [&] {
    png_set_read_fn(png, &bytes, TakeBytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, kExifChunk, 1);
    png_read_info(png, info);
  };
  if (!Try(png, read_header)) return damaged();
  Picture picture{.height = png_get_image_height(png, info), .width = png_get_image_width(png, info)};
  if (absl::Status status = AdmitPixels(picture.height, picture.width, budget); !status.ok()) return status;
  const bool deep = png_get_bit_depth(png, info) == 16;

  const auto choose_layout = [&] {
    png_set_expand(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
  };
  if (!Try(png, choose_layout)) return damaged();
  const size_t row_bytes = png_get_rowbytes(png, info);
  std::vector<png_byte> data(picture.height * row_bytes);
  std::vector<png_bytep> rows(picture.height);
  for (size_t row = 0; row < rows.size(); ++row) rows[row] = &data[row * row_bytes];
  const auto read_pixels = [&] {
    png_read_image(png, rows.data());
    png_read_end(png, info);
  };
  if (!Try(png, read_pixels)) return damaged();

  picture.channels = png_get_channels(png, info);
  picture.full = deep ? 65535 : 255;
  picture.orientation = Orientation(png, info);
  picture.samples.resize(deep ? data.size() / 2 : data.size());
  for (size_t i = 0; i < picture.samples.size(); ++i) {
    picture.samples[i] = deep ? data[2 * i] << 8 | data[2 * i + 1] : data[i];
  }
  return picture;
}

absl::StatusOr<std::string> FormatPng(const Picture& picture) {
  std::string fault;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &fault, OnError, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup tidy = [&] { png_destroy_write_struct(&png, &info); };
  if (info == nullptr) return absl::ResourceExhaustedError("out of memory");
  const bool deep = picture.full > 255;
  std::vector<png_byte> data;
  for (const uint16_t sample : picture.samples) {
    if (deep) data.push_back(sample >> 8);
    data.push_back(sample & 0xFF);
  }
  std::string bytes;
  const auto write = [&] {
    png_set_write_fn(png, &bytes, AppendBytes, [](png_structp /*png*/) {});
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, picture.width, picture.height, deep ? 16 : 8,
                 picture.channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (size_t at = 0; at < data.size(); at += data.size() / picture.height) png_write_row(png, &data[at]);
    png_write_end(png, nullptr);
  };
  if (!Try(png, write)) return absl::InvalidArgumentError(fault);
  return bytes;
}

}  // namespace pullback::reader
