#ifndef PULLBACK_CORE_LANGUAGE_PROGRAM_H_
#define PULLBACK_CORE_LANGUAGE_PROGRAM_H_

// A program's declarations and functions, before any size is known. docs/language.md defines the language.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/language/source.h"
#include "core/language/syntax.h"
#include "core/scene/schema.h"

namespace pullback::language {

struct Declaration {
  enum Kind { kState, kInput, kIntInput, kField, kOutput };

  Kind kind;
  std::string name;
  size_t offset;
  std::vector<Expression> axes;
  int own_axes = 0;  // The last ones, which are a vector's or matrix's.
};

// Its schema is that of the scenes that run it.
struct Program : Schema {
  Source source;
  int64_t id;  // No other program of this process has it.
  std::vector<Declaration> arrays;
  std::map<std::string, Statement> functions;
  std::map<std::string, Expression> constants;
  std::map<std::string, size_t> named_axes;  // With the place of each one's first use.
  std::string control;                       // The Field that is declared as a Control, if any.
  std::string linkage;                       // The constant that is a call of linkage(), if any.
  std::vector<std::string> linked;           // Its arguments.
  // For a state that is not finite.
  std::string cure =
      "look for a division by 0, the root or logarithm of a negative number, or a dt that is too long";
};

// `base` gives the settings that every program has.
absl::StatusOr<std::shared_ptr<Program>> ReadProgram(Source source, const Schema& base);

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_PROGRAM_H_
