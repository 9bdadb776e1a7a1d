#define CGAL_DISABLE_GMP 1

#include <CGAL/IO/OBJ.h>
#include <CGAL/IO/STL.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/errors.h"
#include "reader/meshes/byte_stream.h"
#include "reader/meshes/formats.h"

namespace pullback::reader {
namespace {

struct Vertex : std::array<double, 3> {
  // CGAL keeps an STL file's vertices in a map, where NaN must equal no number and -0 must equal 0.
  friend bool operator<(const Vertex& a, const Vertex& b) {
    return std::ranges::lexicographical_compare(a, b,
                                                [](double x, double y) { return std::weak_order(x, y) < 0; });
  }
  friend std::istream& operator>>(std::istream& in, Vertex& vertex) {
    return in >> vertex[0] >> vertex[1] >> vertex[2];
  }
};

template <class Faces>
Polygons ToPolygons(const std::vector<Vertex>& vertices, const Faces& faces) {
  Polygons polygons;
  polygons.vertices.reserve(vertices.size());
  for (const Vertex& vertex : vertices) polygons.vertices.push_back({vertex});
  for (const auto& face : faces) {
    polygons.sizes.push_back(static_cast<int32_t>(face.size()));
    polygons.corners.insert(polygons.corners.end(), face.begin(), face.end());
  }
  return polygons;
}

using Words = std::vector<absl::string_view>;

// Calls `visit` with the words of each line that has any, and names the line in its error.
template <class Visit>
absl::Status ForEachLine(std::string_view text, const Budget& budget, Visit visit) {
  constexpr size_t kMostLineBytes = 1 << 20;
  int64_t number = 0;
  for (absl::string_view line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    if (++number % (1 << 16) == 0) RETURN_IF_ERROR(budget(0, 0));
    if (line.size() > kMostLineBytes)
      return absl::InvalidArgumentError(absl::StrCat("line ", number, " is longer than 1 MiB"));
    const Words words =
        absl::StrSplit(line.substr(0, line.find('#')), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (const char* const fault = words.empty() ? nullptr : visit(words))
      return absl::InvalidArgumentError(absl::StrCat("line ", number, " ", fault));
  }
  return absl::OkStatus();
}

// Further words, such as a colour, are left out.
const char* AppendVertex(const char* keyword, const Words& words, std::string& text) {
  const auto is_number = [](absl::string_view word) {
    double number = 0;
    return absl::SimpleAtod(word, &number) && std::isfinite(number);
  };
  if (words.size() < 4 || !std::all_of(&words[1], &words[1] + 3, is_number))
    return "must have a vertex's three coordinates, as finite numbers such as -1.5";
  absl::StrAppend(&text, keyword, " ", words[1], " ", words[2], " ", words[3], "\n");
  return nullptr;
}

const char* AppendFace(const Words& words, std::string& text) {
  text += 'f';
  for (size_t i = 1; i < words.size(); ++i) {
    int32_t index = 0;
    if (!absl::SimpleAtoi(words[i].substr(0, words[i].find('/')), &index) || index == 0)
      return "must have a face's corners, as numbers of vertices from 1";
    absl::StrAppend(&text, " ", index);
  }
  text += '\n';
  return nullptr;
}

absl::StatusOr<Polygons> ParseStl(std::string_view bytes, const Budget& budget) {
  ByteStream stream(bytes, budget);
  std::vector<Vertex> vertices;
  std::vector<std::array<int32_t, 3>> faces;
  const bool is_read = CGAL::IO::read_STL(stream, vertices, faces);
  RETURN_IF_ERROR(stream.status());
  if (!is_read)
    return absl::InvalidArgumentError("it is damaged: an STL file's facets have three vertices each");
  return ToPolygons(vertices, faces);
}

}  // namespace

absl::StatusOr<Polygons> ParseObj(std::string_view text, const Budget& budget) {
  // CGAL refuses statements that it does not know, and drops the corners that follow a tab or a bad word.
  std::string kept;
  int64_t vertex_count = 0;
  const std::string joined =
      absl::StrReplaceAll(absl::string_view(text.data(), text.size()), {{" \\\n", " "}});
  RETURN_IF_ERROR(ForEachLine(joined, budget, [&](const Words& words) {
    if (words[0] != "v") return words[0] == "f" ? AppendFace(words, kept) : nullptr;
    ++vertex_count;
    return AppendVertex("v", words, kept);
  }));
  ByteStream stream(kept, budget);
  std::vector<Vertex> vertices;
  std::vector<std::vector<int32_t>> faces;
  // It also fails for a point cloud, and for a corner out of range, which the caller names.
  const bool is_read = CGAL::IO::read_OBJ(stream, vertices, faces);
  RETURN_IF_ERROR(stream.status());
  if (!is_read && std::ssize(vertices) != vertex_count)
    return absl::InvalidArgumentError(absl::StrCat("vertex ", vertices.size() + 1, " is not three numbers"));
  return ToPolygons(vertices, faces);
}

absl::StatusOr<Polygons> ParseTextStl(std::string_view text, const Budget& budget) {
  // CGAL would take words of a solid's name for keywords, and pass over what it does not know.
  std::string kept = "solid\n";
  int corners = 0;
  bool has_ended = false;
  RETURN_IF_ERROR(ForEachLine(text, budget, [&](const Words& words) -> const char* {
    const std::string keyword = absl::AsciiStrToLower(words[0]);
    has_ended = keyword.starts_with("endsolid") || keyword == "end";
    if (keyword == "vertex") return AppendVertex(corners++ == 0 ? "facet vertex" : "vertex", words, kept);
    if (keyword != "endfacet") return nullptr;
    kept += "endfacet\n";
    return std::exchange(corners, 0) == 3 ? nullptr : "ends a facet that does not have three vertices";
  }));
  if (!has_ended || corners != 0)
    return absl::InvalidArgumentError("it is cut short: an STL file ends in `endsolid`");
  return ParseStl(kept + "endsolid\n", budget);
}

absl::StatusOr<Polygons> ParseBinaryStl(std::string& bytes, const Budget& budget) {
  bytes[0] = '-';  // Or CGAL might take it for text.
  return ParseStl(bytes, budget);
}

}  // namespace pullback::reader
