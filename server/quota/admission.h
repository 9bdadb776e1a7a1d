#ifndef PULLBACK_SERVER_QUOTA_ADMISSION_H_
#define PULLBACK_SERVER_QUOTA_ADMISSION_H_

// Estimates what a simulation will take, and lets it start only if that fits.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/tape.h"
#include "core/rollout/vjp.h"
#include "core/study/optimize.h"
#include "server/quota/budget.h"
#include "server/quota/caller.h"

namespace pullback {

// A number of a reply is held as a double, in the message, in its encoding and by the transport.
inline constexpr double kReplyBytesPerNumber = 32;

// What a call will do with a simulation.
struct Demand {
  std::vector<std::span<const Probe>> probes;
  bool streams = false;            // It holds only a few frames of the results at a time.
  bool records = false;            // It makes a tape.
  bool evaluates = false;          // Only in Evaluate, which may take a batch in groups.
  const Tape* reverses = nullptr;  // It runs VJPs on this tape.
  // The inputs that have a derivative or are driven. Unknown names are left for the core to refuse.
  std::vector<std::string> moving;
  double passes = 1;           // Over all steps, not counting recomputation.
  double reply_numbers = 0;    // Besides the results.
  double further_numbers = 0;  // That stay on the host.
  ShapeCost shape_losses;      // Of its objective.
};

struct Need {
  Bytes bytes;  // Without a new tape.
  double work = 0;
};

Need NeedOf(const Problem& problem, const Footprint& footprint, const Demand& demand);

// The numbers in all results of these probes, and in what a VJP gives.
double ResultNumbers(const Problem& problem, std::span<const Probe> probes);
double GradientNumbers(const Problem& problem, const VjpRequest& request);
// Those that an optimiser holds, with the copies that a session keeps.
double OptimizerNumbers(const Problem& problem, const Optimization& optimization);

// Of a rollout, and a VJP if `request` has a `wrt`.
Demand DemandOfEvaluation(const Problem& problem, std::span<const Probe> probes, const VjpRequest& request);

// Reserves the memory, and waits for a turn. Where memory is short, the result has less of it for a tape.
absl::StatusOr<Runtime> Admit(Caller& caller, const Simulation& simulation, const Demand& demand,
                              Runtime runtime, double max_work);

}  // namespace pullback

#endif  // PULLBACK_SERVER_QUOTA_ADMISSION_H_
