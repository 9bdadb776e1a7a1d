#include "core/expression/lexer.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::expression {
namespace {

// Each spelling and its symbol, with the longer spellings first.
constexpr std::pair<std::string_view, std::string_view> kSymbols[] = {
    {"**", "^"},  {"&&", "and"}, {"||", "or"}, {"<=", "<="}, {">=", ">="}, {"==", "=="},
    {"!=", "!="}, {"!", "not"},  {"<", "<"},   {">", ">"},   {"+", "+"},   {"-", "-"},
    {"*", "*"},   {"/", "/"},    {"^", "^"},   {"(", "("},   {")", ")"},   {"[", "["},
    {"]", "]"},   {",", ","},    {"?", "?"},   {":", ":"}};

bool StartsName(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool ContinuesName(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool ContinuesCharacter(char c) { return (static_cast<uint8_t>(c) & 0xC0U) == 0x80U; }

// The text around `offset`, in printable ASCII whatever the text holds.
std::string Near(const std::string& text, size_t offset) {
  constexpr size_t kReach = 20;
  const size_t begin = offset - std::min(offset, kReach);
  const size_t end = std::min(text.size(), offset + kReach);
  std::string near = begin > 0 ? "..." : "";
  for (size_t i = begin; i < end; ++i) {
    const char c = text[i];
    if (!ContinuesCharacter(c)) near += absl::ascii_isprint(c) ? c : (absl::ascii_isspace(c) ? ' ' : '?');
  }
  return end < text.size() ? near + "..." : near;
}

// What is wrong with the character that `rest` starts with.
std::string WhyUnexpected(std::string_view rest) {
  if (rest[0] == '=') return R"("=" is no operator; "==" compares)";
  if (rest[0] == '%') return R"("%" is no operator; write mod(a, b))";
  if (absl::ascii_isprint(rest[0])) return absl::StrCat("\"", std::string(1, rest[0]), "\" is no operator");
  uint32_t code = static_cast<uint8_t>(rest[0]);
  const size_t bytes = std::countl_one(static_cast<uint8_t>(code));
  if (bytes > 0) {
    if (bytes == 1 || bytes > 4 || bytes > rest.size() ||
        !std::ranges::all_of(rest.substr(1, bytes - 1), ContinuesCharacter)) {
      return absl::StrCat("the byte 0x", absl::Hex(code), " is not printable ASCII");
    }
    code &= 0x7FU >> bytes;
    for (size_t i = 1; i < bytes; ++i) code = code << 6U | (static_cast<uint8_t>(rest[i]) & 0x3FU);
  }
  const bool is_dash = code == 0x2212 || (code >= 0x2010 && code <= 0x2015);
  return absl::StrCat("the character U+",
                      absl::AsciiStrToUpper(absl::StrCat(absl::Hex(code, absl::kZeroPad4))),
                      " is not printable ASCII", is_dash ? R"(; write "-" for a minus)" : "");
}

absl::StatusOr<Token> ReadToken(const Source& source, size_t offset) {
  const std::string_view rest = std::string_view(source.text).substr(offset);
  const auto at = [&](size_t i) { return i < rest.size() ? rest[i] : '\0'; };
  if (absl::ascii_isdigit(at(0)) || (at(0) == '.' && absl::ascii_isdigit(at(1)))) {
    double number = 0;
    const char* begin = &source.text[offset];
    const auto [end, error] = std::from_chars(begin, begin + rest.size(), number);
    if (error != std::errc()) {
      return source.ErrorAt(offset, reason::kInvalidValue, "the number is outside the range of float64");
    }
    return Token{Token::kNumber, offset, std::string(begin, end), "", number};
  }
  if (StartsName(at(0))) {
    size_t size = 1;
    while (ContinuesName(at(size)) || (at(size) == '.' && StartsName(at(size + 1)))) ++size;
    const std::string name(rest.substr(0, size));
    return IsReserved(name) ? Token{Token::kSymbol, offset, name, name} : Token{Token::kName, offset, name};
  }
  for (const auto& [spelling, symbol] : kSymbols) {
    if (rest.starts_with(spelling))
      return Token{Token::kSymbol, offset, std::string(spelling), std::string(symbol)};
  }
  return source.ErrorAt(offset, reason::kInvalidValue, WhyUnexpected(rest));
}

}  // namespace

absl::Status Source::ErrorAt(size_t offset, const char* reason, const std::string& problem) const {
  const bool too_large = std::string_view(reason) == reason::kTooLarge;
  return ErrorAt(offset,
                 Error(too_large ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInvalidArgument,
                       reason, problem));
}

absl::Status Source::ErrorAt(size_t offset, const absl::Status& cause) const {
  std::string problem(cause.message());
  if (problem.starts_with(field + ": ")) problem.erase(0, field.size() + 2);
  const std::string near = Near(text, offset);
  Violation violation = ViolationOf(cause).value_or(Violation{field, near, problem});
  violation.field = field;
  const std::string why = ReasonOf(cause);
  return Error(cause.code(), why.empty() ? reason::kInvalidValue : why.c_str(),
               absl::StrCat(field, ", column ", offset + 1, ", near \"", near, "\": ", problem), violation);
}

absl::StatusOr<std::vector<Token>> Tokenize(const Source& source) {
  std::vector<Token> tokens;
  for (size_t offset = 0; offset < source.text.size();) {
    if (absl::ascii_isspace(source.text[offset])) {
      ++offset;
      continue;
    }
    ASSIGN_OR_RETURN(Token token, ReadToken(source, offset));
    offset += token.text.size();
    tokens.push_back(std::move(token));
  }
  tokens.push_back({Token::kEnd, source.text.size()});
  return tokens;
}

bool IsName(const std::string& text) {
  return !text.empty() && StartsName(text[0]) && std::ranges::all_of(text, ContinuesName);
}

bool IsReserved(const std::string& name) {
  return name == "if" || name == "and" || name == "or" || name == "not";
}

}  // namespace pullback::expression
