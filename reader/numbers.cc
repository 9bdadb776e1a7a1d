#include "reader/numbers.h"

#include <charconv>
#include <cmath>
#include <limits>

namespace pullback::reader {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

template <class Number>
std::optional<Number> ParseWholeText(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class Integer>
std::optional<Integer> ParseWholeNumber(std::string_view text) {
  const std::optional<double> value = ParseNumber(text);
  if (!value) return std::nullopt;
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const std::optional<Integer> exact = ParseWholeText<Integer>(text)) return exact;
  // From 2^53 on, a double may have rounded the text.
  if (*value != std::trunc(*value) || std::abs(*value) >= 0x1p53) return std::nullopt;
  if (*value < 0 && !std::numeric_limits<Integer>::is_signed) return std::nullopt;
  return static_cast<Integer>(*value);
}

}  // namespace

std::optional<double> ParseNumber(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text == ".inf" || text == ".Inf" || text == ".INF" || text == "Infinity") {
    return sign * std::numeric_limits<double>::infinity();
  }
  if (text.empty() || !(IsDigit(text[0]) || text[0] == '.')) return std::nullopt;
  if (text.size() > 1 && text[0] == '0' && IsDigit(text[1])) return std::nullopt;
  const std::optional<double> magnitude = ParseWholeText<double>(text);
  if (!magnitude) return std::nullopt;
  return sign * *magnitude;
}

std::optional<int64_t> ParseInteger(std::string_view text) { return ParseWholeNumber<int64_t>(text); }

std::optional<uint64_t> ParseUnsigned(std::string_view text) { return ParseWholeNumber<uint64_t>(text); }

}  // namespace pullback::reader
