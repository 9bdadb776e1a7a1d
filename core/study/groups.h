#ifndef PULLBACK_CORE_STUDY_GROUPS_H_
#define PULLBACK_CORE_STUDY_GROUPS_H_

// A batch whose tape cannot keep every step may be taken forwards and back a few members at a time, on a tape
// that can. Nothing is then recomputed, and the results have the same bytes.

#include <cstdint>
#include <vector>

#include "core/study/evaluate.h"

namespace pullback {

struct GroupPlan {
  int64_t members = 0;  // Of a group, or 0 if groups would not help.
  int64_t tape_bytes = 0;
};

// For a batch that has this footprint.
absl::StatusOr<GroupPlan> PlanGroups(const Simulation& batch, const Footprint& footprint,
                                     const Runtime& runtime);

// The results of `probes`, which include the objective's, and the gradients without its terms on inputs.
// Errors name members by their place, so one that is outside the domain is for the whole batch to find again.
absl::StatusOr<Evaluation> RunInGroups(const Simulation& batch, const std::vector<Probe>& probes,
                                       const VjpRequest& request, const Objective* objective,
                                       const Runtime& runtime, const YieldCallback& yield);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_GROUPS_H_
