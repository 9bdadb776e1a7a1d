#ifndef PULLBACK_READER_MESHES_FORMATS_H_
#define PULLBACK_READER_MESHES_FORMATS_H_

// CGAL parses the three formats. It trusts its input, so each of these first refuses what it would misread.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/geometry/point.h"
#include "reader/budget.h"

namespace pullback::reader {

// As a file has them, so nothing in them is checked.
struct Polygons {
  std::vector<geometry::Point> vertices;
  std::vector<int32_t> corners;  // Of all faces, in turn.
  std::vector<int32_t> sizes;    // Each face's number of corners.
};

// `budget` is asked for nothing, but now and then, so that it can stop a long parse. Text is in UTF-8, and
// its lines end in LF.
absl::StatusOr<Polygons> ParseObj(std::string_view text, const Budget& budget);
absl::StatusOr<Polygons> ParseTextStl(std::string_view text, const Budget& budget);
// It spoils the header.
absl::StatusOr<Polygons> ParseBinaryStl(std::string& bytes, const Budget& budget);
absl::StatusOr<Polygons> ParsePly(std::string_view bytes, const Budget& budget);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_MESHES_FORMATS_H_
