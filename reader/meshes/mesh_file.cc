#include "reader/meshes/mesh_file.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "reader/encoding.h"
#include "reader/meshes/formats.h"

namespace pullback::reader {
namespace {

// The most that a parser holds for each byte of its file, which it does for a file of the shortest faces.
constexpr double kParsingBytesPerByte = 32;

bool IsPly(std::string_view bytes) {
  return bytes.size() > 3 && bytes.starts_with("ply") && absl::ascii_isspace(bytes[3]);
}

// Its header is free, and often starts as a text file does, so only its size tells.
bool IsBinaryStl(std::string_view bytes) {
  constexpr size_t kHeaderBytes = 84;
  constexpr size_t kFacetBytes = 50;
  if (bytes.size() < kHeaderBytes) return false;
  uint32_t facets = 0;
  std::memcpy(&facets, &bytes[kHeaderBytes - sizeof(facets)], sizeof(facets));
  const size_t size = kHeaderBytes + kFacetBytes * facets;
  return size <= bytes.size() && bytes.size() < size + kFacetBytes;
}

// In UTF-8 with LF, or empty if the bytes are no text. Names and comments may be in any 8-bit encoding.
std::string TextOf(std::string bytes) {
  if (StartsAsUtf16(bytes)) bytes = ToUtf8(std::move(bytes), "UTF-16").value_or(std::string());
  if (absl::StrContains(bytes, '\0')) return {};
  size_t end = 0;
  for (size_t i = bytes.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || bytes[i + 1] != '\n') bytes[end++] = bytes[i] == '\r' ? '\n' : bytes[i];
  }
  bytes.resize(end);
  return bytes;
}

bool IsTextStl(const std::string& text) {
  return absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(text), "solid");
}

// It has no mark, so this seeks a vertex.
bool IsObj(const std::string& text) {
  for (size_t at = text.find('v'); at != std::string::npos; at = text.find('v', at + 1)) {
    if (!absl::ascii_isblank(text[at + 1])) continue;
    const size_t before = std::string_view(text).substr(0, at).find_last_not_of(" \t");
    if (before == std::string::npos || text[before] == '\n') return true;
  }
  return false;
}

absl::StatusOr<Polygons> ParsePolygons(std::string bytes, const Budget& budget) {
  if (bytes.empty()) return absl::InvalidArgumentError("it is empty");
  if (IsBinaryStl(bytes)) return ParseBinaryStl(bytes, budget);
  if (IsPly(bytes) && absl::StrContains(bytes, "format binary")) return ParsePly(bytes, budget);
  const std::string text = TextOf(std::move(bytes));
  if (IsPly(text)) return ParsePly(text, budget);
  if (IsTextStl(text)) return ParseTextStl(text, budget);
  if (IsObj(text)) return ParseObj(text, budget);
  return absl::InvalidArgumentError(absl::StrCat("it is not ", kMeshFormats));
}

absl::StatusOr<geometry::Mesh> Triangulate(Polygons polygons) {
  geometry::Mesh mesh{3, std::move(polygons.vertices)};
  if (mesh.vertices.empty()) return absl::InvalidArgumentError("it has no vertices");
  for (size_t i = 0; i < mesh.vertices.size(); ++i) {
    if (!std::ranges::all_of(mesh.vertices[i], [](double x) { return std::abs(x) <= geometry::kMaxLength; }))
      return absl::InvalidArgumentError(absl::StrCat("vertex ", i + 1, " is not finite, or is beyond 1e30"));
  }
  std::span<const int32_t> rest = polygons.corners;
  for (size_t i = 0; i < polygons.sizes.size(); ++i) {
    const std::span<const int32_t> face = rest.first(polygons.sizes[i]);
    rest = rest.subspan(face.size());
    if (face.size() < 3)
      return absl::InvalidArgumentError(absl::StrCat("face ", i + 1, " has under 3 corners"));
    if (std::ranges::min(face) < 0 || std::ranges::max(face) >= std::ssize(mesh.vertices)) {
      return absl::InvalidArgumentError(absl::StrCat("face ", i + 1, " has a corner that is none of the ",
                                                     mesh.vertices.size(), " vertices"));
    }
    mesh.AddPolygon(face);
  }
  return mesh;
}

}  // namespace

bool IsMesh(const std::string& bytes) {
  if (IsBinaryStl(bytes) || IsPly(bytes)) return true;
  // An OBJ file has a vertex near its start.
  const std::string text = TextOf(bytes.substr(0, size_t{1} << 20));
  return IsPly(text) || IsTextStl(text) || IsObj(text);
}

absl::StatusOr<geometry::Mesh> ParseMesh(std::string bytes, const Budget& budget) {
  if (bytes.size() > kMaxMeshBytes)
    return absl::InvalidArgumentError(absl::StrCat("it is larger than ", kMaxMeshBytes >> 20, " MiB"));
  RETURN_IF_ERROR(budget(0, kParsingBytesPerByte * static_cast<double>(bytes.size())));
  ASSIGN_OR_RETURN(Polygons polygons, ParsePolygons(std::move(bytes), budget));
  ASSIGN_OR_RETURN(geometry::Mesh mesh, Triangulate(std::move(polygons)));
  const size_t numbers = 3 * (mesh.vertices.size() + mesh.triangles.size());
  RETURN_IF_ERROR(budget(kBytesPerNumber * static_cast<double>(numbers), 0));
  return mesh;
}

}  // namespace pullback::reader
