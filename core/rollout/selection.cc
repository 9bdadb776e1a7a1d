#include "core/rollout/selection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

constexpr int64_t kMaxFrames = int64_t{1} << 20;
constexpr int64_t kMaxFramesOfAllProbes = 4 * kMaxFrames;
constexpr int64_t kMaxOutputs = 64;
constexpr size_t kMaxLabelBytes = 64;

}  // namespace

absl::StatusOr<std::vector<int64_t>> ResolveFrames(const std::string& prefix, const FrameRequest& request,
                                                   int64_t steps) {
  if (request.every < 0 || (request.every > 0 && !request.steps.empty())) {
    return Violates(reason::kInvalidValue, prefix + "every", absl::StrCat(request.every),
                    "must be at least 1, and stands in place of a list of frames");
  }
  const int64_t count = request.every > 0 ? steps / request.every + 1 : std::ssize(request.steps);
  if (count > kMaxFrames) {
    return Violates(reason::kTooLarge, prefix + "frames", absl::StrCat(count, " frames"),
                    absl::StrCat("may be at most ", kMaxFrames));
  }
  RETURN_IF_ERROR(CheckIndices(prefix + "frames", request.steps, steps));
  if (!request.steps.empty()) return request.steps;
  std::vector<int64_t> frames;
  for (int64_t step = 0; request.every > 0 && step < steps; step += request.every) frames.push_back(step);
  frames.push_back(steps);
  return frames;
}

absl::Status AddProbe(const Problem& problem, const std::string& field, const OutputRequest& output,
                      std::vector<int64_t> frames, std::vector<Probe>& probes) {
  const auto found = problem.outputs.find(output.name);
  if (found == problem.outputs.end()) {
    for (const OutputSpec& spec : problem.schema->further_outputs) {
      if (spec.name == output.name)
        return MissingField("inputs." + spec.needs, " for the output " + spec.name);
    }
    return UnknownName(field, output.name, "output of " + problem.schema->name, KeysOf(problem.outputs));
  }
  const BoundOutput& bound = found->second;
  ASSIGN_OR_RETURN(Pick pick, Pick::Make(field, bound.shape, output.elements, output.mean));
  if (output.label.size() > kMaxLabelBytes) {
    return Violates(reason::kTooLarge, field + ".label", output.label,
                    absl::StrCat("may have at most ", kMaxLabelBytes, " bytes"));
  }
  if (bound.frameless) frames = {problem.steps()};
  probes.push_back({output.label.empty() ? output.name : output.label, output.name, std::move(pick),
                    std::move(frames), bound.frameless, output.mean ? problem.dtype() : bound.dtype});
  int64_t all_frames = 0;
  int64_t frame_values = 0;
  for (const Probe& probe : probes) {
    all_frames += std::ssize(probe.frames);
    frame_values += ElementCount(problem.WithMembers(probe.pick.shape()));
  }
  if (all_frames > kMaxFramesOfAllProbes) {
    return Violates(reason::kTooLarge, field, absl::StrCat(all_frames, " frames with those before it"),
                    absl::StrCat("they may be at most ", kMaxFramesOfAllProbes));
  }
  return CheckSize("one frame, up to " + field + ",", {frame_values});
}

absl::StatusOr<std::vector<Probe>> MakeProbes(const Problem& problem, const Selection& selection) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> frames, ResolveFrames("", selection.frames, problem.steps()));
  std::vector<OutputRequest> outputs = selection.outputs;
  const int64_t most = kMaxOutputs + std::ssize(problem.outputs);
  if (std::ssize(outputs) > most) {
    return Violates(reason::kTooLarge, "outputs", absl::StrCat(outputs.size(), " long"),
                    absl::StrCat("may be at most ", most));
  }
  if (outputs.empty()) {
    for (const std::string& name : KeysOf(problem.outputs)) outputs.push_back({name});
  }
  std::vector<Probe> probes;
  for (const OutputRequest& output : outputs) {
    const std::string field = absl::StrCat("outputs[", probes.size(), "]");
    RETURN_IF_ERROR(AddProbe(problem, field, output, frames, probes));
    if (std::ranges::count(probes, probes.back().key, &Probe::key) > 1) {
      return Violates(reason::kInvalidValue, field, "a second result called " + probes.back().key,
                      "must have a label of its own");
    }
  }
  return probes;
}

absl::Status CheckResultsFit(const Problem& problem, const std::vector<Probe>& probes) {
  double total = 0;
  for (const Probe& probe : probes) total += static_cast<double>(ElementCount(probe.ResultShape(problem)));
  if (total <= kMaxValues) return absl::OkStatus();
  return Violates(
      reason::kTooLarge, "outputs", NumberText(total) + " numbers over all frames",
      absl::StrCat("may be at most ", kMaxValues, ", except in a Rollout call, which streams them"));
}

std::vector<Visit> ScheduleVisits(const std::vector<Probe>& probes) {
  std::vector<Visit> visits;
  for (int32_t probe = 0; probe < std::ssize(probes); ++probe) {
    const std::vector<int64_t>& frames = probes[probe].frames;
    for (int32_t frame = 0; frame < std::ssize(frames); ++frame)
      visits.push_back({frames[frame], frame, probe});
  }
  std::sort(visits.begin(), visits.end());
  return visits;
}

}  // namespace pullback
