#include "clients/cli/formats/quantities.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "reader/numbers.h"

namespace pullback::cli {

std::optional<int64_t> ParseBytes(std::string_view text) {
  double scale = 1;
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    scale *= 1024;
    if (!text.ends_with(unit)) continue;
    text.remove_suffix(unit.size());
    if (text.ends_with(' ')) text.remove_suffix(1);
    const double bytes = reader::ParseNumber(text).value_or(-1) * scale;
    if (bytes < 0 || bytes >= 0x1p63) return std::nullopt;
    return static_cast<int64_t>(bytes);
  }
  const std::optional<int64_t> bytes = reader::ParseInteger(text);
  return bytes && *bytes >= 0 ? bytes : std::nullopt;
}

std::optional<double> ParseSeconds(std::string_view text) {
  constexpr double kDay = 24 * 3600;
  constexpr std::array<std::pair<std::string_view, double>, 6> kUnits = {
      {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", kDay}, {"", 1}}};
  const auto& [unit, scale] =
      *std::ranges::find_if(kUnits, [&](const auto& entry) { return text.ends_with(entry.first); });
  const double seconds = reader::ParseNumber(text.substr(0, text.size() - unit.size())).value_or(-1) * scale;
  return seconds >= 0 && seconds <= 3660 * kDay ? std::optional(seconds) : std::nullopt;
}

std::string FormatNumber(double value) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace pullback::cli
