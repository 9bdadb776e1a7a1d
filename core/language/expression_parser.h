#ifndef PULLBACK_CORE_LANGUAGE_EXPRESSION_PARSER_H_
#define PULLBACK_CORE_LANGUAGE_EXPRESSION_PARSER_H_

// Reads expressions of either dialect. parser.cc builds statements on it.

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/language/lexer.h"
#include "core/language/parser.h"

namespace pullback::language {

// Every method may throw a SyntaxError.
class ExpressionParser {
 public:
  explicit ExpressionParser(const Source& source);

  // All of the text, as one expression.
  Expression Whole();

 protected:
  // Of operators, from the loosest binding to the tightest.
  enum Level { kNoOperator, kOr, kAnd, kNot, kComparison, kSum, kProduct, kSign, kPower };

  // Heights are kept as a tree is built, since one that is too tall could not even be destroyed.
  struct Tree : Expression {
    int height = 1;
  };

  const Token& next(size_t ahead = 0) const;
  const Token& Advance() { return tokens_[position_++]; }
  bool At(std::string_view symbol, size_t ahead = 0) const;
  bool Take(std::string_view symbol);
  bool Take(Token::Kind kind);
  void Require(std::string_view symbol);
  std::string Name();

  [[noreturn]] void Fail(size_t offset, const std::string& problem) const;
  // If the next token belongs to a part of Python that the language lacks, says that instead.
  [[noreturn]] void Expected(const std::string& what) const;
  // Fails if a tree of this height is too tall to stand under the statements that are open.
  void CheckHeight(size_t offset, int height) const;

  // Every recursion passes through here, but for those that the levels and CheckHeight bound.
  template <typename Rule>
  auto Nested(Rule rule) {
    if (++depth_ > kMaxNesting) RefuseNesting(source_, next().offset);
    auto result = rule();
    --depth_;
    return result;
  }

  // Calls `item` for each of a list's entries, and takes `closing`.
  void List(std::string_view closing, const std::function<void()>& item);
  // Takes a parameter or a keyword, which must not be in `seen`.
  std::string NewName(std::set<std::string>& seen);

  // One expression, with no bare tuple.
  Tree Single();
  // One expression, or a tuple without brackets. A loop's targets stop short of comparisons, for the "in".
  Tree Several(bool are_loop_targets = false);

  int open_statements_ = 0;

 private:
  static Tree Node(Expression::Kind kind, size_t offset, std::string text = "");
  void Add(Tree& parent, Tree child) const;
  Level LevelOfNext() const;

  Tree Inner();
  Tree Lambda();
  Tree Branches(size_t offset, Tree condition, std::string_view separator);
  Tree Operation(int loosest);
  Tree Comparison(Tree first);
  Tree ExpressionOperand();
  Tree ProgramOperand();
  Tree Atom();
  Tree Bracketed();
  Tree Call(size_t offset, Tree function);
  Tree Index();

  const Source& source_;
  const bool is_program_;
  const std::vector<Token> tokens_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_EXPRESSION_PARSER_H_
