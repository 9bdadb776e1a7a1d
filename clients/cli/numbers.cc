#include "clients/cli/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

namespace pullback::cli {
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

std::optional<int64_t> ParseBytes(std::string_view text) {
  double scale = 1;
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    scale *= 1024;
    if (!text.ends_with(unit)) continue;
    text.remove_suffix(unit.size());
    if (text.ends_with(' ')) text.remove_suffix(1);
    const double bytes = ParseNumber(text).value_or(-1) * scale;
    if (bytes < 0 || bytes >= 0x1p63) return std::nullopt;
    return static_cast<int64_t>(bytes);
  }
  const std::optional<int64_t> bytes = ParseInteger(text);
  return bytes && *bytes >= 0 ? bytes : std::nullopt;
}

std::optional<double> ParseSeconds(std::string_view text) {
  constexpr double kDay = 24 * 3600;
  constexpr std::array<std::pair<std::string_view, double>, 6> kUnits = {
      {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", kDay}, {"", 1}}};
  const auto& [unit, scale] =
      *std::ranges::find_if(kUnits, [&](const auto& entry) { return text.ends_with(entry.first); });
  const double seconds = ParseNumber(text.substr(0, text.size() - unit.size())).value_or(-1) * scale;
  return seconds >= 0 && seconds <= 3660 * kDay ? std::optional(seconds) : std::nullopt;
}

std::string FormatNumber(double value) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace pullback::cli
