// The calls that run a scene and its derivatives in one go.

#include <algorithm>
#include <utility>

#include "core/study/evaluate.h"
#include "core/study/jacobian.h"
#include "server/handlers/fingerprint.h"
#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"

namespace pullback {
namespace {

// A JVP, and the differences at several distances.
constexpr double kCheckPassesForAnInput = 20;
constexpr size_t kMaxRunIdBytes = 64;

Demand DemandOfJacobians(const Problem& problem, const std::vector<Probe>& probes,
                         const std::vector<std::string>& wrt, JacobianMode mode) {
  const auto members = static_cast<double>(problem.members);
  const double rows = ResultNumbers(problem, probes) / members;
  const double columns = GradientNumbers(problem, {.wrt = wrt, .by_member = true}) / members;
  const bool reverse = mode == JacobianMode::kFewestPasses ? rows <= columns : mode == JacobianMode::kReverse;
  Demand demand{.probes = {probes}, .records = reverse, .moving = wrt};
  // The core refuses more, in its own words.
  if (members * rows * columns > kMaxValues) return demand;
  demand.passes = 1 + (reverse ? rows : columns);
  demand.reply_numbers = members * rows * columns;
  return demand;
}

// The objective's cotangents are as large as its results, which here stay on the host.
Demand DemandOfOptimization(const Problem& problem, const Optimization& optimization,
                            const Objective& objective) {
  Demand demand{.probes = {objective.probes()}, .records = true, .evaluates = true, .passes = 2};
  for (const Variable& variable : optimization.variables) demand.moving.push_back(variable.input);
  demand.reply_numbers = GradientNumbers(problem, {.wrt = demand.moving});
  demand.further_numbers = OptimizerNumbers(problem, optimization);
  demand.shape_losses = objective.cost();
  return demand;
}

Demand DemandOfCheck(const Problem& problem, const GradientCheck& check, const std::vector<Probe>& probes,
                     const ShapeCost& shape_losses) {
  Demand demand{
      .probes = {probes}, .records = true, .moving = check.wrt.empty() ? KeysOf(problem.inputs) : check.wrt};
  demand.passes = 2 + kCheckPassesForAnInput * static_cast<double>(demand.moving.size());
  demand.further_numbers = 4 * GradientNumbers(problem, {.wrt = demand.moving});
  demand.shape_losses = shape_losses;
  demand.shape_losses.work *= demand.passes;
  return demand;
}

absl::StatusOr<std::vector<Probe>> ReportedProbes(const Problem& problem,
                                                  const v1::EvaluateRequest& request) {
  if (!request.no_outputs()) return MakeProbes(problem, wire::ReadSelection(request.selection()));
  if (request.objective().empty()) return MissingField("objective", ", when no outputs are asked for");
  if (!request.selection().outputs().empty())
    return Violates(reason::kInvalidValue, "no_outputs", "true", "`selection` names outputs");
  return std::vector<Probe>();
}

absl::Status ResumeIfAsked(const v1::OptimizeRequest& request, const Session::Contents& contents,
                           const std::string& fingerprint, Optimization& optimization) {
  if (contents.optimization == nullptr) return absl::OkStatus();
  const bool repeats = !request.run_id().empty() && request.run_id() == contents.optimization->run_id;
  if (!request.resume() && !repeats) return absl::OkStatus();
  if (contents.optimization->fingerprint != fingerprint) {
    const std::string rule =
        "the session keeps an optimisation with another objective, variables, method or `resample`";
    const Violation violation =
        request.resume() ? Violation{"resume", "true", rule} : Violation{"run_id", request.run_id(), rule};
    return Error(absl::StatusCode::kFailedPrecondition, reason::kOtherOptimization,
                 violation.field + " is " + violation.value + ", but " + rule, violation);
  }
  optimization.resume = contents.optimization->state;
  return absl::OkStatus();
}

}  // namespace

absl::Status Handlers::Handle(const v1::JacobianRequest& request, Call<v1::JacobianResponse>& call) {
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(call.caller, request, reader));
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  placed.scene().Apply(changes);
  ASSIGN_OR_RETURN(const Simulation simulation, BindFor(call.caller, placed.scene()));
  ASSIGN_OR_RETURN(const std::vector<Probe> probes,
                   MakeProbes(simulation, wire::ReadSelection(request.selection())));
  ASSIGN_OR_RETURN(const JacobianMode mode, wire::ReadMode(request.mode()));
  const std::vector<std::string> wrt(request.wrt().begin(), request.wrt().end());
  ASSIGN_OR_RETURN(
      const Runtime runtime,
      Admit(call.caller, simulation, DemandOfJacobians(simulation, probes, wrt, mode), placed.placement));
  ASSIGN_OR_RETURN(const Jacobians result, RunJacobians(simulation, probes, wrt, mode, runtime, call.yield));
  v1::JacobianResponse response;
  wire::Write(result.rollout.outputs, *response.mutable_outputs());
  for (const auto& [key, blocks] : result.blocks)
    wire::Write(blocks, *(*response.mutable_jacobians())[key].mutable_by_input());
  wire::Write(simulation, result.rollout.member_statuses, *response.mutable_member_statuses());
  *response.mutable_report() = wire::Write(result.rollout.report);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::EvaluateRequest& request, Call<v1::EvaluateResponse>& call) {
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(call.caller, request, reader));
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  placed.start.contents.Apply(changes);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Simulation> bound,
                   BindOnce(call.caller, placed.start.contents));
  const Simulation& simulation = *bound;
  ASSIGN_OR_RETURN(std::vector<Probe> probes, ReportedProbes(simulation, request));
  ASSIGN_OR_RETURN(VjpRequest vjp, reader.ReadVjp(request));
  Demand demand = DemandOfEvaluation(simulation, probes, vjp);
  demand.evaluates = true;
  std::optional<Objective> objective;
  if (!request.objective().empty()) {
    ASSIGN_OR_RETURN(const std::vector<Term> terms,
                     reader.ReadObjective(request.objective(), request.batch_mean()));
    ASSIGN_OR_RETURN(objective, Objective::Make(simulation, terms));
    demand.probes.emplace_back(objective->probes());
    demand.shape_losses = objective->cost();
  }
  ASSIGN_OR_RETURN(const Runtime runtime, Admit(call.caller, simulation, demand, placed.placement));
  ASSIGN_OR_RETURN(const Evaluation evaluation,
                   Evaluate(simulation, std::move(probes), std::move(vjp), objective ? &*objective : nullptr,
                            runtime, call.yield));
  v1::EvaluateResponse response;
  wire::Write(evaluation.outputs, *response.mutable_outputs());
  wire::Write(evaluation.gradients, *response.mutable_gradients());
  wire::Write(simulation, evaluation.member_statuses, *response.mutable_member_statuses());
  *response.mutable_report() = wire::Write(evaluation.report);
  if (evaluation.adjoint_norms) *response.mutable_adjoint_norms() = wire::Write(*evaluation.adjoint_norms);
  if (evaluation.objective) response.set_loss(evaluation.objective->loss);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::OptimizeRequest& request, Call<v1::OptimizeResponse>& call) {
  if (request.resume() && request.session_id().empty()) return MissingField("session_id", " with `resume`");
  if (request.run_id().size() > kMaxRunIdBytes)
    return Violates(reason::kInvalidValue, "run_id", "too long", "must have at most 64 bytes");
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(call.caller, request, reader));
  ASSIGN_OR_RETURN(Optimization optimization, reader.ReadOptimization(request));
  optimization.draws = placed.start.contents.draws;
  ASSIGN_OR_RETURN(const Simulation simulation, BindFor(call.caller, placed.scene()));
  ASSIGN_OR_RETURN(const Objective objective, Objective::Make(simulation, optimization.objective));
  ASSIGN_OR_RETURN(const Runtime runtime,
                   Admit(call.caller, simulation, DemandOfOptimization(simulation, optimization, objective),
                         placed.placement));
  const std::string fingerprint = placed.session != nullptr ? FingerprintOf(optimization) : "";
  RETURN_IF_ERROR(ResumeIfAsked(request, placed.start.contents, fingerprint, optimization));
  return Optimize(placed.scene(), optimization, runtime, call.yield, [&](const Progress& progress) {
    if (placed.session != nullptr && progress.state)
      placed.session->KeepOptimization(placed.start, {fingerprint, progress.state(), request.run_id()});
    v1::OptimizeResponse response;
    *response.mutable_progress() = wire::Write(progress);
    RETURN_IF_ERROR(call.send(std::move(response)));
    return progress.stop == Stop::kNotYet ? call.yield() : absl::OkStatus();
  });
}

