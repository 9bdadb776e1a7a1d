#ifndef PULLBACK_CORE_ROLLOUT_SELECTION_H_
#define PULLBACK_CORE_ROLLOUT_SELECTION_H_

// What a rollout reports: which outputs, which of their elements, and at which steps.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/pick.h"
#include "core/scene/problem.h"

namespace pullback {

struct FrameRequest {
  std::vector<int64_t> steps;  // The last step if empty.
  int64_t every = 0;
};

// `prefix` comes before "frames" in errors.
absl::StatusOr<std::vector<int64_t>> ResolveFrames(const std::string& prefix, const FrameRequest& request,
                                                   int64_t steps);

struct OutputRequest {
  std::string name;
  std::vector<int64_t> elements;
  bool mean = false;
  std::string label;
};

// One result of a rollout.
struct Probe {
  std::string key;
  std::string output;
  Pick pick;
  std::vector<int64_t> frames;  // Just the last step if it is frameless.
  bool frameless;
  DType dtype;

  Shape ResultShape(const Problem& problem) const {
    return problem.WithMembers(frameless ? pick.shape() : Concat({std::ssize(frames)}, pick.shape()));
  }
};

// Adds a probe to `probes`. Their limits hold for all of them together, so they are checked as each comes.
absl::Status AddProbe(const Problem& problem, const std::string& field, const OutputRequest& output,
                      std::vector<int64_t> frames, std::vector<Probe>& probes);

struct Selection {
  std::vector<OutputRequest> outputs;  // All if empty.
  FrameRequest frames;
};

absl::StatusOr<std::vector<Probe>> MakeProbes(const Problem& problem, const Selection& selection);

// Whether the probes' whole results fit in one reply.
absl::Status CheckResultsFit(const Problem& problem, const std::vector<Probe>& probes);

// One probe at one of its frames.
struct Visit {
  int64_t step;
  int32_t frame;
  int32_t probe;

  auto operator<=>(const Visit&) const = default;
};

// Every visit, in the order of time.
std::vector<Visit> ScheduleVisits(const std::vector<Probe>& probes);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_SELECTION_H_
