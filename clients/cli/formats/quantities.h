#ifndef PULLBACK_CLIENTS_CLI_FORMATS_QUANTITIES_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_QUANTITIES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pullback::cli {

// A count of bytes, such as `4096`, `256MiB` or `1.5 GiB`.
std::optional<int64_t> ParseBytes(std::string_view text);

// A time in seconds, such as `90`, `250ms`, `30s`, `1.5m`, `24h` or `7d`, of at most ten years.
std::optional<double> ParseSeconds(std::string_view text);

// The shortest text that reads back as `value`.
std::string FormatNumber(double value);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_QUANTITIES_H_
