#ifndef PULLBACK_CLIENTS_CLI_FORMATS_JSON_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_JSON_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/array.h"

namespace pullback::cli {

// Keys, and values that are JSON already.
using JsonMembers = std::vector<std::pair<std::string, std::string>>;

std::string JsonString(std::string_view text);

// A list on one line.
template <class Texts>
std::string JsonStrings(const Texts& texts) {
  std::string items;
  for (const std::string& text : texts) items += (items.empty() ? "" : ", ") + JsonString(text);
  return "[" + items + "]";
}

// The shortest text that reads back as the same double, and as a real. JSON has only `null` for a value
// that is not finite.
std::string JsonReal(double value);
void AppendJsonReal(double value, std::string& json);

// Nested lists on one line.
std::string JsonArray(const client::Array& array);
void AppendJsonArray(const client::Array& array, std::string& json);
// Of one entry along its first axis.
void AppendJsonRow(const client::Array& array, int64_t row, std::string& json);

// An object with a line for each member, to stand inside `depth` others.
std::string JsonObject(const JsonMembers& members, int depth = 0);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_JSON_H_
