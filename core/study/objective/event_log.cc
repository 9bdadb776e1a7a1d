#include "core/study/objective/event_log.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/rollout/vjp.h"
#include "core/study/objective/objective.h"

namespace pullback {

absl::StatusOr<std::optional<EventLog>> EventLog::Of(const Problem& problem, const std::string& field,
                                                     const std::string& output, std::vector<Probe>& probes) {
  const std::vector<OutputSpec>& specs = problem.schema->further_outputs;
  const auto spec = std::ranges::find(specs, output, &OutputSpec::name);
  if (spec == specs.end() || spec->counted_by.empty()) return std::nullopt;
  EventLog log;
  log.output_ = output;
  log.count_ = spec->counted_by;
  log.key_ = PrivateKey(log.count_);
  const Shape& counts = problem.outputs.at(log.count_).shape;
  const std::span own = std::span(problem.outputs.at(output).shape).subspan(counts.size());
  log.bodies_ = ElementCount(counts);
  log.entries_ = own[0];
  log.numbers_ = ElementCount(own.subspan(1));
  if (std::ranges::count(probes, log.key_, &Probe::key) == 0) {
    RETURN_IF_ERROR(AddProbe(problem, field, {log.count_}, {}, probes));
    probes.back().key = log.key_;
  }
  return log;
}

EventLog::Entry EventLog::Locate(const Problem& problem, const TensorMap& results, int64_t member,
                                 int64_t offset) const {
  const int64_t body = offset / numbers_ / entries_;
  const std::span<const double> at_start = problem.inputs.at(count_).OfMember(member);
  return {body, offset / numbers_ % entries_, static_cast<int64_t>(at_start[body % at_start.size()]),
          static_cast<int64_t>(results.at(key_)[member * bodies_ + body])};
}

bool EventLog::Holds(const Problem& problem, const TensorMap& results, int64_t member, int64_t offset) const {
  const Entry entry = Locate(problem, results, member, offset);
  return entry.event >= entry.first && entry.event < entry.end;
}

absl::Status EventLog::Missing(const Problem& problem, const TensorMap& results, int64_t member,
                               int64_t offset, const std::string& field, const std::string& way_round) const {
  const Entry entry = Locate(problem, results, member, offset);
  const std::string name = output_ + IndexText(problem.outputs.at(output_).shape, offset);
  const std::string count = count_ + IndexText(problem.outputs.at(count_).shape, entry.body);
  const std::string rule =
      entry.event < entry.first
          ? absl::StrCat("that event came before this rollout, which starts with ", count, " at ",
                         entry.first, "; read a later entry, or ", way_round)
          : absl::StrCat("that event never happened, as ", count, " ends at ", entry.end,
                         "; run for longer, start where it happens, or ", way_round);
  std::vector<absl::Status> statuses(member + 1);
  statuses[member] =
      Error(absl::StatusCode::kFailedPrecondition, reason::kSimulationFailed,
            absl::StrCat(field, " reads ", name, ", but ", rule), Violation{field, name, rule});
  return problem.batched ? RequireAllMembers(statuses, "the objective") : statuses[0];
}

}  // namespace pullback
