#include "core/simulators/springs/hinges.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/scene/links.h"

namespace pullback::springs {

absl::Status CheckHinges(Problem& problem) {
  const int64_t nodes = problem.sizes.at("N");
  const BoundInput& hinges = problem.inputs.at("hinges");
  if (problem.sizes.at("H") == 0) return absl::OkStatus();
  for (int64_t i = 0; i < hinges.values.size(); ++i) {
    const double node = hinges.values[i];
    bool is_sound = node < static_cast<double>(nodes);
    for (int64_t other = i - i % 4; other < i; ++other) is_sound &= hinges.values[other] != node;
    if (is_sound) continue;
    absl::Status error =
        InvalidValue(hinges.field + IndexText(hinges.values.shape(), i), node,
                     absl::StrCat("a hinge has four different nodes, from 0 to ", nodes - 1));
    if (!hinges.batched) return error;
    problem.member_statuses[i / ElementCount(hinges.shape)].Update(error);
  }
  return absl::OkStatus();
}

absl::Status ListHingePairs(Problem& problem) {
  if (problem.sizes.at("H") == 0) return absl::OkStatus();
  for (const char* name : {"edges", "hinges"}) {
    if (!problem.inputs.at(name).batched) continue;
    return Violates(reason::kInvalidValue, problem.inputs.at(name).field, "in the batch",
                    "with hinges and an implicit integrator, all members must share it");
  }
  const int64_t nodes = problem.sizes.at("N");
  const std::vector<int32_t> hinges = EndsOf(problem, "hinges", 0, nodes);
  std::vector<int32_t> pairs = EndsOf(problem, "edges", 0, nodes);
  pairs.reserve(pairs.size() + 3 * hinges.size());
  for (size_t first = 0; first < hinges.size(); first += 4) {
    for (size_t b = 1; b < 4; ++b) {
      for (size_t a = 0; a < b; ++a) pairs.insert(pairs.end(), {hinges[first + a], hinges[first + b]});
    }
  }
  const Shape shape = {problem.sizes["P"] = std::ssize(pairs) / 2, 2};
  problem.inputs["hinge_pairs"] = {problem.schema->FindInput("hinge_pairs"),
                                   "inputs.hinge_pairs",
                                   Tensor::Of(shape, std::move(pairs)),
                                   false,
                                   shape,
                                   shape};
  return absl::OkStatus();
}

}  // namespace pullback::springs
