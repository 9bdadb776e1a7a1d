#include "core/study/evaluate.h"

#include <span>
#include <string>
#include <utility>

#include "core/rollout/duration.h"
#include "core/study/domain.h"
#include "core/study/groups.h"

namespace pullback {
namespace {

TensorMap ResultsOf(std::span<const Probe> probes, const TensorMap& results) {
  TensorMap chosen;
  for (const Probe& probe : probes) chosen[probe.key] = results.at(probe.key);
  return chosen;
}

}  // namespace

absl::Status CheckEvaluation(const Problem& problem, const std::vector<Probe>& probes,
                             const VjpRequest& request, const Objective* objective) {
  const bool has_objective = objective != nullptr;
  if (has_objective && !request.cotangents.empty()) {
    return Violates(reason::kInvalidValue, "cotangents", "given", "`objective` stands in their place");
  }
  RETURN_IF_ERROR(CheckVjpRequest(problem, probes, request));
  for (const std::string& name : request.wrt) {
    if (!has_objective || !objective->Reads(name)) RETURN_IF_ERROR(problem.RequireEffect("wrt", {name}));
  }
  if (request.adjoint_norms && request.wrt.empty()) return MissingField("wrt", " with `adjoint_norms`");
  if (!has_objective && request.cotangents.empty() && !request.wrt.empty()) {
    return MissingField("cotangents", " with `wrt`, unless there is an `objective`");
  }
  return absl::OkStatus();
}

absl::Status AddInputTerms(const Problem& problem, Evaluation& evaluation) {
  for (const auto& [name, direct] : evaluation.objective->input_gradients) {
    const auto found = evaluation.gradients.find(name);
    if (found == evaluation.gradients.end()) continue;
    if (found->second.shape() != direct.shape()) {
      return Violates(
          reason::kInvalidValue, "by_member", "true",
          "the objective has a term on the shared input " + name + ", which belongs to no member");
    }
    found->second = AddScaled(found->second, 1, direct);
    if (!CheckFinite(name, found->second, problem.dtype()).ok()) {
      return NotFinite("the gradient of " + name);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Evaluation> RunVjp(std::shared_ptr<const Tape> tape, VjpRequest request,
                                  const YieldCallback& yield) {
  if (yield) RETURN_IF_ERROR(yield());
  ASSIGN_OR_RETURN(const std::unique_ptr<Vjp> vjp, Vjp::Start(std::move(tape), std::move(request)));
  RETURN_IF_ERROR(RunToEnd(*vjp, yield));
  if (yield) RETURN_IF_ERROR(yield());
  ASSIGN_OR_RETURN(TensorMap gradients, vjp->Gradients());
  return Evaluation{.gradients = std::move(gradients),
                    .member_statuses = vjp->member_statuses(),
                    .adjoint_norms = vjp->adjoint_norms()};
}

absl::StatusOr<Evaluation> RunJvp(const Simulation& simulation, const std::vector<Probe>& probes,
                                  const TensorMap& tangents, const Runtime& runtime,
                                  const YieldCallback& yield) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Rollout> rollout,
                   Rollout::Start(simulation, probes, runtime, {.tangents = tangents}));
  ASSIGN_OR_RETURN(TensorMap outputs, CollectResults(*rollout, yield));
  return Evaluation{.outputs = std::move(outputs), .member_statuses = rollout->member_statuses()};
}

absl::StatusOr<Evaluation> Evaluate(const Simulation& simulation, std::vector<Probe> probes,
                                    VjpRequest request, const Objective* objective, const Runtime& runtime,
                                    const YieldCallback& yield) {
  RETURN_IF_ERROR(CheckEvaluation(simulation, probes, request, objective));
  const size_t reported = probes.size();
  if (objective != nullptr)
    probes.insert(probes.end(), objective->probes().begin(), objective->probes().end());
  if (runtime.group_members > 0 && !request.wrt.empty()) {
    absl::StatusOr<Evaluation> grouped = RunInGroups(simulation, probes, request, objective, runtime, yield);
    if (grouped.ok() && objective != nullptr) {
      ASSIGN_OR_RETURN(grouped->objective,
                       objective->Evaluate(simulation, grouped->outputs, runtime.device(), yield));
      RETURN_IF_ERROR(AddInputTerms(simulation, *grouped));
    }
    if (grouped.ok()) {
      grouped->outputs = ResultsOf(std::span(probes).first(reported), grouped->outputs);
      ReportSteps(simulation, grouped->report);
    }
    if (!IsOutsideDomain(grouped.status())) return grouped;
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Rollout> rollout,
                   Rollout::Start(simulation, probes, runtime, {.keep_tape = !request.wrt.empty()}));
  ASSIGN_OR_RETURN(const TensorMap results, CollectResults(*rollout, yield));
  if (yield) RETURN_IF_ERROR(yield());
  Evaluation evaluation{.member_statuses = rollout->member_statuses()};
  ASSIGN_OR_RETURN(evaluation.report, rollout->MakeReport());
  evaluation.outputs = ResultsOf(std::span(probes).first(reported), results);
  if (objective != nullptr) {
    RETURN_IF_ERROR(RequireAllMembers(evaluation.member_statuses, "the objective"));
    ASSIGN_OR_RETURN(evaluation.objective, objective->Evaluate(simulation, results, runtime.device(), yield));
    request.cotangents = evaluation.objective->cotangents;
  }
  std::shared_ptr<const Tape> tape = std::exchange(rollout, nullptr)->tape();
  if (tape == nullptr) return evaluation;

  ASSIGN_OR_RETURN(Evaluation backward, RunVjp(std::move(tape), std::move(request), yield));
  evaluation.gradients = std::move(backward.gradients);
  evaluation.adjoint_norms = std::move(backward.adjoint_norms);
  evaluation.member_statuses = std::move(backward.member_statuses);
  if (objective != nullptr) {
    RETURN_IF_ERROR(RequireAllMembers(evaluation.member_statuses, "the objective"));
    RETURN_IF_ERROR(AddInputTerms(simulation, evaluation));
  }
  return evaluation;
}

}  // namespace pullback
