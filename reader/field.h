#ifndef PULLBACK_READER_FIELD_H_
#define PULLBACK_READER_FIELD_H_

// Typed reading of a document. A reader that meets a fault records it in the Source and carries on with a
// blank value, so code that reads a format states only the format, and checks Source::status once.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "core/base/errors.h"
#include "reader/document.h"

namespace pullback::reader {

// Where fields were written: from a path such as `inputs.mass` to a place such as `scene.yaml:7`.
using Locations = std::map<std::string, std::string>;

// The place of `path`, or else of the nearest field that encloses it; `locations.end()` if there is none.
Locations::const_iterator FindEnclosing(const Locations& locations, std::string path);

// Removes and returns the places of `path` and of all that it holds.
Locations ExtractLocations(Locations& locations, const std::string& path);

// A file that a scene names.
struct File {
  std::string path;  // For messages.
  std::string bytes;
};

// The document that is being read.
struct Source {
  // A program's text has no lines. In it null leaves a key out, {"$array": N} is a tensor that the program
  // keeps, and `x` beside boxes replaces their positions, as a saved input does.
  bool is_from_program() const { return file_name.empty(); }

  std::string file_name;
  bool is_partial = false;  // It needs no simulator.
  // Gives a file by its name in the document, or nothing if that is yet to come.
  std::function<absl::StatusOr<std::optional<File>>(const std::string& name)> open;
  Budget budget = NoLimit;

  absl::Status status;  // The first fault.
  Locations locations;
  std::set<std::string> pictures;                   // The paths of the tensors that were read from pictures.
  std::map<std::string, std::string> wanted_files;  // Those yet to come, with the field that names each.
};

bool IsKeptArray(const DocumentNode& node);

// "PLACE: PATH: `fault`", with the path and the fault also for programs.
absl::Status FaultAt(const std::string& place, const std::string& path, const std::string& fault,
                     const std::string& value = "", const char* reason = reason::kInvalidValue);

class Record;

// A value in a document, which knows its path and line.
class Field {
 public:
  // The whole document. Both arguments must outlive the field and those made from it.
  Field(const DocumentNode& root, Source& source) : Field(root, source, "", root.line) {}

  const DocumentNode& node() const { return *node_; }
  const std::string& path() const { return path_; }
  const Source& source() const { return *source_; }
  bool is_list() const { return node_->kind == DocumentNode::Kind::kList; }
  bool is_map() const { return node_->kind == DocumentNode::Kind::kMap; }

  // Records "FILE:LINE: PATH: `fault`".
  void Fail(const std::string& fault, const char* reason = reason::kInvalidValue) const;
  // Records "FILE:LINE: " and an error that names its own field.
  void Fail(const absl::Status& error) const;
  // Records "FILE:LINE: PATH: must be `expected`, not VALUE".
  void Expected(const std::string& expected) const;
  void MarkAsPicture() const { source_->pictures.insert(path_); }
  // The file that the value names. Empty after a fault, or if it is yet to come.
  std::optional<File> Open() const;
  // As Budget, and records a failure.
  absl::Status Reserve(double lasting_bytes, double passing_bytes) const;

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
  friend class Record;

  Field(const DocumentNode& node, Source& source, std::string path, int line)
      : node_(&node), source_(&source), path_(std::move(path)), line_(line) {}

  std::string Location() const;
  std::string Prefix() const;  // Of a message.
  void NoteLocation() const;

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

}  // namespace pullback::reader

#endif  // PULLBACK_READER_FIELD_H_
