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
    {"RESET_CROSSES_GUARD",
     "an event's reset carries another's guard across zero, and that one does not fire; give it on_reset: "
     "fire, or on_reset: ignore"},
    {"EVENT_LIMIT", "the limit on events is reached, and the state is frozen from there on with status 1"},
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

absl::Status DescribeFault(const Problem& problem, const std::string& body_name, Mode mode, uint64_t word,
                           double stable_dt) {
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
      return StepError(reason::kSimulationFailed, step,
                       "the solver's step" + whose +
                           " fell to nothing: the solution blows up, or the flow or a guard overflows or is "
                           "not finite just ahead");
    case kNoSolution:
      return StepError(
          reason::kSimulationFailed, step,
          "the relaxed contacts have no solution: the balls have no room, or kappa is too small");
    case kCountOverflows:
      return StepError(reason::kSimulationFailed, step,
                       absl::StrCat("the count of events", whose, " would pass ", kMostEvents,
                                    "; split the rollout, and start each part with that count at 0"));
    case kLastingContact:
      return StepError(
          reason::kSimulationFailed, step,
          absl::StrCat("ball ", body,
                       " comes into lasting contact with a ball or a peg, where impacts pile up "
                       "and exact contact cannot go on; set `contact` to soft or relaxed, or end "
                       "the rollout sooner"));
    case kJammed:
      return StepError(
          reason::kSimulationFailed, step,
          absl::StrCat("the impacts of ball ", body,
                       " pile up without end, since it has no room or its cluster has collapsed; "
                       "give it room, set `contact` to soft or relaxed, or set `max_impacts` to "
                       "freeze the balls there"));
    case kEventsPileUp:
      return StepError(
          reason::kSimulationFailed, step,
          absl::StrCat("model.events[", body,
                       "] fires ever faster, as when bounces die out, and the run cannot go on along "
                       "its guard; end the run before that with max_events or an event with "
                       "`stop: true`, or let the event's `set` turn the flow off"));
    case kSwitchChatters:
      return StepError(reason::kSimulationFailed, step,
                       "a comparison, sign or floor in the model chatters, since the flow on each side leads "
                       "back to the other; smooth it, as with tanh, or end the run there by an event with "
                       "`stop: true`");
    case kGuardStalls:
      return StepError(reason::kSimulationFailed, step,
                       "an event's guard comes to rest on zero, as a draining tank's level does, so the "
                       "event cannot be located; let it fire a little earlier, as with `when: h - 1e-9`");
    case kUnderflows:
      return StepError(
          reason::kSimulationFailed, step,
          absl::StrCat("model.state[", body,
                       "] decays past the range of float64 and then grows again; model its logarithm"));
    case kUnstableContact:
      return StepError(
          reason::kSimulationFailed, step,
          absl::StrCat("soft contact is unstable with this contact_stiffness, contact_damping and "
                       "mass, and makes energy; set dt to ",
                       stable_dt, " or less, or set `allow_unstable` to run it as it is"));
    default:
      return StepError(reason::kSimulationFailed, step,
                       "the motion" + whose +
                           " takes more work than one step may; a smaller dt spreads it over more steps");
  }
}

}  // namespace pullback::events
