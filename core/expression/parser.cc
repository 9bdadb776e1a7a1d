#include "core/expression/parser.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/language/parser.h"

namespace pullback::expression {
namespace {

using autodiff::Condition;
using autodiff::Op;
using autodiff::Sym;
using language::Expression;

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

// Walks a syntax tree from left to right.
class Builder {
 public:
  Builder(const language::Source& source, const Resolver& resolve, const JumpHook& on_jump)
      : source_(source), resolve_(resolve), on_jump_(on_jump) {}

  // A loop follows the left operands, since a + b + c + ... may be thousands deep.
  Result Build(const Expression& tree) {
    std::vector<const Expression*> chain;
    const Expression* first = &tree;
    for (; first->kind == Expression::kBinary; first = &first->operands[0]) chain.push_back(first);
    ASSIGN_OR_RETURN(Value value, Operand(*first));
    std::ranges::reverse(chain);
    for (const Expression* node : chain) {
      const bool is_logical = node->text == "and" || node->text == "or";
      ASSIGN_OR_RETURN(value, is_logical ? Logical(*node, Truth(value)) : Arithmetic(*node, value.number));
    }
    return value;
  }

 private:
  absl::Status Fail(const Expression& node, const std::string& problem) const {
    return source_.ErrorAt(node.offset, reason::kInvalidValue, problem);
  }

  // Checked at each operation, since a later product with 0 would hide it.
  Result Finite(const Expression& node, Sym number) const {
    if (dead_ || HasFiniteConstants(number)) return Value{number};
    const std::string written = source_.text[node.offset] == '^' ? "^" : node.text;
    return Fail(node, absl::StrCat("\"", written, "\" gives a constant that is not finite"));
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

  // The result is used only where `used` holds.
  Result Guarded(const Expression& node, Condition used) {
    const bool was_dead = std::exchange(dead_, dead_ || used.sym.Is(0));
    Result result = Build(node);
    dead_ = was_dead;
    return result;
  }

  Result Logical(const Expression& node, Condition left) {
    const bool is_or = node.text == "or";
    ASSIGN_OR_RETURN(const Value right, Guarded(node.operands[1], is_or ? !left : left));
    return TruthValue(is_or ? left || Truth(right) : left && Truth(right));
  }

  Result Arithmetic(const Expression& node, Sym a) {
    ASSIGN_OR_RETURN(const Value right, Build(node.operands[1]));
    const Sym b = right.number;
    if (node.text == "+") return Finite(node, a + b);
    if (node.text == "-") return Finite(node, a - b);
    if (node.text == "*") return Finite(node, a * b);
    if (node.text == "**") return Finite(node, Power(a, b));
    if (b.Is(0) && !dead_) return Fail(node, "the divisor is the constant 0");
    return Finite(node, Quotient(a, b));
  }

  Result Operand(const Expression& node) {
    if (node.kind == Expression::kNumber) return Value{node.number};
    if (node.kind == Expression::kName || node.kind == Expression::kSubscript) return Variable(node);
    if (node.kind == Expression::kCall) return Call(node);
    ASSIGN_OR_RETURN(const Value first, Build(node.operands[0]));
    if (node.kind == Expression::kConditional) return Branches(node, Truth(first));
    if (node.kind == Expression::kComparison) {
      ASSIGN_OR_RETURN(const Value second, Build(node.operands[1]));
      return Value{Compare(node.names[0], first.number, second.number, hook()), true};
    }
    if (node.text == "not") return TruthValue(!Truth(first));
    return Value{node.text == "-" ? -first.number : first.number};
  }

  Result Branches(const Expression& node, Condition condition) {
    ASSIGN_OR_RETURN(const Value a, Guarded(node.operands[1], condition));
    ASSIGN_OR_RETURN(const Value b, Guarded(node.operands[2], !condition));
    return Value{Select(condition, a.number, b.number), a.is_truth && b.is_truth};
  }

  Result Call(const Expression& node) {
    const Expression& name = node.operands[0];
    const auto function = std::ranges::find(Functions(), name.text, &Function::name);
    if (function == Functions().end()) {
      std::vector<std::string> known;
      for (const Function& other : Functions()) known.emplace_back(other.name);
      return source_.ErrorAt(name.offset, UnknownName(source_.field, name.text, "function", known));
    }
    std::vector<Sym> arguments;
    for (size_t i = 1; i < node.operands.size(); ++i) {
      ASSIGN_OR_RETURN(const Value argument, Build(node.operands[i]));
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

  Result Variable(const Expression& node) {
    Reference reference;
    const Expression* name = &node;
    for (; name->kind == Expression::kSubscript; name = &name->operands[0]) {
      // From the digits, since a double would round a large index.
      reference.indices.push_back(std::stoll(name->operands[1].text));
    }
    std::ranges::reverse(reference.indices);
    reference.name = name->text;
    const absl::StatusOr<Sym> value = resolve_(reference);
    if (value.ok()) return Finite(*name, *value);
    if (name->text == "pi" && reference.indices.empty() && ReasonOf(value.status()) == reason::kUnknownName) {
      return Value{std::numbers::pi};
    }
    return source_.ErrorAt(name->offset, value.status());
  }

  const language::Source& source_;
  const Resolver& resolve_;
  const JumpHook& on_jump_;
  bool dead_ = false;  // Inside a branch that a constant condition rules out.
};

}  // namespace

absl::StatusOr<Sym> Parse(const std::string& field, const std::string& text, const Resolver& resolve,
                          const JumpHook& on_jump) {
  const language::Source source{language::Dialect::kExpression, field, text};
  ASSIGN_OR_RETURN(const Expression tree, language::ParseExpression(source));
  ASSIGN_OR_RETURN(const Value value, Builder(source, resolve, on_jump).Build(tree));
  return value.number;
}

}  // namespace pullback::expression
