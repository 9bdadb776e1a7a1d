#include "reader/field.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/numbers.h"

namespace pullback::reader {
namespace {

// Short and on one line, for a message.
std::string Excerpt(const std::string& text) {
  constexpr size_t kMostBytes = 60;
  size_t end = std::min(text.size(), kMostBytes);
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (end < text.size() && continues_character(text[end])) ++end;
  return absl::Utf8SafeCEscape(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

std::string Describe(const DocumentNode& node) {
  switch (node.kind) {
    case DocumentNode::Kind::kPlain:
      return absl::StrCat("`", Excerpt(node.text), "`");
    case DocumentNode::Kind::kQuoted:
      return absl::StrCat("the quoted text \"", Excerpt(node.text), "\"");
    case DocumentNode::Kind::kList:
      return absl::StrCat("a list of ", node.children.size());
    case DocumentNode::Kind::kMap:
      return IsKeptArray(node) ? "an array of reals or booleans" : "a map";
    default:
      return "empty";
  }
}

bool IsName(const DocumentNode& node) { return !node.text.empty(); }

// The format's own words are all in lower case.
const std::string_view* FindWord(std::initializer_list<std::string_view> words, const std::string& text) {
  return std::ranges::find(words, absl::AsciiStrToLower(text));
}

}  // namespace

bool IsKeptArray(const DocumentNode& node) {
  return node.kind == DocumentNode::Kind::kMap && node.children.size() == 2 &&
         node.children[0]->text == "$array";
}

Locations::const_iterator FindEnclosing(const Locations& locations, std::string path) {
  while (!path.empty() && !locations.contains(path)) {
    const size_t last_part = path.find_last_of(".[");
    path.resize(last_part == std::string::npos ? 0 : last_part);
  }
  return locations.find(path);
}

Locations ExtractLocations(Locations& locations, const std::string& path) {
  Locations extracted;
  for (auto next = locations.lower_bound(path); next != locations.end() && next->first.starts_with(path);) {
    const auto entry = next++;
    const char after = entry->first[path.size()];
    if (after == '\0' || after == '.' || after == '[') extracted.insert(locations.extract(entry));
  }
  return extracted;
}

absl::Status FaultAt(const std::string& place, const std::string& path, const std::string& fault,
                     const std::string& value, const char* reason) {
  const std::string subject = !path.empty() ? path + ":" : place.empty() ? "the scene" : "the file";
  return Error(absl::StatusCode::kInvalidArgument, reason,
               absl::StrCat(place, place.empty() ? "" : ": ", subject, " ", fault),
               Violation{path, value, fault});
}

std::string Field::Location() const {
  return source_->is_from_program() ? "" : absl::StrCat(source_->file_name, ":", line_);
}

std::string Field::Prefix() const { return source_->is_from_program() ? "" : Location() + ": "; }

void Field::NoteLocation() const {
  if (!source_->is_from_program()) source_->locations.emplace(path_, Location());
}

void Field::Fail(const std::string& fault, const char* reason) const {
  if (source_->status.ok()) source_->status = FaultAt(Location(), path_, fault, Excerpt(node_->text), reason);
}

void Field::Fail(const absl::Status& error) const {
  if (source_->status.ok()) source_->status = Prefixed(error, Prefix());
}

std::optional<File> Field::Open() const {
  const std::string name = Name();
  if (!source_->status.ok()) return std::nullopt;
  absl::StatusOr<std::optional<File>> file = source_->open(name);
  if (!file.ok()) {
    Fail(std::string(file.status().message()), reason::kBadFile);
    return std::nullopt;
  }
  if (!*file) source_->wanted_files.emplace(name, path_);
  return *std::move(file);
}

absl::Status Field::Reserve(double lasting_bytes, double passing_bytes) const {
  if (source_->status.ok()) source_->status = source_->budget(lasting_bytes, passing_bytes);
  return source_->status;
}

void Field::Expected(const std::string& expected) const {
  Fail(absl::StrCat("must be ", expected, ", not ", Describe(*node_)));
}

std::optional<double> Field::TryNumber() const {
  return node_->kind == DocumentNode::Kind::kPlain ? ParseNumber(node_->text) : std::nullopt;
}

std::optional<bool> Field::TryBool() const {
  if (node_->kind != DocumentNode::Kind::kPlain) return std::nullopt;
  const std::string& text = node_->text;
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  return std::nullopt;
}

double Field::Number() const {
  const std::optional<double> value = TryNumber();
  if (!value) Expected("a number such as 2, -0.5 or 1e-3");
  return value.value_or(0);
}

int64_t Field::Integer(int64_t least) const {
  const std::optional<int64_t> value = TryNumber() ? ParseInteger(node_->text) : std::nullopt;
  if (value && *value >= least) return *value;
  Expected(least == INT64_MIN ? "a whole number" : absl::StrCat("a whole number from ", least, " up"));
  return 0;
}

uint64_t Field::Unsigned() const {
  const std::optional<uint64_t> value = TryNumber() ? ParseUnsigned(node_->text) : std::nullopt;
  if (!value) Expected("a whole number from 0 to 2^64 - 1");
  return value.value_or(0);
}

bool Field::Bool() const {
  const std::optional<bool> value = TryBool();
  if (!value) Expected("true or false");
  return value.value_or(false);
}

std::string Field::Name() const {
  if (!IsName(*node_)) Expected("a name");
  return node_->text;
}

size_t Field::Choice(std::initializer_list<std::string_view> choices) const {
  const auto* found = FindWord(choices, node_->text);
  if (found != choices.end()) return found - choices.begin();
  const std::vector<std::string> known(choices.begin(), choices.end());
  Fail(absl::StrCat("must be one of ", absl::StrJoin(known, ", "), ", not ", Describe(*node_)),
       reason::kUnknownName);
  return 0;
}

Field Field::Item(size_t index) const {
  const DocumentNode& item = *node_->children[index];
  // The parser places a missing value at whatever follows it.
  Field field(item, *source_, absl::StrCat(path_, "[", index, "]"),
              item.kind == DocumentNode::Kind::kNull ? line_ : item.line);
  if (field.line_ != line_) field.NoteLocation();
  return field;
}

std::vector<Field> Field::Items() const {
  if (!is_list()) Expected("a list");
  std::vector<Field> items;
  for (size_t i = 0; source_->status.ok() && i < node_->children.size(); ++i) items.push_back(Item(i));
  return items;
}

std::vector<Field> Field::NonEmptyItems() const {
  if (is_list() && node_->children.empty()) Fail("must not be an empty list");
  return Items();
}

std::vector<std::pair<std::string, Field>> Field::Entries(
    std::initializer_list<std::string_view> keys) const {
  if (!is_map() && node_->kind != DocumentNode::Kind::kNull) Expected("a map of keys and values");
  if (IsKeptArray(*node_) && std::ranges::find(keys, "$array") == keys.end())
    Fail("must not be an array of reals or booleans; give a list");
  std::vector<std::pair<std::string, Field>> entries;
  std::set<std::string> seen;
  std::vector<const DocumentNode*> merged;
  for (size_t i = 0; source_->status.ok() && i + 1 < node_->children.size(); i += 2) {
    const DocumentNode& key = *node_->children[i];
    const DocumentNode& value = *node_->children[i + 1];
    const std::string_view* word = FindWord(keys, key.text);
    const std::string name(word == keys.end() ? key.text : *word);
    Field entry(value, *source_, absl::StrCat(path_, path_.empty() ? "" : ".", Excerpt(name)), key.line);
    if (!IsName(key)) {
      Field(key, *source_, path_, key.line).Fail("has a key that is " + Describe(key) + ", not a name");
    } else if (!seen.insert(name).second) {
      entry.Fail("is given twice");
    } else if (key.text != "<<") {
      entry.NoteLocation();
      entries.emplace_back(name, std::move(entry));
    } else if (entry.is_list()) {
      for (const auto& map : value.children) merged.push_back(map.get());
    } else {
      merged.push_back(&value);
    }
  }
  for (const DocumentNode* map : merged) {
    for (auto& entry : Field(*map, *source_, path_, line_).Entries(keys)) {
      if (seen.insert(entry.first).second) entries.push_back(std::move(entry));
    }
  }
  return entries;
}

Record Field::AsRecord(std::initializer_list<std::string_view> keys) const {
  Record record(*this, keys);
  for (const auto& [key, entry] : record.entries_) {
    if (!source_->status.ok() || std::ranges::find(keys, key) != keys.end()) continue;
    source_->status = Prefixed(UnknownName(!path_.empty()               ? path_
                                           : source_->is_from_program() ? "scene"
                                                                        : "the file",
                                           Excerpt(key), "known key", {keys.begin(), keys.end()}),
                               entry.Prefix());
  }
  // A draw with no value takes its defaults.
  std::erase_if(record.entries_, [&](const auto& entry) {
    return source_->is_from_program() && entry.second.node_->kind == DocumentNode::Kind::kNull &&
           entry.first != "normal" && entry.first != "uniform" && entry.first != "path";
  });
  return record;
}

std::optional<Field> Record::Find(std::string_view key) const {
  for (const auto& [name, entry] : entries_) {
    if (name == key) return entry;
  }
  return std::nullopt;
}

Field Record::Require(const std::string& key) const {
  const std::optional<Field> entry = Find(key);
  if (!entry && map_.source_->status.ok()) {
    map_.source_->status =
        Prefixed(MissingField(map_.path_.empty() ? key : map_.path_ + "." + key), map_.Prefix());
  }
  return entry.value_or(map_);
}

void Record::RequireOneOf(std::initializer_list<std::string_view> keys) const {
  std::vector<std::string> given;
  for (const std::string_view key : keys) {
    if (Find(key)) given.emplace_back(key);
  }
  if (given.size() == 1) return;
  if (given.empty()) {
    const std::vector<std::string> choices(keys.begin(), keys.end());
    map_.Fail(absl::StrCat("needs either `", absl::StrJoin(choices, "` or `"), "`"));
  } else {
    map_.Fail(absl::StrCat("needs either `", given[0], "` or `", given[1], "`, not both"));
  }
}

}  // namespace pullback::reader
