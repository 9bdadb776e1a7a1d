#include "core/language/expression_parser.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::language {
namespace {

// What to say when one of `symbols`, each with a space on both sides, stands where a program cannot have it.
struct Lesson {
  std::string_view symbols;
  const char* text;
};
constexpr Lesson kLessons[] = {
    {" class ", "classes are not in the language; declare arrays at the top level, and write functions"},
    {" try except finally raise ",
     R"(exceptions are not in the language; test with "if", or fail with assert condition, "message")"},
    {" with ", R"("with" is not in the language; write its statements without it)"},
    {" del ", R"("del" is not in the language; leave the name unused)"},
    {" yield ",
     R"("yield" is a keyword of Python's that is not in the language; write "return", or another name)"},
    {" async await ", R"("async" and "await" are not in the language; write for i in parallel(N))"},
    {" nonlocal ", R"("nonlocal" is not in the language; pass the value as an argument, and return it)"},
    {" lambda ", R"("lambda" is a keyword that starts a function; call a variable lam or λ)"},
    {" @ ", "decorators are not in the language; write a plain def"},
    {" { ", "dicts and sets are not in the language; write a tuple, or a name for each value"},
    {" * ** ", "starred arguments and targets are not in the language; write out each one"},
    {" := ", R"(":=" is not in the language; assign on a line of its own)"},
    {" is ", R"("is" is not in the language; write "==" or "!=")"},
    {" ^ ^= ", R"("^" is not in the language; write "**" for a power)"},
    {" & | ~ &= |= ", R"(bit operators are not in the language; write "and", "or" and "not" for conditions)"},
    {" << >> <<= >>= ", "shifts are not in the language; write a * 2**n or a // 2**n"},
    {" && ", R"("&&" is not in the language; write "and")"},
    {" || ", R"("||" is not in the language; write "or")"},
    {" ! ", R"("!" is not in the language; write "not")"},
    {" ? ", R"("?" is not in the language; write a if condition else b)"},
    {" ... ", R"("..." is not in the language, except as a statement; write out each index)"}};

bool IsAmong(const Token& token, std::string_view symbols) {
  return token.kind == Token::kSymbol && symbols.find(" " + token.text + " ") != symbols.npos;
}

std::string Quoted(std::string_view text) { return "\"" + std::string(text.substr(0, 40)) + "\""; }

std::string Found(const Token& token) {
  if (token.kind == Token::kEnd) return "the end";
  if (token.kind == Token::kNewline) return "the end of the line";
  if (token.kind == Token::kIndent) return "a line that is indented further";
  if (token.kind == Token::kDedent) return "the end of the block";
  return token.kind == Token::kString ? "a string" : Quoted(token.written);
}

}  // namespace

ExpressionParser::ExpressionParser(const Source& source)
    : source_(source), is_program_(source.dialect == Dialect::kProgram), tokens_(Tokenize(source)) {}

Expression ExpressionParser::Whole() {
  Expression tree = Single();
  Take(Token::kNewline);
  if (next().kind != Token::kEnd) Expected("an operator or the end");
  return tree;
}

