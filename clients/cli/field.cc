#include "clients/cli/field.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/numbers.h"

namespace pullback::cli {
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
      return "a map";
    default:
      return "empty";
  }
}

bool IsName(const DocumentNode& node) { return !node.text.empty(); }

// Levenshtein's distance.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substituted, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string Nearest(const std::string& name, std::initializer_list<std::string_view> known) {
  const std::string lower = absl::AsciiStrToLower(Excerpt(name));
  return std::string(
      std::ranges::min(known, {}, [&](std::string_view key) { return EditDistance(lower, key); }));
}

// The format's own words are all in lower case.
const std::string_view* FindWord(std::initializer_list<std::string_view> words, const std::string& text) {
  return std::ranges::find(words, absl::AsciiStrToLower(text));
}

}  // namespace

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

std::string Field::Location() const { return absl::StrCat(source_->file_name, ":", line_); }

void Field::Fail(const std::string& fault) const {
  source_->status.Update(absl::InvalidArgumentError(
      absl::StrCat(Location(), ": ", path_.empty() ? "the file" : path_ + ":", " ", fault)));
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
  std::string listed;
  for (const std::string_view choice : choices) {
    listed.append(listed.empty() ? "one of " : ", ").append(choice);
  }
  Expected(listed);
  return 0;
}

Field Field::Item(size_t index) const {
  const DocumentNode& item = *node_->children[index];
  // The parser places a missing value at whatever follows it.
  Field field(item, *source_, absl::StrCat(path_, "[", index, "]"),
              item.kind == DocumentNode::Kind::kNull ? line_ : item.line);
  if (field.line_ != line_) source_->locations.emplace(field.path_, field.Location());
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
      source_->locations.emplace(entry.path_, entry.Location());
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
    if (std::ranges::find(keys, key) != keys.end()) continue;
    entry.Fail(absl::StrCat("unknown key; the nearest known one is `", Nearest(key, keys), "`"));
    break;
  }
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
  if (!entry) map_.Fail(absl::StrCat("needs the key `", key, "`"));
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

}  // namespace pullback::cli
