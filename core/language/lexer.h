#ifndef PULLBACK_CORE_LANGUAGE_LEXER_H_
#define PULLBACK_CORE_LANGUAGE_LEXER_H_

// The tokens of programs and of expressions.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "core/language/source.h"

namespace pullback::language {

struct Token {
  enum Kind { kNumber, kString, kName, kSymbol, kNewline, kIndent, kDedent, kEnd };

  Kind kind;
  size_t offset;
  std::string_view written;  // Points into the source.
  // A name, a string with its escapes read, or an operator or keyword. An expression's operators are spelt
  // as in a program: "**" for "^", and "and" for "&&".
  std::string text;
  double number = 0;
  bool is_whole = false;
};

// The lexer and the parsers throw this, and the functions of parser.h return its status.
struct SyntaxError {
  absl::Status status;
};
[[noreturn]] void Refuse(const Source& source, size_t offset, const std::string& problem);
[[noreturn]] void RefuseNesting(const Source& source, size_t offset);

// The last token is kEnd. In a program each statement's line ends in a kNewline, and each kIndent has its
// kDedent. Python's operators and keywords that the language lacks are tokens, which the parser explains.
std::vector<Token> Tokenize(const Source& source);

// Whether `text` is a plain identifier: ASCII letters, digits and underscores, with no digit first.
bool IsName(const std::string& text);
// Whether `name` is a keyword of expressions. The names of functions and `pi` are not.
bool IsReserved(const std::string& name);

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_LEXER_H_
