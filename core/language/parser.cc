#include "core/language/parser.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/language/expression_parser.h"

namespace pullback::language {
namespace {

using Block = std::vector<Statement>;

// Recursive descent over statements.
class ProgramParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Block Whole() { return Lines(Token::kEnd); }

 private:
  bool at_top_level() const { return open_statements_ == 1; }
  bool AtStatementEnd() const { return At(";") || next().kind == Token::kNewline; }

  Block Lines(Token::Kind end) {
    Block block;
    while (!Take(end)) Line(block);
    return block;
  }

  void Line(Block& block) {
    CheckHeight(next().offset, 2);
    ++open_statements_;
    if (next().kind == Token::kIndent) Fail(next().offset, "this line is indented, but no block starts here");
    if (At("else") || At("elif")) Fail(next().offset, R"(this branch has no "if" at its own indentation)");
    if (AtMatch()) Fail(next().offset, R"("match" is not in the language; write "if" and "elif")");
    if (At("if")) {
      block.push_back(If());
    } else if (At("while") || At("for")) {
      block.push_back(Loop());
    } else if (At("def")) {
      block.push_back(Function());
    } else {
      SimpleStatements(block);
    }
    --open_statements_;
  }

  // "match" is a name too, but no other line that starts with a name ends in a colon.
  bool AtMatch() const {
    if (next().written != "match") return false;
    size_t size = 1;
    while (next(size).kind != Token::kNewline && next(size).kind != Token::kEnd) ++size;
    return At(":", size - 1);
  }

  // The colon, and the statements after it.
  Block Body() {
    Require(":");
    return Nested([&] {
      if (Take(Token::kNewline)) {
        if (!Take(Token::kIndent)) Fail(next().offset, "expected an indented block");
        return Lines(Token::kDedent);
      }
      if (At("if") || At("while") || At("for") || At("def")) Expected("a new line");
      Block block;
      Line(block);
      return block;
    });
  }

  Statement If() {
    Statement statement{Statement::kIf, Advance().offset};
    statement.value = Single();
    statement.body = Body();
    if (At("elif")) {
      ++open_statements_;  // Its body checks the height.
      statement.otherwise.push_back(If());
      --open_statements_;
    } else if (Take("else")) {
      if (At("if")) Fail(next().offset, R"("else if" is written "elif")");
      statement.otherwise = Body();
    }
    return statement;
  }

  Statement Loop() {
    Statement statement{At("for") ? Statement::kFor : Statement::kWhile, next().offset};
    Advance();
    if (statement.kind == Statement::kFor) {
      AddTarget(statement, Several(/*are_loop_targets=*/true));
      Require("in");
    }
    statement.value = statement.kind == Statement::kFor ? Several() : Single();
    ++open_loops_;
    statement.body = Body();
    --open_loops_;
    if (At("else")) {
      Fail(next().offset,
           R"("else" on a loop is not in the language; set a flag before "break", and test it)");
    }
    return statement;
  }

  Statement Function() {
    if (!at_top_level()) {
      Fail(next().offset, "a nested def is not in the language; move it to the top level, or write a lambda");
    }
    Statement statement{Statement::kFunction, Advance().offset, Name()};
    Require("(");
    std::set<std::string> seen;
    List(")", [&] {
      const size_t offset = next().offset;
      statement.parameters.push_back(NewName(seen));
      if (Take(":")) Single();
      if (Take("=")) {
        statement.targets.push_back(Single());
      } else if (!statement.targets.empty()) {
        Fail(offset, "a parameter without a default cannot follow one with a default");
      }
    });
    if (Take("->")) Single();
    in_function_ = true;
    statement.body = Body();
    in_function_ = false;
    return statement;
  }

  void SimpleStatements(Block& block) {
    do {
      if (At("import") || At("from")) {
        Import();
      } else if (Take("global")) {
        Names(",");
      } else if (At("break") || At("continue") || At("return")) {
        block.push_back(Jump());
      } else if (At("assert")) {
        block.push_back(Assert());
      } else if (!Take("pass") && !Take("...")) {
        ExpressionOrAssignment(block);
      }
    } while (Take(";") && next().kind != Token::kNewline);
    if (!Take(Token::kNewline)) Expected("the end of the line");
  }

  void Names(std::string_view separator) {
    Name();
    while (Take(separator)) Name();
  }

  // Imports are there for editors and linters, so only their form is checked.
  void Import() {
    if (!at_top_level()) Fail(next().offset, "an import may stand only at the top level; move it there");
    const auto item = [&] {
      Names(".");
      if (Take("as")) Name();
    };
    const bool has_module = Take("from");
    if (has_module) {
      bool is_relative = false;
      while (Take(".") || Take("...")) is_relative = true;
      if (!is_relative || !At("import")) Names(".");
    }
    Require("import");
    if (has_module && Take("*")) return;
    if (has_module && Take("(")) return List(")", item);
    item();
    while (Take(",")) item();
  }

