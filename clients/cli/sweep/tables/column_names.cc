#include "clients/cli/sweep/tables/column_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

// What stands before any bracket, with _ between its words.
std::string StemOf(const std::string& text) {
  const std::string stem = absl::StrReplaceAll(text.substr(0, text.find_first_of("[(")), {{"\xC2\xA0", " "}});
  return absl::StrJoin(absl::StrSplit(stem, absl::ByAnyChar(" \t\r\n-"), absl::SkipEmpty()), "_");
}

std::optional<std::vector<std::string>> ParseIndices(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  std::vector<std::string> indices;
  if (text.empty()) return indices;
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  indices = absl::StrSplit(absl::StrReplaceAll(text.substr(1, text.size() - 2), {{"][", ","}}), ',');
  const auto is_index = [](const std::string& index) {
    return index == "*" || (!index.empty() && std::ranges::all_of(index, absl::ascii_isdigit));
  };
  return std::ranges::all_of(indices, is_index) ? std::optional(indices) : std::nullopt;
}

}  // namespace

std::string ColumnName::Text() const {
  return indices.empty() ? input : input + "[" + absl::StrJoin(indices, "][") + "]";
}

std::optional<ColumnName> ParseColumnName(const std::string& text, const reader::Names& inputs) {
  std::string stem = StemOf(text);
  if (absl::StartsWithIgnoreCase(stem, "inputs.")) stem.erase(0, stem.find('.') + 1);
  const reader::Names matches = reader::Matches(stem, inputs);
  const auto indices = ParseIndices(text.substr(std::min(text.find_first_of("[("), text.size())));
  if (matches.size() != 1 || !indices) return std::nullopt;
  return ColumnName{*matches.begin(), *indices};
}

std::optional<std::string> NearestInput(const std::string& text, const reader::Names& inputs) {
  const std::string stem = StemOf(text);
  if (const reader::Names matches = reader::Matches(stem, inputs); !matches.empty()) return *matches.begin();
  // Short words are all near each other.
  const size_t most_slips = stem.size() >= 7 ? 2 : stem.size() / 5;
  for (size_t slips = 1; slips <= most_slips && stem.size() < 100; ++slips) {
    for (const std::string& input : inputs) {
      if (EditDistance(stem, input) == slips) return input;
    }
  }
  return std::nullopt;
}

}  // namespace pullback::cli
