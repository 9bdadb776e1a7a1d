#ifndef PULLBACK_CORE_SCENE_LINKS_H_
#define PULLBACK_CORE_SCENE_LINKS_H_

// Inputs of shape [A, 2] that name the two ends of each link.

#include <cstdint>
#include <string>
#include <vector>

#include "core/scene/problem.h"

namespace pullback {

// One member's, two for each link. Those that are out of range, which fail the member, are brought within it.
std::vector<int32_t> EndsOf(const Problem& problem, const std::string& input, int64_t member, int64_t nodes);

// Fails the members with an end that is not from 0 to `count` - 1, or a link from a `what` to itself.
absl::Status CheckEnds(Problem& problem, const std::string& input, int64_t count, const std::string& what);

// sparse_solve takes its pairs only from an input. So where a program has `edges` and `hinges` that a batch
// shares, this fills its input `hinge_pairs` with the edges and then each hinge's six pairs of nodes.
void FillHingePairs(Problem& problem);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_LINKS_H_
