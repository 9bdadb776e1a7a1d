#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_HINGES_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_HINGES_H_

#include "absl/status/status.h"
#include "core/scene/problem.h"

namespace pullback::springs {

// Each must have four different nodes.
absl::Status CheckHinges(Problem& problem);

// The sparse solver has one list of pairs for a whole batch.
absl::Status CheckSharedHinges(const Problem& problem);

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_HINGES_H_
