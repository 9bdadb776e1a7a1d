#include "core/rollout/step_rows.h"

#include "core/base/errors.h"

namespace pullback {

bool HasStepRows(const BoundInput& input) {
  return !input.spec->leading.empty() && input.spec->leading[0] == "steps";
}

Shape RowShape(const BoundInput& input) { return {input.full_shape.begin() + 1, input.full_shape.end()}; }

absl::StatusOr<const BoundInput*> FindStepInput(const Problem& problem, const std::string& field,
                                                const std::string& name) {
  ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput(field, name));
  if (HasStepRows(*input)) return input;
  return Violates(reason::kInvalidValue, field, name, "must name an input with the axis `steps`");
}

}  // namespace pullback
