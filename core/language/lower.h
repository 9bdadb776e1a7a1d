#ifndef PULLBACK_CORE_LANGUAGE_LOWER_H_
#define PULLBACK_CORE_LANGUAGE_LOWER_H_

// From a program to IR, for one scene's sizes and settings. Functions are inlined, and vectors and matrices
// become their scalars.

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ir/ir.h"
#include "core/language/program.h"
#include "core/scene/problem.h"

namespace pullback::language {

// Of a vector or matrix.
inline constexpr int64_t kMaxElements = 4096;
// Of `step` or `observe`, once its calls and short loops are written out.
inline constexpr int64_t kMaxOperations = 40'000;

// What an instruction's `site` stands for.
struct Site {
  size_t offset;
  const char* reason;   // Of a fault there.
  std::string problem;  // For an index, what follows "the index 4 ".
  Shape extents;        // Of the parallel loop around it.
  char shown = 0;       // The problem has the fault's number in place of %d or %g.

  auto operator<=>(const Site&) const = default;
};

// In both functions, the first arrays are the program's declarations.
struct Lowered {
  ir::Function step;  // Of (k, start_step, t, the phase of a Control's clock).
  ir::Function observe;
  std::vector<Site> sites;
  int64_t sensors = 0;  // That a policy is offered.
  DType dtype = DType::kFloat64;
  TensorMap tables;  // Inputs that are not the scene's, by their arrays' names.
};

// An input is held in the shape that the scene gives it in, unless it is a state or is `driven`.
absl::StatusOr<Lowered> Lower(const Program& program, const Problem& problem,
                              const std::set<std::string>& driven = {});

struct Constant {
  ir::Type type;
  Tensor values;
};

// For an expression that needs no scene.
absl::StatusOr<Constant> EvaluateConstant(const Program& program, const Expression& expression);

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_LOWER_H_