  Statement Jump() {
    const Token& word = Advance();
    if (word.text != "return") {
      if (open_loops_ == 0) Fail(word.offset, absl::StrCat("\"", word.text, "\" is outside a loop"));
      return {word.text == "break" ? Statement::kBreak : Statement::kContinue, word.offset};
    }
    if (!in_function_) Fail(word.offset, R"("return" is outside a function)");
    Statement statement{Statement::kReturn, word.offset};
    statement.value.offset = word.offset;
    if (!AtStatementEnd()) statement.value = Several();
    return statement;
  }

  Statement Assert() {
    Statement statement{Statement::kAssert, Advance().offset};
    statement.value = Single();
    if (statement.value.kind == Expression::kTuple) {
      Fail(statement.value.offset, R"(a tuple is no condition; write assert condition, "message")");
    }
    if (!Take(",")) return statement;
    const size_t offset = next().offset;
    Expression message = Single();
    const bool shows = message.kind == Expression::kBinary && message.text == "%";
    if (shows) {
      statement.targets = {message.operands[1]};
      message = Expression(message.operands[0]);
    }
    const bool has_place =
        std::ranges::count(message.text, '%') == 1 &&
        (message.text.find("%d") != std::string::npos || message.text.find("%g") != std::string::npos);
    if (message.kind != Expression::kString || (shows && !has_place)) {
      Fail(
          offset,
          R"(a computed message is not in the language; write a plain string, or show one number with a bare %g or %d and no other %, as in "it is %g" % x)");
    }
    statement.text = message.text;
    return statement;
  }

  void ExpressionOrAssignment(Block& block) {
    // A declaration of "lambda" would otherwise be read as a function that is thrown away.
    if (At("lambda")) Expected("a statement");
    Statement statement{Statement::kExpression, next().offset};
    Expression value = Several();
    const auto assign = [&](Statement::Kind kind) {
      if (kind != Statement::kAssignment && value.kind == Expression::kTuple) {
        Fail(value.offset, "this statement takes one target; write one for each");
      }
      statement.kind = kind;
      AddTarget(statement, std::move(value));
      value = Several();
    };
    constexpr std::string_view kUpdates[] = {"+=", "-=", "*=", "/=", "//=", "%=", "**=", "@="};
    if (std::ranges::any_of(kUpdates, [&](std::string_view symbol) { return At(symbol); })) {
      statement.text = Advance().text;
      statement.text.pop_back();
      assign(Statement::kUpdate);
    } else if (Take(":")) {
      if (value.kind != Expression::kName) Fail(statement.offset, "only a single name can be declared");
      Expression annotation = Single();
      if (in_function_) {
        if (!Take("=")) return;
        assign(Statement::kAssignment);
      } else {
        if (!at_top_level()) Fail(statement.offset, "a declaration may stand only at the top level");
        statement = {Statement::kDeclaration, statement.offset, value.text};
        statement.targets.push_back(std::move(annotation));
        value = Take("=") ? Several() : Expression{Expression::kNone, statement.offset};
      }
    } else {
      while (Take("=")) assign(Statement::kAssignment);
    }
    statement.value = std::move(value);
    block.push_back(std::move(statement));
  }

  void AddTarget(Statement& statement, Expression target) const {
    CheckTarget(target);
    statement.targets.push_back(std::move(target));
  }

  void CheckTarget(const Expression& target) const {
    if (target.kind == Expression::kTuple) {
      for (const Expression& part : target.operands) CheckTarget(part);
    } else if (target.kind != Expression::kName && target.kind != Expression::kSubscript) {
      Fail(target.offset, "only a name, an element such as a[i], or a tuple of those can be assigned to");
    }
  }

  int open_loops_ = 0;
  bool in_function_ = false;
};

template <typename Result, typename Parser>
absl::StatusOr<Result> Parse(const Source& source, const char* what, size_t most_bytes) {
  if (source.text.size() > most_bytes) {
    return Violates(reason::kTooLarge, source.field, absl::StrCat(source.text.size(), " bytes long"),
                    absl::StrCat(what, " may have at most ", most_bytes));
  }
  try {
    return Parser(source).Whole();
  } catch (const SyntaxError& error) {
    return error.status;
  }
}

}  // namespace

absl::StatusOr<std::vector<Statement>> ParseProgram(const Source& source) {
  return Parse<Block, ProgramParser>(source, "a program", kMaxProgramBytes);
}

absl::StatusOr<Expression> ParseExpression(const Source& source) {
  return Parse<Expression, ExpressionParser>(source, "an expression", kMaxExpressionBytes);
}

}  // namespace pullback::language
