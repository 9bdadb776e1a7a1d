#ifndef PULLBACK_CORE_LANGUAGE_PARSER_H_
#define PULLBACK_CORE_LANGUAGE_PARSER_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "core/language/source.h"
#include "core/language/syntax.h"

namespace pullback::language {

inline constexpr size_t kMaxProgramBytes = size_t{1} << 18;
inline constexpr size_t kMaxExpressionBytes = 4096;
inline constexpr int kMaxNesting = 64;
// Of a program's tree, statements and expressions together. Only its length bounds a lone expression's.
inline constexpr int kMaxHeight = 500;

// Imports, `pass` and `global` leave no statement.
absl::StatusOr<std::vector<Statement>> ParseProgram(const Source& source);
absl::StatusOr<Expression> ParseExpression(const Source& source);

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_PARSER_H_
