#include "core/events/findings.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/fault.h"
#include "core/exec/step_error.h"

namespace pullback::events {
namespace {

struct Wording {
  const char* reason;
  const char* text;
};

// By Edge.
constexpr std::array<Wording, kEdges> kWordings = {{
    {"GRAZE", "an event barely happens, so the gradient is steep and a small change would remove the event"},
    {"NEAR_MISS",
     "an event is barely missed; a small change would add it, and the gradient does not show that"},
    {"EVENT_AT_END", "an event lies at the very end of the rollout; a small change would add or remove it"},
    {"NEAR_SETTLING",
     "an impact ends at almost settle_speed; a small change would alter the number of impacts"},
    {"SIMULTANEOUS",
     "two events almost coincide; a small change could swap them, and the gradient holds for this order "
     "only"},
    {"STARTS_ON_GUARD",
     "a guard or a switch starts exactly on zero, where an event of direction either does not fire and the "
     "gradient may hold for neither side"},
    {"EVENT_LIMIT", "the limit on events is reached, and the state is frozen from there on with status 1"},
    {"PILE_UP",
     "events would pile up without end, as when one thing comes to lie on another, so the state is frozen "
     "from there on"},
}};

}  // namespace

Report Summarize(const Problem& problem, const std::string& body_name, std::span<const Findings> findings,
                 const std::vector<absl::Status>& member_statuses) {
  const int64_t bodies = std::ssize(findings) / problem.members;
  Report report{.events = 0};
  std::array<Warning, kEdges> warnings;
  for (int64_t i = 0; i < std::ssize(findings); ++i) {
    const int64_t member = i / bodies;
    const Findings& found = findings[i];
    if (!member_statuses[member].ok()) continue;
    *report.events += found.events;
    report.event_order = report.event_order * 0x100000001B3U + found.order;
    if (found.events > 0)
      report.smallest_approach_speed =
          std::min(report.smallest_approach_speed.value_or(found.slowest), found.slowest);
    for (int edge = 0; found.edges != 0 && edge < kEdges; ++edge) {
      if ((found.edges >> edge & 1U) == 0) continue;
      Warning& warning = warnings[edge];
      if (!warning.reason.empty()) {
        ++warning.count;
        if (warning.members.back() != member) warning.members.push_back(member);
        continue;
      }
      warning = {kWordings[edge].reason, "", member, 1, {member}};
      if (problem.batched) absl::StrAppend(&warning.message, "member ", member, ", ");
      if (!body_name.empty()) absl::StrAppend(&warning.message, body_name, " ", i % bodies, ", ");
      absl::StrAppend(&warning.message, "t = ", found.first_time[edge], ": ", kWordings[edge].text);
    }
  }
  std::ranges::copy_if(warnings, std::back_inserter(report.warnings),
                       [](const Warning& warning) { return !warning.reason.empty(); });
  return report;
}

absl::Status DescribeFault(const Problem& problem, const std::string& body_name, Mode mode, uint64_t word) {
  const auto [time, check, body] = pullback::Fault::Of(word);
  const auto step = static_cast<int64_t>(FaultTime(problem, mode, time));
  const std::string whose = body_name.empty() ? "" : absl::StrCat(" of ", body_name, " ", body);
  switch (check) {
    case kStateNotFinite:
      return StepError(reason::kNotFinite, step,
                       "the state" + whose + " or its rate of change is not finite");
    case kDerivativeNotFinite:
      return StepError(reason::kNotFinite, step, "the derivative of the state" + whose + " is not finite");
    case kStepTooSmall:
      return StepError(
          reason::kSimulationFailed, step,
          "the solver's step" + whose +
              " fell to nothing: the solution blows up, or the flow or a guard is not finite just ahead");
    case kNoSolution:
      return StepError(
          reason::kSimulationFailed, step,
          "the relaxed contacts have no solution: the balls have no room, or kappa is too small");
    default:
      return StepError(reason::kSimulationFailed, step,
                       "the motion" + whose +
                           " takes more work than one step may; a smaller dt spreads it over more steps");
  }
}

}  // namespace pullback::events
