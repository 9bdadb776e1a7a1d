#ifndef PULLBACK_CLIENTS_CLI_FIELD_H_
#define PULLBACK_CLIENTS_CLI_FIELD_H_

// Typed reading of a document. A reader that meets a fault records it in the Source and carries on with a
// blank value, so code that reads a format states only the format, and checks Source::status once.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "clients/cli/document.h"

namespace pullback::cli {

// Where fields were written: from a path such as `inputs.mass` to a place such as `scene.yaml:7`.
using Locations = std::map<std::string, std::string>;

// The place of `path`, or else of the nearest field that encloses it; `locations.end()` if there is none.
Locations::const_iterator FindEnclosing(const Locations& locations, std::string path);

// Removes and returns the places of `path` and of all that it holds.
Locations ExtractLocations(Locations& locations, const std::string& path);

// The file that is being read.
struct Source {
  std::string file_name;
  absl::Status status;  // The first fault.
  Locations locations;
  std::set<std::string> pictures;  // The paths of the tensors that were read from pictures.
  std::map<std::string, std::string>
      files;  // Those that tensors were read from, by their names in the scene.
};

class Record;

// A value in a document, which knows its path and line.
class Field {
 public:
  // The whole document. Both arguments must outlive the field and those made from it.
  Field(const DocumentNode& root, Source& source) : Field(root, source, "", root.line) {}

  const DocumentNode& node() const { return *node_; }
  const Source& source() const { return *source_; }
  bool is_list() const { return node_->kind == DocumentNode::Kind::kList; }
  bool is_map() const { return node_->kind == DocumentNode::Kind::kMap; }

  // Records "FILE:LINE: PATH: `fault`".
  void Fail(const std::string& fault) const;
  // Records "FILE:LINE: PATH: must be `expected`, not VALUE".
  void Expected(const std::string& expected) const;
  void MarkAsPicture() const { source_->pictures.insert(path_); }
  void NoteFile(const std::string& path) const { source_->files[node_->text] = path; }

  double Number() const;
  int64_t Integer(int64_t least = INT64_MIN) const;
  uint64_t Unsigned() const;
  bool Bool() const;
  std::string Name() const;
  // The index of the value among `choices`, in any letter case.
  size_t Choice(std::initializer_list<std::string_view> choices) const;

  // Empty unless the value is of that type. They record nothing.
  std::optional<double> TryNumber() const;
  std::optional<bool> TryBool() const;

  std::vector<Field> Items() const;
  // For lists whose absence has a meaning, such as "all", that an empty one must not slip into.
  std::vector<Field> NonEmptyItems() const;
  // One item of a list. Its location is noted only if the list starts on another line: tensors have millions.
  Field Item(size_t index) const;

  // A map's entries, with YAML's `<<` merged in. A key with no value is an empty map. One that is
  // among `keys` in another letter case is given as it is spelt there.
  std::vector<std::pair<std::string, Field>> Entries(std::initializer_list<std::string_view> keys = {}) const;
  // A map that may have only these keys, in any letter case.
  Record AsRecord(std::initializer_list<std::string_view> keys) const;

 private:
  Field(const DocumentNode& node, Source& source, std::string path, int line)
      : node_(&node), source_(&source), path_(std::move(path)), line_(line) {}

  std::string Location() const;

  const DocumentNode* node_;
  Source* source_;
  std::string path_;
  int line_;
};

// A map with known keys.
class Record {
 public:
  std::optional<Field> Find(std::string_view key) const;
  Field Require(const std::string& key) const;
  // Fails unless there is exactly one of the keys.
  void RequireOneOf(std::initializer_list<std::string_view> keys) const;

 private:
  friend class Field;
  Record(const Field& map, std::initializer_list<std::string_view> keys)
      : map_(map), entries_(map.Entries(keys)) {}

  Field map_;
  std::vector<std::pair<std::string, Field>> entries_;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FIELD_H_
