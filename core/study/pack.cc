#include "core/study/pack.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/study/domain.h"

namespace pullback {
namespace {

// The first member also gets the warnings about the scene.
void ShareWarnings(const Report& report, Evaluations& members) {
  const auto first = std::ranges::find_if(members, [](const auto& member) { return member.ok(); });
  for (const Warning& warning : report.warnings) {
    if (warning.members.empty() && first != members.end()) (*first)->report.warnings.push_back(warning);
    for (const int64_t member : warning.members) {
      if (members[member].ok())
        members[member]->report.warnings.push_back({.reason = warning.reason, .members = {0}});
    }
  }
}

}  // namespace

PackEvaluator::PackEvaluator(Task task, RunHost host)
    : task_(std::move(task)), all_probes_(task_.probes), host_(std::move(host)) {
  if (task_.objective) std::ranges::copy(task_.objective->probes(), std::back_inserter(all_probes_));
}

absl::StatusOr<Evaluations> PackEvaluator::Run(std::span<const SceneValues> variants) {
  Evaluations results;
  results.reserve(variants.size());
  if (!variants.empty()) RETURN_IF_ERROR(Append(variants, results));
  return results;
}

absl::Status PackEvaluator::CheckRoom(const SceneValues& variant) const {
  Scene scene = task_.scene;
  scene.Apply(variant);
  const absl::StatusOr<Simulation> simulation = host_.bind(scene);
  absl::Status status =
      simulation.ok() ? host_.admit(*simulation, all_probes_, task_.vjp).status() : simulation.status();
  return IsOutsideDomain(status) ? absl::OkStatus() : status;
}

absl::Status PackEvaluator::Append(std::span<const SceneValues> variants, Evaluations& results) {
  // A scene with a batch of its own has no axis to spare.
  absl::StatusOr<Evaluations> together =
      task_.outline.batched ? Evaluations(variants.size()) : RunTogether(variants);
  if (!together.ok()) {
    const bool is_too_large = absl::IsResourceExhausted(together.status());
    if (!IsOutsideDomain(together.status()) && !(is_too_large && variants.size() > 1))
      return together.status();
    if (variants.size() > 1) {
      RETURN_IF_ERROR(Append(variants.first(variants.size() / 2), results));
      return Append(variants.subspan(variants.size() / 2), results);
    }
    together = Evaluations(1);
  }
  for (size_t i = 0; i < variants.size(); ++i) {
    // A member's error may name its place in the batch, so a failure is run again by itself.
    results.push_back((*together)[i].ok() ? std::move((*together)[i]) : RunAlone(variants[i]));
    const absl::Status& status = results.back().status();
    if (!status.ok() && !IsOutsideDomain(status)) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<Evaluation> PackEvaluator::RunAlone(const SceneValues& variant) const {
  Scene scene = task_.scene;
  scene.Apply(variant);
  ASSIGN_OR_RETURN(const Simulation simulation, host_.bind(scene));
  ASSIGN_OR_RETURN(const Runtime runtime, host_.admit(simulation, all_probes_, task_.vjp));
  ASSIGN_OR_RETURN(Evaluation evaluation,
                   Evaluate(simulation, task_.probes, task_.vjp,
                            task_.objective ? &*task_.objective : nullptr, runtime, host_.yield));
  RETURN_IF_ERROR(RequireAllMembers(evaluation.member_statuses, "a design's result"));
  if (evaluation.objective) evaluation.objective->cotangents.clear();
  return evaluation;
}

absl::StatusOr<Evaluations> PackEvaluator::RunTogether(std::span<const SceneValues> variants) {
  std::vector<const TensorMap*> inputs;
  for (const SceneValues& variant : variants) inputs.push_back(&variant.inputs);
  Scene scene = task_.scene;
  scene.Apply({.batch = Stack(inputs)});
  ASSIGN_OR_RETURN(const Simulation batch, host_.bind(scene));
  RETURN_IF_ERROR(CheckResultsFit(batch, all_probes_));
  const VjpRequest outline{.wrt = task_.vjp.wrt, .by_member = true, .adjoint_norms = task_.vjp.adjoint_norms};
  ASSIGN_OR_RETURN(const Runtime runtime, host_.admit(batch, all_probes_, outline));
  ASSIGN_OR_RETURN(std::unique_ptr<Rollout> rollout,
                   Rollout::Start(batch, all_probes_, runtime, {.keep_tape = !outline.wrt.empty()}));
  ASSIGN_OR_RETURN(const TensorMap results, CollectResults(*rollout, host_.yield));
  Evaluations members;
  members.reserve(variants.size());
  for (int64_t member = 0; member < batch.members; ++member) {
    if (task_.objective && host_.yield) RETURN_IF_ERROR(host_.yield());
    const absl::Status& status = rollout->member_statuses()[member];
    members.push_back(status.ok() ? ReadMember(batch, results, member, runtime.device()) : status);
    if (status.ok() && !IsOutsideDomain(members.back().status())) RETURN_IF_ERROR(members.back().status());
  }
  ASSIGN_OR_RETURN(const Report report, rollout->MakeReport());
  ShareWarnings(report, members);
  std::shared_ptr<const Tape> tape = std::exchange(rollout, nullptr)->tape();
  if (tape == nullptr || std::ranges::none_of(members, [](const auto& member) { return member.ok(); }))
    return members;

  ASSIGN_OR_RETURN(const Evaluation backward, RunVjp(std::move(tape), CotangentsOf(members), host_.yield));
  for (int64_t member = 0; member < batch.members; ++member) {
    if (!members[member].ok()) continue;
    Evaluation& own = *members[member];
    own.gradients = PartOf(backward.gradients, member);
    if (backward.adjoint_norms) own.adjoint_norms = PartOf(*backward.adjoint_norms, member);
    absl::Status status = backward.member_statuses[member];
    if (own.objective) {
      own.objective->cotangents.clear();
      status.Update(AddInputTerms(task_.outline, own));
    }
    if (!status.ok()) members[member] = status;
  }
  return members;
}

absl::StatusOr<Evaluation> PackEvaluator::ReadMember(const Simulation& batch, const TensorMap& results,
                                                     int64_t member, const Device& device) {
  Evaluation evaluation{.outputs = PartOf(results, member)};
  if (!task_.objective) return evaluation;
  for (const auto& [name, input] : batch.inputs) {
    if (input.batched) task_.outline.inputs.at(name).values = PartOf(input.values, member);
  }
  ASSIGN_OR_RETURN(evaluation.objective,
                   task_.objective->Evaluate(task_.outline, evaluation.outputs, device, host_.yield));
  for (const Probe& probe : task_.objective->probes()) evaluation.outputs.erase(probe.key);
  return evaluation;
}

VjpRequest PackEvaluator::CotangentsOf(const Evaluations& members) const {
  std::vector<const TensorMap*> cotangents;
  for (const absl::StatusOr<Evaluation>& member : members) {
    cotangents.push_back(!member.ok()        ? nullptr
                         : member->objective ? &member->objective->cotangents
                                             : &task_.vjp.cotangents);
  }
  VjpRequest request = task_.vjp;
  request.cotangents = Stack(cotangents);
  request.by_member = true;
  return request;
}

}  // namespace pullback
