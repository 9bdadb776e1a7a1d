#include "core/expression/parser.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <numbers>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::expression {
namespace {

using autodiff::Condition;
using autodiff::Op;
using autodiff::Sym;

struct Value {
  Sym number;
  bool is_truth = false;  // It is 0 or 1, and whatever makes it jump has been through the hook.
};
using Result = absl::StatusOr<Value>;

Value TruthValue(Condition condition) { return {Select(condition, 1, 0), true}; }

// The graph gathers constant factors, so a product can hold an overflow without being a constant.
bool HasFiniteConstants(Sym x) {
  if (x.op() == Op::kNegate) x = x.operand(0);
  if (x.op() == Op::kMultiply) x = x.operand(0);
  return !x.is_constant() || std::isfinite(x.constant());
}

// Recursive descent, with a method for each level of precedence from the loosest down.
class Parser {
 public:
  Parser(const Source& source, std::vector<Token> tokens, const Resolver& resolve, const JumpHook& on_jump)
      : source_(source), tokens_(std::move(tokens)), resolve_(resolve), on_jump_(on_jump) {}

  absl::StatusOr<Sym> Whole() {
    ASSIGN_OR_RETURN(const Value value, Conditional());
    if (next().kind != Token::kEnd) return Expected("an operator or the end");
    return value.number;
  }

 private:
  using Rule = Result (Parser::*)();

  const Token& next() const { return tokens_[position_]; }

  // The next token, if it is one of `symbols`.
  const Token* Take(std::initializer_list<std::string_view> symbols) {
    return std::ranges::find(symbols, next().symbol) != symbols.end() ? &tokens_[position_++] : nullptr;
  }

  absl::Status Fail(const Token& token, const std::string& problem) const {
    return source_.ErrorAt(token.offset, reason::kInvalidValue, problem);
  }

  absl::Status Expected(const std::string& what) const {
    const std::string found =
        next().kind == Token::kEnd ? "the end" : "\"" + next().text.substr(0, 40) + "\"";
    return Fail(next(), absl::StrCat("expected ", what, ", but found ", found));
  }

  absl::Status Require(const std::string& symbol) {
    return Take({symbol}) != nullptr ? absl::OkStatus() : Expected("\"" + symbol + "\"");
  }

  // Checked at each operation, since a later product with 0 would hide it.
  Result Finite(const Token& token, Sym number) const {
    if (dead_ || HasFiniteConstants(number)) return Value{number};
    return Fail(token, absl::StrCat("\"", token.text, "\" gives a constant that is not finite"));
  }

  JumpHook hook() const { return dead_ || !on_jump_ ? JumpHook() : JumpHook(std::cref(on_jump_)); }

  Condition Truth(const Value& value) const {
    const Sym x = value.is_truth ? value.number : Compare("!=", value.number, 0, hook());
    if (x.op() == Op::kSelect) {
      const Condition condition{x.operand(0)};
      if (x.operand(1).Is(1) && x.operand(2).Is(0)) return condition;
      if (x.operand(1).Is(0) && x.operand(2).Is(1)) return !condition;
    }
    return x > 0.5;
  }

  // Every recursion passes through here. The result is used only where `used` holds.
  Result Nested(Rule rule, Condition used = {1}) {
    if (depth_ == kMaxNesting) {
      return source_.ErrorAt(next().offset, reason::kTooLarge,
                             absl::StrCat("an expression may be nested at most ", kMaxNesting, " deep"));
    }
    ++depth_;
    Result result = Guarded(rule, used);
    --depth_;
    return result;
  }

  Result Guarded(Rule rule, Condition used) {
    const bool was_dead = std::exchange(dead_, dead_ || used.sym.Is(0));
    Result result = (this->*rule)();
    dead_ = was_dead;
    return result;
  }

  // The two branches of either spelling of the conditional.
  Result Branches(const Value& test, const std::string& separator) {
    const Condition condition = Truth(test);
    ASSIGN_OR_RETURN(const Value a, Nested(&Parser::Conditional, condition));
    RETURN_IF_ERROR(Require(separator));
    ASSIGN_OR_RETURN(const Value b, Nested(&Parser::Conditional, !condition));
    return Value{Select(condition, a.number, b.number), a.is_truth && b.is_truth};
  }

  Result Conditional() {
    ASSIGN_OR_RETURN(const Value test, Or());
    return Take({"?"}) != nullptr ? Branches(test, ":") : test;
  }

  Result Or() {
    ASSIGN_OR_RETURN(Value value, And());
    while (Take({"or"}) != nullptr) {
      const Condition left = Truth(value);
      ASSIGN_OR_RETURN(const Value right, Guarded(&Parser::And, !left));
      value = TruthValue(left || Truth(right));
    }
    return value;
  }

  Result And() {
    ASSIGN_OR_RETURN(Value value, Not());
    while (Take({"and"}) != nullptr) {
      const Condition left = Truth(value);
      ASSIGN_OR_RETURN(const Value right, Guarded(&Parser::Not, left));
      value = TruthValue(left && Truth(right));
    }
    return value;
  }

  Result Not() {
    if (Take({"not"}) == nullptr) return Comparison();
    ASSIGN_OR_RETURN(const Value value, Nested(&Parser::Not));
    return TruthValue(!Truth(value));
  }

