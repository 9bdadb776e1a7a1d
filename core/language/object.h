#ifndef PULLBACK_CORE_LANGUAGE_OBJECT_H_
#define PULLBACK_CORE_LANGUAGE_OBJECT_H_

// What an expression is while a program is being compiled.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/builder.h"
#include "core/language/syntax.h"

namespace pullback::language {

struct Closure;

struct Object {
  enum Kind { kNone, kTensor, kTuple, kWord, kFunction, kArray };

  Kind kind = kNone;
  Shape shape;  // Of a tensor: a number, a vector or a matrix.
  ir::Values elements;
  std::vector<Object> items;               // Of a tuple.
  std::string name;                        // Of a word, a function or a declared array.
  std::shared_ptr<const Closure> closure;  // Null for a function of the compiler's own.

  static Object Number(ir::Value value) { return {kTensor, {}, {value}}; }
  static Object Tuple(std::vector<Object> items) { return {.kind = kTuple, .items = std::move(items)}; }

  bool is_number() const { return kind == kTensor && shape.empty(); }
  // Its elements, and those of its items.
  ir::Values Flat() const;
  // The same with other values, which it takes from `next` on.
  Object With(ir::Values::const_iterator& next) const;
  // Such as "a vector of 3".
  std::string Description() const;
};

struct Variable {
  Object object;
  ir::Value is_set;     // It may have been set in only one branch.
  std::string problem;  // Why it cannot be read, or empty.
};
using Variables = std::map<std::string, Variable>;

struct Closure {
  const Statement* function = nullptr;
  const Expression* lambda = nullptr;
  bool in_prelude = false;
  Variables captured;  // By a lambda.
};

// Zeros of the form that can hold both: integers widen to reals, and the number 0 to a vector or matrix.
std::optional<Object> CommonForm(ir::Builder& builder, const Object& a, const Object& b);
// The values of `object`, in a form that CommonForm gave for it.
ir::Values InForm(ir::Builder& builder, const Object& object, const Object& form);
// Truths widen to integers, and those to reals.
ir::Value Widen(ir::Builder& builder, ir::Value value, ir::Type type);
ir::Type Wider(ir::Type a, ir::Type b);

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_OBJECT_H_
