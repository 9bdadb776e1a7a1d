#ifndef PULLBACK_READER_ENCODING_H_
#define PULLBACK_READER_ENCODING_H_

#include <optional>
#include <string>
#include <string_view>

namespace pullback::reader {

inline constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

// Whether it has the byte-order mark of UTF-16, in either order.
bool StartsAsUtf16(std::string_view text);

// Empty unless `text` is valid in `encoding`.
std::optional<std::string> ToUtf8(std::string text, const char* encoding);
bool IsUtf8(const std::string& text);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_ENCODING_H_
