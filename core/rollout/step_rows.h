#ifndef PULLBACK_CORE_ROLLOUT_STEP_ROWS_H_
#define PULLBACK_CORE_ROLLOUT_STEP_ROWS_H_

// Inputs whose first axis is `steps`, one row at a time.

#include <string>

#include "absl/status/statusor.h"
#include "core/scene/problem.h"

namespace pullback {

bool HasStepRows(const BoundInput& input);
Shape RowShape(const BoundInput& input);
// The real input called `name`, or an error that names `field` unless it has such rows.
absl::StatusOr<const BoundInput*> FindStepInput(const Problem& problem, const std::string& field,
                                                const std::string& name);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_STEP_ROWS_H_
