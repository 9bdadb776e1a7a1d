#include "reader/tensor_file.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/geometry/body.h"
#include "reader/arrays/jpeg_file.h"
#include "reader/arrays/npy.h"
#include "reader/arrays/npz.h"
#include "reader/arrays/picture.h"
#include "reader/arrays/png_file.h"
#include "reader/meshes/mesh_file.h"
#include "reader/pose_reader.h"

namespace pullback::reader {
namespace {

constexpr size_t kMaxStackedNumbers = size_t{1} << 28;
constexpr int64_t kMaxFilledPoints = 1 << 24;

struct Layer {
  client::Array array;
  bool is_picture = false;
};

struct Options : PictureOptions {
  std::optional<std::string> array;  // Of an archive.
  geometry::Pose pose;               // Of a mesh.
  std::optional<double> spacing;
  bool is_for_mesh = false;  // Either of those was given.
};

constexpr char kNotPicture[] = "`color`, `size` and `range` are for pictures";

bool IsArrayOrPicture(const std::string& bytes) {
  return bytes.starts_with(kPngMagic) || bytes.starts_with(kJpegMagic) || bytes.starts_with(kNpzMagic) ||
         bytes.starts_with(kNpyMagic);
}

// A mesh's vertices, or with a spacing the points that fill it. Errors name the keys of `field`.
absl::StatusOr<client::Array> PointsOf(const Field& field, geometry::Mesh mesh, const Options& options) {
  const auto table = [](std::vector<double> values, int columns) {
    return client::Array{{std::ssize(values) / columns, columns}, std::move(values)};
  };
  if (!options.spacing) {
    ASSIGN_OR_RETURN(mesh, Posed(field.path(), std::move(mesh), options.pose));
    return table(CoordinatesOf(mesh), mesh.dimensions);
  }
  geometry::Work work([&](double bytes) { return field.Reserve(2 * bytes, 0); },
                      [&] { return field.Reserve(0, 0); });
  ASSIGN_OR_RETURN(geometry::Filling filling,
                   Fill(field.path(), field.path() + ".file",
                        {std::move(mesh), options.pose, options.spacing}, kMaxFilledPoints, work));
  return table(std::move(filling.positions), filling.dimensions);
}

absl::StatusOr<Layer> ParseLayer(std::string bytes, const Options& options, const Budget& budget) {
  const bool is_png = bytes.starts_with(kPngMagic);
  if (options.array && !bytes.starts_with(kNpzMagic))
    return absl::InvalidArgumentError("`array` is for .npz archives");
  if (is_png || bytes.starts_with(kJpegMagic)) {
    ASSIGN_OR_RETURN(const Picture picture, is_png ? ParsePng(bytes, budget) : ParseJpeg(bytes, budget));
    ASSIGN_OR_RETURN(client::Array array, ToArray(picture, options, budget));
    return Layer{std::move(array), true};
  }
  if (bytes.starts_with(kNpzMagic)) {
    ASSIGN_OR_RETURN(bytes, ExtractArray(bytes, options.array, budget));
  }
  if (!bytes.starts_with(kNpyMagic)) {
    return absl::InvalidArgumentError(
        bytes.empty() ? "it is empty"
                      : absl::StrCat("it is not a PNG, a JPEG, or a .npy or .npz file, nor ", kMeshFormats));
  }
  if (options.color || options.size || options.range)
    return absl::InvalidArgumentError(absl::StrCat("it is an array, but ", kNotPicture));
  ASSIGN_OR_RETURN(client::Array array, ParseNpy(bytes, budget));
  return Layer{std::move(array)};
}

Layer ReadLayer(const Field& field, const Field& name, const Options& options) {
  std::optional<File> file = name.Open();
  if (!file) return {};
  const auto fail = [&](absl::string_view fault) {
    name.Fail(absl::StrCat("cannot read ", file->path, ": ", fault), reason::kBadFile);
    return Layer{};
  };
  const Budget budget = std::bind_front(&Field::Reserve, &name);
  if (IsArrayOrPicture(file->bytes) || options.array || !IsMesh(file->bytes)) {
    absl::StatusOr<Layer> layer = ParseLayer(std::move(file->bytes), options, budget);
    if (!layer.ok()) return fail(layer.status().message());
    return options.is_for_mesh ? fail("it is no mesh, which `spacing` and a pose are for")
                               : *std::move(layer);
  }
  if (options.color || options.size || options.range)
    return fail(absl::StrCat("it is a mesh, but ", kNotPicture));
  absl::StatusOr<geometry::Mesh> mesh = ParseMesh(std::move(file->bytes), budget);
  if (!mesh.ok()) return fail(mesh.status().message());
  absl::StatusOr<client::Array> points = PointsOf(field, *std::move(mesh), options);
  if (!points.ok()) name.Fail(points.status());
  return {std::move(points).value_or(client::Array())};
}

bool IsPair(const Field& field, const std::string& form) {
  if (field.is_list() && field.node().children.size() == 2) return true;
  field.Expected(form);
  return false;
}

Options ReadOptions(const Record& record) {
  constexpr Color kColors[] = {Color::kGrey, Color::kGrey, Color::kRgb, Color::kAlpha};
  Options options;
  if (const auto array = record.Find("array")) options.array = array->Name();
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
  options.pose = ReadPose(record);
  if (const auto spacing = record.Find("spacing")) options.spacing = spacing->Number();
  for (const char* key : {"spacing", "scale", "rotation", "position", "centered"})
    options.is_for_mesh |= record.Find(key).has_value();
  return options;
}

void GreyToRgb(client::Array& array) {
  std::vector<double> rgb(3 * array.values.size());
  for (size_t i = 0; i < rgb.size(); ++i) rgb[i] = array.values[i / 3];
  array.values = std::move(rgb);
  array.shape.push_back(3);
}

Layer ReadStack(const Field& field, const Field& files, const Options& options) {
  const std::vector<Field> names = files.NonEmptyItems();
  std::vector<Layer> layers;
  for (const Field& name : names) {
    layers.push_back(ReadLayer(field, name, options));
    if (layers.back().array.values.size() > kMaxStackedNumbers / names.size()) {
      files.Fail(absl::StrCat("must hold at most ", kMaxStackedNumbers, " numbers in all"));
    }
  }
  if (!files.source().status.ok() || !files.source().wanted_files.empty()) return {};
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
                                 layers[i].is_picture ? "; `size` gives pictures one shape" : ""),
                    reason::kBadFile);
      return {};
    }
    stack.array.values.insert(stack.array.values.end(), array.values.begin(), array.values.end());
    stack.is_picture |= layers[i].is_picture;
  }
  stack.array.shape.insert(stack.array.shape.begin(), std::ssize(layers));
  return stack;
}

}  // namespace

client::Array ReadTensorFile(const Field& name) { return ReadLayer(name, name, {}).array; }

client::Array ReadTensorFiles(const Field& field, const Record& record) {
  record.RequireOneOf({"file", "files"});
  const Options options = ReadOptions(record);
  const std::optional<Field> file = record.Find("file");
  if (file && file->is_list()) file->Fail("takes one name; give a list as `files`");
  Layer layer = file ? ReadLayer(field, *file, options) : ReadStack(field, record.Require("files"), options);
  if (layer.is_picture) field.MarkAsPicture();
  return std::move(layer.array);
}

}  // namespace pullback::reader
