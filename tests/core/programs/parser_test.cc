#include "core/language/parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/errors.h"

namespace pullback::language {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using Cases = std::vector<std::pair<std::string, std::string>>;

Source Program(const std::string& text) { return {Dialect::kProgram, "model.source", text, "a.py"}; }
absl::Status StatusOf(const std::string& text) { return ParseProgram(Program(text)).status(); }
std::string MessageOf(const std::string& text) { return std::string(StatusOf(text).message()); }

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

// A tree in prefix notation. A real number ends in "r".
std::string Show(const Expression& e) {
  if (e.kind == Expression::kNumber) return NumberText(e.number) + (e.is_whole ? "" : "r");
  if (e.kind == Expression::kTruth) return e.number == 1 ? "True" : "False";
  if (e.kind == Expression::kNone) return "_";
  if (e.kind == Expression::kString) return "'" + e.text + "'";
  if (e.kind == Expression::kName) return e.text;
  constexpr std::array kHeads = {"", "", "", "if", "call", "at", "slice", ".", "tuple", "lambda"};
  std::vector<std::string> parts = e.names;
  const std::string head = kHeads.at(e.kind - Expression::kUnary) + e.text;
  if (!head.empty()) parts.insert(parts.begin(), head);
  for (const Expression& operand : e.operands) parts.push_back(Show(operand));
  return "(" + absl::StrJoin(parts, " ") + ")";
}

std::string Show(const std::vector<Statement>& block) {
  constexpr std::array kHeads = {"",     "set ",   "update ",   "declare ", "if ",     "while ",
                                 "for ", "break ", "continue ", "return ",  "assert ", "def "};
  return absl::StrJoin(block, "; ", [&](std::string* out, const Statement& s) {
    *out += kHeads.at(s.kind) + s.text + (s.text.empty() ? "" : " ");
    for (const std::string& parameter : s.parameters) *out += parameter + " ";
    for (const Expression& target : s.targets) *out += Show(target) + " ";
    *out += Show(s.value);
    if (!s.body.empty()) *out += " {" + Show(s.body) + "}";
    if (!s.otherwise.empty()) *out += " else {" + Show(s.otherwise) + "}";
  });
}

void ExpectTrees(const Cases& cases) {
  for (const auto& [text, tree] : cases) {
    const auto program = ParseProgram(Program(text));
    EXPECT_EQ(program.ok() ? Show(*program) : program.status().ToString(), tree) << text;
  }
}

void ExpectErrors(const Cases& cases) {
  for (const auto& [text, problem] : cases) {
    EXPECT_THAT(MessageOf(text), HasSubstr(problem)) << text;
    EXPECT_EQ(ReasonOf(StatusOf(text)), reason::kInvalidValue) << text;
  }
}

TEST(Parser, FollowsPythonsPrecedence) {
  ExpectTrees(
      {{"a - b - c * d // e % f @ g", "(- (- a b) (@ (% (// (* c d) e) f) g))"},
       {"-a ** -b ** c * +d", "(* (- (** a (- (** b c)))) (+ d))"},
       {"not a < b <= c + 1 and d or e and f", "(or (and (not (< <= a b (+ c 1))) d) (and e f))"},
       {"(a < b) not in c in d", "(not in in (< a b) c d)"},
       {"a or b if c else d if e else f", "(if c (or a b) (if e d f))"},
       {"f(lambda a, b: a if b else 1, k=2,)(x).T", "(.T (call (call k f (lambda a b (if b a 1)) 2) x))"},
       {"a[i, 1:, ::2][:][j,]", "(at (at (at a i (slice 1 _ _) (slice _ _ 2)) (slice _ _ _)) j)"},
       {"(a), (a,), [a], (), None, True,", "(tuple a (tuple a) (tuple a) (tuple) _ True)"}});
}

TEST(Parser, ReadsPythonsTokens) {
  ExpectTrees({{"1_000, 0x_fF, 0o17, 0b11, 00, 1., .5, 1e-3, 1_0.2_5E+2",
                "(tuple 1000 255 15 3 0 1r 0.5r 0.001r 1025r)"},
               {"9007199254740992", "9.007199254740992e+15"},
               {R"('a"' "\t\x41\101\u03c3\U0001F600\d" r'\n\'')", "'a\"\tAAσ😀\\d\\n\\''"},
               {"'''é\r\n'#\\\r\n'''", "'é\n'#'"},
               {"\xEF\xBB\xBFσ_1 = (\u00B5 + # ∑\r\n\r\n 1) \\\r\n  * 2;\r\n", "set σ_1 (* (+ μ 1) 2)"},
               {"if a:\n\tif b:\n\t  c\n # any\n\n\td", "if a {if b {c}; d}"},
               {"", ""}});
}

TEST(Parser, ReadsStatements) {
  ExpectTrees(
      {{"x: State[N, 2] = 0\nk: Input", "declare x (at State N 2) 0; declare k Input _"},
       {"a = b[0], (c, d) = 1, 2; a //= 2", "set a (tuple (at b 0) (tuple c d)) (tuple 1 2); update // a 2"},
       {"import a.b as c, d\nfrom . import *\nfrom a import (b as c,\n d,)\npass; ...", ""},
       {"def f(a: int, b=1,) -> T:\n global x, y\n c: T\n d: T = 2\n return",
        "def f a b 1 _ {set d 2; return _}"},
       {"if a: b; c\nelif d: e\nelse:\n  f", "if a {b; c} else {if d {e} else {f}}"},
       {"for i, j in p(2):\n while i: break\n continue",
        "for (tuple i j) (call p 2) {while i {break _}; continue _}"},
       {"assert a, 'too ' 'hot'\nmatch = 1", "assert too hot a; set match 1"}});
}

TEST(Parser, ReadsExpressionsInTheirOwnSpelling) {
  const auto tree =
      ParseExpression({Dialect::kExpression, "f", "!in.x[1] && 2^for ? if(a, b, c) : True || 007"});
  ASSERT_TRUE(tree.ok()) << tree.status();
  EXPECT_EQ(Show(*tree), "(if (and (not (at in.x 1)) (** 2 for)) (if a b c) (or True 7))");
}

TEST(Parser, AnErrorShowsItsLine) {
  EXPECT_EQ(MessageOf("a = 1\r\nif a:\r\n\tσ = a + * 2\r\n"),
            "a.py, line 3, column 10: expected a number, a name or \"(\", but found \"*\"\n σ = a + * 2\n    "
            "     ^");
  const Source source = {Dialect::kProgram, "f", Repeated("é", 200) + "x" + Repeated("\x01", 200)};
  EXPECT_EQ(source.Describe(400, "no\n\xFF"), "f, line 1, column 201: no ?\n..." + Repeated("é", 60) + "x" +
                                                  Repeated("?", 59) + "...\n" + Repeated(" ", 63) + "^");
  const absl::Status status = source.ErrorAt(0, UnknownName("f", "z", "name", {}));
  EXPECT_THAT(std::string(status.message()), StartsWith("f, line 1, column 1: \"z\" is no name\n"));
  EXPECT_EQ(ReasonOf(status), reason::kUnknownName);
}

TEST(Parser, RefusesWhatPythonDoes) {
  ExpectErrors({{"if a:\n    b\n  c", "line 3, column 3: the indentation"},
                {"if a:\n\tb\n        c", "tabs or with spaces"},
                {"a\n b", "no block starts"},
                {"if a:\nb", "an indented block"},
                {"if a: if b: c", "a new line"},
                {"if a = 1: b", "\"==\" compares"},
                {"a = f(1\nb = 2", "line 1, column 6: this bracket is never closed"},
                {"(a]", "does not match"},
                {"'a\n'", "never closed"},
                {"'\\ud800'", "names no character"},
                {"a \\ b", "backslash"},
                {"# \xC0\x80", "not UTF-8"},
                {"a − 1", "U+2212"},
                {"2x", "no number"},
                {"1__0", "no number"},
                {"012", "start with 0"},
                {"f(a) = 1", "can be assigned"},
                {"a, b.T = 1, 2", "can be assigned"},
                {"a, b += 1", "one target"},
                {"lambda: Input", "lam or λ"},
                {"def f():\n break", "outside a loop"},
                {"while a: return", "outside a function"},
                {"def f(a, a): pass", "\"a\" is repeated"},
                {"def f(a=1, b): pass", "without a default"},
                {"f(a=1, a=2)", "\"a\" is repeated"},
                {"f(a=1, 2)", "without a keyword"}});
}

TEST(Parser, SaysWhatToWriteForTheRestOfPython) {
  for (const char* text : {"class A: pass",
                           "try: a",
                           "with a: b",
                           "del a",
                           "raise a",
                           "a = yield",
                           "@a\ndef f(): b",
                           "[a for a in b]",
                           "f(a for a in b)",
                           "{1: 2}",
                           "f'{a}'",
                           "f(*a)",
                           "def f(**a): b",
                           "a, *b = c",
                           "(a := 1)",
                           "a is b",
                           "a & b",
                           "~a",
                           "a <<= 1",
                           "a ^ 2",
                           "a && b",
                           "!a",
                           "a ? b : c",
                           "while a: b\nelse: c",
                           "assert a, b",
                           "match a:\n case 1: b",
                           "def f():\n def g(): a",
                           "1j",
                           "a[..., 0]"}) {
    EXPECT_THAT(MessageOf(text), HasSubstr(" not in the language")) << text;
  }
  ExpectErrors({{"9007199254740993", "at most 2**53"},
                {"1e999", "range of float64"},
                {"if a:\n b: Input", "only at the top level"},
                {"def f():\n import a", "only at the top level"},
                {"assert (a, 'b')", "no condition"}});
}

TEST(Parser, SizeNestingAndHeightAreLimited) {
  const auto blocks = [](int count) {
    std::string text;
    for (int i = 1; i <= count; ++i) text += "if a:\n" + Repeated(" ", i);
    return text + "a";
  };
  const auto elifs = [](int count) { return "if a: b\n" + Repeated("elif a: b\n", count); };
  for (const std::string& text : {Repeated("(", 64) + "a" + Repeated(")", 64), blocks(64), elifs(490),
                                  "a" + Repeated("+a", 490), Repeated("a,", kMaxProgramBytes / 2)}) {
    EXPECT_TRUE(StatusOf(text).ok()) << StatusOf(text);
  }
  std::vector<std::string> texts = {Repeated(" ", kMaxProgramBytes + 1), blocks(65), elifs(500),
                                    Repeated("(", 9) + "a" + Repeated(Repeated("+a", 100) + ")", 9)};
  for (const char* opening :
       {"(", "f(", "a[", "-", "not ", "a**", "a if a else ", "lambda: ", "a+", "a or "}) {
    texts.push_back("a = " + Repeated(opening, 10000) + "a");
  }
  for (const char* link : {"[0]", "()", ".T"}) texts.push_back("a" + Repeated(link, 10000));
  for (const std::string& text : texts)
    EXPECT_EQ(ReasonOf(StatusOf(text)), reason::kTooLarge) << text.substr(0, 40);
}

TEST(Parser, AMutatedProgramGivesATreeOrAPrintableError) {
  const std::string original = R"("""Σ\x41."""
from a import (b as c)
x: State[N, 2] = 0x1_0
def f(σ: T, k=1.5e3) -> T:
    for i, j in p(N):  # é
        if not i < j <= 2: continue
        elif i not in (1, 2): x[i, ::2] **= -g(lambda a: a.T, k=[.5])
    assert σ, r'a' "b"; return σ if k else \
        None
)";
  ASSERT_TRUE(StatusOf(original).ok());
  std::mt19937 random(1);
  int parsed = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text = original;
    for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
      const size_t from = random() % original.size();
      const std::string piece = random() % 4 == 0 ? std::string(1, static_cast<char>(random()))
                                                  : original.substr(from, random() % 6);
      const size_t at = random() % text.size();
      text.replace(at, random() % 4, piece);
    }
    if (random() % 8 == 0) text.resize(random() % text.size());
    const std::string message = MessageOf(text);
    parsed += message.empty() ? 1 : 0;
    if (message.empty()) continue;
    ASSERT_THAT(message, StartsWith("a.py, line "));
    ASSERT_EQ(std::ranges::count(message, '\n'), 2) << message;
    for (std::string_view rest = message; !rest.empty(); rest.remove_prefix(FirstCharacter(rest).bytes)) {
      const char32_t c = FirstCharacter(rest).code;
      ASSERT_TRUE(c == '\n' || (c >= ' ' && c < 0x7F) || (c > 0x9F && c != Character::kInvalid)) << message;
    }
  }
  EXPECT_GT(parsed, 100);
}

}  // namespace
}  // namespace pullback::language
