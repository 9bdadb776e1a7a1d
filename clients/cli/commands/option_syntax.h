#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_OPTION_SYNTAX_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_OPTION_SYNTAX_H_

// The kinds of value that options take.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "clients/cli/commands/commands.h"
#include "clients/cli/formats/quantities.h"
#include "clients/cli/formats/save.h"
#include "reader/numbers.h"

namespace pullback::cli {

// What an option's value looks like. CLI11's own conversions would read 010 as 8 and -1 as 2^64 - 1.
template <class Value>
struct Syntax {
  const char* placeholder;
  const char* rule;
  std::optional<Value> (*parse)(std::string_view);
};

inline std::optional<std::string> ParseText(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

inline std::optional<std::string> ParseDevice(std::string_view text) {
  return text == "auto" || text == "cpu" || text == "cuda" ? ParseText(text) : std::nullopt;
}

inline std::optional<std::string> ParseInstructionSet(std::string_view text) {
  return text == "auto" || text == "avx512" || text == "avx2" || text == "baseline" ? ParseText(text)
                                                                                    : std::nullopt;
}

inline std::optional<int> ParseCount(std::string_view text) {
  const std::optional<int64_t> count = reader::ParseInteger(text);
  return count && *count >= 0 && *count <= INT32_MAX ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

inline std::optional<int> ParsePositiveCount(std::string_view text) {
  return ParseCount(text) > 0 ? ParseCount(text) : std::nullopt;
}

inline std::optional<int> ParseSmallCount(std::string_view text) {
  return ParseCount(text) <= 256 ? ParsePositiveCount(text) : std::nullopt;
}

inline std::optional<int> ParseThreads(std::string_view text) {
  return ParseCount(text) <= 256 ? ParseCount(text) : std::nullopt;
}

inline std::optional<int64_t> ParsePodMemory(std::string_view text) {
  // Kubernetes writes 4Gi.
  const std::optional<int64_t> bytes = ParseBytes(std::string(text) + (text.ends_with('i') ? "B" : ""));
  return bytes >= int64_t{1} << 26 && bytes <= int64_t{1} << 46 ? bytes : std::nullopt;
}

inline std::optional<double> ParsePositive(std::string_view text) {
  return reader::ParseNumber(text) > 0 && std::isfinite(*reader::ParseNumber(text))
             ? reader::ParseNumber(text)
             : std::nullopt;
}

inline std::optional<LogLevel> ParseLogLevel(std::string_view text) {
  constexpr std::array<std::string_view, 4> kNames = {"info", "warning", "error", "off"};
  const auto* const name = std::ranges::find(kNames, text);
  return name == kNames.end() ? std::nullopt : std::optional(static_cast<LogLevel>(name - kNames.begin()));
}

inline std::optional<double> ParseFraction(std::string_view text) {
  const std::optional<double> number = reader::ParseNumber(text);
  return number && *number > 0 && *number < 1 ? number : std::nullopt;
}

using NamedPath = std::pair<std::string, std::string>;
using NamedRange = std::pair<std::string, std::pair<double, double>>;

inline std::optional<NamedPath> ParseSave(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
  const NamedPath save(text.substr(0, equals), text.substr(equals + 1));
  return FormatOfPath(save.second) ? std::optional(save) : std::nullopt;
}

inline std::optional<NamedRange> ParseRange(std::string_view text) {
  std::string name;
  if (const size_t equals = text.find('='); equals != std::string_view::npos) {
    name = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) return std::nullopt;
  const std::optional<double> low = reader::ParseNumber(text.substr(0, comma));
  const std::optional<double> high = reader::ParseNumber(text.substr(comma + 1));
  if (!low || !high || *low == *high || !std::isfinite(*high - *low)) return std::nullopt;
  return NamedRange(name, {*low, *high});
}

inline std::optional<int> ParseBits(std::string_view text) {
  return text == "8" || text == "16" ? ParseCount(text) : std::nullopt;
}

inline constexpr Syntax<std::string> kName = {"NAME", "a name", ParseText};
inline constexpr Syntax<std::string> kId = {"ID", "a session's id", ParseText};
inline constexpr Syntax<std::string> kPath = {"PATH", "a file's path", ParseText};
inline constexpr Syntax<std::string> kAddress = {"HOST:PORT", "an address such as 127.0.0.1:50051",
                                                 ParseText};
inline constexpr Syntax<std::string> kDevice = {"auto|cpu|cuda", "auto, cpu or cuda", ParseDevice};
inline constexpr Syntax<std::string> kInstructionSet = {"SET", "auto, avx512, avx2 or baseline",
                                                        ParseInstructionSet};
inline constexpr Syntax<int> kCount = {"N", "a whole number from 0 to 2^31 - 1", ParseCount};
inline constexpr Syntax<int> kPositiveCount = {"N", "a whole number from 1 to 2^31 - 1", ParsePositiveCount};
inline constexpr Syntax<double> kPositive = {"NUMBER", "a number above 0", ParsePositive};
inline constexpr Syntax<double> kTime = {"TIME", "a time such as 500ms, 30s, 10m, 24h or 7d", ParseSeconds};
inline constexpr Syntax<LogLevel> kLogLevel = {"LEVEL", "info, warning, error or off", ParseLogLevel};
inline constexpr Syntax<uint64_t> kSeed = {"N", "a whole number from 0 to 2^64 - 1", reader::ParseUnsigned};
inline constexpr Syntax<double> kFraction = {"NUMBER", "a number between 0 and 1", ParseFraction};
inline constexpr Syntax<int64_t> kBytes = {"BYTES", "a number of bytes, KiB, MiB or GiB, such as 256MiB",
                                           ParseBytes};
inline constexpr Syntax<NamedPath> kSave = {
    "NAME=PATH", "NAME=PATH, with a path that ends in .npy, .png, .vtp or .vti", ParseSave};
inline constexpr Syntax<NamedRange> kRange = {
    "[NAME=]LOW,HIGH", "two different numbers, such as -1,1 or height=-1,1", ParseRange};
inline constexpr Syntax<std::string> kFolder = {"DIR", "a folder's path", ParseText};
inline constexpr Syntax<int> kSmallCount = {"N", "a whole number from 1 to 256", ParseSmallCount};
inline constexpr Syntax<int> kThreads = {"N", "a whole number from 0 to 256", ParseThreads};
inline constexpr Syntax<int64_t> kPodMemory = {"BYTES", "at least 64MiB, in MiB or GiB, such as 4GiB",
                                               ParsePodMemory};
inline constexpr Syntax<int> kBits = {"8|16", "8 or 16", ParseBits};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_OPTION_SYNTAX_H_
