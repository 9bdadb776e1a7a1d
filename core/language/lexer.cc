#include "core/language/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/errors.h"
#include "core/language/parser.h"

namespace pullback::language {
namespace {

// Longer spellings come first.
constexpr std::string_view kProgramSymbols[] = {"**=", "//=", "<<=", ">>=", "...", "//", "<<",
                                                ">>",  "->",  ":=",  "+=",  "-=",  "*=", "/=",
                                                "%=",  "@=",  "&=",  "|=",  "^="};
constexpr std::string_view kCommonSymbols[] = {"**", "&&", "||", "<=", ">=", "==", "!="};
constexpr std::string_view kCommonSigns = "!<>+-*/^()[],?:";
constexpr std::string_view kProgramSigns = "=%@.;{}&|~";
constexpr std::pair<std::string_view, std::string_view> kExpressionSpellings[] = {
    {"^", "**"}, {"&&", "and"}, {"||", "or"}, {"!", "not"}};

constexpr std::string_view kKeywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

// Latin, Greek, Cyrillic, Armenian, Hebrew, Arabic, kana, Han and Hangul. Python compares names in their NFKC
// form, so these are the letters that it leaves alone, and the variants that Name() replaces as it does.
constexpr std::pair<char32_t, char32_t> kLetters[] = {
    {0xC0, 0xD6},     {0xD8, 0xF6},     {0xF8, 0x131},   {0x134, 0x13E},   {0x141, 0x148},   {0x14A, 0x17E},
    {0x180, 0x1C3},   {0x1CD, 0x1F0},   {0x1F4, 0x2AF},  {0x1E00, 0x1E99}, {0x1EA0, 0x1EFF}, {0x386, 0x386},
    {0x388, 0x38A},   {0x38C, 0x38C},   {0x38E, 0x3A1},  {0x3A3, 0x3CF},   {0x400, 0x481},   {0x48A, 0x52F},
    {0x531, 0x556},   {0x561, 0x586},   {0x5D0, 0x5EA},  {0x620, 0x64A},   {0x3041, 0x3096}, {0x30A1, 0x30FA},
    {0x30FC, 0x30FC}, {0x4E00, 0x9FFF}, {0xAC00, 0xD7A3}};
constexpr std::pair<const char*, const char*> kVariants[] = {
    {"\u00B5", "μ"}, {"\u03D1", "θ"}, {"\u03D5", "φ"}, {"\u03F1", "ρ"},
    {"\u03F5", "ε"}, {"\u210F", "ħ"}, {"\u2113", "l"}, {"\u2126", "Ω"}};

bool StartsName(char c) { return absl::ascii_isalpha(c) || c == '_'; }
bool ContinuesName(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool IsAmong(char c, std::string_view set) { return set.find(c) != set.npos; }

bool IsDigit(char c, int base) { return base == 16 ? absl::ascii_isxdigit(c) : c >= '0' && c < '0' + base; }

std::string Utf8(uint32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  std::string text(code < 0x800 ? 2 : (code < 0x10000 ? 3 : 4), '\0');
  for (size_t i = text.size() - 1; i > 0; --i, code >>= 6U)
    text[i] = static_cast<char>(0x80U | (code & 0x3FU));
  text[0] = static_cast<char>(0xFF00U >> text.size() | code);
  return text;
}

class Lexer {
 public:
  explicit Lexer(const Source& source)
      : source_(source), text_(source.text), is_program_(source.dialect == Dialect::kProgram) {}

  std::vector<Token> Run() && {
    if (is_program_) {
      CheckEncoding();
      Take(kByteOrderMark);
      while (at_ < text_.size()) Line();
      if (!brackets_.empty()) Fail(brackets_.back(), "this bracket is never closed");
      for (start_ = at_; indents_.size() > 1; indents_.pop_back()) Emit(Token::kDedent);
    }
    while (at_ < text_.size()) {
      if (absl::ascii_isspace(Peek())) {
        ++at_;
      } else {
        ReadToken();
      }
    }
    start_ = at_;
    Emit(Token::kEnd);
    return std::move(tokens_);
  }

 private:
  // Python accepts a mix of tabs and spaces only if the blocks are the same for tabs of 8 columns and of 1.
  struct Indent {
    size_t wide = 0;
    size_t narrow = 0;
  };

  [[noreturn]] void Fail(size_t offset, const std::string& problem) const {
    Refuse(source_, offset, problem);
  }
  std::string_view rest() const { return text_.substr(at_); }
  std::string_view written() const { return text_.substr(start_, at_ - start_); }
  char Peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool AtLineEnd() const { return at_ == text_.size() || Peek() == '\n' || Peek() == '\r'; }
  bool TakeNewline() { return Take("\n") || Take("\r\n"); }

  bool Take(std::string_view prefix) {
    if (!rest().starts_with(prefix)) return false;
    at_ += prefix.size();
    return true;
  }

  Token& Emit(Token::Kind kind, std::string_view text = "") {
    return tokens_.emplace_back(Token{kind, start_, written(), std::string(text)});
  }

  void CheckEncoding() const {
    for (size_t i = 0; i < text_.size();) {
      const auto [code, bytes] = FirstCharacter(text_.substr(i));
      if (code == Character::kInvalid) Fail(i, "this byte is not UTF-8; save the program in that encoding");
      if (code == 0) Fail(i, "a program cannot hold the character U+0000; save it as UTF-8");
      if (code == '\r' && !text_.substr(i).starts_with("\r\n"))
        Fail(i, "a line must end in LF or CRLF, not CR");
      i += bytes;
    }
  }

  // One line of a program, with those that backslashes and strings join to it.
  void Line() {
    Indent indent;
    for (; IsAmong(Peek(), " \t\f"); ++at_) {
      const size_t wide = Peek() == '\t' ? (indent.wide / 8 + 1) * 8 : indent.wide + 1;
      indent = Peek() == '\f' ? Indent() : Indent{wide, indent.narrow + 1};
    }
    const bool is_blank = AtLineEnd() || Peek() == '#';
    if (!is_blank && brackets_.empty()) Align(indent);
    while (!AtLineEnd() && Peek() != '#') {
      if (IsAmong(Peek(), " \t\f")) {
        ++at_;
      } else if (Take("\\")) {
        if (!TakeNewline()) Fail(at_ - 1, "a backslash joins two lines, so it must end the first");
      } else {
        ReadToken();
      }
    }
    start_ = at_;
    if (!is_blank && brackets_.empty()) Emit(Token::kNewline);
    while (!AtLineEnd()) ++at_;
    TakeNewline();
  }

  void Align(Indent indent) {
    start_ = at_;
    if (indent.wide > indents_.back().wide && indent.narrow > indents_.back().narrow) {
      indents_.push_back(indent);
      Emit(Token::kIndent);
    }
    for (; indent.wide < indents_.back().wide; indents_.pop_back()) Emit(Token::kDedent);
    if (indent.wide == indents_.back().wide && indent.narrow == indents_.back().narrow) return;
    const bool has_tabs = indent.wide != indent.narrow || indents_.back().wide != indents_.back().narrow;
    Fail(at_, absl::StrCat("the indentation matches no block around this line",
                           has_tabs ? "; indent with tabs or with spaces, not both" : ""));
  }

  void ReadToken() {
    start_ = at_;
    if (IsDigit(Peek(), 10) || (Peek() == '.' && IsDigit(Peek(1), 10)))
      return is_program_ ? Number() : Real();
    if (StartsName(Peek()) || AtLetter()) return Name();
    if (AtQuote()) return String();
    const auto take = [&](std::string_view symbol) { return Take(symbol); };
    const bool is_long = (is_program_ && std::ranges::any_of(kProgramSymbols, take)) ||
                         std::ranges::any_of(kCommonSymbols, take);
    if (!is_long) {
      if (!IsAmong(Peek(), kCommonSigns) && !(is_program_ && IsAmong(Peek(), kProgramSigns))) Unexpected();
      ++at_;
    }
    Token& token = Emit(Token::kSymbol, written());
    if (is_program_) return MatchBracket(token.text[0]);
    for (const auto& [spelling, symbol] : kExpressionSpellings) {
      if (token.written == spelling) token.text = symbol;
    }
  }

  void MatchBracket(char c) {
    constexpr std::string_view kOpening = "([{";
    constexpr std::string_view kClosing = ")]}";
    if (IsAmong(c, kOpening)) {
      if (brackets_.size() == kMaxNesting) RefuseNesting(source_, at_);
      brackets_.push_back(start_);
    } else if (IsAmong(c, kClosing)) {
      if (brackets_.empty()) Fail(start_, "this bracket closes nothing");
      if (const char opening = text_[brackets_.back()]; kOpening.find(opening) != kClosing.find(c)) {
        Fail(start_, absl::StrCat("this bracket does not match the \"", std::string(1, opening),
                                  "\" on line ", source_.LineOf(brackets_.back())));
      }
      brackets_.pop_back();
    }
  }

  [[noreturn]] void Unexpected() const {
    const char c = Peek();
    if (c == '=') Fail(at_, R"("=" is no operator; "==" compares)");
    if (c == '%') Fail(at_, R"("%" is no operator; write mod(a, b))");
    if (absl::ascii_isprint(c)) Fail(at_, absl::StrCat("\"", std::string(1, c), "\" is no operator"));
    const uint32_t code = FirstCharacter(rest()).code;
    if (code == Character::kInvalid) {
      Fail(at_, absl::StrCat("the byte 0x", absl::Hex(static_cast<uint8_t>(c)), " is not printable ASCII"));
    }
    const bool is_dash = code == 0x2212 || (code >= 0x2010 && code <= 0x2015);
    Fail(at_, absl::StrCat(
                  "the character U+", absl::AsciiStrToUpper(absl::StrCat(absl::Hex(code, absl::kZeroPad4))),
                  is_program_ ? " may stand only in a string or a comment" : " is not printable ASCII",
                  is_dash ? R"(; write "-" for a minus)" : ""));
  }

  // Whether a program has a letter here that is not ASCII.
  bool AtLetter() const {
    if (!is_program_ || absl::ascii_isascii(Peek())) return false;
    const char32_t c = FirstCharacter(rest()).code;
    return std::ranges::any_of(kLetters, [&](auto range) { return c >= range.first && c <= range.second; }) ||
           std::ranges::any_of(kVariants, [&](auto variant) { return rest().starts_with(variant.first); });
  }

  void Name() {
    while (ContinuesName(Peek()) || AtLetter() || (!is_program_ && Peek() == '.' && StartsName(Peek(1)))) {
      at_ += FirstCharacter(rest()).bytes;
    }
    std::string name(written());
    if (is_program_ ? std::ranges::count(kKeywords, name) > 0 : IsReserved(name)) {
      Emit(Token::kSymbol, name);
    } else if (AtQuote() && name.size() <= 2 && name.find_first_not_of("rRuUbBfF") == name.npos) {
      String();
    } else {
      if (!IsName(name)) absl::StrReplaceAll(std::span(kVariants), &name);
      Emit(Token::kName, name);
    }
  }

  // Reads the number that `digits` starts with, and returns its length.
  size_t ReadReal(std::string_view digits, double& number) const {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc()) Fail(start_, "the number is outside the range of float64");
    return end - digits.data();
  }

  // A number of an expression.
  void Real() {
    double number = 0;
    at_ += ReadReal(rest(), number);
    Token& token = Emit(Token::kNumber);
    token.number = number;
    token.is_whole = std::ranges::all_of(token.written, absl::ascii_isdigit);
  }

  void SkipDigits(int base) {
    while (IsDigit(Peek(), base) || (Peek() == '_' && IsDigit(Peek(1), base))) ++at_;
  }

  // A number of a program.
  void Number() {
    const char prefix = Peek() == '0' ? absl::ascii_tolower(Peek(1)) : '\0';
    const int base = prefix == 'x' ? 16 : (prefix == 'o' ? 8 : (prefix == 'b' ? 2 : 10));
    if (base != 10) at_ += 2;
    SkipDigits(base);
    const size_t whole_end = at_;
    if (base == 10) {
      if (Take(".") && IsDigit(Peek(), 10)) SkipDigits(10);
      const size_t mark = IsAmong(Peek(1), "+-") ? 2 : 1;
      if (IsAmong(Peek(), "eE") && IsDigit(Peek(mark), 10)) {
        at_ += mark;
        SkipDigits(10);
      }
    }
    const std::string digits =
        absl::StrReplaceAll(std::string(written().substr(base == 10 ? 0 : 2)), {{"_", ""}});
    if (IsAmong(Peek(), "jJ") && !ContinuesName(Peek(1))) {
      Fail(start_, "complex numbers are not in the language; keep the two parts in a vector");
    }
    if (digits.empty() || ContinuesName(Peek()) || AtLetter()) {
      Fail(start_, R"(this is no number; a product needs its "*", as in 2 * x)");
    }
    Token& token = Emit(Token::kNumber);
    token.is_whole = at_ == whole_end;
    if (!token.is_whole) {
      ReadReal(digits, token.number);
      return;
    }
    uint64_t whole = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), whole, base).ec != std::errc() ||
        whole > uint64_t{1} << 53U) {
      Fail(start_, "a whole number may be at most 2**53; write a larger one as a real, such as 1e20");
    }
    if (base == 10 && digits[0] == '0' && whole != 0) Fail(start_, "a whole number cannot start with 0");
    token.number = static_cast<double>(whole);
  }

  bool AtQuote() const { return is_program_ && IsAmong(Peek(), "\"'"); }

  // Its prefix has been passed.
  void String() {
    const std::string prefix = absl::AsciiStrToLower(std::string(written()));
    if (IsAmong('f', prefix)) Fail(start_, "f-strings are not in the language; write a plain string");
    if (IsAmong('b', prefix) || prefix.size() > 1) Fail(start_, "a string's prefix may only be r or u");
    const std::string quote(Peek(1) == Peek() && Peek(2) == Peek() ? 3 : 1, Peek());
    at_ += quote.size();
    std::string text;
    const auto copy = [&] { text += TakeNewline() ? '\n' : text_[at_++]; };
    while (!Take(quote)) {
      if (at_ == text_.size() || (quote.size() == 1 && AtLineEnd()))
        Fail(start_, "this string is never closed");
      const bool is_escape = Peek() == '\\' && at_ + 1 < text_.size();
      if (is_escape && prefix != "r") {
        text += Escape();
      } else {
        copy();
        if (is_escape) copy();
      }
    }
    Emit(Token::kString, text);
  }

  std::string Escape() {
    const size_t backslash = at_++;
    if (TakeNewline()) return "";
    if (const size_t i = std::string_view(R"(\'"abfnrtv)").find(Peek()); i != text_.npos) {
      ++at_;
      return {"\\'\"\a\b\f\n\r\t\v"[i]};
    }
    if (Peek() == 'N') Fail(backslash, R"(\N is not in the language; write the character itself)");
    const size_t hex_digits = Take("x") ? 2 : (Take("u") ? 4 : (Take("U") ? 8 : 0));
    if (hex_digits == 0 && !IsDigit(Peek(), 8)) return "\\";
    const std::string_view digits = rest().substr(0, hex_digits > 0 ? hex_digits : 3);
    uint32_t code = 0;
    const size_t size =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits > 0 ? 16 : 8).ptr -
        digits.data();
    at_ += size;
    if (size < hex_digits || code >= Character::kInvalid || FirstCharacter(Utf8(code)).code != code) {
      Fail(backslash, R"(this escape names no character; for a backslash, write \\ or a raw string, r"...")");
    }
    return Utf8(code);
  }

  const Source& source_;
  const std::string_view text_;
  const bool is_program_;
  size_t start_ = 0;  // Of the token that is being read.
  size_t at_ = 0;
  std::vector<Indent> indents_ = std::vector<Indent>(1);
  std::vector<size_t> brackets_;  // The offsets of those that are open.
  std::vector<Token> tokens_;
};

}  // namespace

void Refuse(const Source& source, size_t offset, const std::string& problem) {
  throw SyntaxError{source.ErrorAt(offset, reason::kInvalidValue, problem)};
}

void RefuseNesting(const Source& source, size_t offset) {
  const char* what = source.dialect == Dialect::kProgram ? "blocks, brackets and operators" : "an expression";
  throw SyntaxError{source.ErrorAt(offset, reason::kTooLarge,
                                   absl::StrCat(what, " may be nested at most ", kMaxNesting, " deep"))};
}

std::vector<Token> Tokenize(const Source& source) { return Lexer(source).Run(); }

bool IsName(const std::string& text) {
  return !text.empty() && StartsName(text[0]) && std::ranges::all_of(text, ContinuesName);
}

bool IsReserved(const std::string& name) {
  return name == "if" || name == "and" || name == "or" || name == "not";
}

}  // namespace pullback::language