const Token& ExpressionParser::next(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

bool ExpressionParser::At(std::string_view symbol, size_t ahead) const {
  return next(ahead).kind == Token::kSymbol && next(ahead).text == symbol;
}

bool ExpressionParser::Take(std::string_view symbol) { return At(symbol) && Take(Token::kSymbol); }

bool ExpressionParser::Take(Token::Kind kind) {
  if (next().kind != kind) return false;
  ++position_;
  return true;
}

void ExpressionParser::Require(std::string_view symbol) {
  if (!Take(symbol)) Expected(Quoted(symbol));
}

std::string ExpressionParser::Name() {
  if (next().kind != Token::kName) Expected("a name");
  return Advance().text;
}

std::string ExpressionParser::NewName(std::set<std::string>& seen) {
  const size_t offset = next().offset;
  std::string name = Name();
  if (!seen.insert(name).second) Fail(offset, Quoted(name) + " is repeated");
  return name;
}

void ExpressionParser::Fail(size_t offset, const std::string& problem) const {
  Refuse(source_, offset, problem);
}

void ExpressionParser::Expected(const std::string& what) const {
  // The star of `a + * b` is a slip, and no starred argument.
  const bool is_slip =
      LevelOfNext() != kNoOperator && position_ > 0 && IsAmong(tokens_[position_ - 1], " + - * / // % ** @ ");
  for (const Lesson& lesson : kLessons) {
    if (is_program_ && !is_slip && IsAmong(next(), lesson.symbols)) Fail(next().offset, lesson.text);
  }
  Fail(next().offset, absl::StrCat("expected ", what, ", but found ", Found(next()),
                                   At("=") && what == Quoted(":") ? R"(; "==" compares)" : ""));
}

void ExpressionParser::CheckHeight(size_t offset, int height) const {
  if (!is_program_ || open_statements_ + height <= kMaxHeight) return;
  throw SyntaxError{source_.ErrorAt(
      offset, reason::kTooLarge,
      absl::StrCat("a chain of operators, indices or elifs may be at most ", kMaxHeight,
                   " long, with all that stands around it; split it into several statements"))};
}

ExpressionParser::Tree ExpressionParser::Node(Expression::Kind kind, size_t offset, std::string text) {
  return {{kind, offset, std::move(text)}};
}

void ExpressionParser::Add(Tree& parent, Tree child) const {
  parent.height = std::max(parent.height, child.height + 1);
  CheckHeight(parent.offset, parent.height);
  parent.operands.push_back(std::move(child));
}

void ExpressionParser::List(std::string_view closing, const std::function<void()>& item) {
  if (Take(closing)) return;
  do {
    item();
    if (Take(closing)) return;
    if (At("for")) Fail(next().offset, R"(comprehensions are not in the language; write a "for" loop)");
    if (!Take(",")) Expected(R"("," or )" + Quoted(closing));
  } while (!(is_program_ && Take(closing)));
}

ExpressionParser::Tree ExpressionParser::Several(bool are_loop_targets) {
  const auto item = [&] { return are_loop_targets ? Operation(kSum) : Single(); };
  Tree tuple = Node(Expression::kTuple, next().offset);
  Tree first = item();
  if (!At(",")) return first;
  Add(tuple, std::move(first));
  while (Take(",") && next().kind != Token::kNewline && !IsAmong(next(), " = : ; in ")) Add(tuple, item());
  return tuple;
}

ExpressionParser::Tree ExpressionParser::Inner() {
  return Nested([&] { return Single(); });
}

ExpressionParser::Tree ExpressionParser::Single() {
  if (At("lambda") && (At(":", 1) || next(1).kind == Token::kName)) return Lambda();
  Tree first = Operation(kOr);
  const size_t offset = next().offset;
  if (!Take(is_program_ ? "if" : "?")) return first;
  if (!is_program_) return Branches(offset, std::move(first), ":");
  Tree tree = Node(Expression::kConditional, offset);
  Add(tree, Operation(kOr));
  Add(tree, std::move(first));
  Require("else");
  Add(tree, Inner());
  return tree;
}

ExpressionParser::Tree ExpressionParser::Lambda() {
  Tree tree = Node(Expression::kLambda, Advance().offset);
  std::set<std::string> seen;
  List(":", [&] {
    tree.names.push_back(NewName(seen));
    if (At("=")) Fail(next().offset, "defaults of a lambda are not in the language; write a def");
  });
  Add(tree, Inner());
  return tree;
}

// The rest of `c ? a : b` or of `if(c, a, b)`.
ExpressionParser::Tree ExpressionParser::Branches(size_t offset, Tree condition, std::string_view separator) {
  Tree tree = Node(Expression::kConditional, offset);
  Add(tree, std::move(condition));
  Add(tree, Inner());
  Require(separator);
  Add(tree, Inner());
  return tree;
}

// As an infix operator.
ExpressionParser::Level ExpressionParser::LevelOfNext() const {
  constexpr std::pair<std::string_view, Level> kLevels[] = {{" or ", kOr},
                                                            {" and ", kAnd},
                                                            {" < <= > >= == != in ", kComparison},
                                                            {" + - ", kSum},
                                                            {" * / // % @ ", kProduct},
                                                            {" ** ", kPower}};
  for (const auto& [symbols, level] : kLevels) {
    if (IsAmong(next(), symbols)) return level;
  }
  return At("not") && At("in", 1) ? kComparison : kNoOperator;
}

// Precedence climbing: takes the operators that bind at least as tightly as `loosest`.
ExpressionParser::Tree ExpressionParser::Operation(int loosest) {
  Tree left;
  if (At("+") || At("-") || (At("not") && loosest <= kNot)) {
    const Token& op = Advance();
    left = Node(Expression::kUnary, op.offset, op.text);
    Add(left, Nested([&] { return Operation(op.text == "not" ? kNot : kSign); }));
  } else {
    left = is_program_ ? ProgramOperand() : ExpressionOperand();
  }
  for (Level level = LevelOfNext(); level >= loosest; level = LevelOfNext()) {
    if (level == kComparison) {
      left = Comparison(std::move(left));
      continue;
    }
    const Token& op = Advance();
    Tree tree = Node(Expression::kBinary, op.offset, op.text);
    Add(tree, std::move(left));
    // A power groups from the right, and its exponent may have a sign.
    Add(tree, level == kPower ? Nested([&] { return Operation(kSign); }) : Operation(level + 1));
    left = std::move(tree);
  }
  return left;
}

ExpressionParser::Tree ExpressionParser::Comparison(Tree first) {
  Tree tree = Node(Expression::kComparison, next().offset);
  Add(tree, std::move(first));
  while (LevelOfNext() == kComparison) {
    if (!is_program_ && !tree.names.empty())
      Fail(next().offset, "comparisons do not chain; write a < b and b < c");
    tree.names.push_back(Take("not") && Take("in") ? "not in" : Advance().text);
    Add(tree, Operation(kSum));
  }
  return tree;
}

// In an expression only a name is called or indexed, and an index is written out.
ExpressionParser::Tree ExpressionParser::ExpressionOperand() {
  const size_t offset = next().offset;
  if (Take("(")) {
    Tree tree = Inner();
    Require(")");
    return tree;
  }
  if (Take("if")) {
    const auto require = [&](std::string_view symbol) {
      if (!Take(symbol)) Expected("the form if(condition, a, b)");
    };
    require("(");
    Tree condition = Inner();
    require(",");
    Tree tree = Branches(offset, std::move(condition), ",");
    require(")");
    return tree;
  }
  Tree tree = Atom();
  if (tree.kind != Expression::kName) return tree;
  if (Take("(")) return Call(offset, std::move(tree));
  while (Take("[")) {
    if (int64_t index = 0; !next().is_whole || !absl::SimpleAtoi(std::string(next().written), &index)) {
      Expected("an index, which is a whole number from 0");
    }
    Tree object = std::exchange(tree, Node(Expression::kSubscript, offset));
    Add(tree, std::move(object));
    Add(tree, Atom());
    Require("]");
  }
  return tree;
}

ExpressionParser::Tree ExpressionParser::ProgramOperand() {
  const size_t offset = next().offset;
  Tree tree = At("(") || At("[") ? Bracketed() : Atom();
  while (true) {
    if (Take("(")) {
      tree = Call(offset, std::move(tree));
    } else if (Take("[")) {
      if (At("]")) Expected("an index");
      Tree object = std::exchange(tree, Node(Expression::kSubscript, offset));
      Add(tree, std::move(object));
      List("]", [&] { Add(tree, Index()); });
    } else if (Take(".")) {
      Tree object = std::exchange(tree, Node(Expression::kAttribute, offset, Name()));
      Add(tree, std::move(object));
    } else {
      return tree;
    }
  }
}

ExpressionParser::Tree ExpressionParser::Atom() {
  const Token& token = next();
  if (Take(Token::kName)) return Node(Expression::kName, token.offset, token.text);
  if (Take(Token::kNumber)) {
    return {{Expression::kNumber, token.offset, std::string(token.written), token.number, token.is_whole}};
  }
  if (Take("None")) return Node(Expression::kNone, token.offset);
  if (Take("True") || Take("False"))
    return {{Expression::kTruth, token.offset, "", token.text == "True" ? 1.0 : 0.0}};
  if (token.kind != Token::kString) Expected(R"(a number, a name or "(")");
  Tree tree = Node(Expression::kString, token.offset);
  while (next().kind == Token::kString) tree.text += Advance().text;
  return tree;
}

ExpressionParser::Tree ExpressionParser::Bracketed() {
  const bool is_round = At("(");
  Tree tuple = Node(Expression::kTuple, Advance().offset);
  List(is_round ? ")" : "]", [&] {
    Tree item = Inner();
    if (tuple.operands.empty() && At(")")) {
      tuple = std::move(item);  // With no comma, round brackets only group.
    } else {
      Add(tuple, std::move(item));
    }
  });
  return tuple;
}

ExpressionParser::Tree ExpressionParser::Call(size_t offset, Tree function) {
  Tree tree = Node(Expression::kCall, offset);
  Add(tree, std::move(function));
  std::set<std::string> seen;
  List(")", [&] {
    const size_t start = next().offset;
    const bool has_keyword = At("=", 1);
    if (has_keyword) {
      tree.names.push_back(NewName(seen));
      Advance();
    }
    Add(tree, Inner());
    if (!has_keyword && !seen.empty())
      Fail(start, "an argument without a keyword cannot follow one with a keyword");
  });
  return tree;
}

ExpressionParser::Tree ExpressionParser::Index() {
  const auto part = [&] {
    return IsAmong(next(), " : , ] ") ? Node(Expression::kNone, next().offset) : Inner();
  };
  Tree slice = Node(Expression::kSlice, next().offset);
  Tree start = At(":") ? part() : Inner();
  if (!Take(":")) return start;
  Add(slice, std::move(start));
  Add(slice, part());
  Add(slice, Take(":") ? part() : Node(Expression::kNone, next().offset));
  return slice;
}

}  // namespace pullback::language
