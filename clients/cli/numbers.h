#ifndef PULLBACK_CLIENTS_CLI_NUMBERS_H_
#define PULLBACK_CLIENTS_CLI_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pullback::cli {

// The double nearest to a decimal such as `-1.5`, `.5` or `1e-3`, or YAML's `.inf` or Python's `Infinity`.
// Empty for anything else, including NaN, a value past a double's range, and `010`, which is 8 to some
// YAML readers and 10 to others.
std::optional<double> ParseNumber(std::string_view text);

// A whole number, exactly. `100.0` and `1e2` count as whole.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<uint64_t> ParseUnsigned(std::string_view text);

// A count of bytes, such as `4096`, `256MiB` or `1.5 GiB`.
std::optional<int64_t> ParseBytes(std::string_view text);

// A time in seconds, such as `90`, `250ms`, `30s`, `1.5m`, `24h` or `7d`, of at most ten years.
std::optional<double> ParseSeconds(std::string_view text);

// The shortest text that reads back as `value`.
std::string FormatNumber(double value);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_NUMBERS_H_
