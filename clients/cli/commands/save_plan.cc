#include "clients/cli/commands/save_plan.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands/backend.h"

namespace pullback::cli {
namespace {

using Shape = std::vector<int64_t>;

// A tensor that could be saved.
struct Candidate {
  PlannedSave save;
  Shape shape;
};
// By the name that --save takes.
using Candidates = std::map<std::string, Candidate>;

// A scene on the server, and what the server says of it.
struct OpenScene {
  client::Session session;
  v1::Session description;
  v1::Simulator simulator;
};

absl::StatusOr<OpenScene> Open(const client::Client& client, const v1::Scene& scene) {
  absl::StatusOr<client::Session> session = client.CreateSession(scene);
  if (!session.ok()) return session.status();
  const absl::StatusOr<v1::Session> description = session->Describe();
  if (!description.ok()) return description.status();
  const absl::StatusOr<v1::Simulator> simulator = DescribeScene(client, scene);
  if (!simulator.ok()) return simulator.status();
  return OpenScene{*std::move(session), *description, *simulator};
}

Shape ShapeOf(const v1::TensorLayout& layout) { return {layout.shape().begin(), layout.shape().end()}; }

Candidate InputCandidate(const std::string& name, const v1::Session& session, const v1::Scene& scene) {
  const bool per_member = scene.batch().contains(name);
  return {{.group = "inputs", .key = name, .layout = {per_member ? 1U : 0U}},
          ShapeOf(session.inputs().at(name))};
}

void AddInputsAndGradients(const v1::EvaluateRequest& request, const v1::Session& session,
                           Candidates& candidates) {
  for (const auto& [name, layout] : session.inputs()) {
    Candidate candidate = candidates["inputs." + name] = InputCandidate(name, session, request.scene());
    if (std::ranges::count(request.wrt(), name) == 0) continue;
    candidate.save.group = "gradients";
    if (request.by_member() && session.members() > 0 && candidate.save.layout.series_axes == 0) {
      candidate.save.layout.series_axes = 1;
      candidate.shape.insert(candidate.shape.begin(), session.members());
    }
    candidates["gradients." + name] = candidate;
  }
}

std::vector<double> FrameTimes(const v1::Selection& selection, const v1::Session& session) {
  const auto setting = [&](const char* name, double otherwise) {
    const auto& settings = session.settings().fields();
    return settings.contains(name) ? settings.at(name).number_value() : otherwise;
  };
  std::vector<double> times(selection.frames().begin(), selection.frames().end());
  if (times.empty()) {
    const auto steps = static_cast<int64_t>(setting("steps", 0));
    for (int64_t step = 0; selection.every() > 0 && step < steps; step += selection.every()) {
      times.push_back(static_cast<double>(step));
    }
    times.push_back(static_cast<double>(steps));
  }
  for (double& time : times) time = (setting("start_step", 0) + time) * setting("dt", 1);
  return times;
}

// The entry of `outputs` that gives the result `key`.
v1::Output RequestOf(const std::string& key, const v1::Selection& selection) {
  for (const v1::Output& output : selection.outputs()) {
    if ((output.label().empty() ? output.name() : output.label()) == key) return output;
  }
  v1::Output whole;
  whole.set_name(key);
  return whole;
}

bool SharesParticles(const Candidate& positions, const Candidate& other, const v1::Selection& selection) {
  const v1::Output first = RequestOf(positions.save.key, selection);
  const v1::Output second = RequestOf(other.save.key, selection);
  const auto axes = std::ssize(positions.shape) - 1;
  return &positions != &other && !second.mean() && std::ranges::equal(first.elements(), second.elements()) &&
         positions.save.layout.series_axes == other.save.layout.series_axes && axes > 0 &&
         std::ssize(other.shape) >= axes && std::ranges::count(other.shape, 0) == 0 &&
         std::equal(positions.shape.begin(), positions.shape.begin() + axes, other.shape.begin());
}

absl::StatusOr<Candidates> OutputCandidates(const client::Client& client, const v1::EvaluateRequest& request,
                                            const v1::Session& session, const v1::Simulator& simulator) {
  const absl::StatusOr<v1::EstimateResponse> estimate = client.Estimate(request.scene(), request.selection());
  if (!estimate.ok()) return estimate.status();
  Candidates candidates;
  for (const auto& [key, layout] : estimate->outputs()) {
    const std::string name = RequestOf(key, request.selection()).name();
    const bool frameless = std::ranges::any_of(simulator.outputs(), [&](const v1::TensorSchema& output) {
      return output.name() == name && output.frameless();
    });
    Candidate& candidate = candidates[key] = {{.group = "outputs", .key = key}, ShapeOf(layout)};
    candidate.save.layout.series_axes = (session.members() > 0 ? 1 : 0) + (frameless ? 0 : 1);
    if (!frameless) candidate.save.layout.times = FrameTimes(request.selection(), session);
  }
  for (auto& [key, positions] : candidates) {
    for (const auto& [other_key, other] : candidates) {
      if (SharesParticles(positions, other, request.selection()))
        positions.save.point_data.push_back(other_key);
    }
  }
  return candidates;
}

// A vector's axis is D or a number. Any other runs through space, unless the tensor is a row for each step.
void MarkScalars(const v1::Simulator& simulator, const v1::Selection& selection, Candidates& candidates) {
  for (auto& [key, candidate] : candidates) {
    PlannedSave& save = candidate.save;
    const bool is_output = save.group == "outputs";
    const std::string name = is_output ? RequestOf(save.key, selection).name() : save.key;
    for (const v1::TensorSchema& tensor : is_output ? simulator.outputs() : simulator.inputs()) {
      if (tensor.name() != name || tensor.axes().empty()) continue;
      const std::string& last = *tensor.axes().rbegin();
      save.layout.scalar = tensor.axes(0) != "steps" && last != "D" && !absl::ascii_isdigit(last[0]);
    }
  }
}

// `prefix` may stand before a candidate's name.
absl::StatusOr<SavePlan> Choose(const SaveOptions& options, const Candidates& candidates,
                                const std::string& prefix) {
  SavePlan plan;
  std::set<std::filesystem::path> taken;
  for (const auto& [name, path] : options.saves) {
    auto found = candidates.find(name);
    if (found == candidates.end() && name.starts_with(prefix))
      found = candidates.find(name.substr(prefix.size()));
    if (found == candidates.end()) {
      std::vector<std::string> known;
      for (const auto& [key, candidate] : candidates) {
        if (!key.starts_with("inputs.") || name.starts_with("inputs.")) known.push_back(key);
      }
      return absl::InvalidArgumentError(
          absl::StrCat("cannot save ", name, ": the scene gives only ", absl::StrJoin(known, ", "),
                       name.starts_with("gradients.") ? "; a gradient must be in its `wrt`" : ""));
    }
    PlannedSave& save = plan.saves.emplace_back(found->second.save);
    save.destination = {.name = name, .path = path, .bits = options.bits};
    for (const std::string& subject : {std::string(), name}) {
      if (options.ranges.contains(subject)) save.destination.range = options.ranges.at(subject);
    }
    const FileFormat format = *FormatOfPath(path);
    if (format != FileFormat::kVtp) save.point_data.clear();
    if (absl::Status status = CheckSave(save.destination, options.sources, found->second.shape, save.layout);
        !status.ok()) {
      return status;
    }
    // A .vtp and a .vti of one stem would share a collection.
    std::error_code unknown;
    std::filesystem::path file = std::filesystem::weakly_canonical(std::filesystem::absolute(path), unknown);
    if (format == FileFormat::kVtp || format == FileFormat::kVti) file.replace_extension(".pvd");
    if (!taken.insert(file).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot save ", name, " as ", path, ": another --save has that name"));
    }
  }
  return plan;
}

}  // namespace

absl::StatusOr<SavePlan> PlanSaves(const SaveOptions& options, const client::Client& client,
                                   const v1::EvaluateRequest& request) {
  if (options.saves.empty()) return SavePlan();
  const absl::StatusOr<OpenScene> scene = Open(client, request.scene());
  if (!scene.ok()) return scene.status();
  absl::StatusOr<Candidates> candidates =
      OutputCandidates(client, request, scene->description, scene->simulator);
  if (!candidates.ok()) return candidates.status();
  AddInputsAndGradients(request, scene->description, *candidates);
  MarkScalars(scene->simulator, request.selection(), *candidates);
  absl::StatusOr<SavePlan> plan = Choose(options, *candidates, "outputs.");
  if (!plan.ok()) return plan;

  std::vector<std::string> names;
  for (const PlannedSave& save : plan->saves) {
    if (save.group == "inputs") names.push_back(save.key);
  }
  absl::StatusOr<client::Arrays> inputs = scene->session.ReadInputs(names);
  if (!inputs.ok()) return inputs.status();
  plan->inputs = *std::move(inputs);
  return plan;
}

absl::StatusOr<SavePlan> PlanSaves(const SaveOptions& options, const client::Client& client,
                                   const v1::OptimizeRequest& request) {
  if (options.saves.empty()) return SavePlan();
  const absl::StatusOr<OpenScene> scene = Open(client, request.scene());
  if (!scene.ok()) return scene.status();
  Candidates candidates;
  for (const v1::Variable& variable : request.optimizer().variables()) {
    // The server has the better message for a variable that is no input.
    if (!scene->description.inputs().contains(variable.input())) return SavePlan();
    candidates[variable.input()] = InputCandidate(variable.input(), scene->description, request.scene());
  }
  MarkScalars(scene->simulator, {}, candidates);
  return Choose(options, candidates, "inputs.");
}

}  // namespace pullback::cli
