#ifndef PULLBACK_CORE_SIMULATORS_RIGID_ISLANDS_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_ISLANDS_H_

// Finds the islands of a scene, and orders the factorisation of each one's joints.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/simulators/rigid/layout.h"

namespace pullback::rigid {

struct Linkage {
  int32_t boxes;
  std::vector<int32_t> ends;         // Each link's two boxes in turn.
  std::span<const double> is_joint;  // These two repeat.
  std::span<const double> pinned;
};

struct Islands {
  std::vector<int32_t> table;  // See Island.
  int64_t blocks = 0;          // The elements of kBlocks.
  int64_t responses = 0;       // The boxes of the largest island that has them.
  int64_t log = 0;             // The numbers that a step logs at most.
};

// Nothing if the factorisations would take more than `most_operations` on blocks.
std::optional<Islands> FindIslands(const Linkage& linkage, const Settings& settings, int64_t most_operations);

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_ISLANDS_H_
