#include "reader/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"

namespace pullback::reader {

bool StartsAsUtf16(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

std::optional<std::string> ToUtf8(std::string text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string converted(3 * text.size(), '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  converted.resize(converted.size() - out_left);
  return converted;
}

bool IsUtf8(const std::string& text) {
  return std::ranges::all_of(text, absl::ascii_isascii) || ToUtf8(text, "UTF-8");
}

}  // namespace pullback::reader