absl::Status Handlers::Handle(const v1::CheckGradientRequest& request,
                              Call<v1::CheckGradientResponse>& call) {
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(call.caller, request, reader));
  ASSIGN_OR_RETURN(const GradientCheck check, reader.ReadGradientCheck(request));
  Scene exact = placed.scene();
  exact.settings["precision"] = std::string("float64");
  ASSIGN_OR_RETURN(const Simulation simulation, BindFor(call.caller, exact));
  std::vector<Probe> probes;
  ShapeCost shape_losses;
  if (check.objective.empty()) {
    ASSIGN_OR_RETURN(probes, MakeProbes(simulation, check.selection));
  } else {
    ASSIGN_OR_RETURN(const Objective objective, Objective::Make(simulation, check.objective));
    probes = objective.probes();
    shape_losses = objective.cost();
  }
  ASSIGN_OR_RETURN(const Runtime runtime,
                   Admit(call.caller, simulation, DemandOfCheck(simulation, check, probes, shape_losses),
                         placed.placement));
  Report report;
  ASSIGN_OR_RETURN(const std::vector<GradientComparison> comparisons,
                   CheckGradient(placed.scene(), check, runtime, call.yield, &report));
  v1::CheckGradientResponse response;
  *response.mutable_report() = wire::Write(report);
  response.set_passed(std::ranges::all_of(comparisons, &GradientComparison::passed));
  for (const GradientComparison& comparison : comparisons)
    *response.add_comparisons() = wire::Write(comparison);
  return call.send(std::move(response));
}

}  // namespace pullback
