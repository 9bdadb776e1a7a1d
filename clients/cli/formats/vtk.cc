#include "clients/cli/formats/vtk.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace pullback::cli {
namespace {

std::string Escape(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// D_TYPE_FLOAT32 is VTK's Float32.
std::string TypeName(v1::DType dtype) {
  return absl::StrReplaceAll(v1::DType_Name(dtype), {{"D_TYPE_FLOAT", "Float"}, {"D_TYPE_INT", "Int"}});
}

// VTK's points and vectors have three components.
client::Array PlaneToSpace(const client::Array& array) {
  client::Array padded{{array.shape[0], 3}, std::vector<double>(3 * array.shape[0]), array.dtype};
  for (size_t i = 0; i < array.values.size(); ++i) padded.values[i / 2 * 3 + i % 2] = array.values[i];
  return padded;
}

// `array` is [N, ...].
std::string DataArray(const std::string& name, const client::Array& array) {
  if (array.shape.size() == 2 && array.shape[1] == 2) return DataArray(name, PlaneToSpace(array));
  const v1::Tensor tensor = client::ToTensor(array);
  const uint64_t size = tensor.data().size();
  const std::string block = std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + tensor.data();
  return absl::StrFormat(
      "<DataArray type=\"%s\" Name=\"%s\" NumberOfComponents=\"%d\" format=\"binary\">%s</DataArray>\n",
      TypeName(array.dtype), Escape(name), std::ssize(array.values) / array.shape[0],
      absl::Base64Escape(block));
}

std::string Document(const char* type, const std::string& attributes, const std::string& body) {
  return absl::StrCat("<?xml version=\"1.0\"?>\n<VTKFile type=\"", type,
                      "\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n<", type,
                      attributes, ">\n", body, "</", type, ">\n</VTKFile>\n");
}

}  // namespace

std::string FormatVtp(const client::Array& positions, const client::Arrays& point_data) {
  const int64_t count = positions.shape[0];
  // A point is drawn only if it is in a cell, so one cell holds them all.
  client::Array cell{{count}, std::vector<double>(count), v1::D_TYPE_INT32};
  std::iota(cell.values.begin(), cell.values.end(), 0);
  std::string body = absl::StrCat(
      "<Piece NumberOfPoints=\"", count, "\" NumberOfVerts=\"1\">\n<Points>\n",
      DataArray("Points", positions), "</Points>\n<Verts>\n", DataArray("connectivity", cell),
      DataArray("offsets", {{1}, {static_cast<double>(count)}, v1::D_TYPE_INT32}), "</Verts>\n<PointData>\n");
  for (const auto& [name, array] : point_data) body += DataArray(name, array);
  return Document("PolyData", "", body + "</PointData>\n</Piece>\n");
}

size_t GridAxes(const std::vector<int64_t>& shape) {
  if (shape.size() == 4 && shape.back() == 1) return 3;
  return shape.size() - (shape.size() >= 3 && (shape.back() == 2 || shape.back() == 3) ? 1 : 0);
}

std::string FormatVti(const std::string& name, const client::Array& field) {
  const int64_t x = field.shape[0];
  const int64_t y = field.shape[1];
  const int64_t z = GridAxes(field.shape) == 3 ? field.shape[2] : 1;
  const int64_t components = std::ssize(field.values) / (x * y * z);
  // In the file, x runs fastest.
  client::Array points{{x * y * z, components}, std::vector<double>(field.values.size()), field.dtype};
  for (int64_t point = 0; point < x * y * z; ++point) {
    const int64_t cell = (point % x * y + point / x % y) * z + point / (x * y);
    std::copy_n(&field.values[cell * components], components, &points.values[point * components]);
  }
  const std::string extent = absl::StrCat("\"0 ", x - 1, " 0 ", y - 1, " 0 ", z - 1, "\"");
  return Document(
      "ImageData", absl::StrCat(" WholeExtent=", extent, " Origin=\"0 0 0\" Spacing=\"1 1 1\""),
      absl::StrCat("<Piece Extent=", extent, ">\n<PointData ", components == 1 ? "Scalars" : "Vectors", "=\"",
                   Escape(name), "\">\n", DataArray(name, points), "</PointData>\n</Piece>\n"));
}

std::string FormatPvd(const std::vector<CollectionEntry>& entries) {
  std::string body;
  for (const auto& [time, part, file_name] : entries) {
    absl::StrAppendFormat(&body, "<DataSet timestep=\"%.15g\" part=\"%d\" file=\"%s\"/>\n", time, part,
                          Escape(file_name));
  }
  return Document("Collection", "", body);
}

}  // namespace pullback::cli
