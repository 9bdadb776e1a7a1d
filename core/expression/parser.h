#ifndef PULLBACK_CORE_EXPRESSION_PARSER_H_
#define PULLBACK_CORE_EXPRESSION_PARSER_H_

// Turns the language of docs/expressions.md into the expression graph.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/autodiff/elementary.h"  // Jump and JumpHook
#include "core/autodiff/graph.h"
#include "core/language/lexer.h"

namespace pullback::expression {

using language::IsName;
using language::IsReserved;

// x, x[0][1] or inputs.x[3], whose name is "inputs.x".
struct Reference {
  std::string name;
  std::vector<int64_t> indices;  // None is negative.
};

// A name that it does not know must be an UnknownName error, after which `pi` is taken for the constant.
using Resolver = std::function<absl::StatusOr<autodiff::Sym>(const Reference&)>;

// Errors name `field` and the column. Every jump whose level is no constant goes through `on_jump`, inner
// ones first. That includes a number used as a condition, which is read as `number != 0`.
absl::StatusOr<autodiff::Sym> Parse(const std::string& field, const std::string& text,
                                    const Resolver& resolve, const JumpHook& on_jump = {});

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_PARSER_H_
