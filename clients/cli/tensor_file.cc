#include "clients/cli/tensor_file.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/files.h"
#include "clients/cli/jpeg_file.h"
#include "clients/cli/npy.h"
#include "clients/cli/picture.h"
#include "clients/cli/png_file.h"
#include "clients/cli/spelling.h"

namespace pullback::cli {
namespace {

constexpr size_t kMaxFileBytes = size_t{2} << 30;
constexpr size_t kMaxStackedNumbers = size_t{1} << 28;

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* kind;
};

constexpr Signature kOtherFormats[] = {{0, "GIF8", "a GIF"},
                                       {8, "WEBP", "a WebP picture"},
                                       {4, "ftyp", "a HEIC or AVIF picture, or a video"},
                                       {0, {"II*\0", 4}, "a TIFF"},
                                       {0, {"MM\0*", 4}, "a TIFF"},
                                       {0, "BM", "a BMP"},
                                       {0, "PK\3\4", "a ZIP or .npz archive"}};

struct Layer {
  client::Array array;
  bool is_picture = false;
};

absl::Status OtherFormat(std::string_view bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("it is empty");
  for (const auto& [offset, signature, kind] : kOtherFormats) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(signature)) {
      return absl::InvalidArgumentError(
          absl::StrCat("it is ", kind, ", but must be a PNG, a JPEG or a .npy file"));
    }
  }
  return absl::InvalidArgumentError("it is not a PNG, a JPEG or a .npy file");
}

absl::StatusOr<client::Array> ParseArray(std::string_view bytes, const PictureOptions& options) {
  if (bytes.starts_with(kNpyMagic)) {
    if (!options.color && !options.size && !options.range) return ParseNpy(bytes);
    return absl::InvalidArgumentError("it is a .npy file, but `color`, `size` and `range` are for pictures");
  }
  if (!bytes.starts_with(kPngMagic) && !bytes.starts_with(kJpegMagic)) return OtherFormat(bytes);
  const absl::StatusOr<Picture> picture = bytes.starts_with(kPngMagic) ? ParsePng(bytes) : ParseJpeg(bytes);
  if (!picture.ok()) return picture.status();
  return ToArray(*picture, options);
}

Layer ReadLayer(const Field& name, const PictureOptions& options) {
  const absl::StatusOr<std::string> path =
      FindFile(std::filesystem::path(name.source().file_name).parent_path(), name.Name());
  if (!name.source().status.ok()) return {};
  const absl::StatusOr<std::string> bytes = path.ok() ? ReadFile(*path, kMaxFileBytes) : path.status();
  if (!bytes.ok()) {
    name.Fail(std::string(bytes.status().message()));
    return {};
  }
  name.NoteFile(*path);
  absl::StatusOr<client::Array> array = ParseArray(*bytes, options);
  if (!array.ok()) {
    name.Fail(absl::StrCat("cannot read ", *path, ": ", array.status().message()));
    return {};
  }
  return {*std::move(array), !bytes->starts_with(kNpyMagic)};
}

bool IsPair(const Field& field, const std::string& form) {
  if (field.is_list() && field.node().children.size() == 2) return true;
  field.Expected(form);
  return false;
}

PictureOptions ReadOptions(const Record& record) {
  constexpr Color kColors[] = {Color::kGrey, Color::kGrey, Color::kRgb, Color::kAlpha};
  PictureOptions options;
  if (const auto color = record.Find("color")) {
    options.color = kColors[color->Choice({"grey", "gray", "rgb", "alpha"})];
  }
  if (const auto size = record.Find("size"); size && IsPair(*size, "[height, width]")) {
    options.size = {size->Item(0).Integer(1), size->Item(1).Integer(1)};
    const absl::Status status = CheckPixelCount(options.size->first, options.size->second);
    if (!status.ok()) size->Fail(std::string(status.message()));
  }
  if (const auto range = record.Find("range"); range && IsPair(*range, "[low, high]")) {
    options.range = {range->Item(0).Number(), range->Item(1).Number()};
    if (!std::isfinite(options.range->second - options.range->first)) range->Fail("must be finite");
  }
  return options;
}

void GreyToRgb(client::Array& array) {
  std::vector<double> rgb(3 * array.values.size());
  for (size_t i = 0; i < rgb.size(); ++i) rgb[i] = array.values[i / 3];
  array.values = std::move(rgb);
  array.shape.push_back(3);
}

Layer ReadStack(const Field& files, const PictureOptions& options) {
  const std::vector<Field> names = files.NonEmptyItems();
  std::vector<Layer> layers;
  for (const Field& name : names) {
    layers.push_back(ReadLayer(name, options));
    if (layers.back().array.values.size() > kMaxStackedNumbers / names.size()) {
      files.Fail(absl::StrCat("must hold at most ", kMaxStackedNumbers, " numbers in all"));
    }
  }
  if (!files.source().status.ok()) return {};
  // A film in colour may have a frame that is all black.
  const bool has_color = std::ranges::any_of(
      layers, [](const Layer& layer) { return layer.is_picture && layer.array.shape.size() == 3; });
  for (Layer& layer : layers) {
    if (has_color && layer.is_picture && layer.array.shape.size() == 2) GreyToRgb(layer.array);
  }
  Layer stack{{layers[0].array.shape}};
  stack.array.values.reserve(layers.size() * layers[0].array.values.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    const client::Array array = std::move(layers[i].array);
    if (array.shape != stack.array.shape) {
      names[i].Fail(absl::StrCat(names[i].Name(), " has shape [", absl::StrJoin(array.shape, ", "), "], but ",
                                 names[0].Name(), " has [", absl::StrJoin(stack.array.shape, ", "), "]",
                                 layers[i].is_picture ? "; `size` gives pictures one shape" : ""));
      return {};
    }
    stack.array.values.insert(stack.array.values.end(), array.values.begin(), array.values.end());
    stack.is_picture |= layers[i].is_picture;
  }
  stack.array.shape.insert(stack.array.shape.begin(), std::ssize(layers));
  return stack;
}

}  // namespace

client::Array ReadTensorFiles(const Field& field, const Record& record) {
  record.RequireOneOf({"file", "files"});
  const PictureOptions options = ReadOptions(record);
  const std::optional<Field> file = record.Find("file");
  if (file && file->is_list()) file->Fail("takes one name; give a list as `files`");
  Layer layer = file ? ReadLayer(*file, options) : ReadStack(record.Require("files"), options);
  if (layer.is_picture) field.MarkAsPicture();
  return std::move(layer.array);
}

}  // namespace pullback::cli
