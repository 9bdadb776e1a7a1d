#ifndef PULLBACK_CORE_EXPRESSION_LEXER_H_
#define PULLBACK_CORE_EXPRESSION_LEXER_H_

// The tokens of an expression, and errors that point into its text.

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace pullback::expression {

struct Token {
  enum Kind { kNumber, kName, kSymbol, kEnd };

  Kind kind;
  size_t offset;
  std::string text;    // As it was written.
  std::string symbol;  // Of an operator or keyword, in one spelling: "^" for "**", and "and" for "&&".
  double number = 0;
};

struct Source {
  std::string field;
  std::string text;

  // "FIELD, column N, near "TEXT": PROBLEM", with the code that Violates gives `reason`.
  absl::Status ErrorAt(size_t offset, const char* reason, const std::string& problem) const;
  // Another's error, said of this place.
  absl::Status ErrorAt(size_t offset, const absl::Status& cause) const;
};

// The last token is kEnd.
absl::StatusOr<std::vector<Token>> Tokenize(const Source& source);

// Whether `text` is a plain identifier: ASCII letters, digits and underscores, with no digit first.
bool IsName(const std::string& text);
// Whether `name` is a keyword. The names of functions and `pi` are not.
bool IsReserved(const std::string& name);

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_LEXER_H_
