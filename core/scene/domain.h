#ifndef PULLBACK_CORE_SCENE_DOMAIN_H_
#define PULLBACK_CORE_SCENE_DOMAIN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/scene/problem.h"

namespace pullback {

// A setting that is a box of space, cut into square cells from its low corner on.
struct GridDomain {
  std::vector<double> low;
  std::vector<double> high;
  double cell = 0;
  std::vector<int64_t> cells;  // That it takes to reach `high`.
};

absl::StatusOr<GridDomain> ReadDomain(const std::string& field, const Value& value);
GridDomain DomainOf(const Problem& problem, const std::string& setting);
// That each has the problem's D axes, and that its precision tells neighbouring cells apart.
absl::Status CheckDomains(const Problem& problem);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_DOMAIN_H_
