#ifndef PULLBACK_CORE_BULK_LINK_TABLES_H_
#define PULLBACK_CORE_BULK_LINK_TABLES_H_

// From an input that names the ends of links to the tables that kernels read.

#include <cstdint>
#include <string>
#include <vector>

#include "core/scene/problem.h"

namespace pullback::bulk {

// The table of Links, for `ends` that name each link's one or two nodes in turn.
std::vector<int32_t> LinkTable(std::vector<int32_t> ends, int64_t nodes);

// Links::runs, for two ends. There are none if they would be short.
std::vector<int32_t> RunsOf(const std::vector<int32_t>& ends);

// One member's `input`, of shape [A, 2], in full. Those of a member that CheckEnds failed are kept in range.
std::vector<int32_t> EndsOf(const Problem& problem, const std::string& input, int64_t member, int64_t nodes);

// Whether each link of `input` joins two different ones of `count` nodes, which are called `what`.
absl::Status CheckEnds(Problem& problem, const std::string& input, int64_t count, const std::string& what);

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_LINK_TABLES_H_
