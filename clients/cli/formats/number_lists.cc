#include "clients/cli/formats/number_lists.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/numbers.h"

namespace pullback::cli {
namespace {

constexpr size_t kMaxAxes = 20;

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

bool Take(std::string_view& text, char token) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  if (!text.starts_with(token)) return false;
  text.remove_prefix(1);
  return true;
}

bool TakeNumber(std::string_view& text, client::Array& array) {
  const size_t length =
      std::ranges::find_if(text, [](char c) { return c == ',' || c == ']' || IsSpace(c); }) - text.begin();
  const std::optional<double> number = reader::ParseNumber(text.substr(0, length));
  if (number) array.values.push_back(*number);
  text.remove_prefix(length);
  return number.has_value();
}

// The first items give the shape, in which -1 is a size that is not known yet.
bool TakeValues(std::string_view& text, size_t axis, client::Array& array) {
  if (!Take(text, '[')) return axis == array.shape.size() && TakeNumber(text, array);
  if (axis == array.shape.size()) {
    if (!array.values.empty() || axis == kMaxAxes) return false;
    array.shape.push_back(-1);
  }
  int64_t size = 0;
  do {
    if (!TakeValues(text, axis + 1, array)) return false;
    ++size;
  } while (Take(text, ','));
  if (array.shape[axis] < 0) array.shape[axis] = size;
  return array.shape[axis] == size && Take(text, ']');
}

}  // namespace

std::optional<LiftedLists> LiftNumberLists(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with("\xEF\xBB\xBF{")) return std::nullopt;
  LiftedLists lifted;
  bool in_string = false;
  while (!text.empty()) {
    const char c = text.front();
    // After any of these, a bracket may not be a list's.
    if (c == '\\' || (!in_string && (c == '#' || c == '/' || c == '\''))) return std::nullopt;
    if (in_string || c != '[') {
      in_string ^= c == '"';
      lifted.rest += c;
      text.remove_prefix(1);
      continue;
    }
    const std::string_view start = text;
    client::Array array;
    if (!TakeValues(text, 0, array)) return std::nullopt;
    absl::StrAppend(&lifted.rest, "[", lifted.arrays.size(), "]");
    lifted.rest.append(std::ranges::count(start.substr(0, start.size() - text.size()), '\n'), '\n');
    lifted.arrays.push_back(std::move(array));
  }
  return lifted;
}

}  // namespace pullback::cli
