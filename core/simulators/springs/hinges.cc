#include "core/simulators/springs/hinges.h"

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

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

absl::Status CheckSharedHinges(const Problem& problem) {
  for (const char* name : {"edges", "hinges"}) {
    if (problem.sizes.at("H") == 0 || !problem.inputs.at(name).batched) continue;
    return Violates(reason::kInvalidValue, problem.inputs.at(name).field, "in the batch",
                    "with hinges and an implicit integrator, all members must share it");
  }
  return absl::OkStatus();
}

}  // namespace pullback::springs
