// CGAL's read_PLY takes a list's length on trust and assumes the types of properties. So this drives the
// reader that lies under it, one property at a time.

#define CGAL_DISABLE_GMP 1

#include <CGAL/IO/PLY.h>

#include <algorithm>
#include <functional>
#include <sstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/errors.h"
#include "reader/meshes/byte_stream.h"
#include "reader/meshes/formats.h"

namespace pullback::reader {
namespace {

namespace ply = CGAL::IO::internal;

constexpr size_t kMostHeaderBytes = 1 << 20;
constexpr int64_t kLongestList = 1 << 16;

// A property, whatever its types.
struct Column {
  ply::PLY_read_number* property;
  std::function<double()> number;                     // The last that was read, unless it is a list.
  std::function<int64_t(std::istream&)> read_length;  // Of a list.
  std::function<void(Polygons&)> add_face;            // From the last list that was read.
};

template <class Length, class Item>
void BindList(Column& column) {
  auto* const list = dynamic_cast<ply::PLY_read_typed_list_with_typed_size<Length, Item>*>(column.property);
  if (list == nullptr) return;
  column.read_length = [list](std::istream& in) { return list->template read<Length>(in); };
  if constexpr (std::is_integral_v<Item>) {
    column.add_face = [list](Polygons& polygons) {
      polygons.sizes.push_back(static_cast<int32_t>(list->buffer().size()));
      polygons.corners.insert(polygons.corners.end(), list->buffer().begin(), list->buffer().end());
    };
  }
}

template <class Item>
void Bind(Column& column) {
  if (auto* const typed = dynamic_cast<ply::PLY_read_typed_number<Item>*>(column.property))
    column.number = [typed] { return typed->buffer(); };
  [&]<class... Length>(Length...) { (BindList<Length, Item>(column), ...); }(
      int8_t{}, uint8_t{}, int16_t{}, uint16_t{}, int32_t{}, uint32_t{});
}

std::vector<Column> ColumnsOf(ply::PLY_element& element) {
  std::vector<Column> columns(element.number_of_properties());
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i].property = element.property(i);
    [&]<class... Item>(Item...) { (Bind<Item>(columns[i]), ...); }(int8_t{}, uint8_t{}, int16_t{}, uint16_t{},
                                                                   int32_t{}, uint32_t{}, float{}, double{});
  }
  return columns;
}

// Returns the header's size.
absl::StatusOr<size_t> ReadHeader(std::string_view bytes, ply::PLY_reader& reader) {
  const auto start = absl::string_view(bytes.data(), bytes.size()).substr(0, kMostHeaderBytes);
  std::string kept;
  int lines = 0;
  size_t properties = 0;
  bool has_element = false;
  for (const absl::string_view line : absl::StrSplit(start, '\n')) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r\v\f"), absl::SkipEmpty());
    if (words.empty() || words[0] == "comment" || words[0] == "obj_info") continue;
    if (++lines == 2 && words[0] != "format") break;
    has_element |= words[0] == "element";
    if (words[0] == "property" && !has_element) break;
    if (words[0] == "property") ++properties;
    absl::StrAppend(&kept, line, "\n");
    if (words[0] != "end_header") continue;
    std::istringstream header(kept);
    if (!reader.init(header)) break;
    for (size_t i = 0; i < reader.number_of_elements(); ++i)
      properties -= reader.element(i).number_of_properties();
    if (properties != 0)
      return absl::InvalidArgumentError("its PLY header has a property of an unknown type");
    return std::min<size_t>(line.end() - start.begin() + 1, bytes.size());
  }
  return absl::InvalidArgumentError("its PLY header is damaged or cut short");
}

bool ReadRow(const std::vector<Column>& columns, ByteStream& stream) {
  for (const Column& column : columns) {
    if (column.read_length) {
      const size_t start = stream.offset();
      const int64_t length = column.read_length(stream);
      if (!stream || length < 0 || length > kLongestList) return false;
      stream.clear();
      stream.MoveTo(start);
    }
    column.property->get(stream);
    if (!stream) return false;
  }
  return true;
}

absl::Status ReadElement(ply::PLY_element& element, ByteStream& stream, Polygons& polygons) {
  const std::vector<Column> columns = ColumnsOf(element);
  const auto find = [&](const char* name) {
    const auto found = std::ranges::find(columns, name, [](const Column& c) { return c.property->name(); });
    return found == columns.end() ? Column{} : *found;
  };
  const bool is_vertex = element.name() == "vertex";
  const bool is_face = element.name() == "face" && element.number_of_items() > 0;
  const std::array coordinates = {find("x").number, find("y").number, find("z").number};
  const auto add_face = find(find("vertex_index").add_face ? "vertex_index" : "vertex_indices").add_face;
  if (is_vertex && !(coordinates[0] && coordinates[1]))
    return absl::InvalidArgumentError("its vertices lack the properties x and y");
  if (is_face && !add_face)
    return absl::InvalidArgumentError("its faces lack the list of integers vertex_indices");
  if (element.name() == "tristrips")
    return absl::InvalidArgumentError("it has triangle strips; save it with faces");
  for (size_t row = 0; !columns.empty() && row < element.number_of_items(); ++row) {
    if (!ReadRow(columns, stream)) {
      RETURN_IF_ERROR(stream.status());
      return absl::InvalidArgumentError(absl::StrCat("it is damaged or cut short, at ",
                                                     is_vertex ? "vertex "
                                                     : is_face ? "face "
                                                               : "element ",
                                                     row + 1, " of ", element.number_of_items()));
    }
    if (is_vertex)
      polygons.vertices.push_back(
          {{coordinates[0](), coordinates[1](), coordinates[2] ? coordinates[2]() : 0}});
    if (is_face) add_face(polygons);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Polygons> ParsePly(std::string_view bytes, const Budget& budget) {
  ply::PLY_reader reader(false);
  ASSIGN_OR_RETURN(const size_t header_bytes, ReadHeader(bytes, reader));
  ByteStream stream(bytes.substr(header_bytes), budget);
  Polygons polygons;
  for (size_t i = 0; i < reader.number_of_elements(); ++i)
    RETURN_IF_ERROR(ReadElement(reader.element(i), stream, polygons));
  RETURN_IF_ERROR(stream.status());
  if (!std::ranges::all_of(stream.rest(), absl::ascii_isspace))
    return absl::InvalidArgumentError("it has more data than its PLY header lists");
  return polygons;
}

}  // namespace pullback::reader
