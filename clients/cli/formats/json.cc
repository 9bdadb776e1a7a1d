#include "clients/cli/formats/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "rapidjson/writer.h"

namespace pullback::cli {
namespace {

// Appends the part of `array` from `axis` on whose first value is `next`, and moves `next` past it.
void AppendArray(const client::Array& array, size_t axis, size_t& next, std::string& json) {
  if (axis == array.shape.size()) {
    const double value = array.values[next++];
    const bool integer = array.dtype == v1::D_TYPE_INT32 || array.dtype == v1::D_TYPE_INT64;
    return integer ? absl::StrAppend(&json, static_cast<int64_t>(value)) : AppendJsonReal(value, json);
  }
  json += '[';
  for (int64_t i = 0; i < array.shape[axis]; ++i) {
    if (i > 0) json += ", ";
    AppendArray(array, axis + 1, next, json);
  }
  json += ']';
}

}  // namespace

std::string JsonString(std::string_view text) {
  rapidjson::StringBuffer json;
  rapidjson::Writer<rapidjson::StringBuffer>(json).String(text.empty() ? "" : text.data(), text.size());
  return {json.GetString(), json.GetSize()};
}

std::string JsonReal(double value) {
  std::string json;
  AppendJsonReal(value, json);
  return json;
}

void AppendJsonReal(double value, std::string& json) {
  if (!std::isfinite(value)) return absl::StrAppend(&json, "null");
  std::array<char, 32> text;
  char* const end = std::to_chars(text.data(), text.data() + text.size(), value).ptr;
  json.append(text.data(), end);
  if (std::none_of(text.data(), end, [](char c) { return c == '.' || c == 'e'; })) json += ".0";
}

std::string JsonArray(const client::Array& array) {
  std::string json;
  AppendJsonArray(array, json);
  return json;
}

void AppendJsonArray(const client::Array& array, std::string& json) {
  size_t next = 0;
  AppendArray(array, 0, next, json);
}

void AppendJsonRow(const client::Array& array, int64_t row, std::string& json) {
  size_t next = array.values.size() / array.shape[0] * row;
  AppendArray(array, 1, next, json);
}

std::string JsonObject(const JsonMembers& members, int depth) {
  if (members.empty()) return "{}";
  const std::string indent(2 * static_cast<size_t>(depth), ' ');
  std::string json;
  for (const auto& [key, value] : members) {
    absl::StrAppend(&json, json.empty() ? "{\n  " : ",\n  ", indent, JsonString(key), ": ", value);
  }
  absl::StrAppend(&json, "\n", indent, "}");
  return json;
}

}  // namespace pullback::cli
