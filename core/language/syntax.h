#ifndef PULLBACK_CORE_LANGUAGE_SYNTAX_H_
#define PULLBACK_CORE_LANGUAGE_SYNTAX_H_

// The syntax trees of programs and of expressions.

#include <cstddef>
#include <string>
#include <vector>

namespace pullback::language {

struct Expression {
  enum Kind {
    kNumber,       // `number`, written as `text`. It `is_whole` if that is an integer.
    kTruth,        // True or False: `number` is 1 or 0.
    kNone,         // None, or a part that a slice leaves out.
    kString,       // `text`, with its escapes read.
    kName,         // `text`.
    kUnary,        // `text` is "-", "+" or "not".
    kBinary,       // `text` is + - * / // % ** @ "and" or "or".
    kComparison,   // A chain: `names` holds the operators between the operands, with "in" and "not in".
    kConditional,  // The operands are the condition, the value if it holds, and the other value.
    kCall,         // The function, and then its arguments. The last `names.size()` have those keywords.
    kSubscript,    // The object, and then its indices: a[i, j] has three operands.
    kSlice,        // Start, stop and step.
    kAttribute,    // `text` of the one operand.
    kTuple,        // In round or square brackets, or bare.
    kLambda,       // `names` are its parameters, and the one operand its body.
  };

  Kind kind = kNone;
  size_t offset = 0;  // In the text: of the operator if it is infix, and otherwise of the start.
  std::string text;
  double number = 0;
  bool is_whole = false;
  std::vector<std::string> names;
  std::vector<Expression> operands;
};

struct Statement {
  enum Kind {
    kExpression,   // `value`, which may be a docstring.
    kAssignment,   // targets[0] = targets[1] = ... = value.
    kUpdate,       // targets[0] OP= value, where `text` is OP.
    kDeclaration,  // text: targets[0] = value. `value` is kNone if there is none.
    kIf,           // `value` is the condition. An elif is an `otherwise` of one kIf.
    kWhile,        // `value` is the condition.
    kFor,          // for targets[0] in value.
    kBreak,
    kContinue,
    kReturn,    // `value`, or kNone.
    kAssert,    // `value` is the condition, `text` the message or empty, and `targets` any number for it.
    kFunction,  // def text(parameters). `targets` are the defaults of the last parameters.
  };

  Kind kind = kExpression;
  size_t offset = 0;
  std::string text;
  std::vector<std::string> parameters;
  std::vector<Expression> targets;
  Expression value;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_SYNTAX_H_
