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

absl::Status CheckIndices(const std::string& field, const std::vector<int64_t>& indices, int64_t last) {
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] >= 0 && indices[i] <= last) continue;
    return Violates(reason::kInvalidValue, absl::StrCat(field, "[", i, "]"), absl::StrCat(indices[i]),
                    absl::StrCat("must be from 0 to ", last));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Pick> Pick::Make(const std::string& field, const Shape& source, std::vector<int64_t> elements,
                                bool mean) {
  Pick pick;
  pick.source_size_ = ElementCount(source);
  if (source.empty() || source[0] == 0) {
    if (mean || !elements.empty()) {
      return Violates(reason::kWrongShape, field, "of shape " + ShapeText(source),
                      "must have elements for `elements` or `mean` to choose from");
    }
    pick.shape_ = source;
    pick.each_ = ElementCount(source);
    return pick;
  }
  RETURN_IF_ERROR(CheckIndices(field + ".elements", elements, source[0] - 1));
  const std::span own = std::span(source).subspan(1);
  pick.count_ = elements.empty() ? source[0] : std::ssize(elements);
  pick.elements_ = std::move(elements);
  pick.mean_ = mean;
  pick.each_ = ElementCount(own);
  pick.shape_ = Concat(mean ? Shape{} : Shape{pick.count_}, own);
  return pick;
}

template <class Action>
void Pick::ForEachPair(int64_t parts, const Action& action) const {
  const double weight = mean_ ? 1.0 / static_cast<double>(count_) : 1.0;
  const int64_t picked_size = ElementCount(shape_);
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t source = part * source_size_ + (elements_.empty() ? i : elements_[i]) * each_;
      const int64_t picked = part * picked_size + (mean_ ? 0 : i * each_);
      for (int64_t c = 0; c < each_; ++c) action(source + c, picked + c, weight);
    }
  }
}

std::vector<double> Pick::Apply(std::span<const double> source, int64_t parts) const {
  std::vector<double> picked(parts * ElementCount(shape_));
  ForEachPair(parts, [&](int64_t from, int64_t to, double weight) { picked[to] += weight * source[from]; });
  return picked;
}

std::vector<double> Pick::ApplyTranspose(std::span<const double> picked, int64_t parts) const {
  std::vector<double> source(parts * source_size_);
  ForEachPair(parts, [&](int64_t to, int64_t from, double weight) { source[to] += weight * picked[from]; });
  return source;
}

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
  if (std::ssize(outputs) > kMaxOutputs) {
    return Violates(reason::kTooLarge, "outputs", absl::StrCat(outputs.size(), " long"),
                    absl::StrCat("may be at most ", kMaxOutputs));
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