  Result Comparison() {
    const auto take = [&] { return Take({"<", "<=", ">", ">=", "==", "!="}); };
    ASSIGN_OR_RETURN(const Value left, Sum());
    const Token* op = take();
    if (op == nullptr) return left;
    ASSIGN_OR_RETURN(const Value right, Sum());
    if (const Token* second = take()) return Fail(*second, "comparisons do not chain; write a < b and b < c");
    return Value{Compare(op->symbol, left.number, right.number, hook()), true};
  }

  Result Sum() {
    ASSIGN_OR_RETURN(Value a, Product());
    while (const Token* op = Take({"+", "-"})) {
      ASSIGN_OR_RETURN(const Value b, Product());
      ASSIGN_OR_RETURN(a, Finite(*op, op->symbol == "+" ? a.number + b.number : a.number - b.number));
    }
    return a;
  }

  Result Product() {
    ASSIGN_OR_RETURN(Value a, Signed());
    while (const Token* op = Take({"*", "/"})) {
      ASSIGN_OR_RETURN(const Value b, Signed());
      if (op->symbol == "/" && b.number.Is(0) && !dead_) return Fail(*op, "the divisor is the constant 0");
      ASSIGN_OR_RETURN(a,
                       Finite(*op, op->symbol == "*" ? a.number * b.number : Quotient(a.number, b.number)));
    }
    return a;
  }

  Result Signed() {
    const Token* op = Take({"+", "-"});
    if (op == nullptr) return Raised();
    ASSIGN_OR_RETURN(const Value value, Nested(&Parser::Signed));
    return Value{op->symbol == "-" ? -value.number : value.number};
  }

  Result Raised() {
    ASSIGN_OR_RETURN(const Value base, Primary());
    const Token* op = Take({"^"});
    if (op == nullptr) return base;
    ASSIGN_OR_RETURN(const Value exponent, Nested(&Parser::Signed));
    return Finite(*op, Power(base.number, exponent.number));
  }

  Result Primary() {
    if (Take({"("}) != nullptr) {
      ASSIGN_OR_RETURN(const Value value, Nested(&Parser::Conditional));
      RETURN_IF_ERROR(Require(")"));
      return value;
    }
    if (Take({"if"}) != nullptr) return If();
    const Token& token = next();
    if (token.kind != Token::kNumber && token.kind != Token::kName)
      return Expected(R"(a number, a name or "(")");
    ++position_;
    if (token.kind == Token::kNumber) return Value{token.number};
    return Take({"("}) != nullptr ? Call(token) : Variable(token);
  }

  Result If() {
    const auto form = [&] { return Expected("the form if(condition, a, b)"); };
    if (Take({"("}) == nullptr) return form();
    ASSIGN_OR_RETURN(const Value test, Nested(&Parser::Conditional));
    if (Take({","}) == nullptr) return form();
    ASSIGN_OR_RETURN(const Value value, Branches(test, ","));
    if (Take({")"}) == nullptr) return form();
    return value;
  }

  Result Call(const Token& name) {
    const auto function = std::ranges::find(Functions(), name.text, &Function::name);
    if (function == Functions().end()) {
      std::vector<std::string> known;
      for (const Function& other : Functions()) known.emplace_back(other.name);
      return source_.ErrorAt(name.offset, UnknownName(source_.field, name.text, "function", known));
    }
    std::vector<Sym> arguments;
    while (Take({")"}) == nullptr) {
      if (!arguments.empty() && Take({","}) == nullptr) return Expected(R"x("," or ")")x");
      ASSIGN_OR_RETURN(const Value argument, Nested(&Parser::Conditional));
      arguments.push_back(argument.number);
    }
    const int count = static_cast<int>(arguments.size());
    if (count < function->least || count > function->most) {
      return Fail(name, absl::StrCat(name.text, " takes ", function->least,
                                     function->most > function->least ? " or more" : "",
                                     function->most == 1 ? " argument" : " arguments", ", but has ", count));
    }
    return Finite(name, function->build(arguments, hook()));
  }

  Result Variable(const Token& name) {
    Reference reference{name.text};
    while (Take({"["}) != nullptr) {
      const std::string& digits = next().text;
      int64_t index = 0;
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
      if (error != std::errc() || end != digits.data() + digits.size()) {
        return Expected("an index, which is a whole number from 0");
      }
      ++position_;
      RETURN_IF_ERROR(Require("]"));
      reference.indices.push_back(index);
    }
    const absl::StatusOr<Sym> value = resolve_(reference);
    if (value.ok()) return Finite(name, *value);
    if (name.text == "pi" && reference.indices.empty() && ReasonOf(value.status()) == reason::kUnknownName) {
      return Value{std::numbers::pi};
    }
    return source_.ErrorAt(name.offset, value.status());
  }

  const Source& source_;
  const std::vector<Token> tokens_;
  const Resolver& resolve_;
  const JumpHook& on_jump_;
  size_t position_ = 0;
  int depth_ = 0;
  bool dead_ = false;  // Inside a branch that a constant condition rules out.
};

}  // namespace

absl::StatusOr<Sym> Parse(const std::string& field, const std::string& text, const Resolver& resolve,
                          const JumpHook& on_jump) {
  if (text.size() > kMaxLength) {
    return Violates(reason::kTooLarge, field, absl::StrCat(text.size(), " bytes long"),
                    absl::StrCat("an expression may have at most ", kMaxLength));
  }
  const Source source{field, text};
  ASSIGN_OR_RETURN(std::vector<Token> tokens, Tokenize(source));
  return Parser(source, std::move(tokens), resolve, on_jump).Whole();
}

}  // namespace pullback::expression
