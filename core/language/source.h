#ifndef PULLBACK_CORE_LANGUAGE_SOURCE_H_
#define PULLBACK_CORE_LANGUAGE_SOURCE_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace pullback::language {

enum class Dialect { kProgram, kExpression };

// A user's text, and errors that point into it.
struct Source {
  Dialect dialect;
  std::string field;  // Its path in a request.
  std::string text;
  std::string file;  // What the user calls a program, or empty.

  // From 1.
  int LineOf(size_t offset) const;
  // In a program: "FILE, line 7, column 16: PROBLEM", and then that line and a caret under the column. The
  // field stands in for a missing file.
  // In an expression: "FIELD, column N, near "TEXT": PROBLEM".
  std::string Describe(size_t offset, const std::string& problem) const;
  // That message, with the code that Violates gives `reason`.
  absl::Status ErrorAt(size_t offset, const char* reason, const std::string& problem) const;
  // Another's error, said of this place.
  absl::Status ErrorAt(size_t offset, const absl::Status& cause) const;
};

// The first character of UTF-8 text that is not empty. A byte that starts none is a kInvalid of its own.
struct Character {
  static constexpr char32_t kInvalid = 0x110000;

  char32_t code;
  size_t bytes;
};
Character FirstCharacter(std::string_view text);

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_SOURCE_H_
