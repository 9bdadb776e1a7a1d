#include "core/language/source.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::language {
namespace {

bool ContinuesCharacter(char c) { return (static_cast<uint8_t>(c) & 0xC0U) == 0x80U; }

// Beside the control characters, these include the marks that break a line or turn its direction.
bool IsPrintable(char32_t c) {
  return c >= ' ' && (c < 0x7F || c > 0x9F) && (c < 0x2028 || c > 0x202E) && (c < 0x2066 || c > 0x2069) &&
         c != Character::kInvalid;
}

size_t CountCharacters(std::string_view text) {
  size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(FirstCharacter(text).bytes);
  return count;
}

// Characters `begin` to `end` of `text`, each as one that is safe to print, with "..." where more is left
// out.
std::string Printable(std::string_view text, size_t begin, size_t end) {
  std::string shown = begin > 0 ? "..." : "";
  for (size_t i = 0; i < end && !text.empty(); ++i) {
    const auto [code, bytes] = FirstCharacter(text);
    const std::string_view stand_in = absl::ascii_isspace(text[0]) ? " " : "?";
    if (i >= begin) shown += IsPrintable(code) ? text.substr(0, bytes) : stand_in;
    text.remove_prefix(bytes);
  }
  return text.empty() ? shown : shown + "...";
}

// The text around a place. `column` counts from the start of the line, and `caret` from that of `text`.
struct Excerpt {
  std::string text;
  size_t column;
  size_t caret = 0;
};

// In printable ASCII, whatever the expression holds.
Excerpt ExpressionExcerpt(std::string_view text, size_t offset) {
  constexpr size_t kReach = 20;
  const size_t begin = offset - std::min(offset, kReach);
  const size_t end = std::min(text.size(), offset + kReach);
  std::string near = begin > 0 ? "..." : "";
  for (const char c : text.substr(begin, end - begin)) {
    if (!ContinuesCharacter(c)) near += absl::ascii_isprint(c) ? c : (absl::ascii_isspace(c) ? ' ' : '?');
  }
  return {end < text.size() ? near + "..." : near, offset};
}

Excerpt ProgramExcerpt(std::string_view text, size_t offset) {
  constexpr size_t kWidth = 120;
  size_t start = text.substr(0, offset).rfind('\n') + 1;
  if (start == 0 && text.substr(0, offset).starts_with(kByteOrderMark)) start = kByteOrderMark.size();
  std::string_view line = text.substr(start, text.find('\n', start) - start);
  const size_t column = CountCharacters(line.substr(0, offset - start));
  if (line.ends_with('\r')) line.remove_suffix(1);
  const size_t end = std::max(kWidth, std::min(CountCharacters(line), column + kWidth / 2));
  const size_t begin = end - kWidth;
  return {Printable(line, begin, end), column, column - begin + (begin > 0 ? 3 : 0)};
}

Excerpt ExcerptAt(const Source& source, size_t offset) {
  const auto excerpt = source.dialect == Dialect::kProgram ? ProgramExcerpt : ExpressionExcerpt;
  return excerpt(source.text, std::min(offset, source.text.size()));
}

// A status keeps 800 bytes of its message, and this leaves room for the line and the caret.
std::string ProblemText(std::string_view problem) { return Printable(problem, 0, 450); }

}  // namespace

Character FirstCharacter(std::string_view text) {
  constexpr Character kBadByte = {Character::kInvalid, 1};
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};  // That needs so many bytes.
  const auto first = static_cast<uint8_t>(text[0]);
  const size_t bytes = std::countl_one(first);
  if (bytes == 0) return {first, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return kBadByte;
  char32_t code = first & (0x7FU >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    if (!ContinuesCharacter(c)) return kBadByte;
    code = code << 6U | (static_cast<uint8_t>(c) & 0x3FU);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeast[bytes] || code >= Character::kInvalid || is_surrogate ? kBadByte
                                                                             : Character{code, bytes};
}

int Source::LineOf(size_t offset) const {
  return 1 + static_cast<int>(std::ranges::count(std::string_view(text).substr(0, offset), '\n'));
}

std::string Source::Describe(size_t offset, const std::string& problem) const {
  const Excerpt excerpt = ExcerptAt(*this, offset);
  if (dialect == Dialect::kExpression) {
    return absl::StrCat(field, ", column ", excerpt.column + 1, ", near \"", excerpt.text,
                        "\": ", ProblemText(problem));
  }
  return absl::StrCat(Printable(file.empty() ? field : file, 0, 100), ", line ", LineOf(offset), ", column ",
                      excerpt.column + 1, ": ", ProblemText(problem), "\n", excerpt.text, "\n",
                      std::string(excerpt.caret, ' '), "^");
}

absl::Status Source::ErrorAt(size_t offset, const char* reason, const std::string& problem) const {
  const bool too_large = std::string_view(reason) == reason::kTooLarge;
  return ErrorAt(offset,
                 Error(too_large ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInvalidArgument,
                       reason, problem));
}

absl::Status Source::ErrorAt(size_t offset, const absl::Status& cause) const {
  std::string problem(cause.message());
  if (problem.starts_with(field + ": ")) problem.erase(0, field.size() + 2);
  Violation violation =
      ViolationOf(cause).value_or(Violation{field, ExcerptAt(*this, offset).text, ProblemText(problem)});
  violation.field = field;
  const std::string why = ReasonOf(cause);
  return Error(cause.code(), why.empty() ? reason::kInvalidValue : why.c_str(), Describe(offset, problem),
               violation);
}

}  // namespace pullback::language
