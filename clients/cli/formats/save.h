#ifndef PULLBACK_CLIENTS_CLI_FORMATS_SAVE_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_SAVE_H_

// Saves a tensor in the format that its path's extension names; docs/files.md gives the rules.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/array.h"

namespace pullback::cli {

enum class FileFormat { kNpy, kPng, kVtp, kVti };

// Empty for an extension that names no format.
std::optional<FileFormat> FormatOfPath(const std::string& path);

// A tensor to save, and where.
struct Destination {
  std::string name;
  std::string path;                                // Its extension names a format.
  std::optional<std::pair<double, double>> range;  // For a PNG: the values of black and of white.
  int bits = 8;                                    // For a PNG: 8 or 16.
};

// What a tensor's shape does not tell.
struct Layout {
  size_t series_axes = 0;     // How many of the first axes are the member and the frame.
  std::vector<double> times;  // Of each frame; empty if there is no such axis.
  bool scalar = false;        // The last axis runs through space, however short it is.
};

struct Saved {
  std::string path;  // That of the collection, or with `*` for the numbers of several pictures.
  std::optional<std::pair<double, double>> range;  // The one that pictures were given.
};

// Finds out whether Save would work on a tensor of this shape, and changes nothing.
absl::Status CheckSave(const Destination& destination, const std::vector<std::string>& sources,
                       const std::vector<int64_t>& shape, const Layout& layout);

// Replaces each file atomically. `point_data` is for a .vtp: arrays with the positions' axes but the last.
absl::StatusOr<Saved> Save(const Destination& destination, const client::Array& array, const Layout& layout,
                           const std::map<std::string, const client::Array*>& point_data = {});

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_SAVE_H_
