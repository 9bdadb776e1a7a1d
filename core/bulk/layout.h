#ifndef PULLBACK_CORE_BULK_LAYOUT_H_
#define PULLBACK_CORE_BULK_LAYOUT_H_

// Where a plan's arrays lie on one device.

#include <cstdint>
#include <map>

#include "core/bulk/packing.h"
#include "core/bulk/plan.h"
#include "core/rollout/simulator.h"

namespace pullback::bulk {

struct Layout {
  static constexpr int64_t kAbsent = -1;

  // Offsets count from the start of a group's working memory.
  struct Place {
    int64_t values = kAbsent;  // Absent for an input that stays resident.
    int64_t derivatives = kAbsent;
    int64_t trace = kAbsent;
    int64_t value_rows = 0;
  };

  Layout(const Problem& problem, const Plan& plan, const Device& device, const Derivatives& derivatives);

  Grouping grouping;
  int64_t state_rows;
  std::map<int, Place> places;  // Of the arrays that this mode needs, and of the state's derivative.
  int64_t state_stride = 0;     // These three are bytes for each group.
  int64_t trace_stride = 0;
  int64_t work_stride = 0;
  Footprint footprint;
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_LAYOUT_H_
