#ifndef PULLBACK_READER_NUMBERS_H_
#define PULLBACK_READER_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace pullback::reader {

// The double nearest to a decimal such as `-1.5`, `.5` or `1e-3`, or YAML's `.inf` or Python's `Infinity`.
// Empty for anything else, including NaN, a value past a double's range, and `010`, which is 8 to some
// YAML readers and 10 to others.
std::optional<double> ParseNumber(std::string_view text);

// A whole number, exactly. `100.0` and `1e2` count as whole.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<uint64_t> ParseUnsigned(std::string_view text);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_NUMBERS_H_
