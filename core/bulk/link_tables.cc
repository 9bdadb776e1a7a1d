#include "core/bulk/link_tables.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::bulk {

std::vector<int32_t> LinkTable(std::vector<int32_t> ends, int64_t nodes) {
  std::vector<int32_t> starts(nodes + 1);
  for (const int32_t node : ends) ++starts[node + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int32_t> table = ends;
  table.insert(table.end(), starts.begin(), starts.end());
  const size_t entries = table.size();
  table.resize(entries + ends.size());
  for (int32_t place = 0; place < std::ssize(ends); ++place) table[entries + starts[ends[place]]++] = place;
  return table;
}

std::vector<int32_t> RunsOf(const std::vector<int32_t>& ends) {
  constexpr size_t kShortestMeanRun = 8;
  std::vector<int32_t> table(1);
  for (size_t i = 0; i < ends.size(); i += 2) {
    if (i == 0 || ends[i] != ends[i - 2] + 1 || ends[i + 1] != ends[i - 1] + 1) table.push_back(0);
    ++table.back();
  }
  if ((table.size() - 1) * kShortestMeanRun > ends.size() / 2) return {0};
  table[0] = static_cast<int32_t>(table.size() - 1);
  return table;
}

std::vector<int32_t> EndsOf(const Problem& problem, const std::string& input, int64_t member, int64_t nodes) {
  const std::span<const double> given = problem.inputs.at(input).OfMember(member);
  std::vector<int32_t> ends(2 * problem.sizes.at("A"));
  for (size_t i = 0; i < ends.size(); ++i)
    ends[i] = static_cast<int32_t>(std::min(given[i % given.size()], static_cast<double>(nodes - 1)));
  return ends;
}

absl::Status CheckEnds(Problem& problem, const std::string& input, int64_t count, const std::string& what) {
  const BoundInput& ends = problem.inputs.at(input);
  if (problem.sizes.at("A") == 0) return absl::OkStatus();
  for (int64_t i = 0; i < ends.values.size(); ++i) {
    const double end = ends.values[i];
    std::string rule;
    if (end >= static_cast<double>(count)) rule = absl::StrCat("must be a ", what, ", from 0 to ", count - 1);
    if (rule.empty() && i % 2 == 1 && end == ends.values[i - 1])
      rule = "must not be the " + what + " at the other end";
    if (rule.empty()) continue;
    absl::Status error = InvalidValue(ends.field + IndexText(ends.values.shape(), i), end, rule);
    if (!ends.batched) return error;
    problem.member_statuses[i / ElementCount(ends.shape)].Update(error);
  }
  return absl::OkStatus();
}

}  // namespace pullback::bulk
