#include "core/scene/links.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {

std::vector<int32_t> EndsOf(const Problem& problem, const std::string& input, int64_t member, int64_t nodes) {
  const FullValues given = problem.ValuesOf(input, member);
  std::vector<int32_t> ends(ElementCount(problem.inputs.at(input).full_shape));
  for (int64_t i = 0; i < std::ssize(ends); ++i)
    ends[i] = static_cast<int32_t>(std::clamp(given[i], 0.0, static_cast<double>(nodes - 1)));
  return ends;
}

absl::Status CheckEnds(Problem& problem, const std::string& input, int64_t count, const std::string& what) {
  const BoundInput& ends = problem.inputs.at(input);
  if (ends.full_shape[0] == 0) return absl::OkStatus();
  for (int64_t i = 0; i < ends.values.size(); ++i) {
    const double end = ends.values[i];
    std::string rule;
    if (end < 0 || end >= static_cast<double>(count))
      rule = absl::StrCat("must be a ", what, ", from 0 to ", count - 1);
    if (rule.empty() && (ends.shape.empty() || (i % 2 == 1 && end == ends.values[i - 1])))
      rule = "must not be the " + what + " at the other end";
    if (rule.empty()) continue;
    absl::Status error = InvalidValue(ends.field + IndexText(ends.values.shape(), i), end, rule);
    if (!ends.batched) return error;
    problem.member_statuses[i / ElementCount(ends.shape)].Update(error);
  }
  return absl::OkStatus();
}

}  // namespace pullback
